"""A column of classes that keep their order, so that a renaming changes no key and no colour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.tables.column import Categories, Column


@dataclass(frozen=True, eq=False, kw_only=True)
class _ClassColumn(Column):
    classes: Categories

    @cached_property
    def categories(self) -> Categories:
        return self.classes

    @cached_property
    def is_numeric(self) -> bool:
        return False


def class_column(name: str, codes: NDArray[np.intp], class_names: list[str]) -> Column:
    """A code of -1 gives an empty cell. A class may have no row."""
    cells = np.array([*class_names, ""], object)[codes]
    return _ClassColumn(name, cells, classes=Categories(codes, class_names, merged_spellings=[]))
