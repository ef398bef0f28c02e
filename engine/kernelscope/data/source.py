"""An image file whose pixels are read only when they are asked for, by plane or by area."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import DEPTH, TIME, Layout, Position, Series
from kernelscope.data.image import (
    MAX_VALUES,
    Image,
    PixelSize,
    check_size,
    find_valid,
    pick_channels,
)
from kernelscope.data.objects import Area
from kernelscope.data.volume import Volume

MAX_VOXELS = 500_000_000  # of a volume that is held whole


@dataclass
class Decoded:
    """What a reader hands over, before channels are picked and invalid pixels are found.

    An `ImageSource` takes the pixels, alpha and notices, and all else from the reader's layout.
    """

    pixels: NDArray  # (height, width, channels)
    format: str = ""
    pages: int = 1
    is_colour: bool = False
    alpha: NDArray | None = None
    indices: NDArray | None = None  # the stored values, if a palette or an inversion shows them
    notices: list[Notice] = field(default_factory=list)


class Reader(Protocol):
    """A format's adapter. It is cheap to open, and any thread may call it."""

    @property
    def format(self) -> str: ...

    @property
    def layout(self) -> Layout: ...

    @property
    def notices(self) -> Sequence[Notice]: ...

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        """The page and the level exist, and the area lies within that level's pixels."""
        ...


def check_page(name: str, page: int, pages: int) -> None:
    if not 1 <= page <= pages:
        choice = "page 1" if pages == 1 else f"a page from 1 to {pages}"
        text = f"{name} has {counted(pages, 'page')}, so there is no page {page}. Choose {choice}."
        raise InputError("no-such-page", text)


class ImageSource:
    """An image file as `open_image` returns it. No pixels are held; `read` fetches them.

    Attributes
    ----------
    axes : str
        Such as "TZCYX": time, depth, channel, row and column. "Q" stands for pages that the file
        does not name. Axes of length 1 are left out.
    shape : tuple of int
        The length of each axis.
    spacing : tuple or None
        ``(z, y, x, unit)``, where the file states it; `z` may be None.
    channel_names : tuple of str
        A name for each channel.
    pages : int
        The number of planes, in all series.
    layout : Layout
        Its `series` describe every series of the file; the attributes above, the chosen one.
    format : str
        Such as "OME-Zarr".
    path : pathlib.Path
        The file or folder.
    notices : tuple of Notice
        What the user should know about how it is read.

    Examples
    --------
    >>> import numpy as np
    >>> import tifffile
    >>> import kernelscope as ks
    >>> tifffile.imwrite("stack.tif", np.zeros((5, 40, 60), np.uint16))
    >>> source = ks.open_image("stack.tif", axes="ZYX")
    >>> source.read(depth=2).page
    3
    >>> source.read(area=(10, 0, 30, 15)).pixels.shape
    (15, 20, 1)
    >>> source.read_volume().voxels.shape
    (5, 40, 60, 1)
    """

    def __init__(self, path: Path, reader: Reader, series: int = 0) -> None:
        self.path = path
        self.format = reader.format
        self.layout = reader.layout
        self.notices = tuple(reader.notices)
        self.pages = self.layout.pages
        self._reader = reader
        if not 0 <= series < len(self.layout.series):
            last = len(self.layout.series) - 1
            text = f"{path.name} has no series {series}. Choose one from 0 to {last}."
            raise InputError("no-such-series", text)
        chosen = self.layout.series[series]
        self.axes = chosen.axes
        self.shape = chosen.shape
        self.spacing = chosen.spacing
        self.channel_names = chosen.channel_names
        self._first_page = self.layout.page_at(Position(series=series))

    def __repr__(self) -> str:
        return f"<ImageSource {self.path.name}: {self.format}, {self.axes} {self.shape}>"

    def read(
        self,
        page: int | None = None,
        *,
        time: int | None = None,
        depth: int | None = None,
        area: Area | tuple[int, int, int, int] | None = None,
        level: int = 0,
        channels: Sequence[int | str] | None = None,
    ) -> Image:
        """Read one plane, or a part of it.

        Parameters
        ----------
        page : int, optional
            The plane's number in the whole file, from 1. By default the chosen series' first.
        time, depth : int, optional
            Indices from 0, which replace those of `page`.
        area : tuple of int, optional
            ``(x0, y0, x1, y1)`` in the level's pixels, without the ends. It is cut to the plane.
        level : int, default 0
            The level of a pyramid; 0 is the full size.
        channels : sequence of int or str, optional
            The channels to keep, by name or by number from 1.

        Returns
        -------
        Image
            The pixels, and what the file says about them.
        """
        page = self._page_at(page, time=time, depth=depth)
        return self._read(page, area, level, channels, may_be_empty=area is not None)

    def read_volume(
        self,
        page: int | None = None,
        *,
        time: int | None = None,
        area: Area | tuple[int, int, int, int] | None = None,
        depths: slice | None = None,
        channels: Sequence[int | str] | None = None,
    ) -> Volume:
        """Read every depth of one frame.

        Parameters
        ----------
        page : int, optional
            Any page of the frame. By default the chosen series' first.
        time, area, channels
            As for `read`.
        depths : slice, optional
            The planes to keep, from 0.

        Returns
        -------
        Volume
            Its `voxels` have the shape (depth, height, width, channels).
        """
        page = self._page_at(page, time=time)
        series = self.layout.series_of(page)
        pages = self.layout.volume_pages(page)[depths or slice(None)]
        if not pages:
            text = f"{self.path.name} has no plane at those depths. Choose others."
            raise InputError("no-such-page", text)
        box = self._within(area, series.height, series.width)
        shape = (len(pages), box.y1 - box.y0, box.x1 - box.x0)
        picked = pick_channels(self.path.name, series.channel_names, channels)
        _check_volume_size(self.path.name, shape, len(picked))
        voxels = valid = None
        notices: dict[str, Notice] = {}  # the first of each kind
        for depth, plane_page in enumerate(pages):
            progress.checkpoint()
            plane = self._read(plane_page, area, 0, channels, may_be_empty=True)
            if voxels is None:
                voxels = np.empty((*shape, len(picked)), plane.pixels.dtype)
            voxels = voxels.astype(np.result_type(voxels, plane.pixels), copy=False)
            voxels[depth] = plane.pixels
            if plane.valid is not None:
                valid = np.ones(shape, bool) if valid is None else valid
                valid[depth] = plane.valid
            notices = {notice.code: notice for notice in plane.notices} | notices
        assert voxels is not None
        return Volume(
            voxels=voxels,
            channel_names=plane.channel_names,
            is_colour=plane.is_colour,
            valid=valid,
            spacing=series.spacing,
            plane_pages=pages,
            pages=self.pages,
            path=self.path,
            notices=tuple(notice for code, notice in notices.items() if code != "pages"),
        )

    def series_at(self, page: int) -> Series:
        """The size, axes and spacing of the series that a page, from 1, lies in."""
        check_page(self.path.name, page, self.pages)
        return self.layout.series_of(page)

    def _page_at(self, page: int | None, time: int | None = None, depth: int | None = None) -> int:
        page = self._first_page if page is None else page
        check_page(self.path.name, page, self.pages)
        position = self.layout.position(page)
        position = position._replace(
            time=position.time if time is None else time,
            depth=position.depth if depth is None else depth,
        )
        series = self.layout.series[position.series]
        for noun, axis, index in (("time", TIME, position.time), ("depth", DEPTH, position.depth)):
            if not 0 <= index < series.size(axis):
                text = (
                    f"{self.path.name} has the axes {series.axes} {series.shape}, so there is no "
                    f"{noun} {index}. Choose one from 0 to {series.size(axis) - 1}."
                )
                raise InputError("no-such-page", text)
        return self.layout.page_at(position)

    def _within(self, area: Sequence[int] | None, height: int, width: int) -> Area:
        if area is None:
            return Area(0, 0, width, height)
        x0, y0, x1, y1 = map(int, area)
        box = Area(max(x0, 0), max(y0, 0), min(x1, width), min(y1, height))
        if box.x0 >= box.x1 or box.y0 >= box.y1:
            text = (
                f"The area {(x0, y0, x1, y1)} holds none of the {width:,} × {height:,} pixels of "
                f"{self.path.name}. Give x0, y0, x1 and y1 within them."
            )
            raise InputError("no-such-area", text)
        return box

    def _read(
        self,
        page: int,
        area: Sequence[int] | None,
        level: int,
        channels: Sequence[int | str] | None,
        *,
        may_be_empty: bool,
    ) -> Image:
        name = self.path.name
        series = self.layout.series_of(page)
        shapes = ((series.height, series.width), *series.reduced_shapes)
        if not 0 <= level < len(shapes):
            text = f"{name} has no level {level}. Choose one from 0 to {len(shapes) - 1}."
            raise InputError("no-such-level", text)
        box = self._within(area, *shapes[level])
        names = series.channel_names
        check_size(name, box.y1 - box.y0, box.x1 - box.x0, len(names))
        picked = pick_channels(name, names, channels)
        decoded = self._reader.read(page, None if area is None else box, level)
        pixels = decoded.pixels
        if len(picked) < len(names):
            pixels = pixels[..., picked]
        valid, notices = find_valid(name, pixels, decoded.alpha, may_be_empty=may_be_empty)
        if self.pages > 1:
            notices.insert(0, Notice("info", "pages", f"Page {page} of {self.pages}."))
        return Image(
            pixels=np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")),
            channel_names=tuple(names[i] for i in picked),
            is_colour=series.is_colour and len(picked) == len(names),
            valid=None if valid is None else np.ascontiguousarray(valid),
            pixel_size=_pixel_size(series, *shapes[level]),
            page=page,
            pages=self.pages,
            format=self.format,
            path=self.path,
            notices=(*notices, *self.notices, *decoded.notices),
            available_channels=names,
            layout=self.layout,
        )


def _pixel_size(series: Series, height: int, width: int) -> PixelSize | None:
    """At the level of this height and width."""
    spacing = series.spacing
    if spacing is None:
        return None
    x = spacing.x * (series.width / width)
    y = spacing.y * (series.height / height)
    return PixelSize(x, y, spacing.unit)


def _check_volume_size(name: str, shape: tuple[int, int, int], channels: int) -> None:
    depth, height, width = shape
    voxels = depth * height * width
    if voxels > MAX_VOXELS or voxels * channels > MAX_VALUES:
        raise InputError(
            "too-large",
            f"{name} has {depth:,} planes of {width:,} × {height:,} pixels in "
            f"{counted(channels, 'channel')}; at most {MAX_VOXELS // 10**6} megavoxels and "
            f"{MAX_VALUES:,} values are held whole. A batch, or the objects command, works through "
            "it in tiles.",
        )
