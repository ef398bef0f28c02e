"""What every method of summing is given, and what it offers."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.kernels import Gaussian, Kernel, RadialKernel
from kernelscope.numerics.sums.trees import Tree

UNIT32, UNIT64 = 2.0**-24, 2.0**-53


@dataclass(frozen=True, eq=False)
class Problem:
    """Points and kernel. Plans at different tolerances share its trees."""

    sources: NDArray[np.float64]
    targets: NDArray[np.float64]
    kernel: Kernel
    tree: str = "auto"  # kd, ball or auto
    # What plans worked out from the sources alone, for other targets to reuse.
    of_sources: dict[object, Any] = field(default_factory=dict)

    @property
    def symmetric(self) -> bool:
        return self.sources is self.targets

    @property
    def dimensions(self) -> int:
        return self.sources.shape[1]

    @property
    def pairs(self) -> int:
        return len(self.sources) * len(self.targets)

    @property
    def points(self) -> int:
        """How many must be prepared."""
        return len(self.sources) + (0 if self.symmetric else len(self.targets))

    @cached_property
    def box(self) -> tuple[NDArray, NDArray]:
        sets = [self.sources] if self.symmetric else [self.sources, self.targets]
        return np.min([p.min(0) for p in sets], 0), np.max([p.max(0) for p in sets], 0)

    @cached_property
    def trees(self) -> tuple[Tree, Tree]:
        """Of the sources and of the targets."""
        return self._grow(64)

    @cached_property
    def shallow_trees(self) -> tuple[Tree, Tree]:
        """Of bounded depth, so built in linear time; the full ones if those are at hand."""
        return vars(self).get("trees") or self._grow(9)

    def _grow(self, deepest: int) -> tuple[Tree, Tree]:
        balls = self.tree == "ball" or (self.tree == "auto" and self.dimensions > 12)
        sources = Tree(self.sources, balls, deepest)
        return sources, sources if self.symmetric else Tree(self.targets, balls, deepest)

    def radial_kernel(self, method: str) -> RadialKernel:
        if not isinstance(self.kernel, RadialKernel):
            raise unsuitable(f"{method} needs a kernel that falls with distance", self.kernel)
        return self.kernel

    def gaussian_width(self, method: str, most_dimensions: float = np.inf) -> float:
        if not isinstance(self.kernel, Gaussian):
            raise unsuitable(f"{method} needs a Gaussian kernel", self.kernel)
        if self.dimensions > most_dimensions:
            raise unsuitable(f"{method} serves up to {most_dimensions} dimensions", self.dimensions)
        return self.kernel.width


def unsuitable(needs: str, found: object) -> InputError:
    return InputError("unsuitable-method", f"{needs}, not {found}. Use the method 'auto'.")


class Plan:
    """One method, fitted to one problem and tolerance.

    The constructor does only what the costs need, or raises `unsuitable`; `prepare` does the
    rest. Costs are seconds on the reference machine of docs/benchmarks.md. They come from
    counts, never from a clock, so that the choice of method is repeatable.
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


def padded(rows: NDArray, multiple: int) -> NDArray:
    """With rows of zeros up to a multiple."""
    out = np.zeros((-(-len(rows) // multiple) * multiple, *rows.shape[1:]), rows.dtype)
    out[: len(rows)] = rows
    return out


def in_lanes(rows: NDArray, lanes: int) -> NDArray:
    """(count, columns) as (vectors, columns, lanes)."""
    vectors = padded(rows, lanes).reshape(-1, lanes, rows.shape[1])
    return np.ascontiguousarray(vectors.transpose(0, 2, 1))


def from_lanes(vectors: NDArray, count: int) -> NDArray:
    return vectors.transpose(0, 2, 1).reshape(-1, vectors.shape[1])[:count]


def unsorted(rows: NDArray, order: NDArray) -> NDArray:
    """Undo `original[order]`."""
    original = np.empty(rows.shape)
    original[order] = rows
    return original


def balanced_parts(work: NDArray, per_part: float, fewest: int = 8) -> list[slice]:
    """Runs of items with about equal work: enough to share out, and short enough to stop."""
    total = np.cumsum(work, dtype=float)
    if not len(total):
        return []
    count = int(max(min(fewest, 1 + total[-1] * 100 / per_part), total[-1] / per_part))
    cuts = np.unique(
        [0, *np.searchsorted(total, np.arange(1, count) * total[-1] / count), len(work)]
    )
    return [slice(a, b) for a, b in itertools.pairwise(cuts.tolist())]
