"""The spectral embedding: leading eigenvectors of the normalised affinity graph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kernelscope import progress
from kernelscope.krylov.lanczos import lanczos
from kernelscope.segmentation.regions import RegionGraph
from kernelscope.segmentation.settings import SegmentSettings
from kernelscope.sums.graph import NormalisedAffinity
from kernelscope.sums.kernels import Gaussian
from kernelscope.sums.operator import KernelOperator

_REGULARISATION = 0.1
_TEXTURE_WEIGHT = 1.5
_DIFFUSION_STEPS = 1
_UNLINKED = 5.3  # kernel widths at which the affinity falls below 1e-6


@dataclass(frozen=True)
class Spectrum:
    values: NDArray[np.float64]
    vectors: NDArray[np.float64]  # (superpixels, values), per pixel rather than per superpixel
    pieces: NDArray[np.int32]  # the connected component of the graph that each node is in
    converged: bool

    @property
    def embedding(self) -> NDArray[np.float64]:
        """Unit rows, in which eigenvectors count for less as their eigenvalue falls."""
        rows = self.vectors * (np.maximum(self.values, 0) / self.values[0]) ** _DIFFUSION_STEPS
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)


def spectrum(graph: RegionGraph, settings: SegmentSettings) -> Spectrum:
    colours = graph.colours / settings.colour_width
    texture = _TEXTURE_WEIGHT * np.log(graph.activity + 0.5)
    points = np.column_stack([colours, texture, graph.centres / settings.space_width])
    affinity = KernelOperator(points, Gaussian(1.0), tolerance=settings.tolerance)
    operator = NormalisedAffinity(affinity, graph.shares, _REGULARISATION)
    progress.describe(
        f"Block Lanczos on {len(points):,} superpixels; {affinity.description}, "
        f"error ≤ {affinity.tolerance:.0e}",
        settings.tolerance,
    )
    count = min(settings.eigenvectors, len(points))
    for step in lanczos(operator, count, tolerance=settings.tolerance, block=4, seed=settings.seed):
        curves = {f"eigenpair {i + 1}": value for i, value in enumerate(step.residuals)}
        progress.report(step.products, curves)
    vectors = step.vectors / np.sqrt(graph.shares)[:, None]
    return Spectrum(step.values, vectors, _connected_pieces(points), step.converged)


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
