"""A setting is declared once. Its check, flag, form field, JSON and what it outdates follow.

A step takes one class of settings, so a setting outdates that step and those after it. An
operation's spec is a class whose fields are such classes; from outside, their names are flat.
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self, dataclass_transform

from kernelscope.core import digests
from kernelscope.core.setting_kinds import ChoiceByName, Kind, Number, Records

# The groups of a side panel. A workspace may lay out further ones.
MAIN = "main"
ADVANCED = "advanced"
OWN_CONTROL = "own control"  # no field is made: it is edited in some other way


class Setting(NamedTuple):
    """A setting whose default is None may be None: "auto", or not given."""

    name: str
    default: Any
    kind: Kind
    title: str
    help: str
    group: str

    @property
    def flag(self) -> str | None:
        if isinstance(self.kind, Records | ChoiceByName):
            return None
        return "--" + self.name.replace("_", "-")

    def checked(self, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        return self.kind.checked(self.name, value)

    def to_json(self, value: Any) -> Any:
        return None if value is None else self.kind.to_json(value)


def setting(default: Any, kind: Kind, *, title: str, help: str, group: str = ADVANCED) -> Any:
    """Declare a field of a `Settings` class."""
    declaration = {"kind": kind, "title": title, "help": help, "group": group}
    return dataclasses.field(default=default, metadata=declaration)


def seed_setting() -> Any:
    return setting(
        0, Number(0, 2**31 - 1), title="Seed", help="The same seed gives the same result."
    )


@dataclass_transform(frozen_default=True)
class Settings:
    """Subclasses are frozen dataclasses. A field is a `setting`, or a further `Settings`."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        for name, declared in self._own_settings().items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    @classmethod
    @functools.cache
    def _own_settings(cls) -> dict[str, Setting]:
        return {
            field.name: Setting(name=field.name, default=field.default, **field.metadata)
            for field in dataclasses.fields(cls)  # type: ignore[arg-type]
            if field.metadata
        }

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Setting]:
        """All settings by name, those of the parts included."""
        found: dict[str, Setting] = {}
        for field in dataclasses.fields(cls):  # type: ignore[arg-type]
            if isinstance(field.default, Settings):
                more = field.default.declared()
            else:
                more = {field.name: cls._own_settings()[field.name]}
            if twice := found.keys() & more.keys():
                raise TypeError(f"{cls.__name__} declares {twice} twice")
            found |= more
        return found

    def _parts(self) -> dict[str, "Settings"]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Settings)}

    def items(self) -> Iterator[tuple[Setting, Any]]:
        """Each setting with its typed value."""
        for declared in self._own_settings().values():
            yield declared, getattr(self, declared.name)
        for part in self._parts().values():
            yield from part.items()

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """A copy with these values, given by their flat names. Untouched parts are shared."""
        if unknown := values.keys() - self.declared().keys():
            raise TypeError(f"unexpected setting '{min(unknown)}'")
        changes = {name: values[name] for name in self._own_settings() if name in values}
        for part_name, part in self._parts().items():
            if for_part := {name: values[name] for name in part.declared() if name in values}:
                changes[part_name] = part.with_values(for_part)
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def values(self) -> dict[str, Any]:
        """As JSON data."""
        return {declared.name: declared.to_json(value) for declared, value in self.items()}

    def changed_values(self) -> dict[str, Any]:
        """Those that differ from their defaults, as JSON data."""
        return {declared.name: declared.to_json(value) for declared, value in self._changed()}

    def _changed(self) -> Iterator[tuple[Setting, Any]]:
        return ((each, value) for each, value in self.items() if value != each.default)

    @functools.cached_property
    def digest(self) -> str:
        """Defaults are left out, so a newly declared setting changes no digest."""
        return digests.digest({declared.name: value for declared, value in self._changed()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)
