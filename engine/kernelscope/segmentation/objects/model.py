"""A model of any kind of object, taught by outlined examples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image, as_image, default_channel_names
from kernelscope.data.objects import Example
from kernelscope.data.volume import Volume
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.segmentation.objects.settings import LearningSettings

if TYPE_CHECKING:
    from kernelscope.segmentation.objects.learning.lesson import Lesson
    from kernelscope.segmentation.objects.learning.teaching import HeldOut
    from kernelscope.segmentation.objects.volumes.lesson import VolumeLesson

Picture = TypeVar("Picture", Image, Volume)


class ObjectModel:
    """Learns objects from outlined examples, on top of the bundled nucleus network.

    Parameters
    ----------
    features : {"colour", "deep"}, default "colour"
        "colour" uses filters of the image. "deep" adds DINOv2, which must have been downloaded.
    random_state : int, default 0
        Seeds the choice of training pixels.

    Attributes
    ----------
    held_out_ : named tuple or None
        How it did on examples that it was not fitted to: `f1` at an IoU of 0.5, `f1_untrained`
        for the network alone, and the numbers of `objects` and `folds`. None with too few objects.
    diameter_ : float
        Of a typical outlined object, in pixels.
    channel_names_ : tuple of str
        The channels that an image must have.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> y, x = np.indices((96, 96))
    >>> radii = np.hypot(y % 32 - 16, x % 32 - 16)
    >>> rings = np.where(abs(radii - 9) < 1, 200, 20).astype(np.uint8)
    >>> mask = (1 + y // 32 * 3 + x // 32) * (radii < 10)
    >>> model = ks.ObjectModel().fit([rings], [mask])
    >>> ks.find_objects(rings[:64], model).count
    6
    """

    lesson_: Lesson
    volume_lesson_: VolumeLesson | None = None  # if any example was a volume
    held_out_: HeldOut | None
    channel_names_: tuple[str, ...]
    is_colour_: bool

    def __init__(self, features: str = "colour", *, random_state: int = 0) -> None:
        self.features = features
        self.random_state = random_state
        self.source = ""  # the name of the file that it was loaded from

    def __repr__(self) -> str:
        return f"ObjectModel(features={self.features!r})"

    @property
    def diameter_(self) -> float:
        return (self.volume_lesson_ or self.lesson_).diameter

    def fit(self, images: Iterable[Image | ArrayLike], masks: Iterable[ArrayLike]) -> Self:
        """Learn from images in which every object is outlined.

        Parameters
        ----------
        images : sequence of Image or array_like
            All with the same channels.
        masks : sequence of array_like of shape (height, width)
            For each image, 0 for the background and a number for each object. A mask with one
            value is split into its connected pieces.

        Returns
        -------
        ObjectModel
            This model, fitted.

        Raises
        ------
        InputError
            If a mask does not fit its image, the channels differ, or no object is outlined.
        """
        if isinstance(masks, np.ndarray) and masks.ndim == 2:
            raise InputError("bad-examples", "Give lists, as in fit([image], [mask]).")
        images = list(images)
        masks = list(masks)
        if len(images) != len(masks):
            text = f"There are {len(images)} images and {len(masks)} masks. Give one for each."
            raise InputError("bad-examples", text)
        examples = [
            _example(as_image(image), np.asarray(mask), name=f"image {number}")
            for number, (image, mask) in enumerate(zip(images, masks, strict=True), start=1)
        ]
        return self.fit_examples(examples)

    def fit_examples(self, examples: Iterable[Example]) -> Self:
        """As `fit`, for examples that may be outlined only in part."""
        from kernelscope.segmentation.objects.learning.teaching import teach

        settings = LearningSettings().with_values(
            {"features": self.features, "seed": self.random_state}
        )
        extractor = EXTRACTORS[settings.features]
        extractor.require()
        examples = list(examples)
        if not any(each.known is not None or each.labels.any() for each in examples):
            text = "No example has an outlined object. Correct some objects, or give their masks."
            raise InputError("no-examples", text)
        first = min(examples, key=lambda each: len(each.image.channel_names))
        self.channel_names_ = first.image.channel_names
        self.is_colour_ = first.image.is_colour
        like = first.name or "the first example"
        examples = [
            replace(each, image=self._with_own_channels(each.image, like, name=each.name))
            for each in examples
        ]
        self.lesson_, self.held_out_ = teach(
            examples, is_deep=extractor.is_learned, seed=settings.seed
        )
        return self

    def fitted_to(self, image: Picture) -> Picture:
        """The image or volume with the model's channels, in their order."""
        if not hasattr(self, "lesson_"):
            raise InputError("not-fitted", "The model has learned nothing yet. Call its fit first.")
        return self._with_own_channels(image, like=f"the model {self.source}".strip())

    def _with_own_channels(self, image: Picture, like: str, name: str = "") -> Picture:
        values = image.voxels if isinstance(image, Volume) else image.pixels
        wanted = self.channel_names_
        names = image.channel_names
        if set(wanted) <= set(names):
            order = [names.index(each) for each in wanted]
        elif (
            len(names) == len(wanted)
            and image.is_colour == self.is_colour_
            and (default_channel_names(len(names), image.is_colour) in (names, wanted))
        ):
            order = list(range(len(names)))
        elif len(wanted) == 1 and image.is_colour and not np.ptp(values, axis=-1).any():
            order = [0]  # grey, saved as colour
        else:
            subject = image.path.name if image.path else name or "The image"
            raise InputError(
                "other-channels",
                f"{subject} has the channels {', '.join(names)}, but {like} has "
                f"{', '.join(wanted)}. Use images with the same channels, or teach another model.",
            )
        if order == list(range(len(names))):
            return image
        picked = replace(
            image, channel_names=tuple(names[index] for index in order), is_colour=self.is_colour_
        )
        if isinstance(picked, Volume):
            return replace(picked, voxels=values[..., order])
        return replace(picked, pixels=values[..., order], fixed_range=None)


def _example(image: Image, mask: np.ndarray, name: str) -> Example:
    from scipy import ndimage

    if mask.shape != (image.height, image.width):
        text = (
            f"The mask of {name} has the shape {mask.shape}, not {(image.height, image.width)}. "
            "Give a mask of its image's size."
        )
        raise InputError("mask-size", text)
    if mask.dtype.kind not in "buif" or not ((mask >= 0) & (np.floor(mask) == mask)).all():
        text = f"The mask of {name} must hold 0 for the background, and whole numbers for objects."
        raise InputError("bad-mask", text)
    ids, numbers = np.unique(mask, return_inverse=True)
    labels = numbers + (ids[0] != 0)
    if labels.max() == 1:
        labels, _ = ndimage.label(labels)
    return Example(image, labels.astype(np.int32), name=name)
