"""From columns to features: encoding, filling missing values and scaling."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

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

    def apply(self, columns: Sequence[Column], dtype: DTypeLike = np.float64) -> NDArray:
        """(rows, features), with NaN for missing values. An unknown category is all zeros."""
        rows = len(columns[0].cells)
        width = len(self.feature_names)
        if rows * width > MAX_CELLS:
            text = f"The categories make {rows * width:,} cells; the limit is {MAX_CELLS:,}."
            raise InputError("too-large", text + " Ignore the columns of free text.")
        values = np.empty((width, rows), dtype)
        for index, feature in enumerate(self._features(columns)):
            values[index] = feature
        return values.T

    def _features(self, columns: Sequence[Column]) -> Iterator[NDArray]:
        for name, column in zip(self.names, columns, strict=True):
            if name in self.categories:
                found = [folded(category) for category in column.categories.names]
                for category in map(folded, self.categories[name]):
                    # The code of a missing value, -1, picks the NaN at the end.
                    indicator = np.array([*(each == category for each in found), np.nan])
                    yield indicator[column.categories.codes]
            elif column.is_numeric:
                yield column.numbers
            else:
                example = column.cells[column.text_rows[0]][:40]
                text = f"'{name}' must hold numbers, but has text such as '{example}'. Correct it."
                raise InputError("not-numeric", text)

    def unknown_categories(self, columns: Sequence[Column]) -> list[Notice]:
        notices = []
        for name, column in zip(self.names, columns, strict=True):
            known = set(map(folded, self.categories.get(name, [])))
            if not known:
                continue
            unknown = [each for each in column.categories.names if folded(each) not in known]
            if unknown:
                text = f"'{name}' has categories that the metric never saw: {listed(unknown)}."
                notices.append(Notice("warning", "unknown-categories", text))
        return notices


def medians(values: NDArray) -> NDArray[np.float64]:
    """The median of each column, ignoring NaN; 0 for a column that is all NaN."""
    has_missing = np.isnan(values).any(0)
    result = np.median(values, axis=0)
    with warnings.catch_warnings(action="ignore"):  # of columns that are all NaN
        result[has_missing] = np.nanmedian(values[:, has_missing], axis=0)
    return np.nan_to_num(result)


class Scaling(NamedTuple):
    """(x - offset) / scale, after missing values are replaced by `fill`."""

    fill: NDArray[np.float64]
    offset: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, training: NDArray, kind: str) -> "Scaling":
        fill = medians(training)
        filled = np.where(np.isnan(training), fill, training)
        low, high = filled.min(0), filled.max(0)
        if kind == "none":
            return cls(fill, offset=np.zeros_like(fill), scale=np.ones_like(fill))
        if kind == "standard":
            # In a power of two near the largest value, no sum or square overflows or vanishes.
            unit = np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1] - 1)
            offset = (filled / unit).mean(0) * unit
            scale = (filled / unit).std(0) * unit
        else:
            offset = low / 2 + high / 2
            scale = high / 2 - low / 2
        varies = high > low  # a constant column becomes exactly 0
        return cls(fill, offset=np.where(varies, offset, low), scale=np.where(varies, scale, 1.0))

    def apply(self, values: NDArray) -> NDArray[np.float64]:
        out = np.array(values, order="C")
        np.copyto(out, self.fill, where=np.isnan(out))
        out -= self.offset
        out /= self.scale
        return out


def scaling_with_looks(training: NDArray, kind: str, is_look: NDArray[np.bool_]) -> Scaling:
    """The look is centred, and has one scale that makes it vary as much as all else together.

    Scaled one by one, its hundreds of columns would drown the others, and its own noise be raised.
    """
    width = len(is_look)
    scaling = Scaling(fill=np.zeros(width), offset=np.zeros(width), scale=np.ones(width))
    measured = training[:, ~is_look].astype(np.float64)
    measured_variance = 0.0
    if measured.size:
        own = Scaling.fit(measured, kind)
        for whole, part in zip(scaling, own, strict=True):
            whole[~is_look] = part
        measured_variance = own.apply(measured).var(0).sum()
    look_variance = 0.0
    for index in np.flatnonzero(is_look):
        values = training[:, index].astype(np.float64)
        values = values[~np.isnan(values)]
        if len(values):
            scaling.fill[index] = values.mean()
            look_variance += values.var()
    if kind != "none":
        scaling.offset[is_look] = scaling.fill[is_look]
        scaling.scale[is_look] = np.sqrt(look_variance / (measured_variance or 1.0)) or 1.0
    return scaling
