"""What the views of a table are told about its rows, besides the cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NO_ROWS = np.empty(0, np.intp)


class RowClasses(NamedTuple):
    """Codes are indices in `names`, or -1."""

    names: list[str]
    rgb: NDArray[np.uint8]  # (classes, 3)
    given: NDArray[np.integer]
    predicted: NDArray[np.integer] | None = None
    confidence: NDArray[np.floating] | None = None


class Shelf(NamedTuple):
    """Rows in a given order, in sections. A section's title may be empty."""

    title: str
    sections: list[tuple[str, NDArray]]

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.concatenate([NO_ROWS, *(rows for _, rows in self.sections)])
