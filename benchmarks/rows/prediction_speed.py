"""From a new label to new predictions for 100,000 rows × 50, beside a random forest.

The rows are ten overlapping Gaussian classes. The window keeps what does not depend on labels,
so a new label costs one `fit` on that, and the forest is fitted and applied with scikit-learn's
defaults. Times are medians of three, and memory is the peak of a process that does both steps.
"""

import numpy as np
from common import parser, peak_memory, row, seconds, timed
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from kernelscope.prediction.advice import questions
from kernelscope.prediction.fitting import fit
from kernelscope.prediction.held_out import held_out
from kernelscope.prediction.space import row_space

COLUMNS = 50
CLASS_NAMES = list("abcdefghij")
LABELS = (20, 100, 1000, 10_000)

_MEMORY = """
import sys
from kernelscope.prediction.estimator import FewLabelClassifier
from rows.prediction_speed import first_labels, table
X, classes = table(int(sys.argv[1]))
FewLabelClassifier().fit(X, first_labels(classes, int(sys.argv[2])))
"""


def table(rows: int) -> tuple[NDArray, NDArray]:
    random = np.random.default_rng(0)
    classes = np.arange(rows) % len(CLASS_NAMES)
    means = random.normal(0, 0.6, (len(CLASS_NAMES), COLUMNS))
    return means[classes] + random.standard_normal((rows, COLUMNS)), classes


def first_labels(classes: NDArray, count: int) -> NDArray:
    return np.where(np.arange(len(classes)) < count, classes, -1)


def forest(X: NDArray, codes: NDArray) -> NDArray:
    model = RandomForestClassifier(random_state=0).fit(X[codes >= 0], codes[codes >= 0])
    return model.predict_proba(X)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=100_000)
    rows = arguments.parse_args().rows
    X, classes = table(rows)
    row_space(X[:2000])  # compiles
    space, once = timed(row_space, X)
    row(f"{rows:,} rows × {COLUMNS}: once for a table, before any label", f"{once:.2f} s")
    for count in LABELS:
        codes = first_labels(classes, count)
        repeats = 3 if count < max(LABELS) else 1
        ours = seconds(fit, space, codes, CLASS_NAMES, repeats=repeats)
        peer = seconds(forest, X, codes, repeats=repeats)
        measured = f"{ours:.2f} s; random forest {peer:.2f} s"
        row(f"New predictions from {count:,} labels", measured)
        asking = seconds(questions, space, codes, fit(space, codes, CLASS_NAMES), 20)
        scoring = seconds(held_out, space, codes, None)
        row("… then Ask me; held-out accuracy", f"{asking:.2f} s; {scoring:.2f} s")
    memory = peak_memory(_MEMORY, str(rows), str(max(LABELS)))
    row(f"Peak memory, {max(LABELS):,} labels", f"{memory:.2f} GB")


if __name__ == "__main__":
    main()
