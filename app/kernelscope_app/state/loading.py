"""An image read and prepared for the screen. No Qt."""

from dataclasses import dataclass

import kernelscope as ks
from kernelscope.render.pyramid import Pyramid
from kernelscope.segmentation.classes.model import PaintedClasses


@dataclass(frozen=True, eq=False)
class Loaded:
    image: "ks.Image"
    pyramid: Pyramid
    source: tuple  # what was asked for, to tell when it must be read again
    classes: PaintedClasses | None  # whose intensity range it is seen with

    @property
    def nbytes(self) -> int:
        """With room for the pyramid and a label image."""
        return self.image.pixels.nbytes + 7 * self.image.width * self.image.height


def load(image: "ks.Image", source: tuple = (), classes: PaintedClasses | None = None) -> Loaded:
    return Loaded(image, Pyramid(image), source, classes)
