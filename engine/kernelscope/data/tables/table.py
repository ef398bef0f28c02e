"""A table as it was read, with a role for each column."""

import difflib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.checks import check_choice
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables import findings
from kernelscope.data.tables.cells import folded
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.looks import LOOKS, look_of
from kernelscope.data.tables.origins import COORDINATES, Origins, Plane
from kernelscope.data.tables.preparation import Encoding, Scaling, medians, scaling_with_looks
from kernelscope.data.tables.settings import ROLES


@dataclass(frozen=True, eq=False)
class Table:
    """Columns with a role each, as `read_table` returns them. Its length is the number of rows.

    Attributes
    ----------
    features : ndarray of shape (rows, features)
        Not scaled. A text column becomes a 0-or-1 feature for each category, and missing values
        are filled with the median of the labelled rows.
    feature_names : list of str
        A name for each feature; that of a category is "column=category".
    labels : ndarray of shape (rows,), or None
        Numbers or strings, with None for a row without a label. None without a label column.
    groups : ndarray of int, shape (rows,), or None
        A number for each row's group. None without a group column.
    roles : dict
        For each column's name: "feature", "label", "id", "group" or "ignored".
    notices : tuple of Notice
        What was skipped, guessed or filled in.

    Examples
    --------
    >>> from pathlib import Path
    >>> import kernelscope as ks
    >>> lines = ["id,length,class", "a1,1.5,cat", "a2,,cat", "a3,2.5,dog"]
    >>> _ = Path("pets.csv").write_text("\\n".join(lines))
    >>> table = ks.read_table("pets.csv")
    >>> table.roles
    {'id': 'id', 'length': 'feature', 'class': 'label'}
    >>> table.features.tolist()
    [[1.5], [2.0], [2.5]]
    """

    columns: tuple[Column, ...]
    column_roles: tuple[str, ...]
    path: Path
    format: str
    reading_notices: tuple[Notice, ...] = ()
    origins: Origins | None = None
    left_out: tuple[tuple[Plane, Notice], ...] = ()  # images that failed, and why
    sheet: Path | None = None  # of the metadata that was joined to it

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def roles(self) -> dict[str, str]:
        return {c.name: role for c, role in zip(self.columns, self.column_roles, strict=True)}

    def having(self, *roles: str) -> list[Column]:
        return [c for c, role in zip(self.columns, self.column_roles, strict=True) if role in roles]

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        by_folded_name = {folded(column.name): i for i, column in enumerate(self.columns)}
        by_exact_name = {column.name: i for i, column in enumerate(self.columns)}
        return by_folded_name | by_exact_name

    def find(self, names: Sequence[str]) -> list[int]:
        """The indices of columns, matched exactly or else without regard to case and spaces."""
        known = self._index_by_name
        indices = [known.get(name, known.get(folded(name), -1)) for name in names]
        missing = [name for name, index in zip(names, indices, strict=True) if index < 0]
        if missing:
            own = [column.name for column in self.columns]
            near = difflib.get_close_matches(missing[0], set(own[:2000]).difference(names), n=1)
            hint = f"Is it '{near[0]}'?" if near else f"It has {listed(own, most=12)}."
            raise InputError(
                "no-such-column", f"{self.path.name} has no column {listed(missing)}. {hint}"
            )
        return indices

    def with_roles(self, chosen: Mapping[str, str]) -> Self:
        """A copy with these roles. A new label or group column makes the old one ignored."""
        roles = list(self.column_roles)
        for index, role in zip(self.find(list(chosen)), chosen.values(), strict=True):
            check_choice("A column's role", role, ROLES)
            if role in ("label", "group"):
                roles = ["ignored" if old == role else old for old in roles]
            roles[index] = role
        return replace(self, column_roles=tuple(roles))

    def with_column(self, column: Column, role: str) -> Self:
        """A copy with this column at the end, or in the place of the one with its name."""
        columns = {each.name: each for each in self.columns} | {column.name: column}
        roles = self.roles | {column.name: role}
        added = replace(self, columns=tuple(columns.values()), column_roles=tuple(roles.values()))
        return added.with_roles({column.name: role})

    @cached_property
    def encoding(self) -> Encoding:
        columns = self.having("feature")
        if not columns:
            text = f"{self.path.name} has no feature column. Give some column of numbers that role."
            raise InputError("no-features", text)
        return Encoding.of(columns)

    @property
    def feature_names(self) -> list[str]:
        return self.encoding.feature_names

    def encoded(self, encoding: Encoding) -> NDArray[np.float64]:
        """The features with NaN for missing values."""
        return encoding.apply([self.columns[i] for i in self.find(encoding.names)])

    @cached_property
    def features(self) -> NDArray[np.float64]:
        """(rows, features), not scaled. Missing values get the median of the labelled rows."""
        values = self.encoded(self.encoding)
        missing = np.isnan(values)
        if missing.any():
            labelled = self.class_codes >= 0
            training = values[labelled] if labelled.any() else values
            np.copyto(values, medians(training), where=missing)
        return values

    @cached_property
    def is_look(self) -> NDArray[np.bool_]:
        """For each feature, whether it is part of the description of a picture's look."""
        return np.array([look_of(name) is not None for name in self.feature_names])

    @cached_property
    def look(self) -> str | None:
        """The kind of description among the features, if there is one."""
        return next(filter(None, (look_of(each.name) for each in self.having("feature"))), None)

    @property
    def raw_features(self) -> NDArray[np.floating]:
        """As `features`, but no label has a say in what fills a gap. Each use makes a new array.

        It is float32 if the table has a look.
        """
        values = self.encoding.apply(self.having("feature"), np.float32 if self.look else float)
        for feature in values.T:
            missing = np.isnan(feature)
            if missing.any():
                feature[missing] = medians(feature[:, None])[0]
        return values

    def scaling(self, kind: str, rows: NDArray | None = None) -> Scaling:
        """Fitted to these rows, or to all. The look's columns are scaled as one block."""
        values = self.encoding.apply(self.having("feature"), np.float32 if self.look else float)
        training = values if rows is None else values[rows]
        if self.look:
            return scaling_with_looks(training, kind, self.is_look)
        return Scaling.fit(training, kind)

    @property
    def label_column(self) -> Column | None:
        return next(iter(self.having("label")), None)

    @property
    def class_codes(self) -> NDArray[np.intp]:
        """Each row's index in `class_names`, or -1."""
        column = self.label_column
        return column.categories.codes if column else np.full(len(self), -1)

    @property
    def class_names(self) -> list[str]:
        return self.label_column.categories.names if self.label_column else []

    @cached_property
    def labels(self) -> NDArray | None:
        """Numbers or strings, with None for a row without a label; None without a label column."""
        column = self.label_column
        if column is None:
            return None
        values: NDArray
        if column.cells.dtype != object:
            numbers = np.nan_to_num(column.numbers)
            are_integers = (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 2**53
            values = numbers.astype(np.int64) if are_integers else numbers
        elif self.class_names:
            values = np.array(self.class_names)[self.class_codes]
        else:
            values = column.numbers
        missing = self.class_codes < 0
        return np.where(missing, np.array(None), values) if missing.any() else values

    @property
    def groups(self) -> NDArray[np.intp] | None:
        """A number for each row's group; a row without one is a group of its own."""
        columns = self.having("group")
        if not columns:
            return None
        codes = columns[0].categories.codes
        return np.where(codes < 0, len(self) + np.arange(len(self)), codes)

    def summary(self) -> str:
        plain = sum(look_of(column.name) is None for column in self.having("feature"))
        features = counted(plain, "feature column")
        if self.look:
            look = f"their look ({LOOKS[self.look].lower()})"
            features = f"{features} and {look}" if plain else f"described by {look}"
        size = f"{counted(len(self), 'row')}, {features}"
        if (column := self.label_column) is None:
            return f"{size}, no label"
        return f"{size}, label '{column.name}' with {counted(len(self.class_names), 'value')}"

    @property
    def _naming_columns(self) -> list[Column]:
        """An object's coordinates are kept as ids are, but nobody knows it by them."""
        columns = self.having("id")
        return [column for column in columns if column.name not in COORDINATES] or columns

    @cached_property
    def ids(self) -> list[str]:
        """The first id column that tells all rows apart, or else the row numbers from 1."""
        for column in self._naming_columns:
            ids = [text.strip() for text in column.texts()]
            if len(set(ids)) == len(ids) and all(ids):
                return ids
        return [str(number) for number in range(1, len(self) + 1)]

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        by_plain_id = {_plain_id(name): row for row, name in enumerate(self.ids)}
        return by_plain_id | {name: row for row, name in enumerate(self.ids)}

    def rows_of(self, ids: Sequence[str]) -> NDArray[np.intp]:
        """The row that has each of these `ids`."""
        known = self._row_by_id
        rows = [known.get(name, known.get(_plain_id(name), -1)) for name in ids]
        unknown = [name for name, row in zip(ids, rows, strict=True) if row < 0]
        if not unknown:
            return np.array(rows, np.intp)
        if self.ids[0] == "1" and self.ids[-1] == str(len(self)):
            hint = f"Its rows are numbered from 1 to {len(self)}."
        else:
            near = [self.ids[row] for row in self.search(unknown[0])[:3]]
            hint = f"Use ids such as {listed(near or self.ids[:3])}."
        text = f"{self.path.name} has no row with the id {listed(unknown)}. {hint}"
        raise InputError("unknown-id", text)

    @cached_property
    def _searched_ids(self) -> list[list[str]]:
        return [[cell.strip().casefold() for cell in each.texts()] for each in self._naming_columns]

    def search(self, text: str) -> NDArray[np.intp]:
        """The rows with that id; else with that row number; else whose id contains it."""
        key = text.casefold()
        if not key:
            return np.empty(0, np.intp)
        exact: list[int] = []
        partial: list[int] = []
        for ids in self._searched_ids:
            exact += [row for row, name in enumerate(ids) if name == key]
            partial += [row for row, name in enumerate(ids) if key in name]
        number = key.removeprefix("row").strip()
        is_row_number = number.isdecimal() and 1 <= int(number) <= len(self)
        numbered = [int(number) - 1] if is_row_number else []
        return np.unique(np.array(exact or numbered or partial, np.intp))

    def row_name(self, row: int) -> str:
        ids = self._naming_columns
        return ids[0].texts(slice(row, row + 1))[0] if ids else f"row {row + 1}"

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        return (
            *self.reading_notices,
            *self._role_notices(),
            *findings.missing_value_notices(self.having("feature")),
            *([] if self.origins else findings.constant_notices(self.having("feature"))),
            *self._label_notices(),
        )

    def _role_notices(self) -> list[Notice]:
        categorical = [column for column in self.having("feature") if not column.is_numeric]
        if self.look and not categorical:  # its ids and origins are no guesses
            return []
        kinds = (
            ("id-columns", "Kept as ids, not as features", self.having("id")),
            ("ignored-columns", "Left out", self.having("ignored")),
            ("categories", "Encoded as categories", categorical),
        )
        return [
            Notice("info", code, f"{what}: {listed([column.name for column in columns])}.")
            for code, what, columns in kinds
            if columns
        ]

    def _label_notices(self) -> list[Notice]:
        if (column := self.label_column) is None:
            return []
        notices = findings.marker_notices(column)
        if merged := column.categories.merged_spellings:
            text = f"Labels that differ only in case or spaces are one class: {listed(merged)}."
            notices.append(Notice("info", "labels-merged", text))
        if missing := int((self.class_codes < 0).sum()):
            text = f"{counted(missing, 'row')} without a label: not trained on, but still mapped."
            notices.append(Notice("info", "unlabelled-rows", text))
        return notices + findings.conflict_notices(self.having("feature"), self.class_codes)


def _plain_id(name: str) -> str:
    """Without what a spreadsheet, Windows or macOS may have done to it."""
    return unicodedata.normalize("NFC", name.strip().removeprefix("'").replace("\\", "/"))
