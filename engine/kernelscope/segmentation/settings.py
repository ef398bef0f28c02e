"""What can be set for a segmentation, with the defaults that every front end shares."""

import numbers
from dataclasses import dataclass
from typing import Any

from kernelscope.notices import InputError

MAX_REGIONS = 5000

# name: (smallest, largest)
RANGES: dict[str, tuple[float, float]] = {
    "regions": (1, MAX_REGIONS),
    "superpixels": (50, 2 * MAX_REGIONS),
    "colour_width": (1.0, 200.0),
    "space_width": (0.01, 10.0),
    "eigenvectors": (2, 64),
    "tolerance": (1e-10, 1e-2),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True)
class SegmentSettings:
    regions: int | None = None  # None: chosen from the image
    superpixels: int = 1400
    colour_width: float = 15.0  # in CIE Lab units
    space_width: float = 0.15  # in image diagonals
    eigenvectors: int = 16
    tolerance: float = 1e-4
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if name != "regions" or value is not None:
                object.__setattr__(self, name, _checked(name, value, low, high))


def _checked(name: str, value: Any, low: float, high: float) -> float:
    whole = isinstance(low, int)
    right_type = isinstance(value, numbers.Integral if whole else numbers.Real)
    if isinstance(value, bool) or not right_type or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        raise InputError(
            "bad-setting", f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}."
        )
    return int(value) if whole else float(value)
