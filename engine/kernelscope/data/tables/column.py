"""One column of a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.data.tables.cells import folded, is_gap, number_text, to_number

_NUMERIC_SHARE = 0.8


class Categories(NamedTuple):
    codes: NDArray[np.intp]  # -1 for a gap
    names: list[str]
    respelt: list[str]  # spellings that were taken for another


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` are numbers as parsed, or strings where the parser was not sure."""

    name: str
    cells: NDArray
    decimal: str = "."

    @cached_property
    def _distinct(self) -> tuple[NDArray, NDArray]:
        return pd.factorize(self.cells, use_na_sentinel=False)

    @cached_property
    def _parsed(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        if self.cells.dtype != object:
            values = self.cells.astype(np.float64, copy=False)
            infinite = np.isinf(values)
            return np.where(infinite, np.nan, values) if infinite.any() else values, np.empty(
                0, np.intp
            )
        codes, texts = self._distinct
        numbers = [to_number(text, self.decimal) for text in texts]
        is_text = np.array([number is None for number in numbers])
        return np.array(numbers, float)[codes], np.flatnonzero(is_text[codes])

    @property
    def numbers(self) -> NDArray[np.float64]:
        """NaN for gaps and for text."""
        return self._parsed[0]

    @property
    def strays(self) -> NDArray[np.intp]:
        """The rows that hold text."""
        return self._parsed[1]

    @cached_property
    def missing_count(self) -> int:
        return int(
            np.isnan(self.numbers).sum() if self.is_numeric else (self.categories.codes < 0).sum()
        )

    @cached_property
    def is_numeric(self) -> bool:
        if self.cells.dtype != object:
            return True
        sample = [
            to_number(text, self.decimal) for text in self.cells[:: 1 + len(self.cells) // 300]
        ]
        if sample.count(None) > len(sample) / 2:  # spares parsing a column of free text
            return False
        good = int(np.isfinite(self.numbers).sum())
        return good >= _NUMERIC_SHARE * (good + len(self.strays))

    @cached_property
    def categories(self) -> Categories:
        """Cells that differ only in case or spaces are one, under their commonest spelling."""
        codes, values = self._distinct
        texts = self._as_texts(values)
        order = np.argsort(-np.bincount(codes), kind="stable").tolist()
        names: dict[str, str] = {}
        keys = [None if is_gap(text) else folded(text) for text in texts]
        for i in order:
            if (key := keys[i]) is not None:
                names.setdefault(key, texts[i].strip())
        ranked = sorted(
            names, key=lambda key: (to_number(key) or 0.0, key) if self.is_numeric else (0.0, key)
        )
        place = {key: index for index, key in enumerate(ranked)}
        respelt = [
            t for t, key in zip(texts, keys, strict=True) if key is not None and t != names[key]
        ]
        merged = np.array([-1 if key is None else place[key] for key in keys], np.intp)
        return Categories(merged[codes], [names[key] for key in ranked], respelt)

    @property
    def distinct(self) -> int:
        """The count of different values, cheaply: spellings are not merged."""
        return len(self._distinct[1])

    def texts(self, rows: slice | NDArray = slice(None)) -> list[str]:
        """As the file has them, for showing and exporting."""
        return self._as_texts(self.cells[rows])

    @staticmethod
    def _as_texts(values: NDArray) -> list[str]:
        if values.dtype.kind == "f":
            return [number_text(value) for value in values.tolist()]
        return list(map(str, values.tolist()))
