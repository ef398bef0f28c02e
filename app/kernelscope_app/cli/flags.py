"""Flags made from the settings' declarations. A bad value is a wrong call: exit status 2."""

import argparse
import functools
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from kernelscope.core.notices import InputError
from kernelscope.core.setting_kinds import Choice, Listing, Number, Several, Toggle
from kernelscope.core.settings import Setting, Settings
from kernelscope.io.settings_file import read_settings

S = TypeVar("S", bound=Settings)


def comma_list(text: str) -> list[str]:
    try:
        return Listing().from_text(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_setting(setting: Setting, text: str) -> Any:
    unset = setting.kind.unset if isinstance(setting.kind, Number) else "auto"
    if text == unset and setting.default is None and isinstance(setting.kind, Number | Choice):
        return None
    try:
        return setting.checked(setting.kind.from_text(text))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _help(setting: Setting) -> str:
    parts = [setting.help]
    if isinstance(setting.kind, Choice | Several):
        parts.append(f"From: {', '.join(setting.kind.options)}.")
    if isinstance(setting.default, tuple):
        parts.append(f"(default: {','.join(map(str, setting.default))})")
    elif setting.default is not None:
        parts.append(f"(default: {setting.default})")
    elif isinstance(setting.kind, Number):
        parts.append(f"(default: {setting.kind.unset})")
    return " ".join(parts).replace("%", "%%")


def add_flags(
    group: argparse._ActionsContainer, spec: type[Settings], without: Collection[str] = ()
) -> None:
    """A flag for each setting. One that is not given stays absent, so a file's value holds."""
    for setting in spec.declared().values():
        if setting.flag is None or setting.name in without:
            continue
        how: dict[str, Any]
        if isinstance(setting.kind, Toggle):
            how = {"action": argparse.BooleanOptionalAction}
        else:
            parse = functools.partial(parse_setting, setting)
            how = {"type": parse, "metavar": setting.kind.metavar}
        group.add_argument(setting.flag, default=argparse.SUPPRESS, help=_help(setting), **how)


def add_settings(
    parser: argparse.ArgumentParser, spec: type[Settings], without: Collection[str] = ()
) -> None:
    """The spec's flags, and `--settings`."""
    group = parser.add_argument_group("settings")
    group.add_argument("--settings", type=Path, metavar="FILE.json", help="as the window exports")
    add_flags(group, spec, without)


def given_values(options: argparse.Namespace, spec: type[Settings], command: str = "") -> dict:
    """Those of the settings file for `command`, if one is named, overridden by the flags."""
    names = spec.declared()
    values = {}
    if command and options.settings:
        values = read_settings(options.settings, command, known=names)
    return values | {name: value for name, value in vars(options).items() if name in names}


def spec_from(options: argparse.Namespace, spec: type[S], command: str = "") -> S:
    return spec().with_values(given_values(options, spec, command))
