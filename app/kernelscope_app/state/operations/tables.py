"""Tables in the window, read from a file or made of an image. Learn and Embed share them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.core.notices import Notice
from kernelscope.workflows import learn, tables
from kernelscope.workflows.command_line import Folder
from kernelscope.workflows.images import image_of
from kernelscope.workflows.learn import LearnPlan, Metric
from kernelscope.workflows.rows import image_tables, objects_table
from kernelscope.workflows.steps import Evaluator, Node, Source, step
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.state.document import Derivation, Item, Kind, Sections
from kernelscope_app.state.labels import LABELS, LabelsSection
from kernelscope_app.state.operations import labels, objects, segment
from kernelscope_app.state.operations.objects import ObjectsWork
from kernelscope_app.state.operations.pictures import Picture, picture_of
from kernelscope_app.state.operations.segment import SegmentWork
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import LINK, TABLE, LinkSection, TableSection
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import Status

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


class ShownTable(NamedTuple):
    table: Table
    guessed_roles: dict[str, str]
    # Slow for a large table, so these are worked out here and not by the window.
    notices: tuple[Notice, ...]
    description: str


@step("shown table", summarise=lambda shown: len(shown.table))
def _show_table(table: Table, cells: Table) -> ShownTable:
    return ShownTable(table, cells.roles, notices=table.notices, description=table.summary())


@dataclass(frozen=True)
class TableWork:
    item: Item
    section: TableSection
    labels: LabelsSection
    table: Node[Table]  # without the window's labels
    labelled: Node[Table]
    shown: Node[ShownTable]
    picture: Node[Picture] | None  # of the image that the rows came from
    learning: LearnPlan
    ready_metric: Node[Metric] | None  # a saved one, or that of painted classes

    @property
    def metric(self) -> Node[Metric]:
        return self.ready_metric or self.learning.metric


def _build(
    item: Item,
    section: TableSection,
    given: LabelsSection,
    made_of: SegmentWork | ObjectsWork | None,
    link: tuple[LinkSection, Path] | None,
) -> TableWork:
    picture = ready_metric = None
    if made_of is None:
        cells = tables.read_cells.node(source=Source(item.path), reading=section.spec.table.reading)
        if link and link[0].parts:
            image = image_of(Source(link[1]), link[0].reading, variant="linked")
            cells = image_tables.link_to_image.node(
                cells=cells, image=image, parts=Source(link[0].parts)
            )
            picture = picture_of.node(image=image)
    elif isinstance(made_of, ObjectsWork):
        cells = objects_table.table_of(made_of.plan, item.path)
        picture = made_of.picture
    elif item.derivation is Derivation.PARTS:
        spec = made_of.section.spec
        cells = image_tables.parts_of(made_of.plan, spec.cut, spec.solve.features, item.path)
        picture = made_of.picture
    else:
        cells = image_tables.examples_of(made_of.plan, item.path)
    # Another way of reading may have renamed a column, which should not block the table.
    table = tables.assign_roles.node(cells=cells, roles=section.spec.table.roles, strict=False)
    if section.metric:
        ready_metric = learn.load_metric.node(table=table, source=Source(section.metric))
    elif section.metric_of_classes and isinstance(made_of, SegmentWork):
        ready_metric = image_tables.metric_of_classes.node(
            examples=cells, classes=made_of.plan.classes
        )
    labelled = labels.labelled(table, given)
    return TableWork(
        item=item,
        section=section,
        labels=given,
        table=table,
        labelled=labelled,
        shown=_show_table.node(table=table, cells=cells),
        picture=picture,
        learning=learn.plan(labelled, section.spec.learning),
        ready_metric=ready_metric,
    )


def work_on(session: Session, item: Item) -> TableWork:
    document = session.document
    items = document.contents.by_id
    made_of: SegmentWork | ObjectsWork | None = None
    if item.made_of and item.derivation is Derivation.OBJECTS:
        made_of = objects.work_on(session, items[item.made_of], objects.model_in_use(session))
    elif item.made_of:
        made_of = segment.work_on(session, items[item.made_of])
    linking = document.get(item.id, LINK)
    link = (linking, items[linking.image].path) if linking.image in items else None
    sections = document.get(item.id, TABLE), document.get(item.id, LABELS)
    return session.planned(item.id, "table", _build, item, *sections, made_of, link)


def open_made_of(session: Session, image: Item, derivation: Derivation) -> Item:
    """Open, or show again, the table that is made of an image in this way."""
    ending = "regions" if derivation is Derivation.PARTS else derivation.value
    name = image.path.with_name(f"{image.path.stem}-{ending}.csv")
    item = Item(name, Kind.TABLE, made_of=image.id, derivation=derivation)

    def first_sections(opened: Item) -> Sections:
        # The rows are in the space where strokes spread, which a new scaling would distort.
        values = {"scaling": "none", "metric_of_classes": derivation is Derivation.EXAMPLES}
        return {(opened.id, TABLE.id): TABLE.default.with_values(values)}

    is_measured = derivation is Derivation.OBJECTS  # in many units, so scaled as any table is
    return session.document.open([item], None if is_measured else first_sections)[0]


def choose_roles(session: Session, item: Item, shown: ShownTable, chosen: dict[str, str]) -> None:
    """Stores every role that differs from the guess, so that their order cannot matter."""
    roles = shown.table.with_roles(chosen).roles
    differing = {name: role for name, role in roles.items() if role != shown.guessed_roles[name]}
    session.document.change(item.id, TABLE, {"roles": differing}, "Change Role")


def as_command_input(work: TableWork, get: Evaluator, folder: Folder) -> tuple[Path, TableSpec]:
    """A file, and how to read it, that give a command this very table."""
    table = get(work.table)
    if work.item.made_of is None:
        spec = work.section.spec.table
        names = table.roles
        roles = {name: role for name, role in spec.roles if name in names}
        return work.item.path, spec.with_values({"roles": roles})
    from kernelscope.io.writing import write_csv

    path = folder() / work.item.path.name
    cells = (column.cells.tolist() for column in table.columns)
    write_csv(path, list(table.roles), zip(*cells, strict=True))
    return path, TableSpec().with_values({"roles": table.roles})


def metric_file(work: TableWork, get: Evaluator, folder: Folder) -> Path:
    """The table's metric as a file for a command."""
    from kernelscope.io.models.metric import save_metric

    if work.section.metric:
        return work.section.metric
    path = folder() / "metric.npz"
    save_metric(get(work.metric).metric, path)
    return path


def reading_key(item: Item) -> tuple[str, int]:
    """Of the request that reads the table."""
    return "read table", item.id


def is_folder(item: Item) -> bool:
    return item.derivation is None and os.path.isdir(item.path)


def is_read(session: Session, item: Item) -> bool:
    return session.store.status(work_on(session, item).shown) is Status.FRESH


def read_again(session: Session, item: Item) -> None:
    """At the next refresh: a table that failed or was stopped, and a folder in any case."""
    if is_folder(item):
        session.store.outdate(item.path)
    session.store.retry(reading_key(item))


def reading_first(session: Session, requests: Iterable[Request]) -> Iterator[Request]:
    """Other work on a table waits for its reading, which shows progress and can be stopped."""
    items = session.document.items_of(Kind.TABLE)
    unread = {item.path: reading_key(item) for item in items if not is_read(session, item)}
    for request in requests:
        file = request.nodes[0].slot.file if request.nodes else None
        if file not in unread:
            yield request
        elif request.key == unread[file]:
            yield replace(request, listed=True)
