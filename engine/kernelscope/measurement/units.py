"""Pixel sizes, from a file or typed, in micrometres."""

import re
from typing import Any

from kernelscope.core.checks import bad_setting
from kernelscope.core.notices import InputError, Notice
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
_LENGTH = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*([^\W\d]*)(?:\s*/\s*(?:px|pixel))?", re.I)


def _micrometres_in(unit: str) -> float | None:
    unit = unit.strip().casefold()
    if len(unit) > 3 and unit not in _MICROMETRES:
        unit = unit.removesuffix("s")
    return _MICROMETRES.get(unit)


def typed_length(name: str, text: Any) -> float:
    """In µm, from text such as '0.5um', '500 nm' or '0,5 µm'."""
    match = _LENGTH.fullmatch(text.strip()) if isinstance(text, str) else None
    if match and not match[2]:
        number = match[1]
        raise InputError("bad-setting", f"{name} needs a unit: write {number}um or {number}nm.")
    factor = _micrometres_in(match[2]) if match else None
    if not match or factor is None:
        raise bad_setting(name, "a length in nm, um, mm or cm, such as 0.5um", text)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):
        whole, fraction = (match[1].replace(",", mark) + match[2] for mark in ("", "."))
        raise InputError("bad-setting", f"{name} could mean {whole} or {fraction}. Write one.")
    length = float(match[1].replace(",", ".")) * factor
    if not _SMALLEST <= length <= _LARGEST:
        raise bad_setting(name, "the width of one pixel, above 0, such as 0.5um", text)
    return length


def from_spacing(spacing: Any) -> PixelSize:
    """From a number or (y, x) in µm, or from a typed length."""
    if isinstance(spacing, str):
        spacing = typed_length("spacing", spacing)
    refusal = bad_setting("spacing", "a number above 0, or two of them as (y, x)", spacing)
    try:
        sides = spacing if hasattr(spacing, "__iter__") else (spacing, spacing)
        y, x = (float(side) for side in sides)
    except (TypeError, ValueError) as error:
        raise refusal from error
    if not all(_SMALLEST <= side <= _LARGEST for side in (y, x)):
        raise refusal
    return PixelSize(x, y, MICROMETRE)


def pixel_size_of(image: Image, typed: str | None = None) -> tuple[PixelSize | None, list[Notice]]:
    """The size to measure with, in µm. One that was typed overrules the file's."""
    stated, notices = _stated_size(image)
    if typed is None:
        return stated, notices
    size = from_spacing(typed)
    if stated and max(abs(stated.x / size.x - 1), abs(stated.y / size.y - 1)) > 0.01:
        text = (
            f"The file gives a pixel size of {stated.x:.4g} × {stated.y:.4g} µm. "
            f"The typed {typed} was used instead."
        )
        return size, [Notice("info", "pixel-size-overruled", text)]
    return size, []


def _stated_size(image: Image) -> tuple[PixelSize | None, list[Notice]]:
    if image.pixel_size is None:
        return None, []
    x, y, unit = image.pixel_size
    factor = _micrometres_in(unit)
    if factor is None:
        problem = f"is in '{unit}', which is no known length"
    elif factor in _PRINT_UNITS and is_print_resolution(dpi=_INCH / (x * factor)):
        # ImageJ turns a camera's print resolution into a scale, and saves it as one.
        problem = "is a print resolution"
    else:
        return PixelSize(x * factor, y * factor, MICROMETRE), []
    text = f"The file's pixel size {problem}, so sizes are in pixels. Type a pixel size to get µm."
    return None, [Notice("warning", "pixel-size-unusable", text)]
