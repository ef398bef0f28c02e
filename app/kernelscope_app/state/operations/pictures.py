"""An image, prepared for the screen."""

from typing import TYPE_CHECKING, NamedTuple

from kernelscope.data.image import Image
from kernelscope.workflows.steps import step

if TYPE_CHECKING:
    from kernelscope.render.pyramid import Pyramid


class Picture(NamedTuple):
    image: Image
    pyramid: "Pyramid"


@step("picture", summarise=lambda picture: picture.pyramid.thumbnail)
def picture_of(image: Image) -> Picture:
    from kernelscope.render.pyramid import Pyramid

    return Picture(image, Pyramid(image))
