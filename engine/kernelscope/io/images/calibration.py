"""What a file says of its channels and steps, made fit for a `Series`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelscope.data.axes import Spacing
from kernelscope.data.image import default_channel_names
from kernelscope.measurement.units import micrometres_in, seconds_in

_MICRON_SPELLINGS = ("micron", "microns", "micrometer", "um", "\\u00b5m", "μm")


class Step(NamedTuple):
    size: float
    unit: str

    @property
    def is_known(self) -> bool:
        """Files hold 0, or worse, for a step that is not."""
        return 0 < self.size < math.inf and self.unit not in ("", "pixel", "pixels")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    names: Sequence[str] = ()
    x: Step | None = None
    y: Step | None = None
    z: Step | None = None
    time: Step | None = None
    title: str = ""

    @property
    def spacing(self) -> Spacing | None:
        """In the unit of the columns."""
        if self.x is None or not self.x.is_known:
            return None
        unit = _spelled(self.x.unit)
        y = _length(self.y or self.x, unit)
        return None if y is None else Spacing(_length(self.z, unit), y, self.x.size, unit)

    @property
    def time_step(self) -> float | None:
        if self.time is None or not self.time.is_known:
            return None
        seconds = seconds_in(self.time.unit)
        return None if seconds is None else self.time.size * seconds

    def channel_names(self, channels: int, *, is_colour: bool) -> tuple[str, ...]:
        if (
            not is_colour
            and len(set(self.names)) == len(self.names) == channels
            and all(self.names)
        ):
            return tuple(self.names)
        return default_channel_names(channels, is_colour)


def _spelled(unit: str) -> str:
    return "µm" if unit.lower() in _MICRON_SPELLINGS else unit


def _length(step: Step | None, unit: str) -> float | None:
    if step is None or not step.is_known:
        return None
    if _spelled(step.unit) == unit:
        return step.size
    given = micrometres_in(_spelled(step.unit))
    wanted = micrometres_in(unit)
    return step.size * given / wanted if given and wanted else None
