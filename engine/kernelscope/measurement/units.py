"""Pixel sizes in micrometres and time steps in seconds, from a file or typed."""

import re
from typing import Any, Protocol

from kernelscope.core.checks import bad_setting
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import Spacing
from kernelscope.data.image import Image, PixelSize, is_print_resolution

MICROMETRE = "µm"

_INCH = 25_400.0
# Keys are case-folded, which makes the micro sign a Greek mu.
_MICROMETRES = {
    "å": 1e-4,
    "angstrom": 1e-4,
    "pm": 1e-6,
    "nm": 1e-3,
    "nanometer": 1e-3,
    "nanometre": 1e-3,
    "um": 1.0,
    "μm": 1.0,
    "micron": 1.0,
    "micrometer": 1.0,
    "micrometre": 1.0,
    "mm": 1e3,
    "millimeter": 1e3,
    "millimetre": 1e3,
    "cm": 1e4,
    "centimeter": 1e4,
    "centimetre": 1e4,
    "m": 1e6,
    "meter": 1e6,
    "metre": 1e6,
    "in": _INCH,
    "inch": _INCH,
    "inches": _INCH,
}
_PRINT_UNITS = (_INCH, _MICROMETRES["cm"])
_SMALLEST, _LARGEST = 1e-9, 1e12  # in µm; their squares and sums stay far from overflow
_SECONDS = {
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("us", "μs", "microsecond"), 1e-6),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
}
_DURATION = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*([a-z]+)", re.I)
_LENGTH = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*([^\W\d]*)(?:\s*/\s*(?:px|pixel))?", re.I)


def micrometres_in(unit: str) -> float | None:
    unit = unit.strip().casefold()
    if len(unit) > 3 and unit not in _MICROMETRES:
        unit = unit.removesuffix("s")
    return _MICROMETRES.get(unit)


def seconds_in(unit: str) -> float | None:
    return _SECONDS.get(unit.strip().casefold())


def typed_length(name: str, text: Any) -> float:
    """In µm, from text such as '0.5um', '500 nm' or '0,5 µm'."""
    match = _LENGTH.fullmatch(text.strip()) if isinstance(text, str) else None
    if match and not match[2]:
        number = match[1]
        raise InputError("bad-setting", f"{name} needs a unit: write {number}um or {number}nm.")
    factor = micrometres_in(match[2]) if match else None
    if not match or factor is None:
        raise bad_setting(name, "a length in nm, um, mm or cm, such as 0.5um", text)
    length = _number_in(name, match) * factor
    if not _SMALLEST <= length <= _LARGEST:
        raise bad_setting(name, "the width of one pixel, above 0, such as 0.5um", text)
    return length


def typed_duration(name: str, text: str) -> float:
    """In seconds, from text such as '30s', '500 ms' or '2,5 min'."""
    match = _DURATION.fullmatch(text.strip())
    seconds = _number_in(name, match) * _SECONDS.get(match[2].lower(), 0) if match else 0
    if not _SMALLEST <= seconds <= _LARGEST:
        raise bad_setting(name, "a time above 0 in ms, s, min, h or d, such as 30s", text)
    return seconds


def _number_in(name: str, match: re.Match[str]) -> float:
    """Of a number and its unit. A comma is a decimal mark, unless it could mark thousands."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):
        whole, fraction = (match[1].replace(",", mark) + match[2] for mark in ("", "."))
        raise InputError("bad-setting", f"{name} could mean {whole} or {fraction}. Write one.")
    return float(match[1].replace(",", "."))


def time_step_of(stated: float | None, typed: str | None) -> float | None:
    """In seconds. One that was typed overrules the file's."""
    return stated if typed is None else typed_duration("time_step", typed)


def from_volume_spacing(spacing: Any) -> Spacing:
    """From a number or (z, y, x) in µm, from a typed length, or from a source's spacing."""
    if isinstance(spacing, Spacing):
        stated = spacing_in_micrometres(spacing)
        spacing = stated[:3] if stated else None
    if isinstance(spacing, str):
        spacing = typed_length("spacing", spacing)
    wanted = "a number above 0, or three of them as (z, y, x)"
    z, y, x = _sides(spacing, count=3, wanted=wanted)
    return Spacing(z, y, x, MICROMETRE)


def from_spacing(spacing: Any) -> PixelSize:
    """From a number or (y, x) in µm, or from a typed length."""
    if isinstance(spacing, str):
        spacing = typed_length("spacing", spacing)
    y, x = _sides(spacing, count=2, wanted="a number above 0, or two of them as (y, x)")
    return PixelSize(x, y, MICROMETRE)


def _sides(spacing: Any, count: int, wanted: str) -> list[float]:
    refusal = bad_setting("spacing", wanted, spacing)
    try:
        sides = list(map(float, spacing if hasattr(spacing, "__iter__") else [spacing] * count))
    except (TypeError, ValueError) as error:
        raise refusal from error
    if len(sides) != count or not all(_SMALLEST <= side <= _LARGEST for side in sides):
        raise refusal
    return sides


class TypedSpacing(Protocol):
    @property
    def pixel_size(self) -> str | None: ...

    @property
    def z_step(self) -> str | None: ...


def spacing_of(
    stated: Spacing | None, measuring: TypedSpacing
) -> tuple[Spacing | None, list[Notice]]:
    """A volume's spacing to measure with, in µm. What was typed overrules the file's."""
    stated, notices = _stated_spacing(stated)
    size = PixelSize(stated.x, stated.y, MICROMETRE) if stated else None
    if measuring.pixel_size:
        size, notices = _overruled(size, measuring.pixel_size)
    z = stated.z if stated else None
    if measuring.z_step:
        z = typed_length("z_step", measuring.z_step)
    needs = {"pixel size (--pixel-size)": size, "step in depth (--z-step)": z}
    if missing := [name for name, value in needs.items() if value is None]:
        text = (
            f"The stack gives no {' and no '.join(missing)}, so voxels are taken for cubes, and "
            f"sizes are in voxels. Type {'it' if len(missing) == 1 else 'them'} to get µm³."
        )
        notices = [Notice("warning", "no-spacing", text)]
    return (Spacing(z, size.y, size.x, MICROMETRE) if size else None), notices


def spacing_in_micrometres(spacing: Spacing | None) -> Spacing | None:
    """None also if its unit is no known length."""
    return _stated_spacing(spacing)[0]


def _stated_spacing(spacing: Spacing | None) -> tuple[Spacing | None, list[Notice]]:
    size, notices = _stated_size(spacing and PixelSize(spacing.x, spacing.y, spacing.unit))
    if spacing is None or size is None:
        return None, notices
    z = spacing.z * size.x / spacing.x if spacing.z else None
    return Spacing(z, size.y, size.x, MICROMETRE), notices


def pixel_size_of(image: Image, typed: str | None = None) -> tuple[PixelSize | None, list[Notice]]:
    """The size to measure with, in µm. One that was typed overrules the file's."""
    stated, notices = _stated_size(image.pixel_size)
    return (stated, notices) if typed is None else _overruled(stated, typed)


def _overruled(stated: PixelSize | None, typed: str) -> tuple[PixelSize, list[Notice]]:
    size = from_spacing(typed)
    if stated and max(abs(stated.x / size.x - 1), abs(stated.y / size.y - 1)) > 0.01:
        text = (
            f"The file gives a pixel size of {stated.x:.4g} × {stated.y:.4g} µm. "
            f"The typed {typed} was used instead."
        )
        return size, [Notice("info", "pixel-size-overruled", text)]
    return size, []


def _stated_size(size: PixelSize | None) -> tuple[PixelSize | None, list[Notice]]:
    if size is None:
        return None, []
    x, y, unit = size
    factor = micrometres_in(unit)
    if factor is None:
        problem = f"is in '{unit}', which is no known length"
    elif factor in _PRINT_UNITS and is_print_resolution(dpi=_INCH / (x * factor)):
        # ImageJ turns a camera's print resolution into a scale, and saves it as one.
        problem = "is a print resolution"
    else:
        return PixelSize(x * factor, y * factor, MICROMETRE), []
    text = f"The file's pixel size {problem}, so sizes are in pixels. Type a pixel size to get µm."
    return None, [Notice("warning", "pixel-size-unusable", text)]
