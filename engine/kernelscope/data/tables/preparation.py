"""From columns to features: encoding, filling gaps and scaling."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.cells import folded
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.settings import MAX_CELLS


@dataclass(frozen=True)
class Encoding:
    """A number column is one feature. A text column is a 0-or-1 feature for each category."""

    names: list[str]
    categories: dict[str, list[str]]

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Self:
        categories = {c.name: c.categories.names for c in columns if not c.is_numeric}
        return cls([column.name for column in columns], categories)

    @property
    def feature_names(self) -> list[str]:
        return [
            name if value is None else f"{name}={value}"
            for name in self.names
            for value in self.categories.get(name, [None])
        ]

    def apply(self, columns: Sequence[Column]) -> NDArray[np.float64]:
        """With NaN for gaps. An unknown category is none of the known ones."""
        rows, width = len(columns[0].cells), len(self.feature_names)
        if rows * width > MAX_CELLS:
            text = f"The categories make {rows * width:,} cells; the limit is {MAX_CELLS:,}."
            raise InputError("too-large", text + " Ignore the columns of free text.")
        values, place = np.empty((width, rows)), 0
        for name, column in zip(self.names, columns, strict=True):
            if name in self.categories:
                codes, seen, _ = column.categories
                for value in map(folded, self.categories[name]):
                    values[place] = np.array([*(folded(s) == value for s in seen), np.nan])[codes]
                    place += 1
                continue
            if not column.is_numeric:
                example = column.cells[column.strays[0]][:40]
                text = f"'{name}' must hold numbers, but has text such as '{example}'. Correct it."
                raise InputError("not-numeric", text)
            values[place], place = column.numbers, place + 1
        return values.T

    def unknown_categories(self, columns: Sequence[Column]) -> list[Notice]:
        notices = []
        for name, column in zip(self.names, columns, strict=True):
            known = set(map(folded, self.categories.get(name, [])))
            if known and (new := [v for v in column.categories.names if folded(v) not in known]):
                text = f"'{name}' has categories that the metric never saw: {listed(new)}."
                notices.append(Notice("warning", "unknown-categories", text))
        return notices


def medians(values: NDArray) -> NDArray[np.float64]:
    """Of each column without its NaN; 0 where nothing is left."""
    holed, found = np.isnan(values).any(0), np.median(values, axis=0)
    with warnings.catch_warnings(action="ignore"):
        found[holed] = np.nanmedian(values[:, holed], axis=0)
    return np.nan_to_num(found)


class Scaling(NamedTuple):
    """(x - offset) / scale, after gaps are given `fill`."""

    fill: NDArray[np.float64]
    offset: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, training: NDArray, kind: str) -> "Scaling":
        fill = medians(training)
        filled = np.where(np.isnan(training), fill, training)
        low, high = filled.min(0), filled.max(0)
        if kind == "none":
            return cls(fill, np.zeros_like(fill), np.ones_like(fill))
        offset, scale = (
            (filled.mean(0), filled.std(0))
            if kind == "standard"
            else ((low + high) / 2, (high - low) / 2)
        )
        return cls(fill, np.where(high > low, offset, low), np.where(high > low, scale, 1.0))

    def apply(self, values: NDArray) -> NDArray[np.float64]:
        out = np.array(values, order="C")
        np.copyto(out, self.fill, where=np.isnan(out))
        out -= self.offset
        out /= self.scale
        return out
