"""The figure of a confusion matrix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernelscope.render.figures.charts import Matrix


def confusion_chart(counts: NDArray, class_names: Sequence[str]) -> Matrix:
    """`counts` is true × predicted. Cells show them, and are shaded by their share of the row."""
    totals = counts.sum(axis=1, keepdims=True)
    return Matrix(
        names=class_names,
        values=100 * counts / np.maximum(totals, 1),
        x_title="Predicted class",
        y_title="True class",
        scale_title="Share of the true class, %",
        number_format=",.0f",
        top=100,
        printed=counts,
    )
