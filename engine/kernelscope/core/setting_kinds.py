"""The kinds of value that a setting can hold, and how each is checked, typed and stored."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelscope.core.checks import bad_setting, check_choice, check_integer, check_number
from kernelscope.core.notices import InputError


class Kind:
    metavar = "NAME"  # stands for a value in a command's help

    def checked(self, name: str, value: Any) -> Any:
        """The value in its typed form. It may come typed already, or as JSON data."""
        raise NotImplementedError

    def from_text(self, text: str) -> Any:
        """What a flag's text means, before it is checked."""
        return text

    def to_json(self, value: Any) -> Any:
        return value


@dataclass(frozen=True)
class Number(Kind):
    """Whole numbers if `low` is an int."""

    low: float
    high: float
    unset: str = "auto"  # the word for None, where the setting may be that
    metavar = "N"

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    def checked(self, name: str, value: Any) -> float:
        if self.is_whole:
            return check_integer(name, value, int(self.low), int(self.high))
        return check_number(name, value, self.low, self.high)

    def from_text(self, text: str) -> Any:
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(text)
        return text


@dataclass(frozen=True)
class Choice(Kind):
    options: Mapping[str, str]  # each value's title

    def checked(self, name: str, value: Any) -> str:
        return check_choice(name, value, self.options)


class Toggle(Kind):
    def checked(self, name: str, value: Any) -> bool:
        if not isinstance(value, bool):
            raise bad_setting(name, "true or false", value)
        return value


class Text(Kind):
    def checked(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise bad_setting(name, "a name", value)
        return value


class NameOrNumber(Kind):
    def checked(self, name: str, value: Any) -> str | int:
        if not isinstance(value, str | int):
            raise bad_setting(name, "a name or a number", value)
        return value


class Listing(Kind):
    """Names or numbers, which a flag gives with commas between them."""

    metavar = "LIST"

    def checked(self, name: str, value: Any) -> tuple:
        if not isinstance(value, list | tuple):
            raise bad_setting(name, "a list", value)
        return tuple(value)

    def from_text(self, text: str) -> list[str]:
        items = [item.strip() for item in text.split(",") if item.strip()]
        if not items:
            raise InputError("bad-setting", "give a list with commas between its items")
        return list(dict.fromkeys(items))

    def to_json(self, value: tuple) -> list:
        return list(value)


@dataclass(frozen=True)
class Several(Listing):
    """One or more of the options, kept in their order."""

    options: Mapping[str, str]

    def checked(self, name: str, value: Any) -> tuple[str, ...]:
        if not isinstance(value, list | tuple) or not value:
            raise InputError("bad-setting", f"{name} must list some of {', '.join(self.options)}.")
        chosen = [check_choice(name, item, self.options) for item in value]
        return tuple(option for option in self.options if option in chosen)


class File(Kind):
    """A file that the work depends on, such as a saved model. A project keeps a copy inside."""

    metavar = "FILE"

    def checked(self, name: str, value: Any) -> Path:
        if not isinstance(value, str | os.PathLike):
            raise bad_setting(name, "a file's path", value)
        return Path(value)

    def to_json(self, value: Path) -> str:
        return str(value)


@dataclass(frozen=True)
class Records(Kind):
    """A list of structured items, such as strokes. It has no flag and no form field."""

    expected: str  # what an item looks like, for the message
    load: Callable[[Any], Any]  # from a typed item or its JSON data
    dump: Callable[[Any], Any] = list

    def checked(self, name: str, value: Any) -> tuple:
        try:
            return tuple(self.load(item) for item in value)
        except (TypeError, ValueError, KeyError) as error:
            raise InputError("bad-setting", f"{name} must list {self.expected}.") from error

    def to_json(self, value: tuple) -> list:
        return [self.dump(item) for item in value]


@dataclass(frozen=True)
class ChoiceByName(Kind):
    """One of the options for each of some names. It has no flag and no form field."""

    options: Mapping[str, str]

    def checked(self, name: str, value: Any) -> tuple[tuple[str, str], ...]:
        pairs = value.items() if isinstance(value, Mapping) else value
        if not isinstance(value, Mapping | tuple):
            raise bad_setting(name, f"a mapping of names to {', '.join(self.options)}", value)
        return tuple((key, check_choice(name, option, self.options)) for key, option in pairs)

    def to_json(self, value: tuple) -> dict[str, str]:
        return dict(value)
