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

name, source, target = sys.argv[1:]
warnings.simplefilter("ignore")
with np.load(source) as stored:
    make = LMNN if name == "LMNN" else ITML_Supervised
    pairs = zip(stored["rows"], stored["classes"], strict=True)
    np.save(target, [make(random_state=0).fit(x, y).components_ for x, y in pairs])
