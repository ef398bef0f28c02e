"""Mapping a table's rows, under plain distance or a metric."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.core.settings import ADVANCED, Settings
from kernelscope.data.tables.settings import scaling_setting
from kernelscope.embedding.settings import EmbedSettings
from kernelscope.io import packing
from kernelscope.render.figures.charts import Maps, Pane
from kernelscope.render.figures.settings import FigureSettings
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.learn import Metric
from kernelscope.workflows.steps import Codec, Evaluator, Input, Node, step
from kernelscope.workflows.tables import TableSpec

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.embedding.table_map import TableMap
    from kernelscope.render.colouring import Colouring

COMMAND = "embed"
_FRAME_SECONDS = 0.05


class EmbedSpec(Settings):
    table: TableSpec = TableSpec()
    scaling: str = scaling_setting(group=ADVANCED)
    mapping: EmbedSettings = EmbedSettings()
    figure: FigureSettings = FigureSettings()


@dataclass(frozen=True, eq=False)
class Layout:
    """A place for each row, at one moment of a run."""

    points: NDArray
    quality: tuple[float, float] | None = None  # trustworthiness and recall, once it has ended
    notices: tuple[Notice, ...] = ()
    run: TableMap | None = None  # to go on from; it belongs to the computing thread


def _pack(layout: Layout) -> bytes:
    return packing.pack({"quality": layout.quality}, points=layout.points)


def _unpack(packed: bytes) -> Layout:
    facts, arrays = packing.unpack(packed)
    quality = facts["quality"]
    return Layout(arrays["points"], quality=tuple(quality) if quality else None)


def _layouts(run: TableMap) -> Iterator[Layout]:
    notices = tuple(run.notices)
    next_frame = 0.0
    for points_now in run.frames():
        if time.monotonic() > next_frame:
            yield Layout(points_now(), notices=notices, run=run)
            next_frame = time.monotonic() + _FRAME_SECONDS
    yield Layout(run.coordinates, quality=run.quality, notices=notices, run=run)


def _resume(layout: Layout) -> Iterator[Layout]:
    assert layout.run
    return _layouts(layout.run)


@step("map", codec=Codec(_pack, _unpack), resume=_resume, asked=True)
def _map_rows(
    table: Table, metric: Metric | None, scaling: str, settings: EmbedSettings
) -> Iterator[Layout]:
    from kernelscope.embedding.table_map import TableMap

    return _layouts(TableMap(table, settings, scaling, metric.metric if metric else None))


def map_of(table: Node[Table], spec: EmbedSpec, metric: Node[Metric] | None) -> Node[Layout]:
    return _map_rows.node(
        table=table,
        metric=metric,
        scaling=spec.scaling,
        settings=spec.mapping,
        variant="learned" if metric else "",
    )


def colouring(table: Table, column: str | None) -> Colouring:
    """By the named column; by the label for None, and by nothing for an empty name."""
    from kernelscope.render.colouring import colour_by

    if column is None:
        return colour_by(table.label_column, len(table))
    return colour_by(table.columns[table.find([column])[0]] if column else None, len(table))


colour_rows = step("colouring")(colouring)


@dataclass(frozen=True)
class MapPlan:
    """What the exports write."""

    table: Input[Table]
    maps: Mapping[str, Input[Layout]]  # by title
    colouring: Input[Colouring]
    selection: NDArray | None = None  # rows
    as_seen: Mapping[str, NDArray] | None = None  # the maps' points, as turned on a screen
    figure: FigureSettings = field(default_factory=FigureSettings)
    method: str = ""  # names the axes, as "t-SNE" does


def _write_coordinates(path: Path, plan: MapPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.maps import write_coordinates

    write_coordinates(path, get(plan.table), [get(each).points for each in plan.maps.values()])


def _write_selection(path: Path, plan: MapPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.maps import write_coordinates

    maps = [get(each).points for each in plan.maps.values()]
    write_coordinates(path, get(plan.table), maps, plan.selection)


def _write_plot(path: Path, plan: MapPlan, get: Evaluator) -> list[Notice]:
    from kernelscope.io.exports.figures import write_figure

    maps = plan.as_seen or {title: get(each).points for title, each in plan.maps.items()}
    axis = plan.method or "Map axis"
    panes = [Pane(title, points[:, :2], f"{axis} 1", f"{axis} 2") for title, points in maps.items()]
    pictures = None
    notices = []
    if origins := get(plan.table).origins:
        from kernelscope.workflows.rows.thumbnails import thumbnails

        pictures = functools.partial(thumbnails, origins)
    elif plan.figure.thumbnails:
        text = "These rows have no pictures, so the map shows dots. Map a folder of images."
        notices.append(Notice("info", "no-pictures", text))
    return notices + write_figure(path, Maps(panes, get(plan.colouring), pictures), plan.figure)


EXPORTS = by_id(
    Export("coordinates", _write_coordinates, suffix=".map.csv", title="Coordinates (CSV)"),
    Export(
        "selection",
        _write_selection,
        suffix=".selection.csv",
        title="Selected rows (CSV)",
        needs="selection",
    ),
    Export("plot", _write_plot, suffix=".map.png", title="Plot (PNG)"),
    Export("svg", _write_plot, suffix=".map.svg", title="Plot (SVG)"),
    Export("pdf", _write_plot, suffix=".map.pdf", title="Plot (PDF)"),
)
