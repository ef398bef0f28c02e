"""What the adapters have in common."""

import math
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import Layout, Position, Series, Spacing
from kernelscope.data.image import RGB, check_size, default_channel_names
from kernelscope.data.objects import Area
from kernelscope.data.source import Decoded
from kernelscope.io.libraries import failures_explained

MICROMETRES_PER_METRE = 1e6


class Adapter(ABC):
    """A `Reader`. One thread at a time is let into the library."""

    format: str
    layout: Layout

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notices: list[Notice] = []
        self._lock = threading.Lock()

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        position = self.layout.position(page)
        series = self.layout.series[position.series]
        with self._lock, failures_explained(self.path):
            pixels = self._read(position, area or Area(0, 0, series.width, series.height))
            # A copy, since a library may hand out a view of its file.
            pixels = np.array(np.atleast_3d(pixels), series.dtype, order="C")
        channels = len(series.channel_names)
        alpha = pixels[..., channels] if pixels.shape[2] > channels else None
        return Decoded(pixels[..., :channels], alpha=alpha)

    @abstractmethod
    def _read(self, position: Position, area: Area) -> NDArray:
        """Rows by columns, and by channels if there are several. One more channel is alpha."""


class PlaneAdapter(Adapter):
    """For a library that decodes whole planes. The last is kept, as tiles come in runs."""

    _last: tuple[Position, NDArray] | None = None

    def _read(self, position: Position, area: Area) -> NDArray:
        if self._last is None or self._last[0] != position:
            series = self.layout.series[position.series]
            check_size(self.path.name, series.height, series.width, len(series.channel_names))
            self._last = position, self._read_plane(position)
        return self._last[1][area.window]

    @abstractmethod
    def _read_plane(self, position: Position) -> NDArray: ...


def series_of(
    *,
    height: int,
    width: int,
    dtype: DTypeLike,
    page_sizes: Mapping[str, int],
    channels: Sequence[str | None] = (None,),
    samples: int = 1,
    spacing: Spacing | None = None,
    time_step: float | None = None,
    name: str = "",
) -> Series:
    """`channels` has a name, or None, for each. With 3 `samples`, each is red, green and blue."""
    if np.dtype(dtype).kind not in "uif":
        text = f"Pixels of type {np.dtype(dtype)} cannot be used. Save real numbers, such as "
        raise InputError("not-an-image", text + "the magnitude.")
    is_colour = samples == len(RGB) and len(channels) == 1
    defaults = default_channel_names(len(channels), is_colour=False)
    names = [
        (given or "").strip() or plain for given, plain in zip(channels, defaults, strict=True)
    ]
    if is_colour:
        names = list(RGB)
    elif samples > 1:
        parts = default_channel_names(samples, is_colour=samples == len(RGB))
        names = [f"{channel} {part}" for channel in names for part in parts]
    uses = Counter(names)
    sizes = {axis: int(size) for axis, size in page_sizes.items() if size > 1}
    return Series(
        height=int(height),
        width=int(width),
        dtype=np.dtype(dtype).name,
        channel_names=tuple(
            each if uses[each] == 1 else f"{each} {number}" for number, each in enumerate(names, 1)
        ),
        is_colour=is_colour,
        page_axes="".join(sizes),
        page_shape=tuple(sizes.values()),
        spacing=spacing,
        time_step=positive(time_step),
        name=name,
    )


def positive(value: float | None) -> float | None:
    """Files hold 0, or worse, for a step that is not known."""
    return float(value) if value is not None and 0 < value < math.inf else None


def spacing_of(z: float | None, y: float | None, x: float | None, unit: str) -> Spacing | None:
    y, x = positive(y), positive(x)
    return Spacing(positive(z), y, x, unit) if y and x else None


def as_typed(value: float) -> float:
    """The shortest decimal that gives this 32-bit number: 0.8, not 0.800000011920929."""
    return float(str(np.float32(value)))


def no_image(path: Path) -> InputError:
    return InputError("not-an-image", f"{path.name} holds no image. Choose another file.")
