"""One column of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.data.tables.cells import folded, is_missing, number_text, to_number

# A column is numeric if at least this fraction of the cells that are not missing are numbers.
_NUMERIC_SHARE = 0.8
_SAMPLE_CELLS = 300


class Categories(NamedTuple):
    codes: NDArray[np.intp]  # -1 for a missing value
    names: list[str]
    merged_spellings: list[str]  # those that were counted under another spelling


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` are numbers as parsed, or strings where the parser was not sure."""

    name: str
    cells: NDArray
    decimal: str = "."
    keeps_markers: bool = False  # among text, NA and the like are values

    def is_gap(self, text: str) -> bool:
        """For a cell that is taken as text."""
        return not text.strip() if self.keeps_markers else is_missing(text)

    @cached_property
    def _factorized(self) -> tuple[NDArray, NDArray]:
        """Each row's index among the distinct cells, and those cells."""
        return pd.factorize(self.cells, use_na_sentinel=False)

    @cached_property
    def _parsed(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """`numbers` and `text_rows`."""
        if self.cells.dtype != object:
            return _finite(self.cells.astype(np.float64, copy=False)), np.empty(0, np.intp)
        codes, texts = self._factorized
        numbers = [to_number(text, self.decimal) for text in texts]
        is_text = np.array([number is None for number in numbers])
        return np.array(numbers, float)[codes], np.flatnonzero(is_text[codes])

    @property
    def numbers(self) -> NDArray[np.float64]:
        """NaN for missing values and for text."""
        if self.cells.dtype == np.float32:  # a look has too many columns to keep a copy of each
            return _finite(self.cells.astype(np.float64))
        return self._parsed[0]

    @property
    def text_rows(self) -> NDArray[np.intp]:
        """The rows that hold neither a number nor a missing value."""
        return self._parsed[1] if self.cells.dtype == object else np.empty(0, np.intp)

    @cached_property
    def missing_count(self) -> int:
        if self.cells.dtype.kind == "f":
            return int(np.count_nonzero(~np.isfinite(self.cells)))
        if self.is_numeric:
            return int(np.isnan(self.numbers).sum())
        return int((self.categories.codes < 0).sum())

    @cached_property
    def is_numeric(self) -> bool:
        if self.cells.dtype != object:
            return True
        stride = 1 + len(self.cells) // _SAMPLE_CELLS
        sample = [to_number(text, self.decimal) for text in self.cells[::stride]]
        if sample.count(None) > len(sample) / 2:  # spares parsing a column of free text
            return False
        number_count = int(np.isfinite(self.numbers).sum())
        if not number_count:  # such as a column of 'Na' and 'None'
            return all(map(self.is_gap, self._factorized[1]))
        return number_count >= _NUMERIC_SHARE * (number_count + len(self.text_rows))

    @cached_property
    def categories(self) -> Categories:
        """Cells that differ only in case or spaces are one, under their commonest spelling."""
        codes, values = self._factorized
        texts = self._as_texts(values)
        keys = [None if self.is_gap(text) else folded(text) for text in texts]
        commonest_first = np.argsort(-np.bincount(codes), kind="stable").tolist()
        names: dict[str, str] = {}
        for index in commonest_first:
            if (key := keys[index]) is not None:
                names.setdefault(key, texts[index].strip())
        if self.is_numeric:
            sorted_keys = sorted(names, key=lambda key: (to_number(key) or 0.0, key))
        else:
            sorted_keys = sorted(names)
        code_of = {key: code for code, key in enumerate(sorted_keys)}
        merged_codes = np.array([-1 if key is None else code_of[key] for key in keys], np.intp)
        merged_spellings = [
            text
            for text, key in zip(texts, keys, strict=True)
            if key is not None and text != names[key]
        ]
        category_names = [names[key] for key in sorted_keys]
        return Categories(merged_codes[codes], category_names, merged_spellings)

    @property
    def markers(self) -> list[str]:
        """The words, such as NA, that are taken for gaps in it."""
        if self.cells.dtype != object:
            return []
        return [text for text in self._factorized[1] if self.is_gap(text) and text.strip(" ?")]

    @property
    def distinct_count(self) -> int:
        """The count of different cells. It is cheap, since spellings are not merged."""
        return len(self._factorized[1])

    def texts(self, rows: slice | NDArray = slice(None)) -> list[str]:
        """The cells as the file has them, for showing and exporting."""
        return self._as_texts(self.cells[rows])

    @staticmethod
    def _as_texts(values: NDArray) -> list[str]:
        if values.dtype == np.float32:  # by way of its shortest text, or 0.1 would gain digits
            values = values.astype(str).astype(np.float64)
        if values.dtype.kind == "f":
            return [number_text(value) for value in values.tolist()]
        return list(map(str, values.tolist()))


def text_column(name: str, texts: Iterable[str]) -> Column:
    return Column(name, np.array(list(texts), object))


def _finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values
