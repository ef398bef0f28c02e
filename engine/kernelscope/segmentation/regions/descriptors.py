"""What painted classes need to know of an image, kept so that each stroke is quick."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelscope.features.colour import to_colour
from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.segmentation.regions.graph import ACTIVITY_FLOOR, RegionGraph

TEXTURE_COLUMNS = 2  # of `appearance`, after the colour
# Added before taking logs, so that differences between nearly flat patches count for little.
_SPREAD_FLOOR = 2


@dataclass(frozen=True, eq=False)
class SuperpixelDescriptors:
    """Descriptors that are comparable between images.

    The graph's own colours are not, since their contrast is adapted to each image.
    """

    graph: RegionGraph
    levels: NDArray[np.uint8]  # at the working size
    is_colour: bool
    gain: float  # by which the graph's contrast was raised

    @cached_property
    def appearance(self) -> NDArray[np.float64]:
        """For each superpixel: its mean colour, then the logs of its spread and its activity."""
        labels = self.graph.labels
        colour = to_colour(self.levels, self.is_colour)
        squared_norms = np.einsum("ijk,ijk->ij", colour, colour)
        means = sums_by_label(labels, np.dstack([colour, squared_norms]), len(self.graph.shares))
        means /= np.bincount(labels.ravel())[:, None]
        mean_colours = means[:, :-1]
        variances = means[:, -1] - np.square(mean_colours).sum(1)
        spread = np.sqrt(np.maximum(variances, 0))
        activity = self.graph.activity / self.gain
        texture = np.log([spread + _SPREAD_FLOOR, activity + ACTIVITY_FLOOR]).T
        return np.column_stack([mean_colours, texture])

    def rows(self, frame: NDArray | None = None) -> NDArray[np.float64]:
        """The appearance, then any learned features, in the graph's own frame or a given one."""
        return np.column_stack([self.appearance, self.graph.deep_components(frame)])

    @cached_property
    def edge_cues(self) -> NDArray[np.float64]:
        """For each pair of neighbours: three colour steps, and the distance between histograms."""
        roots = np.sqrt(self.graph.colour_histograms)
        a, b = self.graph.pairs.T
        return np.column_stack([self.graph.steps, np.linalg.norm(roots[a] - roots[b], axis=1)])

    @cached_property
    def along_frame(self) -> NDArray[np.bool_]:
        """For each pair of neighbours: whether both touch the image's edge."""
        labels = self.graph.labels
        touches_edge = np.zeros(len(self.graph.shares), bool)
        touches_edge[labels[[0, -1]]] = True
        touches_edge[labels[:, [0, -1]]] = True
        a, b = self.graph.pairs.T
        return touches_edge[a] & touches_edge[b]
