"""How a page of a file is named in messages."""

from pathlib import Path

from kernelscope.data.axes import DEPTH, TIME, UNNAMED, Layout


def page_name(path: Path, page: int) -> str:
    return path.name if page == 1 else f"{path.name}, page {page}"


def place_name(layout: Layout, page: int) -> str:
    """As the sliders count it, from 1: such as "time 2, depth 5"."""
    position = layout.position(page)
    series = layout.series[position.series]
    along = (
        ("series", position.series, len(layout.series)),
        ("time", position.time, series.size(TIME)),
        ("page", position.unnamed, series.size(UNNAMED)),
        ("depth", position.depth, series.size(DEPTH)),
    )
    return ", ".join(f"{noun} {index + 1}" for noun, index, size in along if size > 1) or "page 1"
