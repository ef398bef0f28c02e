"""Fit how strokes spread, and print the parameters for segmentation/classes/spreading.py.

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
from kernelscope.features.extractors import COLOUR, FOR_REGIONS
from kernelscope.segmentation.classes import spreading
from kernelscope.segmentation.classes.marks import Marks
from kernelscope.segmentation.classes.spreading import SpreadParameters
from kernelscope.segmentation.pipeline import find_superpixels
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors
from kernelscope.segmentation.result import Superpixels
from kernelscope.segmentation.settings import RegionSettings

COLOUR_START = SpreadParameters(
    lightness=0.04,
    chroma=0.07,
    texture=0.5,
    learned=1.0,
    space=2.0,
    noise=0.1,
    process_weight=2.0,
    geodesic_weight=1.5,
    flat_cost=0.3,
    fine_step=0.3,
    coarse_step=0.2,
    relative_step=0.5,
    histogram_distance=2.0,
    descriptor_distance=2.0,
    falloff=3.0,
    frame_share=0.5,
    trust=0.01,
    second_trust=0.03,
    second_sharpness=2.0,
    second_space=4.0,
    second_weight=1.0,
    balance=0.5,
    first_prior_weight=0.5,
)
LEARNED_START = COLOUR_START._replace(lightness=0.015, chroma=0.03, texture=0.1, process_weight=4.0)
# The search moves the log of each parameter over its start.
FIRST_STEP = 0.45
PENALTY = 4e-4  # on the squared length of that move
SEARCH_SOFTNESS = 0.1


class Case(NamedTuple):
    descriptors: SuperpixelDescriptors
    rows: NDArray
    painted: NDArray
    inside: NDArray  # each superpixel's pixels in the true object
    outside: NDArray


def cases(superpixels: Superpixels, strokes: dict[str, NDArray], truth: NDArray) -> list[Case]:
    """One for each kind of strokes on a photo."""
    ids = superpixels.ids.astype(int) - 1
    inside = np.bincount(ids[truth == 255], minlength=len(superpixels.areas))
    outside = np.bincount(ids[truth == 0], minlength=len(superpixels.areas))
    found = []
    for raster in strokes.values():
        marks = Marks(np.flatnonzero(raster), ids=raster[raster > 0])
        case = Case(
            descriptors=superpixels.descriptors,
            rows=superpixels.descriptors.rows(),
            painted=marks.shares(superpixels, order=[1, 2]),
            inside=inside,
            outside=outside,
        )
        found.append(case)
    return found


def solve_exactly(matrix: scipy.sparse.csr_array, right: NDArray, _start: NDArray) -> NDArray:
    return spsolve(matrix, right, permc_spec="MMD_AT_PLUS_A").reshape(right.shape)


def iou(case: Case, parameters: SpreadParameters, softness: float = 1e-9) -> float:
    """A soft border makes the search's landscape smooth."""
    points = case.rows * parameters.weights(case.descriptors, case.rows.shape[1])
    shares = spreading.spread(case.descriptors, points, case.painted, parameters, solve_exactly)
    chosen = np.clip(0.5 + (shares[:, 1] - 0.5) / softness, 0, 1)
    return float(chosen @ case.inside / (case.inside.sum() + chosen @ case.outside))


def moved(start: SpreadParameters, move: NDArray) -> SpreadParameters:
    """Rounded to two digits, as they are written into the source."""
    return SpreadParameters._make(float(f"{value:.2g}") for value in np.array(start) * np.exp(move))


def loss(batch: list[Case], start: SpreadParameters, move: NDArray) -> float:
    parameters = moved(start, move)
    gain = np.mean([iou(case, parameters, softness=SEARCH_SOFTNESS) for case in batch])
    return PENALTY * move @ move - gain


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--generations", type=int, default=60)
    arguments.add_argument("--features", choices=FOR_REGIONS, default=COLOUR.id)
    options = arguments.parse_args()
    count = RegionSettings().superpixels
    photos = [
        cases(find_superpixels(ks.read_image(path), count, options.features), strokes, truth)
        for path, strokes, truth in scribbles(options.data)
    ]
    start = LEARNED_START if FOR_REGIONS[options.features].is_learned else COLOUR_START
    search = cma.CMAEvolutionStrategy(
        np.zeros(len(start)), FIRST_STEP, {"popsize": 14, "seed": 1, "verbose": -9}
    )
    random = np.random.default_rng(0)
    means = []
    for generation in range(options.generations + 1):
        means.append(search.mean.copy())
        if generation % 10 == 0:
            last_quarter = means[len(means) * 3 // 4 :]
            best = moved(start, np.mean(last_quarter, axis=0) / 2)
            scores = np.array([[iou(case, best) for case in photo] for photo in photos])
            tuning = scores[::2].mean(0).round(3)
            held_out = scores[1::2].mean(0).round(3)
            print(generation, tuning, held_out, best, flush=True)
        batch = [photo[random.integers(2)] for photo in photos[::2]]
        candidates = search.ask()
        search.tell(candidates, [loss(batch, start, move) for move in candidates])


if __name__ == "__main__":
    with serial_blas():
        main()
