"""An experiment as the window and the command both ask for it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import kernelscope as ks
from kernelscope.core.notices import InputError
from kernelscope.io.kinds import kind_of
from kernelscope.lab.settings import LabSettings
from kernelscope.workflows.learn import TableRequest

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults


def experiment(
    settings: LabSettings, path: Path | None, table: TableRequest | None = None
) -> Iterator["ExperimentResults"]:
    from kernelscope.lab import points
    from kernelscope.lab.experiment import run_experiment

    if settings.points != "file":
        return run_experiment(settings)
    if path is None:
        raise InputError(
            "no-file", "There is no file to take points from. Open one, or generate points."
        )
    if kind_of(path) == "table":
        return run_experiment(
            settings, points.from_rows((table or TableRequest()).read(path).features)
        )
    return run_experiment(settings, points.from_image(ks.read_image(path)))
