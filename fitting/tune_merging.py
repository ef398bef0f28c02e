"""Fit the weights of the merge cost, and print them for segmentation/regions/merging.py.

CMA-ES raises covering plus half the Rand index at the automatic region count. It sees the
tuning half of the photos (mirrored, cropped and in grey too) and generated scenes that stand
for micrographs and drawings. The other half is only scored.
"""

from typing import NamedTuple

import cma
import cv2
import numpy as np
from common import bsds, parser
from numpy.typing import NDArray
from PIL import Image

from kernelscope.core.native import in_parallel, serial_blas
from kernelscope.data.image import as_image
from kernelscope.features.colour import pixel_features
from kernelscope.features.extractors import DEEP
from kernelscope.segmentation.regions import merging
from kernelscope.segmentation.regions.graph import region_graph
from kernelscope.segmentation.regions.spectral import spectrum
from kernelscope.segmentation.regions.tree import build_tree
from kernelscope.segmentation.settings import RegionSettings

arguments = parser(__doc__)
arguments.add_argument("--generations", type=int, default=100)
arguments.add_argument("--deep", action="store_true", help="tune for deep features")
OPTIONS = arguments.parse_args()
CUES = merging.DEEP_CUES if OPTIONS.deep else merging.CUES
FLOORS = np.array([floor for floor, _, _ in CUES.values()])
SHAPE_TERMS = len(merging.SHAPE)  # the last of the parameters; the cues' weights come first
GAINS = (1, 0.5, -1e-3)  # of covering, the Rand index and the count of regions
THRESHOLD_SHIFTS = (-0.25, 0, 0.25)  # scoring at each makes the search's landscape smoother
PENALTY = 0.02  # on the squared distance from the start


class Case(NamedTuple):
    problem: merging.MergeProblem
    overlaps: list[NDArray]  # for each truth: the share of pixels in (superpixel, true region)


def prepare(levels: NDArray, truths: NDArray) -> Case:
    settings = RegionSettings()
    levels = np.ascontiguousarray(np.atleast_3d(levels))
    features = pixel_features(levels, valid=None, is_colour=levels.shape[2] == 3)
    graph = region_graph(features, settings.superpixels)
    if OPTIONS.deep:
        graph = graph.with_learned(DEEP.dense(as_image(levels)))
    found = spectrum(features, graph, settings)
    overlaps = []
    for truth in truths:
        ids = np.unique(truth, return_inverse=True)[1].ravel()
        n = len(graph.shares)
        m = ids.max() + 1
        counts = np.bincount(graph.labels.ravel() * m + ids, minlength=n * m)
        overlaps.append((counts.reshape(n, m) / ids.size).astype(np.float32))
    return Case(merging.merge_problem(graph, found.embedding, found.pieces), overlaps)


def variants(photo: NDArray, truths: NDArray, random: np.random.Generator) -> list[Case]:
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    cases = [prepare(photo, truths), prepare(grey, truths)]
    if not OPTIONS.deep:  # learned features expect things upright
        turned_photo = photo[::-1, ::-1].swapaxes(0, 1)
        turned_truths = truths[:, ::-1, ::-1].swapaxes(1, 2)
        cases.append(prepare(turned_photo, turned_truths))
    for _ in range(3):
        top, left, bottom, right = random.integers(1, 50, 4)
        window = np.s_[top:-bottom, left:-right]
        cases.append(prepare(photo[window][:, ::-1], truths[:, *window][:, :, ::-1]))
    return cases


def generated(random: np.random.Generator) -> Case:
    """Blurred, noisy, unevenly lit shapes on a plain ground."""
    height, width = 300, 400
    channels = random.choice([1, 3])
    count = random.choice([0, 1, 2, 4, 8, 16, 30])
    truth = np.zeros((height, width), np.uint8)
    for label in range(1, count + 1):
        axes = (random.uniform(50, 110, 2) / count**0.5).astype(int).tolist()
        centre = random.integers((width, height)).tolist()
        angle = random.uniform(0, 180)
        shape = np.zeros_like(truth)
        cv2.ellipse(shape, centre, axes, angle, startAngle=0, endAngle=360, color=1, thickness=-1)
        if not truth[cv2.dilate(shape, np.ones((11, 11), np.uint8)) > 0].any():
            truth[shape > 0] = label
    ground = random.uniform(20, 110, channels)
    colours = np.vstack([ground, ground + random.uniform(45, 130, (count, channels))])
    scene: NDArray = np.atleast_3d(cv2.GaussianBlur(colours[truth], (0, 0), random.uniform(0.4, 2)))
    scene += np.linspace(0, random.uniform(0, 30) if count else 0, width)[:, None]
    scene += random.normal(0, random.uniform(0, 14), scene.shape)
    return prepare(scene.clip(0, 255).astype(np.uint8), truth[None])


def unpack(parameters: NDArray) -> tuple[NDArray, NDArray]:
    """The cues' table and the shape terms of a point in the search.

    Weights are never negative. The constant is centred, so that the others move it little.
    """
    weights = np.abs(parameters[:-SHAPE_TERMS]).reshape(-1, 2)
    level, small, large, length = parameters[-SHAPE_TERMS:]
    constant = 4 * level - 1.2 * weights.mean(1).sum() + 3.5 * small + 1.5 * large + 1.5 * length
    return np.column_stack([FLOORS, weights]), np.array([constant, small, large, length])


def score(case: Case, parameters: NDArray, shifts: tuple[float, ...]) -> NDArray:
    """Covering, Rand index and region count, averaged over shifts of the threshold."""
    merges, costs = merging.merge_all(case.problem, *unpack(parameters))
    tree = build_tree(merges, costs, case.problem.shares)
    results = []
    for shift in shifts:
        count = 1 + int((np.maximum.accumulate(costs) > shift).sum())
        member = (tree.cut(count) == np.arange(1, count + 1)[:, None]).astype(np.float32)
        for overlap in case.overlaps:
            joint = member @ overlap
            found, true = joint.sum(1), joint.sum(0)
            covering = true @ (joint / (found[:, None] + true - joint)).max(0)
            rand_index = 1 - true @ true - found @ found + 2 * (joint**2).sum()
            results.append((covering, rand_index, count))
    return np.mean(results, axis=0)


def mean_score(cases: list[Case], parameters: NDArray, shifts: tuple[float, ...] = (0,)) -> NDArray:
    scores = np.zeros((len(cases), 3))

    def fill(i: int) -> None:
        scores[i] = score(cases[i], parameters, shifts)

    in_parallel(fill, range(len(cases)))
    return scores.mean(0)


def starting_point() -> NDArray:
    """Cues start alike, except that those of learned features start higher."""
    if OPTIONS.deep:
        weights = [0.17 if name in merging.CUES else 0.6 for name in CUES]
    else:
        weights = [0.25] * len(CUES)
    return np.concatenate([np.repeat(weights, 2), [0.0, 0.5, 0.1, -0.2]])


def main() -> None:
    random = np.random.default_rng(0)
    photos = [(np.asarray(Image.open(path)), truths) for path, truths in bsds(OPTIONS.data)]
    tuning = [variants(photo, truths, random) for photo, truths in photos[::2]]
    held_out = [prepare(photo, truths) for photo, truths in photos[1::2]]
    scenes = [generated(random) for _ in range(24 if OPTIONS.deep else 60)]
    start = starting_point()
    search = cma.CMAEvolutionStrategy(start, 0.1, {"popsize": 20, "seed": 1, "verbose": -9})
    means = []
    for generation in range(OPTIONS.generations):
        batch = [cases[random.integers(len(cases))] for cases in tuning]
        batch += [scenes[i] for i in random.choice(len(scenes), 3 if OPTIONS.deep else 6)]
        candidates = search.ask()
        gains = [mean_score(batch, x, THRESHOLD_SHIFTS) @ GAINS for x in candidates]
        penalties = [PENALTY * np.sum((x - start) ** 2) for x in candidates]
        search.tell(candidates, list(np.subtract(penalties, gains)))
        means.append(search.mean.copy())
        best = np.mean(means[len(means) // 2 :], axis=0)
        if generation % 10 == 9:
            originals = [cases[0] for cases in tuning]
            scores = [mean_score(group, best).round(3) for group in (originals, held_out, scenes)]
            print(generation + 1, *scores, flush=True)
    cues, shape = unpack(best)
    for name, weights in zip(CUES, cues, strict=True):
        print(f'    "{name}": {tuple(weights.round(2).tolist())},')
    print(f"SHAPE = {tuple(shape.round(2).tolist())}")


if __name__ == "__main__":
    with serial_blas():
        main()
