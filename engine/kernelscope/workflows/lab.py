"""An experiment on generated points, or on those of an image or a table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Settings
from kernelscope.data.image import Image
from kernelscope.io import packing
from kernelscope.lab.settings import LabSettings
from kernelscope.workflows.steps import Codec, Node, step
from kernelscope.workflows.tables import TableSpec

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.lab.experiment import ExperimentResults

COMMAND = "lab"


class LabSpec(Settings):
    experiment: LabSettings = LabSettings()
    table: TableSpec = TableSpec()


def _pack(results: ExperimentResults) -> bytes:
    return packing.pack(asdict(results))


def _unpack(packed: bytes) -> ExperimentResults:
    from kernelscope.lab.experiment import ExperimentResults, Solve, Timing

    facts, _ = packing.unpack(packed)
    return ExperimentResults(
        settings=LabSettings(**facts["settings"]),
        timings=tuple(Timing(*row) for row in facts["timings"]),
        solves=tuple(Solve(*row) for row in facts["solves"]),
        notices=facts["notices"],
    )


@step("experiment", codec=Codec(_pack, _unpack), asked=True, shared=True)
def _experiment(data: Image | Table | None, settings: LabSettings) -> Iterator[ExperimentResults]:
    from kernelscope.lab import points
    from kernelscope.lab.experiment import run_experiment

    if settings.points != "file":
        return run_experiment(settings)
    if data is None:
        text = "There is no file to take points from. Open one, or generate points."
        raise InputError("no-file", text)
    if isinstance(data, Image):
        return run_experiment(settings, points.from_image(data))
    return run_experiment(settings, points.from_rows(data.features))


def experiment_on(data: Node | None, settings: LabSettings) -> Node[ExperimentResults]:
    """`data` gives an image or a table. It is used only if the settings ask for a file."""
    return _experiment.node(data=data if settings.points == "file" else None, settings=settings)
