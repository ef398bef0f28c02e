"""Argument types that the commands share. A bad value is a wrong call: exit status 2."""

import argparse
from collections.abc import Callable, Collection
from typing import Any

from kernelscope.notices import InputError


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


def setting(settings: Callable[..., Any], name: str) -> Callable[[str], Any]:
    """Parse a number, and check it by the rules of the settings class itself."""

    def parse(text: str) -> Any:
        value: Any = text
        for kind in (float, int):
            try:
                value = kind(text)
            except ValueError:
                break
        try:
            return getattr(settings(**{name: None if text == "auto" else value}), name)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse
