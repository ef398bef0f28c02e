# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["metric-learn==0.7.0", "scikit-learn==1.5.2"]
# ///
"""Fit LMNN or ITML to the splits in one file, and write their factors to another.

metric-learn needs an old scikit-learn, so this runs in an environment of its own.
"""

import sys
import warnings

import numpy as np
from metric_learn import LMNN, ITML_Supervised

LEARNERS = {"LMNN": LMNN, "ITML": ITML_Supervised}


def main(name: str, source: str, target: str) -> None:
    warnings.simplefilter("ignore")
    factors = []
    with np.load(source) as stored:
        for rows, classes in zip(stored["rows"], stored["classes"], strict=True):
            learner = LEARNERS[name](random_state=0).fit(rows, classes)
            factors.append(learner.components_)
    np.save(target, factors)


if __name__ == "__main__":
    main(*sys.argv[1:])
