"""A model of any kind of object, taught by outlined examples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError
from kernelscope.data.image import Image, as_image, default_channel_names
from kernelscope.data.objects import Example
from kernelscope.data.source import ImageSource
from kernelscope.data.volume import Volume, VolumeExample, as_volume
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.segmentation.objects.settings import LearningSettings

if TYPE_CHECKING:
    from kernelscope.segmentation.objects.learning.lesson import Lesson
    from kernelscope.segmentation.objects.learning.teaching import HeldOut
    from kernelscope.segmentation.objects.volumes.lesson import VolumeLesson

Picture = TypeVar("Picture", Image, Volume)

_CLEAR_LEAD = 0.2  # in held-out F1
_COLOUR_PLANES = ((1,), (3,), (4,))  # the axes after height and width


class ObjectModel:
    """Learns objects from outlined examples, on top of the bundled nucleus network.

    Parameters
    ----------
    features : {"colour", "deep"}, default "colour"
        "colour" uses filters of the image. "deep" adds DINOv2, which must have been downloaded.
        It sees planes, so in volumes it serves only where outlines are linked from plane to plane.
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
    volume_lesson_: VolumeLesson | None = None  # without it, `lesson_` serves for volumes too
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

    def fit(
        self, images: Iterable[Image | Volume | ImageSource | ArrayLike], masks: Iterable[ArrayLike]
    ) -> Self:
        """Learn from images or volumes in which every object is outlined.

        Parameters
        ----------
        images : sequence of Image, ImageSource or array_like
            All with the same channels. One whose mask has three axes is a volume.
        masks : sequence of array_like of shape (height, width) or (depth, height, width)
            For each image, 0 for the background and a number for each object. A mask with one
            value is split into its connected pieces. A volume may be outlined on a few separate
            planes only; its empty planes are then not learned from.

        Returns
        -------
        ObjectModel
            This model, fitted.

        Raises
        ------
        InputError
            If a mask does not fit its image, the channels differ, or no object is outlined.
        """
        are_lists = isinstance(images, Iterable) and isinstance(masks, Iterable)
        if not are_lists or (isinstance(masks, np.ndarray) and masks.ndim in (0, 2)):
            raise InputError("bad-examples", "Give lists, as in fit([image], [mask]).")
        images = list(images)
        masks = list(masks)
        if len(images) != len(masks):
            text = f"There are {len(images)} images and {len(masks)} masks. Give one for each."
            raise InputError("bad-examples", text)
        examples = [
            _example(image, as_array(f"Mask {number}", mask), name=f"image {number}")
            for number, (image, mask) in enumerate(zip(images, masks, strict=True), start=1)
        ]
        return self.fit_examples(examples)

    def fit_examples(self, examples: Iterable[Example | VolumeExample]) -> Self:
        """As `fit`, for examples that may be outlined only in part."""
        from kernelscope.segmentation.objects.learning.teaching import teach
        from kernelscope.segmentation.objects.volumes.examples import planes_of

        settings = LearningSettings().with_values(
            {"features": self.features, "seed": self.random_state}
        )
        extractor = EXTRACTORS[settings.features]
        extractor.require()
        examples = list(examples)
        if not any(each.known is not None or each.labels.any() for each in examples):
            text = "No example has an outlined object. Correct some objects, or give their masks."
            raise InputError("no-examples", text)
        first = min(examples, key=lambda each: len(_picture(each).channel_names))
        self.channel_names_ = _picture(first).channel_names
        self.is_colour_ = _picture(first).is_colour
        like = first.name or "the first example"
        planes = [
            replace(each, image=self._with_own_channels(each.image, like, name=each.name))
            for each in examples
            if isinstance(each, Example)
        ]
        volumes = [
            each._replace(volume=self._with_own_channels(each.volume, like, name=each.name))
            for each in examples
            if isinstance(each, VolumeExample)
        ]
        planes += [plane for each in volumes for plane in planes_of(each)]
        self.lesson_, self.held_out_ = teach(
            planes, is_deep=extractor.is_learned, seed=settings.seed
        )
        self.volume_lesson_ = None
        if volumes:
            self._fit_volumes(volumes, settings.seed)
        return self

    def _fit_volumes(self, examples: list[VolumeExample], seed: int) -> None:
        from kernelscope.segmentation.objects.volumes.teaching import teach_volumes

        lesson, held_out = teach_volumes(examples, seed=seed)
        # Planes are seen in finer detail, so a look that is all texture may be learned only there.
        is_better_in_planes = (
            not lesson.is_familiar
            and self.lesson_.processes
            and self.held_out_
            and held_out
            and self.held_out_.f1 > held_out.f1 + _CLEAR_LEAD
        )
        if not is_better_in_planes:
            self.volume_lesson_ = lesson
            self.held_out_ = held_out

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


def _picture(example: Example | VolumeExample) -> Image | Volume:
    return example.image if isinstance(example, Example) else example.volume


def _held(source: Image | Volume | ImageSource | ArrayLike, has_depth: bool) -> Image | Volume:
    if isinstance(source, Image | Volume):
        return source
    if isinstance(source, ImageSource):
        return source.read_volume() if has_depth else source.read()
    shape = as_array("The image", source).shape
    is_plane = len(shape) < 3 or shape[2:] in _COLOUR_PLANES  # its mask may be in colours, too
    return as_volume(source) if has_depth and not is_plane else as_image(source)


def _example(
    source: Image | Volume | ImageSource | ArrayLike, mask: np.ndarray, name: str
) -> Example | VolumeExample:
    from scipy import ndimage

    from kernelscope.segmentation.objects.volumes.examples import volume_example

    image = _held(source, has_depth=mask.ndim == 3)
    shape = image.shape if isinstance(image, Volume) else (image.height, image.width)
    if mask.shape != shape:
        text = (
            f"The mask of {name} has the shape {mask.shape}, not {shape}. "
            "Give a mask of its image's size."
        )
        raise InputError("mask-size", text)
    is_finite = mask.dtype.kind in "buif" and np.isfinite(mask).all()
    if not is_finite or not ((mask >= 0) & (np.floor(mask) == mask)).all():
        text = f"The mask of {name} must hold 0 for the background, and whole numbers for objects."
        raise InputError("bad-mask", text)
    ids, numbers = np.unique(mask, return_inverse=True)
    labels = numbers + (ids[0] != 0)
    if labels.max() == 1:
        labels, _ = ndimage.label(labels)
    if isinstance(image, Volume):
        return volume_example(image, labels.astype(np.int32), name)
    return Example(image, labels.astype(np.int32), name=name)
