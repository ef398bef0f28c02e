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
SAFE_COLOURS = (
    *("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"),
    *("#aa4499", "#44aa99", "#999933", "#332288", "#882255"),
)


class ClassStyle(NamedTuple):
    name: str
    colour: str  # as #rrggbb


def default_style(class_id: int) -> ClassStyle:
    return ClassStyle(f"Class {class_id}", SAFE_COLOURS[(class_id - 1) % len(SAFE_COLOURS)])


def feature_names(channels: Sequence[str], is_colour: bool, count: int) -> list[str]:
    """Of the first `count` descriptors of a superpixel."""
    names = [*(("lightness", "green_red", "blue_yellow") if is_colour else channels), "spread"]
    return [*names, "activity", *(f"deep_{i}" for i in range(1, count - len(names)))]


class SuperpixelModel(NamedTuple):
    metric: "SubspaceFactor"
    examples: NDArray  # descriptors, before the metric
    classes: NDArray  # of each example, as an index
    deep_frame: NDArray | None


@dataclass(frozen=True, eq=False)
class PaintedClasses:
    """`names` gives each class id's name, and `features` what the classes were painted with."""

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
        """The image, seen with the intensity range that was painted on."""
        if features != self.features:
            raise InputError(
                "other-features",
                f"{self.source}: the metric was made for {self.features} features, not {features} "
                f"ones. Use {self.features} features, or paint the classes again.",
            )
        names = image.channel_names
        reordered = sorted(names) == sorted(self.channels) and names != self.channels
        if reordered:
            order = [names.index(name) for name in self.channels]
            image = replace(image, pixels=image.pixels[..., order], channel_names=self.channels)
        if (len(names), image.is_colour) != (len(self.channels), self.is_colour):
            raise InputError(
                "other-features",
                f"{self.source}: the metric was made for the channels {listed(self.channels)}, "
                f"but this image has {listed(names)}. Pick the same channels, or paint again.",
            )
        return replace(image, fixed_range=self.intensity_range)
