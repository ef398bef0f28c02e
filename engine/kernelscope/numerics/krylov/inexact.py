"""Products with a known, adjustable error, and the control of that error during a solve."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import serial_blas
from kernelscope.numerics.krylov.steps import S

_PROBED_ROWS = 48  # summed exactly, to measure the error of a product
_ESTIMATE_ROWS = 256  # summed exactly, to estimate the true residual
_LOOSEST = 1e-2
_TIGHTEST = 1e-16
_ADAPTIVE_TOLERANCES = tuple(float(f"1e-{digits}") for digits in range(2, 16))  # loosest first

# The ratio of a product's actual error to its bound is probed for each tolerance.
_FIRST_PROBES = 2
_PROBE_EVERY = 32  # products, after the first probes
_PROBES_AVERAGED = 4
_UNPROBED_RATIO = 1e-3
_SMALLEST_RATIO = 1e-6


@runtime_checkable
class Inexact(Protocol):
    """What a LinearOperator may offer besides its products."""

    tolerance: float
    guaranteed: bool

    def at_tolerance(self, tolerance: float, certain: bool = False) -> Any: ...

    def error_per_tolerance(self, vector: NDArray) -> float: ...

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray: ...


def sharing_cores(operator: Any, steps: Iterator[S]) -> Iterator[S]:
    """Between kernel sums, BLAS's own threads would spin on the cores that the sums need."""
    limit = serial_blas if isinstance(operator, Inexact) else nullcontext
    while True:
        with limit():
            step = next(steps, None)
        if step is None:
            return
        yield step


def error_bound(operator: Any, vector: NDArray) -> float | None:
    """A bound on the 2-norm of the error of `operator @ vector`, if the operator promises one."""
    if isinstance(operator, Inexact) and operator.guaranteed:
        return operator.tolerance * operator.error_per_tolerance(vector)
    return None


def _power_of_ten_below(value: float) -> float:
    clipped = min(max(value, _TIGHTEST), _LOOSEST)
    return float(f"1e{math.floor(math.log10(clipped))}")


class Products:
    """Multiplies for a solver, and counts.

    The guaranteed bound must hold for the worst weights, and overstates the error on a Krylov
    vector by orders of magnitude. Steering by it would leave every product needlessly tight.
    So the adaptive rule scales it by the ratio seen on a few exact rows. What the solver
    reports is the unscaled bound, and an accurate product certifies its answer.
    """

    def __init__(self, operator: Any, *, adaptive: bool) -> None:
        self._operator = operator
        self.inexact = isinstance(operator, Inexact)
        self.adaptive = adaptive and self.inexact and operator.guaranteed
        self.count = 0
        self.tolerance: float | None = None  # of the latest product
        self._ratios: dict[float, list[float]] = {}  # tolerance: actual errors over their bounds
        self._random = np.random.default_rng(0)

    def __call__(self, vector: NDArray, allowed: float) -> tuple[NDArray, float, float]:
        """The product, a bound on its error, and its likely error, which aims at `allowed`."""
        operator = self._operator
        self.count += 1
        if not self.inexact:
            return np.array(operator @ vector, np.float64), 0.0, 0.0
        scale = operator.error_per_tolerance(vector)
        if self.adaptive and scale:
            operator = operator.at_tolerance(self._loosest(allowed / scale))
        image = operator @ vector
        self.tolerance = operator.tolerance
        bound = operator.tolerance * scale
        if not (self.adaptive and bound):
            return image, bound, 0.0
        seen = self._ratios.setdefault(operator.tolerance, [])
        if len(seen) < _FIRST_PROBES or self.count % _PROBE_EVERY == 0:
            seen.append(self._sampled_norm(image, vector, _PROBED_ROWS) / bound)
        return image, bound, bound * self._ratio(operator.tolerance)

    def _ratio(self, tolerance: float) -> float:
        """Actual error over bound, as last seen at the nearest tolerance."""
        if not self._ratios:
            return _UNPROBED_RATIO
        nearest = min(self._ratios, key=lambda known: abs(math.log(known / tolerance)))
        latest = self._ratios[nearest][-_PROBES_AVERAGED:]
        return max(_SMALLEST_RATIO, float(np.mean(latest)))

    def _loosest(self, allowed: float) -> float:
        """The loosest tolerance whose likely error, per unit of scale, is within `allowed`."""
        for tolerance in _ADAPTIVE_TOLERANCES:
            if tolerance * self._ratio(tolerance) <= allowed:
                return tolerance
        return _TIGHTEST

    def _sampled_norm(self, claimed: NDArray, vector: NDArray, count: int) -> float:
        """An estimate of |claimed - A vector|."""
        n = len(claimed)
        rows = self._random.choice(n, min(count, n), replace=False)
        errors = claimed[rows] - self._operator.exact_rows(rows, vector)
        return float(np.linalg.norm(errors)) * math.sqrt(n / len(rows))

    def estimated_residual(self, right_side: NDArray, solution: NDArray) -> float:
        return self._sampled_norm(right_side, solution, _ESTIMATE_ROWS)

    def accurate(self, vector: NDArray, allowed: float) -> NDArray:
        """A product guaranteed to err by at most `allowed`, or the most accurate there is."""
        operator = self._operator
        self.count += 1
        scale = operator.error_per_tolerance(vector) if self.inexact else 0.0
        if scale:
            needed = _power_of_ten_below(allowed / scale)
            if needed < operator.tolerance or not operator.guaranteed:
                operator = operator.at_tolerance(needed, certain=True)
        return np.asarray(operator @ vector, np.float64)

    def at_restart(self, vector: NDArray, allowed: float, *, refine: bool) -> NDArray:
        """A product for a residual that a later restart will correct again."""
        if refine and not self.adaptive:
            return self.accurate(vector, allowed)
        image, _, _ = self(vector, allowed)
        return image
