"""Checks of single values. Each gives the value in its usual type, or raises `InputError`."""

import numbers
from collections.abc import Collection
from typing import Any

from kernelscope.core.notices import InputError


def bad_setting(name: str, expected: str, value: Any) -> InputError:
    return InputError("bad-setting", f"{name} must be {expected}, not {value!r}.")


def _is_within(value: Any, low: float, high: float) -> bool:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_real and low <= value <= high


def check_number(name: str, value: Any, low: float, high: float) -> float:
    if not _is_within(value, low, high):
        raise bad_setting(name, f"a number from {low:,} to {high:,}", value)
    return float(value)


def check_integer(name: str, value: Any, low: int = 1, high: int = 10**9) -> int:
    if not _is_within(value, low, high) or value % 1:
        raise bad_setting(name, f"a whole number from {low:,} to {high:,}", value)
    return int(value)


def check_tolerance(value: Any) -> float:
    return check_number("tolerance", value, low=1e-16, high=1.0)


def check_choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise bad_setting(name, f"one of {', '.join(options)}", value)
    return value
