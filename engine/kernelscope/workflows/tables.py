"""Reading a table and giving its columns their roles: the first steps of Learn and Embed."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.setting_kinds import ChoiceByName
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.tables.settings import ROLES, Describing, TableReading
from kernelscope.workflows.steps import Node, Source, step

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


class TableSpec(Settings):
    reading: TableReading = TableReading()
    describing: Describing = Describing()
    roles: tuple[tuple[str, str], ...] = setting(
        (),
        ChoiceByName(ROLES),
        title="Roles",
        help="The role of each column whose guessed one is overruled.",
        group=OWN_CONTROL,
    )


@dataclass(frozen=True)
class Place:
    """As a step's first input, it says whose the result is. Unlike a `Source`, it is no file."""

    path: Path


@step("cells", lays_out=True)
def read_cells(source: Source, reading: TableReading) -> Table:
    """With the guessed roles."""
    from kernelscope.io.tables.reading import read_table

    return read_table(
        source.path,
        header=reading.header,
        decimal=reading.decimal,
        sheet=reading.sheet,
        keep_na=reading.keep_na,
    )


@step("table")
def assign_roles(cells: Table, roles: tuple[tuple[str, str], ...], strict: bool) -> Table:
    """Unless `strict`, a role for a column that is not there is passed over."""
    names = cells.roles
    return cells.with_roles({name: role for name, role in roles if strict or name in names})


def table_of(source: Source, spec: TableSpec) -> Node[Table]:
    cells = read_cells.node(source=source, reading=spec.reading)
    return assign_roles.node(cells=cells, roles=spec.roles, strict=True)
