"""Reading a table and learning from it, as the window and the commands both ask for it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import kernelscope as ks
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.tables.settings import READING
from kernelscope.io.settings_file import read_settings
from kernelscope.metric_learning.settings import DESCRIBED, LearnSettings

if TYPE_CHECKING:
    from kernelscope.metric_learning.table_metric import TableMetric

NAMES = ("roles", "sheet", *READING, *DESCRIBED)


@dataclass(frozen=True)
class TableRequest:
    header: str = "auto"
    decimal: str = "auto"
    sheet: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)  # those that overrule the guesses
    settings: LearnSettings = field(default_factory=LearnSettings)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        if not isinstance(values.get("roles", {}), Mapping):
            raise InputError("bad-setting", "roles must give a role for each column's name.")
        own = {name: values[name] for name in ("sheet", "roles") if name in values}
        own |= {
            name: about.checked(name, values[name])
            for name, about in READING.items()
            if name in values
        }
        return cls(
            **own, settings=LearnSettings(**{k: v for k, v in values.items() if k in DESCRIBED})
        )

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_values(read_settings(path, "learn", NAMES))

    def values(self) -> dict[str, Any]:
        own = asdict(self)
        return own.pop("settings") | own

    @property
    def reading(self) -> dict[str, Any]:
        return {"header": self.header, "decimal": self.decimal, "sheet": self.sheet}

    def read(self, path: Path) -> "ks.Table":
        return ks.read_table(path, roles=self.roles, **self.reading)


def metric_for(
    table: "ks.Table", source: LearnSettings | Path
) -> tuple["TableMetric", list[Notice]]:
    """A saved metric, or one learned with these settings."""
    from kernelscope.metric_learning.learning import learn_metric

    if isinstance(source, Path):
        return (metric := ks.load_metric(source)), metric.notices_on(table)
    return learn_metric(table, source)
