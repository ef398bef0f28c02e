"""Calibration from a TIFF's own tags, and from the descriptions of ImageJ and Aperio."""

import re
from dataclasses import replace
from typing import Any

from tifffile import RESUNIT

from kernelscope.data.image import is_print_resolution
from kernelscope.io.images.calibration import Calibration, Step

_MILLIMETRES = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10.0}
_APERIO_PIXEL = re.compile(r"Aperio.*\|MPP = ([\d.]+)", re.DOTALL)


def orientation_of(keyframe: Any) -> int:
    return int(keyframe.tags.valueof("Orientation", 1))


def tagged_calibration(keyframe: Any, imagej: dict[str, Any]) -> Calibration:
    labels = imagej.get("Labels", [])
    names = [str(label) for label in labels] if imagej.get("channels", 1) == len(labels) else []
    interval = imagej.get("finterval")
    time = Step(float(interval), str(imagej.get("tunit", "sec"))) if interval else None
    calibration = Calibration(names=names, time=time)
    if aperio := _APERIO_PIXEL.match(keyframe.description):
        return replace(calibration, x=Step(float(aperio[1]), "µm"))
    if "XResolution" not in keyframe.tags:
        return calibration
    x, y = keyframe.resolution  # in pixels per unit
    unit = str(imagej.get("unit", ""))
    if Step(1, unit).is_known:
        return replace(
            calibration,
            x=Step(1 / x, unit),
            y=Step(1 / y, str(imagej.get("yunit", unit))),
            z=Step(abs(float(imagej.get("spacing", 0))), str(imagej.get("zunit", unit))),
        )
    millimetres = _MILLIMETRES.get(keyframe.resolutionunit)
    if millimetres is None or x <= 1 or is_print_resolution(dpi=x * 25.4 / millimetres):
        return calibration
    length, unit = (1000 * millimetres, "µm") if millimetres / x < 0.01 else (millimetres, "mm")
    return replace(calibration, x=Step(length / x, unit), y=Step(length / y, unit))
