"""Spreading painted classes over the graph of superpixels.

A Gaussian process on the painted superpixels, and the geodesic distance to them, give a prior.
CG then finds the labels that are smoothest over the graph, stay near the prior and keep what was
painted. A second solve uses the first one's classes as a far richer model of their appearance.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra
from scipy.special import softmax

from kernelscope.core import progress
from kernelscope.core.native import spans
from kernelscope.core.notices import counted
from kernelscope.features.extractors import FOR_REGIONS
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import follow
from kernelscope.segmentation.regions.descriptors import TEXTURE_COLUMNS, SuperpixelDescriptors

_TOLERANCE = 1e-3
_MOST_EXAMPLES = 480  # in a Gaussian process
_TILE_VALUES = 200_000
_LOWEST_EXPONENT = -40  # of the kernel, which keeps float32 clear of subnormal numbers
_ISLAND_CROSSING = 1e3  # the geodesic cost of a step between islands of valid pixels
_UNREACHABLE = 1e9  # stands in for an infinite geodesic distance
_MEMBERSHIP_POWER = 4  # sharpens the first solve's shares for the second model
_DENSITY_FLOOR = 0.01  # of the density of all classes together

# For classes from another image. Where no example is near, the Gaussian process says nothing,
# and a wider one decides.
_TRANSFER_NOISE = 0.3
_TRANSFER_WIDENING = 4
_TRANSFER_NARROW_WEIGHT = 4
_TRANSFER_WIDE_WEIGHT = 2
_TRANSFER_TRUST = 0.5


class SpreadParameters(NamedTuple):
    """fitting/tune_strokes.py fits these, on half of the photos that have strokes."""

    # The weights of the descriptors.
    lightness: float
    chroma: float  # and of each channel of an image that is not in colour
    texture: float
    learned: float
    # The first prior.
    space: float  # the weight of position in the Gaussian process
    noise: float
    process_weight: float
    geodesic_weight: float
    flat_cost: float  # of a geodesic step that crosses no edge
    # The weights of the cues to an edge's strength.
    fine_step: float
    coarse_step: float
    relative_step: float
    histogram_distance: float
    descriptor_distance: float
    # The solves.
    falloff: float  # how fast affinity falls with an edge's strength
    frame_share: float  # of an edge's strength that counts along the image's frame
    trust: float  # in the prior, against smoothness
    second_trust: float
    # The second prior, from a kernel density of each class.
    second_sharpness: float  # the weight of the descriptors in its kernel
    second_space: float
    second_weight: float
    balance: float  # how far classes count alike, whatever their area
    first_prior_weight: float

    def weights(self, descriptors: SuperpixelDescriptors, columns: int) -> NDArray:
        """A weight for each of the `columns` of `descriptors.rows()`."""
        appearance_columns = descriptors.appearance.shape[1]
        channels = appearance_columns - TEXTURE_COLUMNS
        weights = np.full(columns, self.learned)
        weights[:channels] = self.chroma
        weights[channels:appearance_columns] = self.texture
        if descriptors.is_colour:
            weights[0] = self.lightness
        return weights


_FOR_COLOUR = SpreadParameters(
    lightness=0.063,
    chroma=0.15,
    texture=0.37,
    learned=1.2,
    space=1.9,
    noise=0.077,
    process_weight=3.4,
    geodesic_weight=1.1,
    flat_cost=0.2,
    fine_step=0.25,
    coarse_step=0.23,
    relative_step=1.5,
    histogram_distance=1.1,
    descriptor_distance=1.0,
    falloff=2.3,
    frame_share=0.44,
    trust=0.0091,
    second_trust=0.06,
    second_sharpness=3.0,
    second_space=2.4,
    second_weight=1.1,
    balance=0.41,
    first_prior_weight=0.65,
)
_FOR_LEARNED = SpreadParameters(
    lightness=0.011,
    chroma=0.032,
    texture=0.18,
    learned=1.0,
    space=1.1,
    noise=0.045,
    process_weight=4.9,
    geodesic_weight=1.2,
    flat_cost=0.23,
    fine_step=0.27,
    coarse_step=0.16,
    relative_step=0.32,
    histogram_distance=3.1,
    descriptor_distance=1.8,
    falloff=4.6,
    frame_share=0.54,
    trust=0.0093,
    second_trust=0.021,
    second_sharpness=1.7,
    second_space=3.3,
    second_weight=1.3,
    balance=0.34,
    first_prior_weight=0.45,
)
# By the extractor's id.
PARAMETERS = {
    kind: _FOR_LEARNED if extractor.is_learned else _FOR_COLOUR
    for kind, extractor in FOR_REGIONS.items()
}

# From a matrix, right-hand sides and a first guess to the solution.
Solver = Callable[[scipy.sparse.csr_array, NDArray, NDArray], NDArray]


def _solve_by_cg(matrix: scipy.sparse.csr_array, right: NDArray, start: NDArray) -> NDArray:
    """The system is scaled to a unit diagonal, so that the residual weighs superpixels alike."""
    diagonal = matrix.diagonal()
    scale = scipy.sparse.diags_array(diagonal**-0.5)
    scaled_right = scale @ right
    scaled_start = start * diagonal[:, None] ** 0.5
    if right.shape[1] == 1:
        scaled_right = scaled_right[:, 0]
        scaled_start = scaled_start[:, 0]
    progress.describe(f"CG on {counted(len(right), 'unpainted superpixel')}", _TOLERANCE)
    steps = cg(scale @ matrix @ scale, scaled_right, tolerance=_TOLERANCE, start=scaled_start)
    return scale @ follow(steps).solution.reshape(right.shape)


def _kernel_sums(targets: NDArray, sources: NDArray, weights: NDArray | None = None) -> NDArray:
    """Weighted sums of exp(-|x - y|²) over the sources, or the matrix itself without `weights`.

    They are done directly: for so few points, planning a fast method would take longer.
    """
    centre = sources.mean(0)
    x = (targets - centre).astype(np.float32)
    y = (sources - centre).astype(np.float32)
    doubled_sources = 2 * y.T
    squared_norms = np.einsum("ij,ij->i", y, y)
    parts = []
    for rows in spans(len(x), _TILE_VALUES // len(y)):
        tile = x[rows] @ doubled_sources - squared_norms
        tile -= np.einsum("ij,ij->i", x[rows], x[rows])[:, None]
        np.clip(tile, _LOWEST_EXPONENT, 0, out=tile)
        np.exp(tile, out=tile)
        parts.append(tile if weights is None else tile @ weights.astype(np.float32))
    return np.vstack(parts).astype(float)


def balanced_sample(classes: NDArray, most: int = _MOST_EXAMPLES) -> NDArray:
    """The indices of evenly spaced members of each class, which share `most` equally."""
    groups = [np.flatnonzero(classes == each) for each in np.flatnonzero(np.bincount(classes))]
    most_each = max(1, most // len(groups))
    return np.concatenate([group[:: math.ceil(len(group) / most_each)] for group in groups])


def _posterior_mean(points: NDArray, examples: NDArray, targets: NDArray, noise: float) -> NDArray:
    """How far a Gaussian process puts each point's share in each class above an equal share."""
    kept = balanced_sample(targets.argmax(1))
    gram = _kernel_sums(examples[kept], examples[kept]) + noise * np.eye(len(kept))
    weights = scipy.linalg.solve(gram, targets[kept] - 1 / targets.shape[1], assume_a="sym")
    return _kernel_sums(points, examples[kept], weights)


def _edge_strengths(
    descriptors: SuperpixelDescriptors, points: NDArray, parameters: SpreadParameters
) -> NDArray:
    """For each pair of neighbours, the evidence of an edge between them."""
    cue_weights = (
        parameters.fine_step,
        parameters.coarse_step,
        parameters.relative_step,
        parameters.histogram_distance,
    )
    a, b = descriptors.graph.pairs.T
    distances = np.linalg.norm(points[a] - points[b], axis=1)
    strengths = descriptors.edge_cues @ cue_weights + parameters.descriptor_distance * distances
    return strengths * np.where(descriptors.along_frame, parameters.frame_share, 1)


class _PaintedGraph:
    """Neighbouring superpixels, with the cost of a step and the affinity between them."""

    def __init__(
        self,
        descriptors: SuperpixelDescriptors,
        points: NDArray,
        painted: NDArray,
        parameters: SpreadParameters,
    ) -> None:
        graph = descriptors.graph
        n = len(points)
        a, b = graph.pairs.T
        both_ways = (np.concatenate([a, b]), np.concatenate([b, a]))

        def symmetric(values: NDArray) -> scipy.sparse.csr_array:
            return scipy.sparse.csr_array((np.tile(values, 2), both_ways), shape=(n, n))

        strengths = _edge_strengths(descriptors, points, parameters)
        between_islands = graph.islands[a] != graph.islands[b]
        costs = parameters.flat_cost + strengths**2
        costs[between_islands] += _ISLAND_CROSSING
        affinities = graph.lengths * (1 + strengths) ** -parameters.falloff
        affinities[between_islands] = 0
        self._costs = symmetric(costs)
        self._affinity = symmetric(affinities + 1e-12)
        self._degrees = self._affinity.sum(1)
        self._masses = graph.shares * n * max(np.median(self._degrees), 1e-12)
        self._painted = painted
        self._unpainted = np.flatnonzero(~painted.any(1))

    def geodesic_distances(self, index: int) -> NDArray:
        """From each superpixel to the nearest that is painted with a class."""
        seeds = np.flatnonzero(self._painted[:, index])
        return np.minimum(dijkstra(self._costs, indices=seeds, min_only=True), _UNREACHABLE)

    def smooth(self, prior: NDArray, *, trust: float, start: NDArray, solve: Solver) -> NDArray:
        """The shares that are smoothest over the graph, near the prior, and as painted."""
        unpainted = self._unpainted
        shares = self._painted.copy()
        if len(unpainted):
            pull = trust * self._masses
            system = scipy.sparse.diags_array(self._degrees + pull) - self._affinity
            right = self._affinity @ self._painted + pull[:, None] * prior
            # Each row sums to one, so the last class needs no solve.
            solved = np.s_[unpainted, :-1]
            found = solve(system[unpainted][:, unpainted], right[solved], start[solved])
            shares[unpainted] = np.column_stack([found, 1 - found.sum(1)])
        return np.clip(shares, 0, 1)


def spread(
    descriptors: SuperpixelDescriptors,
    points: NDArray,
    painted: NDArray,
    parameters: SpreadParameters,
    solve: Solver = _solve_by_cg,
    from_elsewhere: NDArray | float = 0,
) -> NDArray:
    """Each superpixel's share in each class.

    `points` are the descriptors after the metric. Rows of `painted` sum to one, or are zero.
    `from_elsewhere` is what other images say of each superpixel, as logits.
    """
    graph = _PaintedGraph(descriptors, points, painted, parameters)
    seeds = painted.any(1)
    with progress.stage("Prior", f"A Gaussian process on {counted(seeds.sum(), 'superpixel')}"):
        placed = np.column_stack([points, parameters.space * descriptors.graph.centres])
        posterior = _posterior_mean(placed, placed[seeds], painted[seeds], noise=parameters.noise)
        logits = parameters.process_weight * posterior + from_elsewhere
        for index in range(painted.shape[1]):
            distances = graph.geodesic_distances(index)
            logits[:, index] -= parameters.geodesic_weight * np.log(distances + 1)
        prior = softmax(logits, axis=1)
    with progress.stage("First spread"):
        shares = graph.smooth(prior, trust=parameters.trust, start=prior, solve=solve)
    with progress.stage("Second spread"):
        evidence = parameters.second_weight * _log_densities(
            descriptors, points, shares, parameters
        )
        prior = softmax(parameters.first_prior_weight * logits + evidence, axis=1)
        return graph.smooth(prior, trust=parameters.second_trust, start=shares, solve=solve)


def _log_densities(
    descriptors: SuperpixelDescriptors,
    points: NDArray,
    shares: NDArray,
    parameters: SpreadParameters,
) -> NDArray:
    """At each superpixel, the log of a kernel density of each class as `shares` has it."""
    graph = descriptors.graph
    sharpened = shares**_MEMBERSHIP_POWER
    masses = sharpened / sharpened.sum(1, keepdims=True) * graph.shares[:, None]
    placed = np.column_stack(
        [parameters.second_sharpness * points, parameters.second_space * graph.centres]
    )
    densities = _kernel_sums(placed, placed, masses) / masses.sum(0) ** parameters.balance
    return np.log(densities + _DENSITY_FLOOR * densities.sum(1, keepdims=True))


def logits_from_examples(points: NDArray, examples: NDArray, targets: NDArray) -> NDArray:
    """For each point and class. `targets` holds each example's share in each class."""

    def posterior(width: float) -> NDArray:
        return _posterior_mean(points / width, examples / width, targets, _TRANSFER_NOISE)

    narrow = _TRANSFER_NARROW_WEIGHT * posterior(width=1)
    wide = _TRANSFER_WIDE_WEIGHT * posterior(width=_TRANSFER_WIDENING)
    return narrow + wide


def transfer(
    descriptors: SuperpixelDescriptors,
    points: NDArray,
    painted: NDArray,
    examples: NDArray,
    known: NDArray,
    parameters: SpreadParameters,
) -> NDArray:
    """As `spread`, from another image's `examples` as well as from any strokes on this one.

    `known` gives each example's class, as a column of `painted`.
    """
    seeds = painted.any(1)
    with progress.stage("Prior", f"A Gaussian process on {counted(len(examples), 'example')}"):
        examples = np.vstack([examples, points[seeds]])
        targets = np.vstack([np.eye(painted.shape[1])[known], painted[seeds]])
        prior = softmax(logits_from_examples(points, examples, targets), axis=1)
    with progress.stage("Spread"):
        graph = _PaintedGraph(descriptors, points, painted, parameters)
        return graph.smooth(prior, trust=_TRANSFER_TRUST, start=prior, solve=_solve_by_cg)
