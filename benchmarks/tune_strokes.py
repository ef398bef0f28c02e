"""Fit how strokes spread, and print the recipe for segmentation/spreading.py.

CMA-ES raises the mean IoU over both kinds of strokes on the tuning half of the photos. The other
half is only scored. Thirteen photos are easily overfitted, so half of the way found is taken.
"""

from typing import NamedTuple

import cma
import numpy as np
import scipy.sparse
from common import parser, scribbles
from numpy.typing import NDArray
from scipy.sparse.linalg import spsolve

import kernelscope as ks
from kernelscope.core.native import serial_blas
from kernelscope.segmentation.classes import spreading
from kernelscope.segmentation.classes.labelling import _painted_shares
from kernelscope.segmentation.classes.spreading import Recipe
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors

STARTS = {
    "colour": Recipe(
        lightness=0.04, chroma=0.07, texture=0.5, deep=1.0, space=2.0, noise=0.1, process=2.0,
        geodesic=1.5, flat_cost=0.3, fine=0.3, coarse=0.2, relative=0.5, histogram=2.0, gap=2.0,
        falloff=3.0, frame=0.5, trust=0.01, second_trust=0.03, sharpness=2.0, second_space=4.0,
        second_gain=1.0, balance=0.5, memory=0.5,
    ),
    "deep": Recipe(
        lightness=0.015, chroma=0.03, texture=0.1, deep=1.0, space=2.0, noise=0.1, process=4.0,
        geodesic=1.5, flat_cost=0.3, fine=0.3, coarse=0.2, relative=0.5, histogram=2.0, gap=2.0,
        falloff=3.0, frame=0.5, trust=0.01, second_trust=0.03, sharpness=2.0, second_space=4.0,
        second_gain=1.0, balance=0.5, memory=0.5,
    ),
}  # fmt: skip


class Case(NamedTuple):
    scene: SuperpixelDescriptors
    rows: NDArray
    painted: NDArray
    inside: NDArray  # each superpixel's pixels in the true object
    outside: NDArray


def cases(result: ks.Segmentation, strokes: dict[str, NDArray], truth: NDArray) -> list[Case]:
    ids, count = result.superpixels.astype(int) - 1, len(result.areas)
    areas = [np.bincount(ids[truth == value], minlength=count) for value in (255, 0)]
    painted = (
        _painted_shares(result, np.flatnonzero(s), s[s > 0].astype(int) - 1, 2)
        for s in strokes.values()
    )
    return [Case(result.descriptors, result.descriptors.rows(), each, *areas) for each in painted]


def exactly(matrix: scipy.sparse.csr_array, right: NDArray, _start: NDArray) -> NDArray:
    return spsolve(matrix, right, permc_spec="MMD_AT_PLUS_A").reshape(right.shape)


def iou(case: Case, recipe: Recipe, softness: float = 1e-9) -> float:
    """A soft border makes the search's landscape smooth."""
    points = case.rows * recipe.weights(case.scene, case.rows.shape[1])
    shares = spreading.spread(case.scene, points, case.painted, recipe, exactly)[:, 1]
    chosen = np.clip(0.5 + (shares - 0.5) / softness, 0, 1)
    return float(chosen @ case.inside / (case.inside.sum() + chosen @ case.outside))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--generations", type=int, default=60)
    arguments.add_argument("--features", default="colour")
    options, random = arguments.parse_args(), np.random.default_rng(0)
    photos = [
        cases(ks.segment(ks.read_image(path), features=options.features), strokes, truth)
        for path, strokes, truth in scribbles(options.data)
    ]
    start, means = np.array(STARTS[options.features]), []

    def recipe(x: NDArray) -> Recipe:
        return Recipe(*(float(f"{value:.2g}") for value in start * np.exp(x)))

    search = cma.CMAEvolutionStrategy(0 * start, 0.45, {"popsize": 14, "seed": 1, "verbose": -9})
    for generation in range(options.generations + 1):
        means.append(search.mean.copy())
        best = recipe(np.mean(means[len(means) * 3 // 4 :], axis=0) / 2)
        if generation % 10 == 0:
            scores = np.array([[iou(case, best) for case in photo] for photo in photos])
            halves = scores[::2].mean(0).round(3), scores[1::2].mean(0).round(3)
            print(generation, *halves, best, flush=True)
        batch, candidates = [photo[random.integers(2)] for photo in photos[::2]], search.ask()
        gains = [np.mean([iou(case, recipe(x), 0.1) for case in batch]) for x in candidates]
        search.tell(candidates, [4e-4 * x @ x - g for x, g in zip(candidates, gains, strict=True)])


if __name__ == "__main__":
    with serial_blas():
        main()
