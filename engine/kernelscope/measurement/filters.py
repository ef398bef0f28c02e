"""Which objects pass the limits on size, shape, brightness and the border."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, listed
from kernelscope.data.image import Image
from kernelscope.measurement.settings import FilterSettings

_ROUNDING = 1e-9  # so that 3 pixels of 0.1 µm² pass a limit of 0.3


def channel_index(image: Image, wanted: str | int, purpose: str) -> int:
    """From a channel's name, in any case, or its number from 1."""
    names = image.channel_names
    text = str(wanted).strip()
    folded = [name.casefold() for name in names]
    if isinstance(wanted, str) and text in names:
        return names.index(text)
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    if text.casefold() in folded:
        return folded.index(text.casefold())
    raise InputError(
        "no-such-channel",
        f"There is no channel '{wanted}' {purpose}. Give a name or a number from 1: the image "
        f"has {listed(names, most=12)}.",
    )


def passing(
    columns: Mapping[str, NDArray], image: Image, limits: FilterSettings
) -> NDArray[np.bool_]:
    """An object with no value for a measure fails any limit on it."""
    kept = _within(_areas(columns), limits.min_area, limits.max_area, "area")
    roundness = columns["sphericity" if "sphericity" in columns else "circularity"]
    kept &= _within(roundness, limits.min_circularity, None, "circularity")
    kept &= _within(columns["solidity"], limits.min_solidity, None, "solidity")
    kept &= _within(columns["eccentricity"], None, limits.max_eccentricity, "eccentricity")
    if limits.min_brightness is not None or limits.max_brightness is not None:
        names = image.channel_names
        if limits.brightness_channel is not None:
            names = (names[channel_index(image, limits.brightness_channel, "to filter by")],)
        brightness = np.mean([columns[f"mean_{name}"] for name in names], axis=0)
        kept &= _within(brightness, limits.min_brightness, limits.max_brightness, "brightness")
    if limits.exclude_border:
        kept &= ~columns["touches_border"]
    return kept


def is_debris(columns: Mapping[str, NDArray], limits: FilterSettings) -> NDArray[np.bool_]:
    return ~_within(_areas(columns), limits.min_area, None, "area")


def _areas(columns: Mapping[str, NDArray]) -> NDArray:
    """In a volume, the limits on area are on volume."""
    names = ("volume_um3", "volume_px", "area_um2", "area_px")
    return next(columns[name] for name in names if name in columns)


def _within(values: NDArray, low: float | None, high: float | None, name: str) -> NDArray[np.bool_]:
    if low is not None and high is not None and low > high:
        raise InputError(
            "bad-setting",
            f"The least {name}, {low:g}, is above the greatest, {high:g}, so no object could "
            "pass. Change one of them.",
        )
    passes = np.ones(len(values), bool)
    if low is not None:
        passes &= values >= low * (1 - _ROUNDING)
    if high is not None:
        passes &= values <= high * (1 + _ROUNDING)
    return passes
