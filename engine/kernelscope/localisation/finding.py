"""What a detector finds in an image."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.localisation.settings import DEFAULT_THRESHOLD, LOWEST_SCORE, SearchSettings

UNNAMED = ("object",)  # the classes of a finding that was kept without their names
_POSITIVE_SCORE = 0.5  # points that score more look like an object


@dataclass(frozen=True, eq=False)
class Finding:
    """The result of `Detector.locate`, in the image's own pixels.

    Attributes
    ----------
    class_names : tuple of str
        The classes that were looked for.
    centroid : list of float or None
        The mean x and y of the points that look like an object, if there are any.
    notices : tuple of Notice
        What was noticed about the image.
    """

    notices: tuple[Notice, ...]
    # But for `class_names`, the rest serves the window and is no part of the public interface.
    size: tuple[int, int]  # width, height
    places: NDArray[np.float64] = field(repr=False)
    point_scores: NDArray[np.floating] = field(repr=False)  # near 1 in any box, near 0 outside
    heat: NDArray[np.float32] = field(repr=False)  # those, smoothed over a coarse grid
    corners: NDArray[np.float64] = field(repr=False)  # best first
    scores: NDArray[np.float64] = field(repr=False)
    classes: NDArray[np.intp] = field(repr=False)  # of each box, as an index
    class_names: tuple[str, ...] = UNNAMED
    # As `point_scores`, with a column for each class; None if there is one class.
    class_scores: NDArray[np.floating] | None = field(default=None, repr=False)

    @property
    def positive(self) -> NDArray[np.bool_]:
        return self.point_scores > _POSITIVE_SCORE

    @property
    def centroid(self) -> list[float] | None:
        """The mean x and y of the points that look like an object, if there are any."""
        places = self.places[self.positive]
        return places.mean(0).round(2).tolist() if len(places) else None

    @property
    def doubt(self) -> float:
        """From 0 to 1: about the share of the boxes that could be either right or wrong."""
        distances = np.abs(self.scores - DEFAULT_THRESHOLD) / (DEFAULT_THRESHOLD - LOWEST_SCORE)
        doubtful = np.maximum(1 - distances, 0).sum()
        sure = np.minimum(distances, 1)[self.scores > DEFAULT_THRESHOLD].sum()
        # One more sure box is assumed, so that many doubtful boxes outweigh a single one.
        return float(doubtful / (doubtful + sure + 1))

    def objects(self, threshold: float = DEFAULT_THRESHOLD) -> list[dict[str, Any]]:
        """The objects that were found, best first.

        Parameters
        ----------
        threshold : float, default 0.5
            From 0 to 1. Boxes that score less are left out.

        Returns
        -------
        list of dict
            For each object, its ``box`` as [x0, y0, x1, y1], its ``centre`` as [x, y], its
            ``score``, which is not a probability, and its ``class``.
        """
        return self.objects_by(SearchSettings(threshold=threshold))

    def kept(self, search: SearchSettings) -> NDArray[np.intp]:
        return search.kept(self.scores, self.classes, self.class_names)

    def objects_by(self, search: SearchSettings) -> list[dict[str, Any]]:
        kept = self.kept(search)
        boxes = zip(self.corners[kept], self.scores[kept], self.classes[kept], strict=True)
        return [
            {
                "box": box.round(2).tolist(),
                "centre": ((box[:2] + box[2:]) / 2).round(2).tolist(),
                "score": round(float(score), 4),
                "class": self.class_names[index],
            }
            for box, score, index in boxes
        ]

    def named(self, class_names: tuple[str, ...]) -> "Finding":
        """With its detector's names, if it was kept without them."""
        return replace(self, class_names=class_names) if self.class_names == UNNAMED else self

    def of_class(self, index: int) -> "Finding":
        """The boxes and the points' scores of one class. The heat stays that of all."""
        if self.class_scores is None:
            return self
        chosen = self.classes == index
        return replace(
            self,
            point_scores=self.class_scores[:, index],
            class_scores=None,
            corners=self.corners[chosen],
            scores=self.scores[chosen],
            classes=np.zeros(chosen.sum(), np.intp),
            class_names=(self.class_names[index],),
        )
