"""Painted classes in a form that applies to other images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import NDArray

from kernelscope.core.notices import InputError, listed
from kernelscope.data.image import Image

if TYPE_CHECKING:
    from kernelscope.metric_learning.factor import SubspaceFactor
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
    deep_frame: NDArray | None  # the mean and axes of the painted image's learned features


@dataclass(frozen=True, eq=False)
class PaintedClasses:
    """Classes learned from strokes, which `segment(classes=...)` applies to other images.

    Attributes
    ----------
    names : dict of int to str
        The name of each class id.
    features : str
        The kind of features that the classes were painted with.
    """

    features: str
    # The rest is no part of the public interface.
    styles: dict[int, ClassStyle]  # in the order of the model's indices
    channels: tuple[str, ...]
    is_colour: bool
    intensity_range: NDArray = field(repr=False)
    model: "SuperpixelModel | PixelModel" = field(repr=False)
    source: str = "The painted classes"  # for messages

    @property
    def names(self) -> dict[int, str]:
        return {class_id: style.name for class_id, style in self.styles.items()}

    def fitted_to(self, image: Image, features: str) -> Image:
        """The image with the order of channels and the intensity range of the painted one."""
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
        return replace(image, fixed_range=self.intensity_range)
