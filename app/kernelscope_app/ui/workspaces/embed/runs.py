"""The maps of one table, and the job that makes them. No Qt."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.embedding.settings import EmbedSettings
from kernelscope.io import packing
from kernelscope.metric_learning.settings import LearnSettings
from kernelscope.workflows.learn import metric_for
from kernelscope_app.state.jobs import Job

if TYPE_CHECKING:
    from kernelscope.embedding.table_map import TableMap

_FRAME_SECONDS = 0.05


class Inputs(NamedTuple):
    reading: object
    settings: EmbedSettings
    distance: str  # euclidean, learned or both
    scaling: str
    metric: LearnSettings | Path | None


@dataclass
class Pane:
    title: str
    learned: bool = False
    points: NDArray | None = None
    map: "TableMap | None" = None
    finished: bool = False
    quality: Sequence[float] | None = None  # trustworthiness and recall


@dataclass
class Maps:
    """The compute thread replaces fields whole, and publishes when the window should look."""

    inputs: Inputs
    table: "ks.Table"
    panes: list[Pane] = field(init=False)
    input_points: NDArray | None = None  # if the table has just three features
    job: Job | None = None

    def __post_init__(self) -> None:
        panes = {"euclidean": Pane("Euclidean"), "learned": Pane("Learned metric", True)}
        self.panes = [
            pane for name, pane in panes.items() if self.inputs.distance in (name, "both")
        ]

    def packed(self, current: bool) -> bytes:
        facts = {"current": current, "distance": self.inputs.distance}
        layouts = {f"map_{i}": pane.points for i, pane in enumerate(self.panes)}
        qualities = [pane.quality for pane in self.panes]
        return packing.pack(facts | {"quality": qualities}, input=self.input_points, **layouts)

    @classmethod
    def unpacked(cls, blob: bytes, inputs: Inputs, table: "ks.Table") -> "Maps":
        facts, arrays = packing.unpack(blob)
        inputs = inputs._replace(distance=facts["distance"])
        maps = cls(inputs if facts["current"] else inputs._replace(reading=None), table)
        maps.input_points = arrays.get("input")
        for index, pane in enumerate(maps.panes):
            pane.points, pane.quality = arrays.get(f"map_{index}"), facts["quality"][index]
        return maps

    def work(self, job: Job) -> None:
        """Finish the unfinished maps; if there are none, take all further."""
        from kernelscope.embedding.table_map import TableMap, scaled_rows

        inputs, table = self.inputs, self.table
        if len(self.panes) == 1 and len(table.feature_names) == 3:
            self.input_points = scaled_rows(table, inputs.scaling)
        for pane in [pane for pane in self.panes if not pane.finished] or self.panes:
            if pane.map is None:
                metric = (
                    metric_for(table, inputs.metric)[0] if pane.learned and inputs.metric else None
                )
                pane.map = TableMap(table, inputs.settings, inputs.scaling, metric)
            pane.finished, pane.quality, due = False, None, 0.0
            try:
                for frame in pane.map.frames():
                    if time.monotonic() > due:
                        pane.points, due = frame(), time.monotonic() + _FRAME_SECONDS
                        job.publish(None)
                pane.finished, pane.quality = True, pane.map.quality
            finally:
                pane.points = pane.map.coordinates
                job.publish(None)
