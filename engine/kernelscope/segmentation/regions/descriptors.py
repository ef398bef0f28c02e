"""What painted classes need to know of an image, kept so that each stroke is quick."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelscope.features.colour import to_colour
from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.segmentation.regions.graph import RegionGraph


@dataclass(frozen=True, eq=False)
class SuperpixelDescriptors:
    """Its descriptors mean the same in every image, unlike the graph's, which adapt to one."""

    graph: RegionGraph
    levels: NDArray[np.uint8]  # at the working size
    is_colour: bool
    gain: float  # by which the graph's contrast was raised

    @cached_property
    def appearance(self) -> NDArray[np.float64]:
        """For each superpixel: its mean colour, then the logs of its spread and its activity."""
        colour, labels = to_colour(self.levels, self.is_colour), self.graph.labels
        columns = np.dstack([colour, np.einsum("ijk,ijk->ij", colour, colour)])
        means = sums_by_label(labels, columns, len(self.graph.shares))
        means /= np.bincount(labels.ravel())[:, None]
        spread = np.sqrt(np.maximum(means[:, -1] - np.square(means[:, :-1]).sum(1), 0))
        texture = np.log([spread + 2, self.graph.activity / self.gain + 0.5]).T
        return np.column_stack([means[:, :-1], texture])

    def rows(self, frame: NDArray | None = None) -> NDArray[np.float64]:
        return np.column_stack([self.appearance, self.graph.deep_components(frame)])

    @cached_property
    def edge_cues(self) -> NDArray[np.float64]:
        """For each pair of neighbours: three colour steps, and the gap between histograms."""
        roots, (a, b) = np.sqrt(self.graph.colour_histograms), self.graph.pairs.T
        return np.column_stack([self.graph.steps, np.linalg.norm(roots[a] - roots[b], axis=1)])

    @cached_property
    def along_frame(self) -> NDArray[np.bool_]:
        """For each pair of neighbours: whether both touch the image's edge."""
        labels, touching = self.graph.labels, np.zeros(len(self.graph.shares), bool)
        touching[labels[[0, -1]]] = touching[labels[:, [0, -1]]] = True
        return np.logical_and(*touching[self.graph.pairs.T])
