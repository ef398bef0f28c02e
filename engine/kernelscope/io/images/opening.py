"""Opening an image lazily. The content decides the format, not the name."""

import os
from pathlib import Path

from kernelscope.core.digests import file_digest
from kernelscope.data.axes import Layout, Series, Spacing
from kernelscope.data.image import default_channel_names
from kernelscope.data.objects import Area
from kernelscope.data.source import Decoded, ImageSource
from kernelscope.io.images.reading import decode


class _Whole:
    def __init__(self, path: Path, axes: str | None) -> None:
        self.path = path
        first = decode(path, 1)
        self.format, self.notices = first.format, ()
        height, width, channels = first.pixels.shape
        size = first.pixel_size
        self.layout = Layout(
            (
                Series(
                    height=height,
                    width=width,
                    dtype=first.pixels.dtype.name,
                    is_colour=first.is_colour,
                    channel_names=first.channel_names
                    or default_channel_names(channels, first.is_colour),
                    page_axes=(axes or "Z")[0].upper().replace("D", "Z").replace("P", "Q")
                    * (first.pages > 1),
                    page_shape=(first.pages,) * (first.pages > 1),
                    spacing=Spacing(None, size.y, size.x, size.unit) if size else None,
                ),
            )
        )

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        decoded = decode(self.path, page)
        if area is not None:
            return Decoded(decoded.pixels[area.y0 : area.y1, area.x0 : area.x1])
        return decoded


def open_image(
    path: str | os.PathLike[str], axes: str | None = None, series: int = 0
) -> ImageSource:
    return ImageSource(Path(path), _Whole(Path(path), axes), series)


def content_digest(path: Path) -> str | None:
    return file_digest(path)
