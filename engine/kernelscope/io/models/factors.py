"""What metrics and painted classes both store. Reading it needs neither pandas nor scikit-learn."""

from collections.abc import Mapping
from typing import Any

from kernelscope.metric_learning.factor import SubspaceFactor


def stored_subspace_factor(stored: Mapping[str, Any]) -> SubspaceFactor:
    return SubspaceFactor(
        weights=stored["weights"].astype(float),
        basis=stored["basis"].astype(float),
        factor=stored["factor"].astype(float),
    )
