"""The kernel matrix as a SciPy LinearOperator."""

import copy
import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core import progress
from kernelscope.core.arrays import LARGEST_VALUE, as_real
from kernelscope.core.checks import check_choice, check_integer, check_number
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, duration
from kernelscope.numerics.sums.chooser import Usage, candidates, first_prepared
from kernelscope.numerics.sums.graph import KernelSystem
from kernelscope.numerics.sums.kernels import DotKernel, Kernel, RadialKernel
from kernelscope.numerics.sums.methods.direct import LoopSum
from kernelscope.numerics.sums.names import METHODS, TIGHTEST_TOLERANCE
from kernelscope.numerics.sums.plan import Plan, Problem
from kernelscope.numerics.sums.points import CheckedOperator, as_points, as_targets
from kernelscope.numerics.sums.tiles import TileSum

_LOOSEST_TOLERANCE = 0.5
_LOOSEST_DEGREE_ERROR = 0.01  # relative
_SECONDS_WORTH_ANNOUNCING = 15.0
_TOLERANCES_KEPT = 16  # operators that `at_tolerance` remembers


class KernelOperator(CheckedOperator):
    """The matrix W[i, j] = kernel(targets[i], points[j]), multiplied without being formed.

    For every method but "nystrom", each entry of `op @ q` is within
    `tolerance * max|kernel| * sum|q|` of the exact sum, rounding included.

    Parameters
    ----------
    points : array_like of shape (n, dimensions) or (n,)
        The sources of the sums.
    kernel : Gaussian, Laplacian, Matern, StudentT, Polynomial or Sigmoid
    method : {"auto", "direct", "fgt", "ifgt", "dual-tree", "separable", "nystrom"}
        "auto", the default, takes the guaranteed method with the lowest estimated cost.
    tolerance : float, default 1e-6
        From 1e-12 to 0.5.
    targets : array_like of shape (m, dimensions), optional
        Where to evaluate the sums; the points themselves by default.
    products, columns : int, default 1
        How often, and by how many columns at once, you will multiply. They guide "auto".
    tree : {"auto", "kd", "ball"}
        "auto", the default, takes kd-trees up to 12 dimensions and ball trees above.
    samples : int, default 1000
        How many points "nystrom" samples.
    seed : int, default 0
        Seeds that sample.

    Attributes
    ----------
    method : str
        The method that runs.
    description : str
        That method and its error bound, in words.
    estimates : dict of str to float
        The seconds expected of each method that was considered.
    degrees : ndarray of shape (n,)
        The row sums, computed on first use.

    Raises
    ------
    InputError
        If the points are not finite numbers, a setting is out of range, or the method cannot
        serve this kernel or these points.

    Examples
    --------
    >>> import kernelscope as ks
    >>> op = ks.KernelOperator([0.0, 1.0, 5.0], ks.Gaussian(1.0))
    >>> (op @ [1.0, 1.0, 1.0]).round(3).tolist()
    [1.607, 1.607, 1.0]
    >>> op.method
    'direct'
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
            raise InputError(
                "bad-kernel",
                f"The kernel must be one of Kernelscope's, such as Gaussian(1.0), not {kernel!r}.",
            )
        sources = as_points(points)
        targets = sources if targets is None else as_targets(targets, sources)
        super().__init__(np.float64, (len(targets), len(sources)))
        self.kernel = kernel
        self._requested_method = check_choice("method", method, METHODS)
        check_choice("tree", tree, ("auto", "kd", "ball"))
        self._usage = Usage(
            products=check_integer("products", products),
            columns=check_integer("columns", columns),
            samples=check_integer("samples", samples),
            seed=seed,
        )
        tolerance = check_number("tolerance", tolerance, TIGHTEST_TOLERANCE, _LOOSEST_TOLERANCE)
        self._problem = Problem(sources, targets, kernel, tree=tree)
        self._siblings: dict[tuple[str, float], KernelOperator] = {}
        self._make_plan(tolerance)

    def _make_plan(self, tolerance: float) -> None:
        with serial_blas():
            plans = candidates(self._problem, self._requested_method, tolerance, self._usage)
            self.estimates = {plan.method: float(self._usage.cost(plan)) for plan in plans}
            seconds = min(self.estimates.values())
            if seconds > _SECONDS_WORTH_ANNOUNCING:
                text = (
                    f"Expect roughly {duration(seconds)} for the sums over {self.shape[1]:,} "
                    f"points ({METHODS[plans[0].method]})."
                )
                progress.announce(Notice("info", "slow", text))
            self._plan = first_prepared(plans)
        self.tolerance = tolerance
        self.method = self._plan.method
        promise = f"error ≤ {tolerance:g}" if self._plan.guaranteed else "no error guarantee"
        self.description = f"{self._plan.description}, {promise}"

    def __repr__(self) -> str:
        return f"<{self.shape[0]}x{self.shape[1]} KernelOperator: {self.description}>"

    @property
    def points(self) -> NDArray[np.float64]:
        """The sources, as a (count, dimensions) array that must not be changed."""
        return self._problem.sources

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
        return self if self._problem.symmetric else self._transposed

    _transpose = _adjoint

    @cached_property
    def _transposed(self) -> "KernelOperator":
        problem = self._problem
        swapped = Problem(problem.targets, problem.sources, self.kernel, tree=problem.tree)
        return self._sibling(swapped, self._requested_method, self.tolerance)

    def with_targets(self, targets: ArrayLike) -> Self:
        """The same sources summed at other targets, without preparing the sources again."""
        problem = replace(self._problem, targets=as_targets(targets, self.points))
        return self._sibling(problem, self._requested_method, self.tolerance)

    def _sibling(
        self, problem: Problem, method: str, tolerance: float, usage: Usage | None = None
    ) -> Self:
        """A copy with a plan of its own. The points are neither checked nor copied again."""
        other = copy.copy(self)
        for cached in ("_transposed", "degrees", "largest_entry"):
            other.__dict__.pop(cached, None)
        other._problem = problem
        other._requested_method = method
        other._siblings = {}
        other._usage = usage or self._usage
        other.shape = (len(problem.targets), len(problem.sources))
        other._make_plan(tolerance)
        return other

    # What the solvers' error control uses; see krylov/inexact.py.

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "KernelOperator":
        """The same matrix at another tolerance; if `certain`, by any guaranteed method."""
        tolerance = min(max(tolerance, TIGHTEST_TOLERANCE), _LOOSEST_TOLERANCE)
        if self.guaranteed and tolerance == self.tolerance:
            return self
        if not self.guaranteed and not certain:  # Nyström ignores the tolerance
            return self
        method = "auto" if certain else self.method
        key = (method, tolerance)
        if key not in self._siblings:
            if len(self._siblings) >= _TOLERANCES_KEPT:
                oldest = next(iter(self._siblings))
                del self._siblings[oldest]
            usage = replace(self._usage, products=2) if certain else self._usage
            try:
                self._siblings[key] = self._sibling(self._problem, method, tolerance, usage=usage)
            except InputError:  # the method cannot go this tight
                self._siblings[key] = self._sibling(self._problem, "auto", tolerance)
        return self._siblings[key]

    def error_per_tolerance(self, vector: NDArray) -> float:
        """A bound on the 2-norm of the error of `self @ vector`, divided by the tolerance."""
        return math.sqrt(self.shape[0]) * self.entry_error_per_tolerance(vector)

    def entry_error_per_tolerance(self, vector: NDArray) -> float:
        """A bound on the error of each entry of `self @ vector`, divided by the tolerance."""
        return self.largest_entry * float(np.abs(vector).sum())

    @property
    def guaranteed(self) -> bool:
        return self._plan.guaranteed

    @cached_property
    def largest_entry(self) -> float:
        """A bound on the absolute value of the matrix's entries."""
        if isinstance(self.kernel, RadialKernel):
            return 1.0
        point_sets = (self._problem.sources, self._problem.targets)
        largest_product = math.prod(np.linalg.norm(points, axis=1).max() for points in point_sets)
        extremes = self.kernel.of_inner_products(np.array([-largest_product, largest_product]))
        return float(np.abs(extremes).max())

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray:
        """`(self @ vector)[rows]`, summed directly in float64."""
        problem = Problem(self._problem.sources, self._problem.targets[rows], self.kernel)
        plan: Plan
        if isinstance(self.kernel, RadialKernel):
            plan = LoopSum(problem, tolerance=0)
        else:
            plan = TileSum(problem, tolerance=0)
        with serial_blas():
            plan.prepare()
            sums = plan(vector.reshape(len(vector), -1))
        return sums.reshape(-1, *vector.shape[1:])

    # The operators of the graph whose edge weights are this matrix.

    @cached_property
    def degrees(self) -> NDArray[np.float64]:
        """Row sums: positive, and each within a relative min(0.01, sqrt(tolerance))."""
        return self._weighted_degrees(np.ones(self.shape[1]), regularisation=0.0)

    def _weighted_degrees(self, masses: NDArray, regularisation: float) -> NDArray:
        """W @ masses, plus a share of its mean. The small ones are summed again, more tightly."""
        self._require_square("Degrees")
        self._problem.require_radial_kernel("A graph")
        degrees = np.maximum(self @ masses, masses)  # each node's edge to itself
        added = regularisation * np.average(degrees, weights=masses)
        allowed_relative_error = min(_LOOSEST_DEGREE_ERROR, math.sqrt(self.tolerance))
        error = self.tolerance * masses.sum()
        lower_bounds = np.maximum(degrees - error, masses) + added
        small = np.flatnonzero(error > allowed_relative_error * lower_bounds)
        if self.guaranteed and len(small):
            needed = allowed_relative_error * lower_bounds.min() / masses.sum()
            tighter = KernelOperator(
                self.points,
                self.kernel,
                tolerance=max(needed, TIGHTEST_TOLERANCE),
                targets=self.points[small],
            )
            degrees[small] = np.maximum(tighter @ masses, masses[small])
        return degrees + added

    def _require_square(self, what: str) -> None:
        if not self._problem.symmetric:
            text = f"{what} are defined only among one set of points. Leave out `targets`."
            raise InputError("not-square", text)

    def random_walk(self) -> KernelSystem:
        """The transition matrix of the random walk on the graph.

        Returns
        -------
        KernelSystem
            The operator D⁻¹W, where D holds the degrees.
        """
        return KernelSystem(self, left=1 / self.degrees)

    def laplacian(self) -> KernelSystem:
        """The graph Laplacian.

        Returns
        -------
        KernelSystem
            The operator D − W, where D holds the degrees.
        """
        return KernelSystem(self, left=-1.0, diagonal=self.degrees)

    def normalised(
        self, regularisation: float = 0.0, masses: ArrayLike | None = None
    ) -> KernelSystem:
        """The symmetrically normalised affinity matrix.

        Parameters
        ----------
        regularisation : float, default 0
            This share of the mean degree is added to every degree, which keeps a few outliers
            from taking the leading eigenvectors.
        masses : array_like of shape (n,), optional
            Positive numbers: point i stands for masses[i] equal points.

        Returns
        -------
        KernelSystem
            The operator D^-1/2 W D^-1/2, where D holds the degrees.
        """
        check_number("regularisation", regularisation, low=0.0, high=LARGEST_VALUE)
        weights = (
            np.ones(self.shape[1])
            if masses is None
            else as_real("masses", masses, code="bad-weights")
        )
        if (
            weights.shape != self.shape[1:]
            or not ((weights > 0) & (weights <= LARGEST_VALUE)).all()
        ):
            raise InputError(
                "bad-weights", "masses must be one positive number for each point, up to 1e100."
            )
        if masses is None and not regularisation:
            degrees = self.degrees
        else:
            degrees = self._weighted_degrees(weights, regularisation)
        scale = np.sqrt(weights / degrees)
        return KernelSystem(self, left=scale, right=scale)

    def plus_noise(self, noise: float) -> KernelSystem:
        """The system that a Gaussian process solves.

        Parameters
        ----------
        noise : float
            Added to the diagonal. Zero or more.

        Returns
        -------
        KernelSystem
            The operator W + noise·I, which offers a `preconditioner`.
        """
        self._require_square("Systems with noise")
        noise = check_number("noise", noise, low=0.0, high=LARGEST_VALUE)
        return KernelSystem(self, diagonal=noise)
