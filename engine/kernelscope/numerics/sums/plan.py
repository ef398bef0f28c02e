"""What every method of summing is given, and what it offers."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.kernels import Gaussian, Kernel, RadialKernel
from kernelscope.numerics.sums.trees import FULL_DEPTH, Tree

# The unit roundoffs of float32 and float64.
UNIT32 = 2.0**-24
UNIT64 = 2.0**-53

NANOSECOND = 1e-9
COORDINATE_SETUP_COST = 1.5e-8  # seconds to convert and lay out one coordinate of one point
PART_SECONDS = 0.01  # of work in one parallel part; a run can be stopped between parts

_KD_TREE_MOST_DIMENSIONS = 12
_SHALLOW_DEPTH = 9
_CACHE_LINE = 64  # bytes


@dataclass(frozen=True, eq=False)
class Problem:
    """Points and kernel. Plans at different tolerances share its trees."""

    sources: NDArray[np.float64]
    targets: NDArray[np.float64]
    kernel: Kernel
    tree: str = "auto"  # kd, ball or auto
    # What plans worked out from the sources alone, for other targets to reuse.
    source_cache: dict[object, Any] = field(default_factory=dict)

    @property
    def symmetric(self) -> bool:
        return self.sources is self.targets

    @property
    def dimensions(self) -> int:
        return self.sources.shape[1]

    @property
    def pair_count(self) -> int:
        return len(self.sources) * len(self.targets)

    @property
    def point_count(self) -> int:
        """Sources and targets together, counted once where they are the same array."""
        return len(self.sources) + (0 if self.symmetric else len(self.targets))

    @cached_property
    def bounding_box(self) -> tuple[NDArray, NDArray]:
        """The lowest and the highest coordinates, over sources and targets."""
        point_sets = [self.sources] if self.symmetric else [self.sources, self.targets]
        low = np.min([points.min(0) for points in point_sets], axis=0)
        high = np.max([points.max(0) for points in point_sets], axis=0)
        return low, high

    @cached_property
    def trees(self) -> tuple[Tree, Tree]:
        """The tree of the sources and the tree of the targets."""
        return self._build_trees(FULL_DEPTH)

    @property
    def has_trees(self) -> bool:
        """Whether `trees` is already built."""
        return "trees" in vars(self)

    @cached_property
    def shallow_trees(self) -> tuple[Tree, Tree]:
        """Trees of bounded depth, built in linear time; the full ones if those are at hand."""
        return self.trees if self.has_trees else self._build_trees(_SHALLOW_DEPTH)

    def _build_trees(self, deepest: int) -> tuple[Tree, Tree]:
        if self.tree == "auto":
            balls = self.dimensions > _KD_TREE_MOST_DIMENSIONS
        else:
            balls = self.tree == "ball"
        source_tree = Tree(self.sources, balls=balls, deepest=deepest)
        if self.symmetric:
            return source_tree, source_tree
        return source_tree, Tree(self.targets, balls=balls, deepest=deepest)

    def require_radial_kernel(self, method: str) -> RadialKernel:
        """The kernel, or an error that names `method`."""
        if not isinstance(self.kernel, RadialKernel):
            raise unsuitable(f"{method} needs a kernel that falls with distance", self.kernel)
        return self.kernel

    def require_gaussian(self, method: str, most_dimensions: float = np.inf) -> Gaussian:
        """The kernel, or an error that names `method`."""
        if not isinstance(self.kernel, Gaussian):
            raise unsuitable(f"{method} needs a Gaussian kernel", self.kernel)
        if self.dimensions > most_dimensions:
            raise unsuitable(f"{method} serves up to {most_dimensions} dimensions", self.dimensions)
        return self.kernel


def unsuitable(needs: str, found: object) -> InputError:
    return InputError("unsuitable-method", f"{needs}, not {found}. Use the method 'auto'.")


class Plan:
    """One method, fitted to one problem and tolerance.

    The constructor does only what the costs need, or raises `unsuitable`; `prepare` does the
    rest. Costs are seconds on the reference machine of docs/benchmarks.md, and the coefficients
    in the cost formulas are that machine's prices. Costs come from counts, never from a clock,
    so that the choice of method is repeatable.
    """

    method: str
    description: str
    guaranteed = True
    setup_cost = 0.0

    def product_cost(self, columns: int) -> float:
        raise NotImplementedError

    def prepare(self) -> None:
        pass

    def __call__(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """From weights (sources, columns) of size at most 1 to sums (targets, columns)."""
        raise NotImplementedError


def ceil_divide(numerator: Any, denominator: Any) -> Any:
    """Division that rounds up, for integers and arrays of them."""
    return -(-numerator // denominator)


def round_up(count: int, multiple: int) -> int:
    return ceil_divide(count, multiple) * multiple


def padded(rows: NDArray, multiple: int) -> NDArray:
    """A copy, with rows of zeros appended until their number is a multiple of `multiple`."""
    out = np.zeros((round_up(len(rows), multiple), *rows.shape[1:]), rows.dtype)
    out[: len(rows)] = rows
    return out


def aligned_empty(shape: tuple[int, ...], precision: type) -> NDArray:
    """An array that starts on a cache line, so that no vector of lanes straddles two."""
    size = math.prod(shape) * np.dtype(precision).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(precision).reshape(shape)


def in_lanes(rows: NDArray, lanes: int) -> NDArray:
    """(count, columns) as (vectors, columns, lanes)."""
    vectors = padded(rows, lanes).reshape(-1, lanes, rows.shape[1])
    return np.ascontiguousarray(vectors.transpose(0, 2, 1))


def from_lanes(vectors: NDArray, count: int) -> NDArray:
    """Undo `in_lanes`, dropping the padding after `count` rows."""
    return vectors.transpose(0, 2, 1).reshape(-1, vectors.shape[1])[:count]


def unsorted(rows: NDArray, order: NDArray) -> NDArray:
    """Undo `original[order]`."""
    original = np.empty(rows.shape)
    original[order] = rows
    return original


def balanced_parts(work: NDArray, per_part: float, fewest: int = 8) -> list[slice]:
    """Cut the items into runs of about equal `work`, each with about `per_part` or less.

    Small jobs are still cut into `fewest` runs for the cores to share, as long as that leaves
    each about a hundredth of `per_part`.
    """
    cumulative = np.cumsum(work, dtype=float)
    if not len(cumulative):
        return []
    total = cumulative[-1]
    for_sharing = min(fewest, 1 + total * 100 / per_part)
    count = int(max(for_sharing, total / per_part))
    inner_cuts = np.searchsorted(cumulative, np.arange(1, count) * total / count)
    cuts = np.unique([0, *inner_cuts, len(work)])
    return [slice(start, stop) for start, stop in itertools.pairwise(cuts.tolist())]
