"""A trained detector: its classes, how it zooms an image, and the head that finds the boxes."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.data.image import Image, as_image
from kernelscope.features.extractors import DEEP
from kernelscope.localisation.channels import Channels
from kernelscope.localisation.finding import Finding
from kernelscope.localisation.framing import Framing
from kernelscope.localisation.heads import Head, View

# Roughly what two cores take for a zoomed megapixel. Deep patches are denser for smaller objects.
_SIFT_SECONDS = 3.5
_DEEP_SECONDS_TIMES_SIZE = 550.0
_LONG_SECONDS = 90


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds objects of one class or several. `train_detector` and `load_detector` give one.

    Attributes
    ----------
    classes : tuple of str
        The classes that it finds, the most frequent first.
    label : str
        The first of them.
    features : str
        The kind of features that it was trained on.
    notices : tuple of Notice
        What `train_detector` noticed. They are not saved.
    """

    classes: tuple[str, ...]
    features: str
    # But for `notices`, the rest is no part of the public interface.
    framing: Framing = field(repr=False)
    head: Head = field(repr=False)
    facts: dict[str, Any] = field(repr=False)  # about its training, for people
    channels: Channels | None = field(default=None, repr=False)  # None for plain photos
    notices: tuple[Notice, ...] = field(default=(), repr=False)

    @property
    def label(self) -> str:
        return self.classes[0]

    def summary(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "classes": list(self.classes),
            "features": self.features,
            "scale": self.framing.scale,
            **({"channels": list(self.channels.names)} if self.channels else {}),
            **self.head.summary(),
            **self.facts,
        }

    def locate(self, image: Image | ArrayLike) -> Finding:
        """Look for the objects in an image of any size.

        Parameters
        ----------
        image : Image or array_like
            From `read_image`, or an array as `segment` takes it.

        Returns
        -------
        Finding
            Its `objects` method gives the boxes.

        Raises
        ------
        InputError
            If the array is no image, the image lacks the channels that the detector learned from,
            or its features need a model that is missing.
        """
        image = as_image(image)
        size = (image.width, image.height)
        view, view_notices = self._view(image)
        notices = [*image.notices, *view_notices, *self.framing.notices(size)]
        found = self.head.search(view)
        if not len(found.places):
            text = "The image has no feature points, so nothing can be found in it."
            notices.append(Notice("warning", "featureless", text))
        zoom = view.size / size
        return Finding(
            notices=tuple(notices),
            size=size,
            places=found.places / zoom,
            point_scores=found.point_scores.max(1),
            class_scores=found.point_scores if len(self.classes) > 1 else None,
            heat=found.heat,
            corners=np.clip(found.corners / np.tile(zoom, 2), 0, np.tile(size, 2)),
            scores=found.scores,
            classes=found.classes,
            class_names=self.classes,
        )

    def uncertainty(self, image: Image) -> NDArray[np.float32]:
        """A coarse map of the posterior standard deviation; 1 where there are no points."""
        view, _ = self._view(image)
        return self.head.uncertainty(view)

    def _view(self, image: Image) -> tuple[View, list[Notice]]:
        notices: list[Notice] = []
        if self.channels:
            image, notices = self.channels.picked_from(image)
        self._announce_long_search((image.width, image.height))
        return self.framing.view(image), notices

    def _announce_long_search(self, size: tuple[int, int]) -> None:
        megapixels = math.prod(self.framing.zoomed(size)) / 1e6
        if self.features == DEEP.id:
            seconds = megapixels * _DEEP_SECONDS_TIMES_SIZE / self.framing.object_size
        else:
            seconds = megapixels * _SIFT_SECONDS
        if seconds >= _LONG_SECONDS:
            text = (
                f"Searching {size[0]:,} × {size[1]:,} pixels in tiles will take roughly "
                f"{math.ceil(seconds / 60)} minutes."
            )
            progress.announce(Notice("info", "slow", text))
