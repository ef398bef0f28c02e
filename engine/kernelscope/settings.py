"""Settings described once, for validation, command-line flags and the window's fields."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from kernelscope.notices import InputError


class Number(NamedTuple):
    """Whole where `low` is an int."""

    title: str
    explanation: str
    low: float
    high: float

    def checked(self, name: str, value: Any) -> float:
        whole = isinstance(self.low, int)
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (real and self.low <= value <= self.high) or (whole and value % 1):
            kind = "a whole number" if whole else "a number"
            text = f"{name} must be {kind} from {self.low:,} to {self.high:,}, not {value!r}."
            raise InputError("bad-setting", text)
        return int(value) if whole else float(value)


SEED = Number("Seed", "The same seed gives the same result.", 0, 2**31 - 1)


def check_fields(settings: object, described: Mapping[str, Number]) -> None:
    """Validate a frozen dataclass in place. None is allowed where it is the default."""
    for name, about in described.items():
        value = getattr(settings, name)
        if value is not None or getattr(type(settings), name) is not None:
            object.__setattr__(settings, name, about.checked(name, value))
