"""What can be set for measuring objects, leaving some out, growing them and counting spots."""

from typing import Any

from kernelscope.core.setting_kinds import Choice, Kind, NameOrNumber, Number, Toggle
from kernelscope.core.settings import Settings, setting
from kernelscope.measurement.units import typed_duration, typed_length

# Groups of the side panel.
MEASURING = "measuring"
FILTERS = "filters"
GROWTH = "growth"

_AREA_UNIT = "In µm² where the pixel size is known, and otherwise in pixels. In 3-D, the volume."


class Length(Kind):
    """A number with its unit, kept as it was typed."""

    metavar = "LENGTH"

    def checked(self, name: str, value: Any) -> str:
        is_number = isinstance(value, int | float)
        typed_length(name, str(value) if is_number else value)
        return str(value).strip()


class Duration(Kind):
    """A number with its unit, kept as it was typed."""

    metavar = "TIME"

    def checked(self, name: str, value: Any) -> str:
        typed_duration(name, str(value))
        return str(value).strip()


class MeasureSettings(Settings):
    pixel_size: str | None = setting(
        None,
        Length(),
        title="Pixel size",
        help="The width of one pixel, such as 0.5um or 500nm. It overrules the file's own.",
        group=MEASURING,
    )
    z_step: str | None = setting(
        None,
        Length(),
        title="Step in depth",
        help="The distance between a stack's planes, such as 2um. It overrules the file's own.",
        group=MEASURING,
    )
    time_step: str | None = setting(
        None,
        Duration(),
        title="Time step",
        help="The time between frames, such as 30s or 5min. It overrules the file's own.",
        group=MEASURING,
    )


def _limit(high: float, *, title: str, help: str) -> Any:
    return setting(None, Number(0.0, high, unset="off"), title=title, help=help, group=FILTERS)


class FilterSettings(Settings):
    """Which objects are left out. A value that is right at a limit passes."""

    min_area: float | None = _limit(
        1e15, title="Least area", help=f"Leave out smaller objects. {_AREA_UNIT}"
    )
    max_area: float | None = _limit(
        1e15, title="Greatest area", help=f"Leave out larger objects. {_AREA_UNIT}"
    )
    min_circularity: float | None = _limit(
        1.0,
        title="Least circularity",
        help="Leave out long or ragged objects. A disc has about 0.9, and a thread nearly 0. "
        "In 3-D, the sphericity.",
    )
    min_solidity: float | None = _limit(
        1.0,
        title="Least solidity",
        help="Leave out dented objects, such as clumps. One with no dents has nearly 1.",
    )
    max_eccentricity: float | None = _limit(
        1.0,
        title="Greatest eccentricity",
        help="Leave out long objects. A disc has 0, and an oval twice as long as wide 0.87.",
    )
    min_brightness: float | None = _limit(
        1e15, title="Least brightness", help="Leave out objects with a lower mean raw value."
    )
    max_brightness: float | None = _limit(
        1e15, title="Greatest brightness", help="Leave out objects with a higher mean raw value."
    )
    brightness_channel: str | int | None = setting(
        None,
        NameOrNumber(),
        title="Brightness of",
        help="The channel for the limits on brightness: its name, or its number from 1. "
        "With none, the mean of all channels is used.",
        group=FILTERS,
    )
    exclude_border: bool = setting(
        False,
        Toggle(),
        title="Leave out at border",
        help="Leave out objects that touch the image's border, since they may be cut off.",
        group=FILTERS,
    )


class GrowthSettings(Settings):
    """What is measured around each object, and which spots are counted."""

    grow: str = setting(
        "none",
        Choice({"none": "Nothing", "cells": "Cells", "rings": "Rings"}),
        title="Grow into",
        help="Grow each object until it meets the next, and measure that too. A cell includes "
        "its nucleus; a ring does not.",
        group=GROWTH,
    )
    grow_distance: int = setting(
        10,
        Number(1, 500),
        title="Grow by (px)",
        help="How far a cell or ring reaches from its object, in pixels.",
        group=GROWTH,
    )
    spot_channel: str | int | None = setting(
        None,
        NameOrNumber(),
        title="Count spots of",
        help="Count this channel's bright spots in each object, cell or ring: its name, or its "
        "number from 1.",
        group=GROWTH,
    )
    spot_size: float = setting(
        4.0,
        Number(2.0, 50.0),
        title="Spot size (px)",
        help="A spot's diameter, in pixels.",
        group=GROWTH,
    )
    spot_threshold: float = setting(
        5.0,
        Number(1.0, 1000.0),
        title="Spot threshold",
        help="How many times a spot must stand above the noise around it. Raise it to count "
        "only bright spots.",
        group=GROWTH,
    )
