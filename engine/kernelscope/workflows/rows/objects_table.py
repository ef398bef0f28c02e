"""An image's measured objects as a table for Learn and Embed. Its rows know their pixels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.workflows.objects import ObjectsPlan
from kernelscope.workflows.steps import Node, step

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.measurement.analysis import Analysis

_ID = "object"
_OF_THE_PLACE = ("x", "y", "x0", "y0", "x1", "y1", "touches_border")  # and not of the object


@step("table of objects", lays_out=True)
def _tabulate(image: Image, analysis: Analysis, path: Path) -> Table:
    from kernelscope.data.tables.column import Column
    from kernelscope.data.tables.table import Table

    assert image.path
    frame = analysis.table
    if frame.empty:
        text = f"{path.name} holds the objects of {image.path.name}, and there are none now."
        raise InputError("no-objects", text)
    ids = frame[_ID].to_numpy()
    names = [name for name in frame.columns if name not in (_ID, *_OF_THE_PLACE)]
    return Table(
        columns=(Column(_ID, ids), *(Column(name, frame[name].to_numpy(float)) for name in names)),
        column_roles=("id", *("feature" for _ in names)),
        path=path,
        format="made from an image",
        origins=Origins.of_labels(
            Plane(image.path, image.page, image.path.name), analysis.labels, ids
        ),
    )


def table_of(plan: ObjectsPlan, path: Path) -> Node[Table]:
    """`path` only names the table."""
    return _tabulate.node(
        image=plan.image, analysis=plan.analysis, path=path, variant="objects-table"
    )
