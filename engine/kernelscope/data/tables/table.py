"""A table as it was read, with a role for each column."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.core.settings import Choice
from kernelscope.data.tables.cells import folded
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.preparation import Encoding, medians
from kernelscope.data.tables.settings import ROLES


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    column_roles: tuple[str, ...]
    path: Path
    format: str
    reading_notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def roles(self) -> dict[str, str]:
        return {c.name: role for c, role in zip(self.columns, self.column_roles, strict=True)}

    def having(self, *roles: str) -> list[Column]:
        return [c for c, role in zip(self.columns, self.column_roles, strict=True) if role in roles]

    @cached_property
    def _places(self) -> dict[str, int]:
        loosely = {folded(column.name): i for i, column in enumerate(self.columns)}
        return loosely | {column.name: i for i, column in enumerate(self.columns)}

    def find(self, names: Sequence[str]) -> list[int]:
        """The places of columns, matched exactly or else without regard to case and spaces."""
        places = [self._places.get(name, self._places.get(folded(name), -1)) for name in names]
        if missing := [name for name, place in zip(names, places, strict=True) if place < 0]:
            own = [column.name for column in self.columns]
            near = difflib.get_close_matches(missing[0], set(own[:2000]).difference(names), n=1)
            hint = f"Is it '{near[0]}'?" if near else f"It has {listed(own, 12)}."
            raise InputError(
                "no-such-column", f"{self.path.name} has no column {listed(missing)}. {hint}"
            )
        return places

    def with_roles(self, chosen: Mapping[str, str]) -> Self:
        """A new label or group takes that role from the column which had it."""
        roles = list(self.column_roles)
        for place, role in zip(self.find(list(chosen)), chosen.values(), strict=True):
            if Choice("", "", ROLES).checked("A column's role", role) in ("label", "group"):
                roles = ["ignored" if old == role else old for old in roles]
            roles[place] = role
        return replace(self, column_roles=tuple(roles))

    @cached_property
    def encoding(self) -> Encoding:
        if not (columns := self.having("feature")):
            text = f"{self.path.name} has no feature column. Give some column of numbers that role."
            raise InputError("no-features", text)
        return Encoding.of(columns)

    @property
    def feature_names(self) -> list[str]:
        return self.encoding.feature_names

    def encoded(self, encoding: Encoding) -> NDArray[np.float64]:
        """The features with NaN for gaps."""
        return encoding.apply([self.columns[i] for i in self.find(encoding.names)])

    @cached_property
    def features(self) -> NDArray[np.float64]:
        """(rows, features), not scaled. Gaps hold the median of the labelled rows."""
        values = self.encoded(self.encoding)
        if (gaps := np.isnan(values)).any():
            labelled = self.class_codes >= 0
            np.copyto(values, medians(values[labelled] if labelled.any() else values), where=gaps)
        return values

    @property
    def label_column(self) -> Column | None:
        return next(iter(self.having("label")), None)

    @property
    def class_codes(self) -> NDArray[np.intp]:
        """Each row's place in `class_names`, or -1."""
        column = self.label_column
        return column.categories.codes if column else np.full(len(self), -1)

    @property
    def class_names(self) -> list[str]:
        return self.label_column.categories.names if self.label_column else []

    @cached_property
    def labels(self) -> NDArray | None:
        """Numbers or strings, with None for a row without a label; None without a label column."""
        if (column := self.label_column) is None:
            return None
        values = (
            np.array(self.class_names)[self.class_codes] if self.class_names else column.numbers
        )
        if column.cells.dtype != object:
            whole = np.nan_to_num(column.numbers)
            exact = (whole == np.rint(whole)).all() and np.abs(whole).max() < 2**53
            values = whole.astype(np.int64) if exact else whole
        missing = self.class_codes < 0
        return np.where(missing, np.array(None), values) if missing.any() else values

    @property
    def groups(self) -> NDArray[np.intp] | None:
        """A number for each row's group; a row without one is a group of its own."""
        for column in self.having("group"):
            codes = column.categories.codes
            return np.where(codes < 0, len(self) + np.arange(len(self)), codes)
        return None

    def summary(self) -> str:
        features = counted(self.column_roles.count("feature"), "feature column")
        size = f"{counted(len(self), 'row')}, {features}"
        if (column := self.label_column) is None:
            return f"{size}, no label"
        return f"{size}, label '{column.name}' with {counted(len(self.class_names), 'value')}"

    def search(self, text: str) -> NDArray[np.intp]:
        """The rows with that id; else with that row number; else whose id contains it."""
        key, exact, partial = text.casefold(), [], []
        for column in self.having("id") if key else ():
            ids = [cell.strip().casefold() for cell in column.texts()]
            exact += [row for row, name in enumerate(ids) if name == key]
            partial += [row for row, name in enumerate(ids) if key in name]
        number = key.removeprefix("row").strip()
        numbered = [int(number) - 1] if number.isdecimal() and 1 <= int(number) <= len(self) else []
        return np.unique(np.array(exact or numbered or partial, np.intp))

    def row_name(self, row: int) -> str:
        ids = self.having("id")
        return ids[0].texts(slice(row, row + 1))[0] if ids else f"row {row + 1}"

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        return (
            *self.reading_notices,
            *self._role_notices(),
            *missing_value_notices(self.having("feature")),
            *self._label_notices(),
        )

    def _role_notices(self) -> list[Notice]:
        kinds = (
            ("id-columns", "Kept as ids, not as features", self.having("id")),
            ("ignored-columns", "Left out", self.having("ignored")),
            (
                "categories",
                "Encoded as categories",
                [c for c in self.having("feature") if not c.is_numeric],
            ),
        )
        return [
            Notice("info", code, f"{what}: {listed([column.name for column in columns])}.")
            for code, what, columns in kinds
            if columns
        ]

    def _label_notices(self) -> list[Notice]:
        if (column := self.label_column) is None:
            return []
        notices = []
        if respelt := column.categories.respelt:
            text = f"Labels that differ only in case or spaces are one class: {listed(respelt)}."
            notices.append(Notice("info", "labels-merged", text))
        if missing := int((self.class_codes < 0).sum()):
            text = f"{counted(missing, 'row')} without a label: not trained on, but still mapped."
            notices.append(Notice("info", "unlabelled-rows", text))
        return notices


def missing_value_notices(columns: Sequence[Column]) -> list[Notice]:
    notices = []
    if holed := [column for column in columns if column.missing_count]:
        gaps, names = sum(column.missing_count for column in holed), listed([c.name for c in holed])
        text = f"{counted(gaps, 'gap')} in {names}: filled with the training median."
        notices.append(Notice("warning", "gaps", text))
    for column in [c for c in holed if c.is_numeric and len(c.strays)][:3]:
        row = int(column.strays[0])
        text = (
            f"'{column.name}' has text in {counted(len(column.strays), 'row')}, taken as gaps; "
            f"the first is '{column.cells[row][:40]}' in data row {row + 1}. Correct any value."
        )
        notices.append(Notice("warning", "text-among-numbers", text))
    return notices
