"""Argument types that the commands share. A bad value is a wrong call: exit status 2."""

import argparse
import functools
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Choice, Described, Number, Several


def comma_list(choices: Collection[str] | None = None) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        items = list(dict.fromkeys(item.strip() for item in text.split(",") if item.strip()))
        if not items:
            raise argparse.ArgumentTypeError("give a list with commas between its items")
        if choices and (unknown := [item for item in items if item not in choices]):
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return items

    return parse


def page_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"pages are numbered from 1; '{text}' is not one")
    return int(text)


def share(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and float(text) <= 1):
        raise argparse.ArgumentTypeError(f"give a number from 0 to 1, not '{text}'")
    return float(text)


def add_settings(parser: argparse.ArgumentParser, defaults: type, described: Described) -> None:
    """A flag for each setting. One that is not given stays absent, so a file's value holds."""
    group = parser.add_argument_group("settings")
    group.add_argument("--settings", type=Path, metavar="FILE.json", help="as the window exports")
    for name, about in described.items():
        default = getattr(defaults, name)
        shown = (
            ",".join(default)
            if isinstance(default, tuple)
            else "auto"
            if default is None
            else default
        )
        options = "" if isinstance(about, Number) else f" From: {', '.join(about.options)}."
        group.add_argument(
            "--" + name.replace("_", "-"),
            type=functools.partial(_parse_setting, name, about, default is None),
            default=argparse.SUPPRESS,
            metavar={Number: "N", Several: "LIST"}.get(type(about), "NAME"),
            help=f"{about.explanation}{options} (default: {shown})".replace("%", "%%"),
        )


def _parse_setting(name: str, about: Number | Choice | Several, optional: bool, text: str) -> Any:
    value: Any = comma_list()(text) if isinstance(about, Several) else text
    if optional and text == "auto":
        return None
    if isinstance(about, Number):
        with suppress(ValueError):
            value = float(text)
            value = int(text)
    try:
        return about.checked(name, value)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
