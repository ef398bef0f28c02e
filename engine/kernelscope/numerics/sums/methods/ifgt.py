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
from kernelscope.numerics.sums.pairs import (
    SMALL_BLOCK_OVERHEAD,
    SPARE_NODE_PAIRS,
    PairSum,
    block_sizes,
    joined_blocks,
)
from kernelscope.numerics.sums.plan import (
    PART_SECONDS,
    Plan,
    Problem,
    balanced_parts,
    ceil_divide,
    from_lanes,
    in_lanes,
    unsorted,
)
from kernelscope.numerics.sums.trees import Level, children, distance_bounds

_TRUNCATION_SHARE = 0.8  # of the tolerance; the rest is left for rounding
_HIGHEST_ORDER = 40
_MOST_TERMS = 30_000
_CLUSTER_LEVELS = 11  # deeper levels have more clusters than their pairing with targets is worth
_SMALL_TARGET_NODE = 128  # points; such nodes are not split further
_PROBES = 32  # targets that stand for all in the estimate of a cluster's cost

# Costs on the reference machine; see `Plan`. A visit is one target meeting one cluster.
_TERM_COST = 0.13e-9  # seconds for one term at one target
_VISIT_COST = 1.2e-9  # seconds
_VISIT_TERMS = 10.0  # about the same cost, in terms
_MOMENT_TERMS = 1.5  # the cost of a term at a source, relative to one at a target
_TERMS_IN_CACHE = 20_000  # in a series this long, a term costs twice as much
_SPLIT_GAIN = 1.02  # a cluster is split only where it costs this much more than its parts


class _Monomial(NamedTuple):
    parent: int  # the monomial that gives this one when multiplied by `variable`
    variable: int
    power: int  # of that variable
    factor: float  # 1 / α!


@functools.cache
def _monomials(dimensions: int, order: int) -> tuple[NDArray, NDArray]:
    """By rising degree: each term's (parent term, variable) as offsets of vectors, and 1 / α!."""
    terms = [_Monomial(parent=0, variable=0, power=0, factor=1.0)]
    previous_degree = range(1)
    for _ in range(1, order):
        for index in previous_degree:
            parent = terms[index]
            for variable in range(parent.variable, dimensions):
                power = parent.power + 1 if variable == parent.variable else 1
                terms.append(_Monomial(index, variable, power=power, factor=parent.factor / power))
        previous_degree = range(previous_degree.stop, len(terms))
    offsets = np.array([(term.parent, term.variable) for term in terms]) * LANES
    return offsets, np.array([term.factor for term in terms])


@functools.cache
def _largest_radii(tolerance: float) -> NDArray:
    """For each order from 1, the largest cluster radius whose remainder is within tolerance."""
    # a, b and p are as in the module's docstring.
    a = np.geomspace(1e-14, 8, 3000)[:, None]
    p = np.arange(1, _HIGHEST_ORDER + 1)
    b = (a + np.sqrt(a * a + 4 * p)) / 2
    log_remainder = p * np.log(a * b) - gammaln(p + 1) - (a - b) ** 2 / 2  # rises with a
    last_within = (log_remainder <= math.log(tolerance)).sum(0) - 1
    return a[last_within, 0]


class _Clusters(NamedTuple):
    """Nodes of the source tree, from one level or several."""

    starts: NDArray
    stops: NDArray
    centres: NDArray
    terms: NDArray  # 0 where summed pair by pair
    # The nodes' bounds, as in a `Level`.
    low: NDArray
    high: NDArray
    radii: NDArray

    @property
    def sizes(self) -> NDArray:
        return self.stops - self.starts


class ImprovedFastGaussTransform(Plan):
    method = "ifgt"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        kernel = problem.require_gaussian("The improved fast Gauss transform", most_dimensions=10)
        self._problem = problem
        self._width = kernel.width
        self._allowed_error = _TRUNCATION_SHARE * tolerance
        self._reach = self._width * math.sqrt(-2 * math.log(self._allowed_error))
        self._sources, self._targets = problem.shallow_trees
        self._near = PairSum(problem, kernel, tolerance)
        self._clusters = self._cut_tree()
        terms = self._clusters.terms

        blocks, block_clusters = self._pair_with_targets()
        by_series = terms[block_clusters] > 0
        self._near_blocks = blocks[~by_series]
        self._near_pairs = int(block_sizes(self._near_blocks).sum())
        # Rows of (target from, to, cluster).
        self._visits = np.column_stack([blocks[:, :2], block_clusters])[by_series]
        target_starts, target_stops, visited = self._visits.T
        self._visit_work = (target_stops - target_starts) * (terms[visited] + _VISIT_TERMS)
        moment_work = _MOMENT_TERMS * float(terms @ self._clusters.sizes)
        self._series_work = self._visit_work.sum() + moment_work

        self.setup_cost = problem.point_count * problem.dimensions * 3e-8 + len(blocks) * 1e-7
        self.description = (
            f"improved fast Gauss transform, {np.count_nonzero(terms):,} series of up to "
            f"{terms.max():,} terms, {self._near_pairs / problem.pair_count:.1%} of pairs summed"
        )

    def _cut_tree(self) -> _Clusters:
        """The cheapest cover of the sources by nodes of their tree."""
        # From the leaves up, find the nodes that are cheaper whole than split.
        choices = []
        children_costs = None
        for level in reversed(self._sources.levels[:_CLUSTER_LEVELS]):
            nodes, costs = self._as_clusters(level)
            if children_costs is None:
                whole = np.ones(len(costs), bool)
            else:
                split_costs = children_costs.reshape(-1, 2).sum(1)
                whole = costs <= _SPLIT_GAIN * split_costs
                costs = np.where(whole, costs, split_costs)
            choices.append((nodes, whole))
            children_costs = costs
        # From the root down, take the first such node on each path.
        taken = []
        uncovered = np.ones(1, bool)
        for nodes, whole in reversed(choices):
            taken.append([column[uncovered & whole] for column in nodes])
            uncovered = np.repeat(uncovered & ~whole, 2)
        return _Clusters._make(np.concatenate(column) for column in zip(*taken, strict=True))

    def _as_clusters(self, level: Level) -> tuple[_Clusters, NDArray]:
        """Every node of a level as a cluster, and the seconds that each would cost."""
        d = self._problem.dimensions
        centres = (level.low + level.high) / 2
        radii = np.zeros(len(centres))
        fit_radii(self._sources.points, level.starts, centres, radii)
        orders = 1 + np.searchsorted(_largest_radii(self._allowed_error), radii / self._width)
        terms = comb(orders - 1 + d, d).round()
        terms[(orders > _HIGHEST_ORDER) | (terms > _MOST_TERMS)] = np.inf

        visits = self._estimate_visits(level)
        term_costs = _TERM_COST * (1 + terms / _TERMS_IN_CACHE)
        evaluations = visits + _MOMENT_TERMS * level.sizes
        series_costs = visits * _VISIT_COST + terms * term_costs * evaluations
        pair_costs = visits * level.sizes * self._near.pair_cost(columns=1)
        clusters = _Clusters(
            starts=level.starts[:-1],
            stops=level.starts[1:],
            centres=centres,
            terms=np.where(series_costs < pair_costs, terms, 0).astype(np.int64),
            low=level.low,
            high=level.high,
            radii=level.radii,
        )
        return clusters, np.minimum(series_costs, pair_costs)

    def _estimate_visits(self, level: Level) -> NDArray:
        """How many targets are within reach of each node, judged by a few of them."""
        targets = self._targets.points
        points = targets[np.linspace(0, len(targets) - 1, _PROBES).astype(int)]
        probes = Level(np.arange(_PROBES + 1), low=points, high=points, radii=np.zeros(_PROBES))
        all_pairs = np.indices((len(level.radii), _PROBES)).reshape(2, -1).T.copy()
        distances, _ = distance_bounds(level, probes, all_pairs)
        share_in_reach = (distances.reshape(-1, _PROBES) < self._reach).mean(1)
        return (share_in_reach + 0.01) * len(targets)  # the probes can miss a small share

    def _pair_with_targets(self) -> tuple[NDArray, NDArray]:
        """Blocks of targets against clusters within reach, and each block's cluster."""
        clusters = self._clusters
        bounds = Level(clusters.starts, low=clusters.low, high=clusters.high, radii=clusters.radii)
        count = len(clusters.starts)
        pairs = np.column_stack([np.zeros(count, np.int64), np.arange(count)])
        for level in self._targets.levels:
            distances, _ = distance_bounds(level, bounds, pairs)
            pairs = pairs[distances < self._reach]
            deep_enough = level is self._targets.levels[-1] or level.sizes[0] <= _SMALL_TARGET_NODE
            if deep_enough or len(pairs) > SPARE_NODE_PAIRS + self._problem.point_count:
                break
            pairs = children(pairs, side=0)
        nodes, paired = pairs[np.argsort(pairs[:, 0], kind="stable")].T
        target_limits = [level.starts[nodes], level.starts[nodes + 1]]
        source_limits = [clusters.starts[paired], clusters.stops[paired]]
        return np.column_stack(target_limits + source_limits), paired

    def product_cost(self, columns: int) -> float:
        series = self._series_work * _TERM_COST * (0.6 + 0.4 * columns)
        reordering = self._problem.point_count * 2e-8 * columns
        near = SMALL_BLOCK_OVERHEAD * self._near_pairs * self._near.pair_cost(columns)
        return series + reordering + near

    def prepare(self) -> None:
        sources = self._sources.points
        targets = self._targets.points
        if self._near_pairs:
            self._near.prepare(sources, targets, joined_blocks(self._near_blocks))
        self._source_lanes = in_lanes(sources, LANES)
        if self._problem.symmetric:
            self._target_lanes = self._source_lanes
        else:
            self._target_lanes = in_lanes(targets, LANES)
        d = self._problem.dimensions
        most_terms = self._clusters.terms.max()
        orders = range(1, _HIGHEST_ORDER + 1)
        order = next(p for p in orders if math.comb(p - 1 + d, d) >= most_terms)
        self._monomials, self._factors = _monomials(d, order)
        self._term_starts = np.append(0, np.cumsum(self._clusters.terms))
        self._visits[:, :2] = ceil_divide(self._visits[:, :2], LANES)  # from points to vectors
        # A run of visits by the same targets must stay in one thread.
        self._run_limits = np.flatnonzero(np.diff(self._visits[:, 0], prepend=-1, append=-1))

    def __call__(self, weights: NDArray) -> NDArray:
        ordered = weights[self._sources.order]
        near = self._near(ordered) if self._near_pairs else 0.0
        by_series = np.zeros((len(self._target_lanes), weights.shape[1], LANES))
        if len(self._visits):
            terms_per_part = PART_SECONDS / _TERM_COST / weights.shape[1]
            coefficients = self._coefficients(ordered, terms_per_part)
            self._evaluate_series(coefficients, terms_per_part, out=by_series)
        sums = near + from_lanes(by_series, len(self._targets.order))
        return unsorted(sums, self._targets.order)

    def _coefficients(self, weights: NDArray, terms_per_part: float) -> NDArray:
        """Every cluster's Taylor coefficients, end to end, in one row for each weight column."""
        clusters = self._clusters
        columns = weights.shape[1]
        scale = 1 / self._width
        weight_lanes = in_lanes(weights, LANES)
        coefficients = np.zeros((columns, self._term_starts[-1]))

        def expand(part: slice) -> None:
            for k in np.flatnonzero(clusters.terms[part]) + part.start:
                vectors = slice(clusters.starts[k] // LANES, ceil_divide(clusters.stops[k], LANES))
                points = self._source_lanes[vectors]
                centre = clusters.centres[k]
                moments = np.zeros((columns, clusters.terms[k], LANES))
                add_moments(points, weight_lanes[vectors], centre, scale, self._monomials, moments)
                terms = slice(self._term_starts[k], self._term_starts[k + 1])
                coefficients[:, terms] = moments.sum(2) * self._factors[: clusters.terms[k]]

        in_parallel(expand, balanced_parts(clusters.terms * clusters.sizes, terms_per_part))
        return coefficients

    def _evaluate_series(self, coefficients: NDArray, terms_per_part: float, out: NDArray) -> None:
        def visit(runs: slice) -> None:
            add_series(
                self._target_lanes,
                self._visits[self._run_limits[runs.start] : self._run_limits[runs.stop]],
                self._clusters.centres,
                1 / self._width,
                self._monomials,
                self._term_starts,
                coefficients,
                out,
            )

        work_per_run = np.add.reduceat(self._visit_work, self._run_limits[:-1])
        in_parallel(visit, balanced_parts(work_per_run, terms_per_part))
