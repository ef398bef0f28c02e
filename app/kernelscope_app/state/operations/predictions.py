"""Each row's class as the window shows it, from the labels and the latest prediction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.tables.cells import folded
from kernelscope_app.state.operations.labels import UNLABELLED, column_values

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.workflows.rows.classify import Prediction


@dataclass(frozen=True, eq=False)
class Classes:
    """Codes are indices in `names`, which are in the order of the keys and the colours."""

    names: list[str]
    given: NDArray[np.intp]
    predicted: NDArray[np.intp] | None = None
    confidence: NDArray[np.float64] | None = None

    @cached_property
    def labelled_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.given[self.given != UNLABELLED], minlength=len(self.names))

    @cached_property
    def predicted_counts(self) -> NDArray[np.intp]:
        assert self.predicted is not None
        return np.bincount(self.predicted, minlength=len(self.names))

    @property
    def can_teach(self) -> bool:
        return bool(np.count_nonzero(self.labelled_counts) >= 2)


def classes_given(labelled: Table) -> Classes:
    if names := column_values(labelled):
        return Classes(names, labelled.class_codes)
    return Classes([], np.full(len(labelled), UNLABELLED, np.intp))


def with_prediction(classes: Classes, prediction: Prediction, saved: bool) -> Classes:
    """A prediction from earlier labels is shown until the next, if its classes are still there."""
    if saved:  # its own classes come first, as in the exports
        known = set(map(folded, prediction.class_names))
        names = prediction.class_names + [n for n in classes.names if folded(n) not in known]
        return Classes(names, prediction.given, prediction.predicted, prediction.confidence)
    if not classes.can_teach or len(prediction.class_names) > len(classes.names):
        return classes
    predicted = np.where(classes.given == UNLABELLED, prediction.predicted, classes.given)
    return Classes(classes.names, classes.given, predicted, prediction.confidence)
