"""Lab in the window: the experiment on the shown file, and the command line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.lab.settings import LabSettings
from kernelscope.workflows import lab
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.images import image_of
from kernelscope.workflows.steps import Evaluator, Node, Source
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.state.document import NO_ITEM, Item, Kind
from kernelscope_app.state.operations import tables
from kernelscope_app.state.operations.tables import TableWork
from kernelscope_app.state.sections import LAB
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults


class LabWork(NamedTuple):
    settings: LabSettings
    item: Item | None  # whose points are used
    table: TableWork | None
    experiment: Node[ExperimentResults]


def current_work(session: Session) -> LabWork:
    settings = session.document.get(NO_ITEM, LAB)
    item = session.document.current if settings.points == "file" else None
    table = tables.work_on(session, item) if item and item.kind is Kind.TABLE else None
    data: Node | None = None
    if item:
        data = table.table if table else image_of(Source(item.path))
    return LabWork(settings, item, table, experiment=lab.experiment_on(data, settings))


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    yield f"Lab/{NO_ITEM}/findings", current_work(session).experiment


def command(work: LabWork, get: Evaluator, folder: Folder) -> list[object]:
    words: list[object] = [lab.COMMAND]
    table = TableSpec()
    if work.table:
        path, table = tables.as_command_input(work.table, get, folder)
        words.append(path)
    elif work.item:
        words.append(work.item.path)
    return [*words, *flags(lab.COMMAND, lab.LabSpec(experiment=work.settings, table=table), folder)]
