"""The kernel matrix as a SciPy LinearOperator."""

import copy
import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, duration
from kernelscope.core.settings import COUNT, Choice, Number
from kernelscope.numerics.sums.chooser import Usage, candidates, first_prepared
from kernelscope.numerics.sums.graph import KernelSystem
from kernelscope.numerics.sums.kernels import DotKernel, Kernel, RadialKernel
from kernelscope.numerics.sums.methods.direct import LoopSum, direct_plans
from kernelscope.numerics.sums.names import METHODS, TIGHTEST_TOLERANCE
from kernelscope.numerics.sums.plan import Problem

_TOLERANCE = Number("", "", TIGHTEST_TOLERANCE, 0.5)
_WORTH_ANNOUNCING = 15.0  # seconds
_PLANS_KEPT = 16


def as_points(points: ArrayLike, name: str = "points") -> NDArray[np.float64]:
    """A finite (count, dimensions) array; a plain list of numbers is 1-D points."""
    try:
        array = np.asarray(points)
        array = array.astype(np.float64, "C", "unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError("bad-points", f"The {name} must be an array of real numbers.") from error
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or array.size == 0:
        raise InputError(
            "bad-points", f"The {name} must have shape (count, dimensions), not {array.shape}."
        )
    if not -1e100 <= array.min() <= array.max() <= 1e100:
        bad = np.flatnonzero(~(np.abs(array) <= 1e100).all(1))
        raise InputError(
            "bad-points",
            f"The {name} hold NaN, infinity or values past 1e100 in {len(bad)} of {len(array)} "
            f"rows, first in row {bad[0]}. Remove or fill those rows.",
        )
    return array


class KernelOperator(LinearOperator):
    """The matrix kernel(targets[i], points[j]), multiplied without being formed.

    For every method but "nystrom", each entry of `op @ q` is within
    `tolerance * max|kernel| * sum|q|` of the exact sum, rounding included.

    `products` and `columns` tell "auto" how often, and with how many columns at once, the
    operator will be multiplied. `tree` is "kd", "ball" or "auto". `samples` and `seed` are for
    "nystrom". Afterwards, `method` and `description` say what runs, and `estimates` the
    seconds expected of each method that was considered.
    """

    def __init__(
        self,
        points: ArrayLike,
        kernel: Kernel,
        method: str = "auto",
        tolerance: float = 1e-6,
        *,
        targets: ArrayLike | None = None,
        products: int = 1,
        columns: int = 1,
        tree: str = "auto",
        samples: int = 1000,
        seed: int = 0,
    ) -> None:
        if not isinstance(kernel, RadialKernel | DotKernel):
            text = (
                f"The kernel must be one of Kernelscope's, such as Gaussian(1.0), not {kernel!r}."
            )
            raise InputError("bad-kernel", text)
        sources = as_points(points)
        rows = sources if targets is None else as_points(targets, "targets")
        if rows.shape[1] != sources.shape[1]:
            text = f"The targets have {rows.shape[1]} dimensions and the points {sources.shape[1]}."
            raise InputError("bad-points", text + " Give both the same columns.")
        super().__init__(np.float64, (len(rows), len(sources)))
        self.kernel = kernel
        self._asked = Choice("", "", METHODS).checked("method", method)
        Choice("", "", {"auto": "", "kd": "", "ball": ""}).checked("tree", tree)
        counts = {"products": products, "columns": columns, "samples": samples}
        self._usage = Usage(seed=seed, **{k: int(COUNT.checked(k, v)) for k, v in counts.items()})
        self._problem = Problem(sources, rows, kernel, tree)
        self._siblings: dict[tuple[str, float], KernelOperator] = {}
        self._make_plan(_TOLERANCE.checked("tolerance", tolerance))

    def _make_plan(self, tolerance: float) -> None:
        with serial_blas():
            plans = candidates(self._problem, self._asked, tolerance, self._usage)
            self.estimates = {plan.method: float(self._usage.cost(plan)) for plan in plans}
            if (seconds := min(self.estimates.values())) > _WORTH_ANNOUNCING:
                text = (
                    f"Expect roughly {duration(seconds)} for the sums over {self.shape[1]:,} "
                    f"points ({METHODS[plans[0].method]})."
                )
                progress.announce(Notice("info", "slow", text))
            self._plan = first_prepared(plans)
        self.tolerance, self.method = tolerance, self._plan.method
        promise = f"error ≤ {tolerance:g}" if self._plan.guaranteed else "no error guarantee"
        self.description = f"{self._plan.description}, {promise}"

    def __repr__(self) -> str:
        return f"<{self.shape[0]}x{self.shape[1]} KernelOperator: {self.description}>"

    def _matmat(self, weights: NDArray) -> NDArray:
        weights = np.asarray(weights)
        if np.iscomplexobj(weights):
            return self._matmat(weights.real) + 1j * self._matmat(weights.imag)
        if not weights.shape[1]:
            return np.empty((self.shape[0], 0))
        # Unit-sized weights can neither overflow nor vanish in float32.
        scale = np.abs(weights, dtype=np.float64).max(0)
        if not np.isfinite(scale).all():
            raise InputError(
                "bad-weights", "The weights hold NaN or infinity. Remove or fill them."
            )
        scale[scale == 0] = 1
        with serial_blas():
            return self._plan(np.ascontiguousarray(weights / scale)) * scale

    def _adjoint(self) -> "KernelOperator":
        return self if self._problem.symmetric else self._reversed

    _transpose = _adjoint

    @cached_property
    def _reversed(self) -> "KernelOperator":
        problem = self._problem
        other = Problem(problem.targets, problem.sources, self.kernel, problem.tree)
        return self._sibling(other, self._asked, self.tolerance)

    def _with_targets(self, targets: ArrayLike) -> Self:
        """The same sources summed at other targets, without preparing the sources again."""
        problem = replace(self._problem, targets=as_points(targets, "targets"))
        return self._sibling(problem, self._asked, self.tolerance)

    def _sibling(
        self, problem: Problem, method: str, tolerance: float, usage: Usage | None = None
    ) -> Self:
        other = copy.copy(self)
        for derived in ("_reversed", "degrees"):
            other.__dict__.pop(derived, None)
        other._problem, other._asked, other._siblings = problem, method, {}
        other._usage = usage or self._usage
        other.shape = len(problem.targets), len(problem.sources)
        other._make_plan(tolerance)
        return other

    # What the solvers' error control uses; see krylov/inexact.py.

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "KernelOperator":
        """The same matrix at another tolerance; if `certain`, by any guaranteed method."""
        tolerance = min(max(tolerance, TIGHTEST_TOLERANCE), 0.5)
        if tolerance == self.tolerance if self._plan.guaranteed else not certain:
            return self
        key = "auto" if certain else self.method, tolerance
        if key not in self._siblings:
            if len(self._siblings) >= _PLANS_KEPT:
                del self._siblings[next(iter(self._siblings))]
            try:
                usage = replace(self._usage, products=2) if certain else None
                self._siblings[key] = self._sibling(self._problem, *key, usage)
            except InputError:  # the method cannot go this tight
                self._siblings[key] = self._sibling(self._problem, "auto", tolerance)
        return self._siblings[key]

    def error_per_tolerance(self, vector: NDArray) -> float:
        """Times the tolerance, a bound on the 2-norm of the error of `self @ vector`."""
        return math.sqrt(self.shape[0]) * self._entry_error(vector)

    def _entry_error(self, vector: NDArray) -> float:
        return self._largest_entry * float(np.abs(vector).sum())

    @property
    def guaranteed(self) -> bool:
        return self._plan.guaranteed

    @cached_property
    def _largest_entry(self) -> float:
        if isinstance(self.kernel, RadialKernel):
            return 1.0
        sets = self._problem.sources, self._problem.targets
        reach = math.prod(np.linalg.norm(points, axis=1).max() for points in sets)
        return float(np.abs(self.kernel._at(np.array([-reach, reach]))).max())

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray:
        """`(self @ vector)[rows]`, summed directly in float64."""
        part = Problem(self._problem.sources, self._problem.targets[rows], self.kernel)
        radial = isinstance(self.kernel, RadialKernel)
        plan = LoopSum(part, 0) if radial else direct_plans(part, 0)[0]
        with serial_blas():
            return first_prepared([plan])(vector.reshape(len(vector), -1)).reshape(
                -1, *vector.shape[1:]
            )

    # The operators of the graph whose edge weights are this matrix.

    @cached_property
    def degrees(self) -> NDArray[np.float64]:
        """Row sums: positive, and each within a relative min(0.01, sqrt(tolerance))."""
        return self._degrees(np.ones(self.shape[1]), 0.0)

    def _degrees(self, masses: NDArray, regularisation: float) -> NDArray:
        """W @ masses, plus a share of its mean. The small ones are summed again, more tightly."""
        self._require_square("Degrees")
        self._problem.radial_kernel("A graph")
        degrees = np.maximum(self @ masses, masses)  # each node's edge to itself
        added = regularisation * np.average(degrees, weights=masses)
        allowed, error = min(0.01, math.sqrt(self.tolerance)), self.tolerance * masses.sum()
        at_least = np.maximum(degrees - error, masses) + added
        if self.guaranteed and len(small := np.flatnonzero(error > allowed * at_least)):
            tolerance = max(allowed * at_least.min() / masses.sum(), TIGHTEST_TOLERANCE)
            points = self._problem.sources
            again = KernelOperator(points, self.kernel, "auto", tolerance, targets=points[small])
            degrees[small] = np.maximum(again @ masses, masses[small])
        return degrees + added

    def _require_square(self, what: str) -> None:
        if not self._problem.symmetric:
            text = f"{what} are defined only among one set of points. Leave out `targets`."
            raise InputError("not-square", text)

    def random_walk(self) -> KernelSystem:
        """D⁻¹W."""
        return KernelSystem(self, left=1 / self.degrees)

    def laplacian(self) -> KernelSystem:
        """D − W."""
        return KernelSystem(self, left=-1.0, diagonal=self.degrees)

    def normalised(
        self, regularisation: float = 0.0, masses: ArrayLike | None = None
    ) -> KernelSystem:
        """D^-1/2 W D^-1/2, where point i may stand for masses[i] equal points.

        `regularisation` adds that share of the mean degree to every degree, which keeps a few
        outliers from taking the leading eigenvectors.
        """
        Number("", "", 0.0, 1e100).checked("regularisation", regularisation)
        weights = np.ones(self.shape[1]) if masses is None else np.asarray(masses, float)
        if weights.shape != self.shape[1:] or not (weights > 0).all():
            raise InputError("bad-weights", "masses must be one positive number for each point.")
        plain = masses is None and not regularisation
        scale = np.sqrt(
            weights / (self.degrees if plain else self._degrees(weights, regularisation))
        )
        return KernelSystem(self, left=scale, right=scale)

    def plus_noise(self, noise: float) -> KernelSystem:
        """W + noise·I."""
        self._require_square("Systems with noise")
        return KernelSystem(self, diagonal=Number("", "", 0.0, 1e100).checked("noise", noise))
