"""The spectral embedding: leading eigenvectors of the normalised affinity graph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kernelscope.core import progress
from kernelscope.core.notices import counted
from kernelscope.features.colour import PixelFeatures, pixel_points
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.steps import EigenStep, follow
from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator
from kernelscope.segmentation.regions.graph import RegionGraph
from kernelscope.segmentation.settings import SegmentSettings

_BLOCK = 4
_REGULARISATION = 0.1
_TEXTURE_WEIGHT = 1.5
_DIFFUSION_STEPS = 1
_DEEP_AXES, _DEEP_WIDTH = 24, 0.36
_UNLINKED = 5.3  # kernel widths at which the affinity falls below 1e-6


@dataclass(frozen=True)
class Spectrum:
    values: NDArray[np.float64]
    vectors: NDArray[np.float64]  # (superpixels, values), per pixel rather than per superpixel
    by_pixel: NDArray[np.float32] | None  # (h, w, values), from the pixel graph
    pieces: NDArray[np.int32]  # the connected component of the graph that each node is in
    method: str
    failure: str  # empty if the solver converged

    @property
    def embedding(self) -> NDArray[np.float64]:
        """Unit rows, in which eigenvectors count for less as their eigenvalue falls."""
        rows = self.vectors * (np.maximum(self.values, 0) / self.values[0]) ** _DIFFUSION_STEPS
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)


def spectrum(features: PixelFeatures, graph: RegionGraph, settings: SegmentSettings) -> Spectrum:
    colours = graph.colours / settings.colour_width
    texture = _TEXTURE_WEIGHT * np.log(graph.activity + 0.5)
    points = np.column_stack([colours, texture, graph.centres / settings.space_width])
    pieces = _connected_pieces(points)
    if graph.deep is not None:  # colour and place then count half, and texture is in the features
        learned = graph.deep_components()[:, :_DEEP_AXES] / _DEEP_WIDTH
        points = np.column_stack([colours / 2, graph.centres / settings.space_width / 2, learned])
    if settings.graph == "regions":
        step, method = _solve(points, graph.shares, "superpixel", settings)
        vectors = step.vectors / np.sqrt(graph.shares)[:, None]
        return Spectrum(step.values, vectors, None, pieces, method, step.message)
    widths = settings.colour_width, settings.space_width
    points = pixel_points(features.levels, features.valid, features.is_colour, *widths)
    step, method = _solve(points, None, "pixel", settings)
    rows = step.vectors * len(points) ** 0.5
    by_pixel = np.zeros((*features.valid.shape, rows.shape[1]), np.float32)
    by_pixel[features.valid] = rows
    sums = sums_by_label(graph.labels[features.valid], rows, len(graph.shares))
    vectors = sums / (graph.shares[:, None] * len(points))
    return Spectrum(step.values, vectors, by_pixel, pieces, method, step.message)


def _solve(
    points: NDArray, masses: NDArray | None, node: str, settings: SegmentSettings
) -> tuple[EigenStep, str]:
    count, nodes = min(settings.eigenvectors, len(points)), counted(len(points), node)
    progress.describe(f"Preparing the sums over {nodes}")
    affinity = KernelOperator(
        points,
        Gaussian(1.0),
        settings.method,
        settings.tolerance,
        products=count + 4,
        columns=_BLOCK,
        samples=settings.samples,
        seed=settings.seed,
    )
    progress.describe(f"Block Lanczos on {nodes}; {affinity.description}", settings.tolerance)
    operator = affinity.normalised(_REGULARISATION, masses)
    steps = lanczos(operator, count, tolerance=settings.tolerance, block=_BLOCK, seed=settings.seed)
    return follow(steps), affinity.method


def _connected_pieces(points: NDArray) -> NDArray[np.int32]:
    """Components of the graph that links all points within reach of the kernel."""
    pieces, unseen, piece = np.zeros(len(points), np.int32), np.arange(len(points)), 0
    while len(unseen):
        frontier, unseen = unseen[:1], unseen[1:]
        while len(frontier):
            batch, frontier = frontier[-64:], frontier[:-64]
            pieces[batch] = piece
            reached = (cdist(points[batch], points[unseen]) < _UNLINKED).any(0)
            frontier, unseen = np.concatenate([frontier, unseen[reached]]), unseen[~reached]
        piece += 1
    return pieces
