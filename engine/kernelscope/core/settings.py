"""Settings described once, for validation, command-line flags and the window's fields."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from kernelscope.core.notices import InputError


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


class Choice(NamedTuple):
    title: str
    explanation: str
    options: Mapping[str, str]  # value: title

    def checked(self, name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in self.options:
            text = f"{name} must be one of {', '.join(self.options)}, not {value!r}."
            raise InputError("bad-setting", text)
        return value


class Several(NamedTuple):
    """One or more of the options, kept in their order."""

    title: str
    explanation: str
    options: Mapping[str, str]

    def checked(self, name: str, values: Any) -> tuple[str, ...]:
        if not isinstance(values, list | tuple) or not values:
            raise InputError("bad-setting", f"{name} must list some of {', '.join(self.options)}.")
        chosen = [Choice(*self).checked(name, value) for value in values]
        return tuple(option for option in self.options if option in chosen)


Described = Mapping[str, Number | Choice | Several]
COUNT = Number("", "", 1, 10**9)
TOLERANCE = Number("", "", 1e-16, 1.0)
SUM_CONTROL = Choice(
    "Sums",
    "Fixed: all at the tolerance, checked at the end. Refined: corrected by accurate sums at each "
    "restart. Adaptive: each as loose as the stability bounds allow.",
    {"fixed": "Fixed", "refined": "Refined", "adaptive": "Adaptive"},
)
SEED = Number("Seed", "The same seed gives the same result.", 0, 2**31 - 1)


def check_fields(settings: object, described: Described) -> None:
    """Validate a frozen dataclass in place. None is allowed where it is the default."""
    for name, about in described.items():
        value = getattr(settings, name)
        if value is not None or getattr(type(settings), name) is not None:
            object.__setattr__(settings, name, about.checked(name, value))
