"""Painted classes in a form that applies to other images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.image import Image

if TYPE_CHECKING:
    from kernelscope.metric_learning.factor import SubspaceFactor
    from kernelscope.segmentation.classes.exposure import Exposure
    from kernelscope.segmentation.classes.pixels import PixelModel

# Okabe and Ito's colour-blind-safe colours, then some of Paul Tol's.
_OKABE_ITO = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00")
_TOL = ("#aa4499", "#44aa99", "#999933", "#332288", "#882255")
SAFE_COLOURS = _OKABE_ITO + _TOL


class ClassStyle(NamedTuple):
    name: str
    colour: str  # as #rrggbb


def default_style(class_id: int) -> ClassStyle:
    return ClassStyle(f"Class {class_id}", SAFE_COLOURS[(class_id - 1) % len(SAFE_COLOURS)])


def feature_names(channels: Sequence[str], is_colour: bool, count: int) -> list[str]:
    """The names of a superpixel's `count` descriptors: colour, texture, then learned ones."""
    colour = ["lightness", "green_red", "blue_yellow"] if is_colour else list(channels)
    appearance = [*colour, "spread", "activity"]
    learned = [f"deep_{number}" for number in range(1, count - len(appearance) + 1)]
    return appearance + learned


class SuperpixelModel(NamedTuple):
    metric: "SubspaceFactor"
    examples: NDArray  # descriptors, before the metric
    classes: NDArray  # of each example, as an index
    deep_frame: NDArray | None  # the mean and axes of the first image's learned features
    first_examples: int  # how many of the examples, which come first, are of that image


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    """The first painted image, as far as others are made to match it."""

    features: str
    channels: tuple[str, ...]
    is_colour: bool
    intensity_range: NDArray = field(repr=False)
    exposure: "Exposure | None" = field(repr=False)  # files of version 1 have none
    source: str = "The painted classes"  # for messages

    @classmethod
    def of(cls, image: Image, features: str) -> "Reference":
        from kernelscope.segmentation.classes.exposure import exposure_of

        return cls(
            features=features,
            channels=image.channel_names,
            is_colour=image.is_colour,
            intensity_range=image.intensity_range,
            exposure=exposure_of(image),
        )

    def with_same_channels(self, image: Image, features: str) -> Image:
        """The image in the painted one's order of channels, as it is shown and measured."""
        if features != self.features:
            raise InputError(
                "other-features",
                f"{self.source}: the metric was made for {self.features} features, not {features} "
                f"ones. Use {self.features} features, or paint the classes again.",
            )
        names = image.channel_names
        is_reordered = sorted(names) == sorted(self.channels) and names != self.channels
        if is_reordered:
            order = [names.index(name) for name in self.channels]
            image = replace(image, pixels=image.pixels[..., order], channel_names=self.channels)
        if len(names) != len(self.channels) or image.is_colour != self.is_colour:
            raise InputError(
                "other-features",
                f"{self.source}: the metric was made for the channels {listed(self.channels)}, "
                f"but this image has {listed(names)}. Pick the same channels, or paint again.",
            )
        return image if self.exposure else replace(image, fixed_range=self.intensity_range)

    def with_same_brightness(self, image: Image, match_brightness: bool) -> Image:
        """Such an image as the model sees it: on the painted one's scale of brightness."""
        from kernelscope.segmentation.classes.exposure import matched_range

        if self.exposure is None or not match_brightness:
            return replace(image, fixed_range=self.intensity_range)
        return replace(image, fixed_range=matched_range(self.intensity_range, self.exposure, image))


@dataclass(frozen=True, eq=False, kw_only=True)
class PaintedClasses:
    """Classes learned from strokes, which `segment(classes=...)` applies to other images.

    Attributes
    ----------
    names : dict of int to str
        The name of each class id.
    features : str
        The kind of features that the classes were painted with.
    """

    # These are no part of the public interface.
    styles: dict[int, ClassStyle]  # in the order of the model's indices
    reference: Reference
    model: "SuperpixelModel | PixelModel" = field(repr=False)
    # A digest of each painted image's strokes, so that none is learned twice. Classes without
    # any, such as those of version 1, cannot learn more.
    paintings: tuple[str, ...] = field(default=(), repr=False)
    notices: tuple[Notice, ...] = field(default=(), repr=False)  # on strokes that were passed over

    @property
    def names(self) -> dict[int, str]:
        return {class_id: style.name for class_id, style in self.styles.items()}

    @property
    def features(self) -> str:
        return self.reference.features

    @property
    def channels(self) -> tuple[str, ...]:
        return self.reference.channels

    def only_to_apply(self) -> "PaintedClasses":
        """Without the samples that further learning needs, which are most of their size."""
        if isinstance(self.model, SuperpixelModel):
            return self
        return replace(self, model=self.model._replace(samples=None), paintings=())
