"""An image read and prepared for the screen. No Qt."""

from dataclasses import dataclass
from pathlib import Path

import kernelscope as ks
from kernelscope_app.window.pyramid import Pyramid


@dataclass(frozen=True, eq=False)
class Loaded:
    image: "ks.Image"
    pyramid: Pyramid
    reading: tuple  # the page and channels that were asked for

    @property
    def nbytes(self) -> int:
        """With room for the pyramid and a label image."""
        return self.image.pixels.nbytes + 7 * self.image.width * self.image.height


def load(path: Path, reading: tuple = (1, None)) -> Loaded:
    image = ks.read_image(path, *reading)
    return Loaded(image, Pyramid(image), reading)
