"""The columns that say which series and frame of a file its objects belong to."""

from kernelscope.data.axes import TIME, Layout
from kernelscope.measurement.units import time_step_of


def place_of(layout: Layout, page: int, time_step: str | None) -> dict[str, float | None]:
    """Only those that the file has. They count from 1, and `time` in seconds from 0."""
    position = layout.position(page)
    series = layout.series[position.series]
    place: dict[str, float | None] = {}
    if len(layout.series) > 1:
        place["series"] = position.series + 1
    if series.size(TIME) > 1:
        step = time_step_of(series.time_step, time_step)
        place["frame"] = position.time + 1
        place["time"] = None if step is None else float(f"{position.time * step:.10g}")
    return place
