"""The improved fast Gauss transform, for up to ten dimensions.

About a cluster's centre, with u a source's offset and v a target's, in kernel widths,

    exp(-|u - v|^2 / 2) = exp(-|u|^2 / 2) exp(-|v|^2 / 2) Σ u^α v^α / α!

Lagrange's remainder bounds the terms of degree p and more by (ab)^p / p! · exp(-(a - b)^2 / 2),
with a = |u| and b = |v|. That is greatest at b = (a + sqrt(a^2 + 4p)) / 2, and is taken at its
greatest over the cluster's whole radius. Clusters are the nodes of a tree, cut wherever the
work is least; those with too few points for a series are summed pair by pair.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import comb, gammaln

from kernelscope.core.native import in_parallel
from kernelscope.numerics.sums.methods.ifgt_loops import LANES, add_moments, add_series, fit_radii
from kernelscope.numerics.sums.pairs import PairSum, block_sizes, joined_blocks
from kernelscope.numerics.sums.plan import (
    Plan,
    Problem,
    balanced_parts,
    from_lanes,
    in_lanes,
    unsorted,
)
from kernelscope.numerics.sums.trees import Level, children, distance_bounds

_MOST_TERMS, _TERMS_IN_CACHE = 30_000, 20_000
_HIGHEST_ORDER = 40
_TERM_COST, _VISIT_COST = 0.13e-9, 1.2e-9  # for one target and one cluster


@functools.cache
def _monomials(dimensions: int, order: int) -> tuple[NDArray, NDArray]:
    """By rising degree: each term's (parent term, variable), and 1 / α!."""
    terms = [(0, 0, 0, 1.0)]  # parent, variable, that variable's power, factor
    previous = range(1)
    for _ in range(1, order):
        for parent in previous:
            _, last, power, factor = terms[parent]
            for variable in range(last, dimensions):
                raised = power + 1 if variable == last else 1
                terms.append((parent, variable, raised, factor / raised))
        previous = range(previous.stop, len(terms))
    return np.array([term[:2] for term in terms]) * LANES, np.array([term[3] for term in terms])


@functools.cache
def _largest_radii(tolerance: float) -> NDArray:
    """For each order from 1, the largest cluster radius whose remainder is within tolerance."""
    a, p = np.geomspace(1e-14, 8, 3000)[:, None], np.arange(1, _HIGHEST_ORDER + 1)
    b = (a + np.sqrt(a * a + 4 * p)) / 2
    remainder = p * np.log(a * b) - gammaln(p + 1) - (a - b) ** 2 / 2  # rises with a
    return a[(remainder <= math.log(tolerance)).sum(0) - 1, 0]


class _Clusters(NamedTuple):
    starts: NDArray
    stops: NDArray
    centres: NDArray
    terms: NDArray  # 0 where summed pair by pair


class ImprovedFastGaussTransform(Plan):
    method = "ifgt"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._width = problem.gaussian_width("The improved fast Gauss transform", 10)
        self._problem, self._tolerance = problem, 0.8 * tolerance
        self._reach = self._width * math.sqrt(-2 * math.log(self._tolerance))
        self._sources, self._targets = problem.shallow_trees
        self._near = PairSum(problem, problem.radial_kernel(""), tolerance)
        self._clusters, hulls = self._cut_tree()
        self._blocks, clusters = self._pair_up(hulls)
        by_series = self._clusters.terms[clusters] > 0
        self._visits = np.column_stack([self._blocks[:, :2], clusters])[by_series]
        self._blocks = self._blocks[~by_series]
        terms, sizes = self._clusters.terms, self._clusters.stops - self._clusters.starts
        self._work = np.diff(self._visits[:, :2])[:, 0] * (terms[self._visits[:, 2]] + 10.0)
        self._terms = self._work.sum() + 1.5 * float(terms @ sizes)
        self._near_pairs = int(block_sizes(self._blocks).sum())
        self.setup_cost = problem.points * problem.dimensions * 3e-8 + len(clusters) * 1e-7
        self.description = (
            f"improved fast Gauss transform, {np.count_nonzero(terms):,} series of up to "
            f"{terms.max():,} terms, {self._near_pairs / problem.pairs:.1%} of pairs summed"
        )

    def _cut_tree(self) -> tuple[_Clusters, Level]:
        """The cheapest cover of the sources by nodes, found from the leaves up."""
        tree, d = self._sources, self._problem.dimensions
        targets = self._targets.points
        probes = targets[np.linspace(0, len(targets) - 1, 32).astype(int)]
        probe_level = Level(np.arange(33), probes, probes, np.zeros(32))
        # Deeper levels would have more clusters than their pairing with targets is worth.
        levels = tree.levels[:11]
        below, choices = None, []
        for level in reversed(levels):
            centres, radii = (level.low + level.high) / 2, np.zeros(len(level.radii))
            fit_radii(tree.points, level.starts, centres, radii)
            orders = 1 + np.searchsorted(_largest_radii(self._tolerance), radii / self._width)
            terms = comb(orders - 1 + d, d).round()
            terms[(orders > _HIGHEST_ORDER) | (terms > _MOST_TERMS)] = np.inf
            pairs = np.indices((len(radii), 32)).reshape(2, -1).T.copy()
            near = distance_bounds(level, probe_level, pairs)[0].reshape(-1, 32) < self._reach
            visitors = (near.mean(1) + 0.01) * len(targets)
            each = _TERM_COST * (1 + terms / _TERMS_IN_CACHE)
            by_series = visitors * _VISIT_COST + terms * each * (visitors + 1.5 * level.sizes)
            by_pairs = visitors * level.sizes * self._near.pair_cost(1)
            cost = np.minimum(by_series, by_pairs)
            whole = np.ones(len(cost), bool) if below is None else cost <= 1.02 * below
            cost = np.where(whole, cost, cost if below is None else below)
            choices.append((level, whole, centres, np.where(by_series < by_pairs, terms, 0)))
            below = cost.reshape(-1, 2).sum(1) if len(cost) > 1 else cost
        found, open_nodes = [], np.ones(1, bool)
        for level, whole, centres, terms in reversed(choices):
            columns = (
                level.starts[:-1],
                level.starts[1:],
                centres,
                terms.astype(np.int64),
                *level[1:],
            )
            found.append([column[open_nodes & whole] for column in columns])
            open_nodes = np.repeat(open_nodes & ~whole, 2)
        joined = [np.concatenate(column) for column in zip(*found, strict=True)]
        return _Clusters(*joined[:4]), Level(joined[0], *joined[4:])

    def _pair_up(self, hulls: Level) -> tuple[NDArray, NDArray]:
        """Blocks of targets against clusters within reach, and each block's cluster."""
        count = len(hulls.radii)
        pairs = np.column_stack([np.zeros(count, np.int64), np.arange(count)])
        for level in self._targets.levels:
            pairs = pairs[distance_bounds(level, hulls, pairs)[0] < self._reach]
            last = level is self._targets.levels[-1] or level.sizes[0] <= 128
            if last or len(pairs) > 100_000 + self._problem.points:
                break
            pairs = children(pairs, 0)
        t, clusters = pairs[np.argsort(pairs[:, 0], kind="stable")].T
        sources = self._clusters.starts[clusters], self._clusters.stops[clusters]
        return np.column_stack([level.starts[t], level.starts[t + 1], *sources]), clusters

    def product_cost(self, columns: int) -> float:
        series = self._terms * _TERM_COST * (0.6 + 0.4 * columns)
        moving = self._problem.points * 2e-8 * columns
        return series + moving + 1.05 * self._near_pairs * self._near.pair_cost(columns)

    def prepare(self) -> None:
        sources, targets = self._sources.points, self._targets.points
        if self._near_pairs:
            self._near.prepare(sources, targets, joined_blocks(self._blocks))
        self._source_lanes = self._target_lanes = in_lanes(sources, LANES)
        if not self._problem.symmetric:
            self._target_lanes = in_lanes(targets, LANES)
        d, most = self._problem.dimensions, self._clusters.terms.max()
        order = next(p for p in range(1, _HIGHEST_ORDER + 1) if math.comb(p - 1 + d, d) >= most)
        self._recipe, self._factors = _monomials(d, order)
        self._offsets = np.append(0, np.cumsum(self._clusters.terms))
        self._visits[:, :2] = -(-self._visits[:, :2] // LANES)
        self._firsts = np.flatnonzero(np.diff(self._visits[:, 0], prepend=-1, append=-1))

    def __call__(self, weights: NDArray) -> NDArray:
        ordered = weights[self._sources.order]
        out = self._near(ordered) if self._near_pairs else 0.0
        out = out + from_lanes(self._sum_series(ordered), len(self._targets.order))
        return unsorted(out, self._targets.order)

    def _sum_series(self, weights: NDArray) -> NDArray:
        clusters, columns, scale = self._clusters, weights.shape[1], 1 / self._width
        lanes, coefficients = in_lanes(weights, LANES), np.zeros((columns, self._offsets[-1]))
        out = np.zeros((len(self._target_lanes), columns, LANES))
        per_part = 0.01 / _TERM_COST / columns

        def expand(part: slice) -> None:
            for k in np.flatnonzero(clusters.terms[part]) + part.start:
                vectors = slice(clusters.starts[k] // LANES, -(-clusters.stops[k] // LANES))
                sums = np.zeros((columns, clusters.terms[k], LANES))
                points = self._source_lanes[vectors]
                add_moments(points, lanes[vectors], clusters.centres[k], scale, self._recipe, sums)
                where = slice(*self._offsets[k : k + 2])
                coefficients[:, where] = sums.sum(2) * self._factors[: clusters.terms[k]]

        def visit(part: slice) -> None:
            visits = self._visits[self._firsts[part.start] : self._firsts[part.stop]]
            add_series(
                self._target_lanes, visits, clusters.centres, scale, self._recipe, self._offsets,
                coefficients, out,
            )  # fmt: skip

        if len(self._visits):
            sizes = clusters.stops - clusters.starts
            in_parallel(expand, balanced_parts(clusters.terms * sizes, per_part))
            work = np.add.reduceat(self._work, self._firsts[:-1])
            in_parallel(visit, balanced_parts(work, per_part))
        return out
