"""The spectral embedding: leading eigenvectors of the normalised affinity graph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import counted
from kernelscope.features.colour import PixelFeatures, pixel_points
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.steps import EigenStep, follow
from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator
from kernelscope.segmentation.regions.graph import ACTIVITY_FLOOR, RegionGraph
from kernelscope.segmentation.settings import RegionSettings

_BLOCK = 4  # vectors in a step of block Lanczos
_REGULARISATION = 0.1  # of the mean degree, added to every degree
_TEXTURE_WEIGHT = 1.5
_DEEP_AXES = 24  # the principal components of learned features that enter the kernel
_DEEP_WIDTH = 0.36  # the kernel's width along them
_SEARCH_BATCH = 64  # points whose distances to all unseen ones are taken at once
_UNLINKED = 5.3  # kernel widths at which the affinity falls below 1e-6


@dataclass(frozen=True)
class Spectrum:
    values: NDArray[np.float64]
    vectors: NDArray[np.float64]  # (superpixels, values): the value at a superpixel's pixels
    by_pixel: NDArray[np.float32] | None  # (h, w, values), from the pixel graph
    pieces: NDArray[np.int32]  # the connected component of the graph that each node is in
    method: str
    failure: str  # empty if the solver converged

    @property
    def embedding(self) -> NDArray[np.float64]:
        """Unit rows, in which eigenvectors count for less as their eigenvalue falls."""
        rows = self.vectors * (np.maximum(self.values, 0) / self.values[0])
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)


def spectrum(features: PixelFeatures, graph: RegionGraph, settings: RegionSettings) -> Spectrum:
    """The spectrum of the graph of superpixels or of pixels, as the settings ask."""
    colours = graph.colours / settings.colour_width
    texture = _TEXTURE_WEIGHT * np.log(graph.activity + ACTIVITY_FLOOR)
    places = graph.centres / settings.space_width
    points = np.column_stack([colours, texture, places])
    pieces = _connected_pieces(points)
    if (
        graph.learned is not None
    ):  # colour and place then count half, and texture is in the features
        learned = graph.deep_components()[:, :_DEEP_AXES] / _DEEP_WIDTH
        points = np.column_stack([colours / 2, places / 2, learned])

    if settings.graph == "regions":
        step, method = _solve(points, masses=graph.shares, node="superpixel", settings=settings)
        vectors = step.vectors / np.sqrt(graph.shares)[:, None]
        by_pixel = None
    else:
        points = pixel_points(
            features.levels,
            features.valid,
            is_colour=features.is_colour,
            colour_width=settings.colour_width,
            space_width=settings.space_width,
        )
        step, method = _solve(points, masses=None, node="pixel", settings=settings)
        vectors, by_pixel = _from_pixel_vectors(step.vectors, features.valid, graph)
    return Spectrum(
        values=step.values,
        vectors=vectors,
        by_pixel=by_pixel,
        pieces=pieces,
        method=method,
        failure=step.message,
    )


def _from_pixel_vectors(
    vectors: NDArray, valid: NDArray[np.bool_], graph: RegionGraph
) -> tuple[NDArray, NDArray[np.float32]]:
    """Eigenvectors over the valid pixels, as means over each superpixel and as images."""
    pixels = len(vectors)
    rows = vectors * pixels**0.5
    images = np.zeros((*valid.shape, rows.shape[1]), np.float32)
    images[valid] = rows
    sums = sums_by_label(graph.labels[valid], rows, len(graph.shares))
    return sums / (graph.shares[:, None] * pixels), images


def _solve(
    points: NDArray, masses: NDArray | None, node: str, settings: RegionSettings
) -> tuple[EigenStep, str]:
    """The last step of Lanczos, and the method of the sums. `node` names a point to people."""
    count = min(settings.eigenvectors, len(points))
    nodes = counted(len(points), node)
    progress.describe(f"Preparing the sums over {nodes}")
    affinity = KernelOperator(
        points,
        Gaussian(1.0),
        method=settings.method,
        tolerance=settings.tolerance,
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
    points = points - points.mean(0, dtype=np.float64)
    norms = np.square(points).sum(1)
    pieces = np.zeros(len(points), np.int32)
    unseen = np.arange(len(points))
    piece = 0
    while len(unseen):
        frontier = unseen[:1]
        unseen = unseen[1:]
        while len(frontier):
            batch = frontier[-_SEARCH_BATCH:]
            pieces[batch] = piece
            squared = norms[batch, None] + norms[unseen] - 2 * points[batch] @ points[unseen].T
            reached = (squared < _UNLINKED**2).any(0)
            frontier = np.concatenate([frontier[:-_SEARCH_BATCH], unseen[reached]])
            unseen = unseen[~reached]
        piece += 1
    return pieces
