"""Spreading painted classes over the graph of superpixels.

A Gaussian process on the painted superpixels, and the geodesic distance to them, give a prior.
CG then finds the labels that are smoothest over the graph, stay near the prior and keep what was
painted. A second solve uses the first one's classes as a far richer model of their looks.
"""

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
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import follow
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors

_TOLERANCE = 1e-3
_MOST_EXAMPLES = 480
_TRANSFER_TRUST = 0.5


class Recipe(NamedTuple):
    """benchmarks/tune_strokes.py fits these."""

    lightness: float  # the weights of the descriptors
    chroma: float
    texture: float
    deep: float
    space: float  # and of position, in the Gaussian process
    noise: float
    process: float  # its say in the prior
    geodesic: float
    flat_cost: float  # of a step that crosses no edge
    fine: float  # the weights of the cues to an edge
    coarse: float
    relative: float
    histogram: float
    gap: float
    falloff: float  # how fast affinity falls with an edge's strength
    frame: float  # the share of an edge that counts along the image's frame
    trust: float  # in the prior, against smoothness
    second_trust: float
    sharpness: float  # of the second model's kernel
    second_space: float
    second_gain: float
    balance: float  # how far classes count alike there, whatever their area
    memory: float  # the first prior's say in the second

    def weights(self, scene: SuperpixelDescriptors, columns: int) -> NDArray:
        channels = scene.appearance.shape[1] - 2
        colour = (
            [self.lightness, *[self.chroma] * 2] if scene.is_colour else [self.chroma] * channels
        )
        return np.array([*colour, *[self.texture] * 2, *[self.deep] * (columns - channels - 2)])


RECIPES = {
    "colour": Recipe(
        lightness=0.063, chroma=0.15, texture=0.37, deep=1.2, space=1.9, noise=0.077,
        process=3.4, geodesic=1.1, flat_cost=0.2, fine=0.25, coarse=0.23, relative=1.5,
        histogram=1.1, gap=1.0, falloff=2.3, frame=0.44, trust=0.0091, second_trust=0.06,
        sharpness=3.0, second_space=2.4, second_gain=1.1, balance=0.41, memory=0.65,
    ),
    "deep": Recipe(
        lightness=0.011, chroma=0.032, texture=0.18, deep=1.0, space=1.1, noise=0.045,
        process=4.9, geodesic=1.2, flat_cost=0.23, fine=0.27, coarse=0.16, relative=0.32,
        histogram=3.1, gap=1.8, falloff=4.6, frame=0.54, trust=0.0093, second_trust=0.021,
        sharpness=1.7, second_space=3.3, second_gain=1.3, balance=0.34, memory=0.45,
    ),
}  # fmt: skip
Solver = Callable[[scipy.sparse.csr_array, NDArray, NDArray], NDArray]


def _by_cg(matrix: scipy.sparse.csr_array, right: NDArray, start: NDArray) -> NDArray:
    """Scaled to a unit diagonal, so that the residual weighs all superpixels alike."""
    diagonal = matrix.diagonal()[:, None]
    scale = scipy.sparse.diags_array(diagonal[:, 0] ** -0.5)
    b, guess = (x[:, 0] if x.shape[1] == 1 else x for x in (scale @ right, start * diagonal**0.5))
    progress.describe(f"CG on {counted(len(right), 'unpainted superpixel')}", _TOLERANCE)
    step = follow(cg(scale @ matrix @ scale, b, tolerance=_TOLERANCE, start=guess))
    return scale @ step.solution.reshape(right.shape)


def _kernel_sums(targets: NDArray, sources: NDArray, weights: NDArray | None = None) -> NDArray:
    """Of exp(-|x - y|²), directly: for so few points, planning would take longer."""
    centre, parts = sources.mean(0), []
    x, y = (targets - centre).astype(np.float32), (sources - centre).astype(np.float32)
    across, norms = 2 * y.T, np.einsum("ij,ij->i", y, y)
    for rows in spans(len(x), 200_000 // len(y)):
        tile = x[rows] @ across - norms
        tile -= np.einsum("ij,ij->i", x[rows], x[rows])[:, None]
        np.exp(np.clip(tile, -40, 0, out=tile), out=tile)
        parts.append(tile if weights is None else tile @ weights.astype(np.float32))
    return np.vstack(parts).astype(float)


def balanced_sample(classes: NDArray, most: int = _MOST_EXAMPLES) -> NDArray:
    """Evenly spaced members of each class."""
    groups = [np.flatnonzero(classes == each) for each in np.unique(classes)]
    return np.concatenate([g[:: -(-len(g) // max(1, most // len(groups)))] for g in groups])


def _posterior(points: NDArray, examples: NDArray, targets: NDArray, noise: float) -> NDArray:
    kept = balanced_sample(targets.argmax(1))
    gram = _kernel_sums(examples[kept], examples[kept]) + noise * np.eye(len(kept))
    weights = scipy.linalg.solve(gram, targets[kept] - 1 / targets.shape[1], assume_a="sym")
    return _kernel_sums(points, examples[kept], weights)


class _Graph:
    def __init__(
        self, scene: SuperpixelDescriptors, points: NDArray, painted: NDArray, recipe: Recipe
    ) -> None:
        (a, b), n = scene.graph.pairs.T, len(points)
        cues = scene.edge_cues @ (recipe.fine, recipe.coarse, recipe.relative, recipe.histogram)
        strength = cues + recipe.gap * np.linalg.norm(points[a] - points[b], axis=1)
        strength *= np.where(scene.along_frame, recipe.frame, 1)
        ends, apart = (np.r_[a, b], np.r_[b, a]), scene.graph.islands[a] != scene.graph.islands[b]

        def symmetric(values: NDArray) -> scipy.sparse.csr_array:
            return scipy.sparse.csr_array((np.tile(values, 2), ends), (n, n))

        self.costs = symmetric(recipe.flat_cost + strength**2 + 1e3 * apart)
        affinity = scene.graph.lengths * (1 + strength) ** -recipe.falloff * ~apart + 1e-12
        self._affinity = symmetric(affinity)
        self._degrees = self._affinity.sum(1)
        self._masses = scene.graph.shares * n * max(np.median(self._degrees), 1e-12)
        self._painted, self._free = painted, np.flatnonzero(~painted.any(1))

    def smooth(self, prior: NDArray, trust: float, start: NDArray, solve: Solver) -> NDArray:
        """Each row sums to one, so the last class needs no solve."""
        free, pull, shares = self._free, trust * self._masses, self._painted.copy()
        if len(free):
            system = scipy.sparse.diags_array(self._degrees + pull) - self._affinity
            right = (self._affinity @ self._painted + pull[:, None] * prior)[free, :-1]
            found = solve(system[free][:, free], right, start[free, :-1])
            shares[free] = np.column_stack([found, 1 - found.sum(1)])
        return np.clip(shares, 0, 1)


def spread(
    scene: SuperpixelDescriptors,
    points: NDArray,
    painted: NDArray,
    recipe: Recipe,
    solve: Solver = _by_cg,
) -> NDArray:
    """Each superpixel's share in each class. Rows of `painted` sum to one, or are zero."""
    graph, seeds, centres = (
        _Graph(scene, points, painted, recipe),
        painted.any(1),
        scene.graph.centres,
    )
    with progress.stage("Prior", f"A Gaussian process on {counted(seeds.sum(), 'superpixel')}"):
        placed = np.column_stack([points, recipe.space * centres])
        logits = recipe.process * _posterior(placed, placed[seeds], painted[seeds], recipe.noise)
        for index, column in enumerate(painted.T):
            reach = dijkstra(graph.costs, indices=np.flatnonzero(column), min_only=True)
            logits[:, index] -= recipe.geodesic * np.log(np.minimum(reach, 1e9) + 1)
        prior = softmax(logits, axis=1)
    with progress.stage("First spread"):
        shares = graph.smooth(prior, recipe.trust, prior, solve)
    with progress.stage("Second spread"):
        members = shares**4 / (shares**4).sum(1, keepdims=True) * scene.graph.shares[:, None]
        placed = np.column_stack([recipe.sharpness * points, recipe.second_space * centres])
        density = _kernel_sums(placed, placed, members) / members.sum(0) ** recipe.balance
        evidence = recipe.second_gain * np.log(density + 0.01 * density.sum(1, keepdims=True))
        prior = softmax(recipe.memory * logits + evidence, axis=1)
        return graph.smooth(prior, recipe.second_trust, shares, solve)


def transfer(
    scene: SuperpixelDescriptors,
    points: NDArray,
    painted: NDArray,
    examples: NDArray,
    known: NDArray,
    recipe: Recipe,
) -> NDArray:
    """The same from another image's examples, whose classes are the columns in `known`."""
    seeds = painted.any(1)
    with progress.stage("Prior", f"A Gaussian process on {counted(len(examples), 'example')}"):
        examples = np.vstack([examples, points[seeds]])
        targets = np.vstack([np.eye(painted.shape[1])[known], painted[seeds]])
        # Where no example is near, the process says nothing; a far wider one then decides.
        near, far = (_posterior(points * s, examples * s, targets, 0.3) for s in (1, 0.25))
        prior = softmax(4 * near + 2 * far, axis=1)
    with progress.stage("Spread"):
        graph = _Graph(scene, points, painted, recipe)
        return graph.smooth(prior, _TRANSFER_TRUST, prior, _by_cg)
