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

    @property
    def codes(self) -> NDArray[np.integer]:
        """The label where there is one, and otherwise the prediction."""
        if self.predicted is None:
            return self.given
        return np.where(self.given >= 0, self.given, self.predicted)

    def predicted_code(self, row: int) -> int:
        return -1 if self.predicted is None else int(self.predicted[row])

    def confidence_text(self, row: int) -> str:
        if self.confidence is None or not np.isfinite(self.confidence[row]):
            return ""
        return f"{self.confidence[row]:.0%}"

    def describe(self, row: int) -> list[str]:
        lines = []
        if self.given[row] >= 0:
            lines.append(f"Labelled {self.names[self.given[row]]}")
        predicted = self.predicted_code(row)
        if predicted >= 0 and predicted != self.given[row]:
            lines.append(f"Predicted {self.names[predicted]} {self.confidence_text(row)}".strip())
        return lines


class Shelf(NamedTuple):
    """Rows in a given order, in sections. A section's title may be empty."""

    title: str
    sections: list[tuple[str, NDArray]]

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.concatenate([NO_ROWS, *(rows for _, rows in self.sections)])

    def is_like(self, other: "Shelf | None") -> bool:
        if other is None or self.title != other.title or len(self.sections) != len(other.sections):
            return False
        return all(
            mine[0] == theirs[0] and np.array_equal(mine[1], theirs[1])
            for mine, theirs in zip(self.sections, other.sections, strict=True)
        )
