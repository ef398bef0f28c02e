"""Tables in the window, of a file, a folder or open images. Learn and Embed share them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.core.notices import Notice, counted
from kernelscope.data.tables.settings import Describing
from kernelscope.workflows import learn, tables
from kernelscope.workflows.command_line import Folder
from kernelscope.workflows.images import image_of
from kernelscope.workflows.learn import LearnPlan, Metric
from kernelscope.workflows.rows import image_tables, parts, sources
from kernelscope.workflows.steps import Evaluator, Node, Source, step
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.state.document import Derivation, Item, Kind, Sections
from kernelscope_app.state.labels import LABELS, LabelsSection
from kernelscope_app.state.operations import image_rows, labels, segment
from kernelscope_app.state.operations.segment import SegmentWork
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import LINK, TABLE, LinkSection, TableSection
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import Status

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

FirstSections = Callable[[Item], Sections]
_LOOKS_IN_WORDS = {"deep": "deep features", "colour": "colour and texture"}


class ShownTable(NamedTuple):
    table: Table
    guessed_roles: dict[str, str]
    # Slow for a large table, so these are worked out here and not by the window.
    notices: tuple[Notice, ...]
    description: str
    rows_in_words: str  # empty unless they are pictures
    names_images: bool  # a plain table of what `locate` or `objects` found


def _rows_in_words(table: Table) -> str:
    origins = table.origins
    if origins is None or not table.look:
        return ""
    rows = counted(len(table), "picture")
    if origins.boxes is not None:
        noun = "box" if origins.masks is None else "object"
        images = len({plane.source for plane in origins.planes})
        rows = f"{counted(len(table), noun)} in {counted(images, 'image')}"
    return f"{rows}, by their {_LOOKS_IN_WORDS[table.look]}."


@step("shown table", summarise=lambda shown: len(shown.table))
def _show_table(table: Table, cells: Table) -> ShownTable:
    from kernelscope.workflows.rows.detections import are_detections
    from kernelscope.workflows.rows.object_folders import are_objects

    return ShownTable(
        table,
        cells.roles,
        notices=table.notices,
        description=table.summary(),
        rows_in_words=_rows_in_words(table),
        names_images=not cells.look and (are_detections(cells) or are_objects(cells)),
    )


@dataclass(frozen=True)
class _Rows:
    """A table as its source gives it."""

    cells: Node[Table]
    is_of_pictures: bool = False  # which are described as it is read
    metric_of_classes: Node[Metric] | None = None


@dataclass(frozen=True)
class TableWork:
    item: Item
    section: TableSection
    labels: LabelsSection
    table: Node[Table]  # without the window's labels
    labelled: Node[Table]
    shown: Node[ShownTable]
    is_of_pictures: bool  # which are described as it is read
    learning: LearnPlan
    ready_metric: Node[Metric] | None  # a saved one, or that of painted classes

    @property
    def metric(self) -> Node[Metric]:
        return self.ready_metric or self.learning.metric


def _rows_on_disk(
    path: Path, spec: TableSpec, link: tuple[LinkSection, Path] | None, of_folder: bool
) -> _Rows:
    cells = sources.cells_of(path, spec)
    if not (link and link[0].parts):
        return _Rows(cells, is_of_pictures=of_folder)
    image = image_of(Source(link[1]), link[0].reading, variant="linked")
    cells = image_tables.link_to_image.node(cells=cells, image=image, parts=Source(link[0].parts))
    return _Rows(cells)


def _rows_of_image(item: Item, work: SegmentWork, describing: Describing) -> _Rows:
    plan = work.plan
    spec = work.section.spec
    if item.derivation is Derivation.REGIONS:
        rows = parts.region_rows(plan, spec.cut, work.item.path.name, describing)
        cells = parts.table_of_parts([rows], item.path, describing)
        return _Rows(cells, is_of_pictures=True)
    if item.derivation is Derivation.PARTS:
        cells = image_tables.parts_of(plan, spec.cut, spec.solve.features, item.path)
        return _Rows(cells)
    cells = image_tables.examples_of(plan, item.path)
    metric = image_tables.metric_of_classes.node(examples=cells, classes=plan.classes)
    return _Rows(cells, metric_of_classes=metric)


def _rows_of(session: Session, item: Item, spec: TableSpec) -> _Rows:
    items = session.document.contents.by_id
    if item.is_of_all_images:
        return _Rows(image_rows.cells_of(session, item, spec.describing), is_of_pictures=True)
    if item.made_of:
        work = segment.work_on(session, items[item.made_of])
        return session.planned(item.id, "rows", _rows_of_image, item, work, spec.describing)
    linking = session.document.get(item.id, LINK)
    link = (linking, items[linking.image].path) if linking.image in items else None
    return session.planned(item.id, "rows", _rows_on_disk, item.path, spec, link, is_folder(item))


def _build(item: Item, section: TableSection, given: LabelsSection, rows: _Rows) -> TableWork:
    # Another way of reading may have renamed a column, which should not block the table.
    table = tables.assign_roles.node(cells=rows.cells, roles=section.spec.table.roles, strict=False)
    labelled = labels.labelled(table, given)
    ready_metric = rows.metric_of_classes if section.metric_of_classes else None
    if section.metric:
        ready_metric = learn.load_metric.node(table=table, source=Source(section.metric))
    return TableWork(
        item=item,
        section=section,
        labels=given,
        table=table,
        labelled=labelled,
        shown=_show_table.node(table=table, cells=rows.cells),
        is_of_pictures=rows.is_of_pictures,
        learning=learn.plan(labelled, section.spec.learning),
        ready_metric=ready_metric,
    )


def work_on(session: Session, item: Item) -> TableWork:
    section = session.document.get(item.id, TABLE)
    given = session.document.get(item.id, LABELS)
    rows = _rows_of(session, item, section.spec.table)
    return session.planned(item.id, "table", _build, item, section, given, rows)


def open_made_of(session: Session, image: Item, derivation: Derivation) -> Item:
    """Open, or show again, an image's superpixels or its painted examples."""
    ending = "regions" if derivation is Derivation.PARTS else derivation.value
    name = image.path.with_name(f"{image.path.stem}-{ending}.csv")
    item = Item(name, Kind.TABLE, made_of=image.id, derivation=derivation)

    def first_sections(opened: Item) -> Sections:
        # The rows are in the space where strokes spread, which a new scaling would distort.
        values = {"scaling": "none", "metric_of_classes": derivation is Derivation.EXAMPLES}
        return {(opened.id, TABLE.id): TABLE.default.with_values(values)}

    return session.document.open([item], first_sections)[0]


def open_regions(session: Session, image: Item, first_sections: FirstSections) -> Item:
    """Open, or show again, an image's regions with their measurements and looks."""
    name = image.path.with_name(f"{image.path.stem}-{Derivation.REGIONS.value}")
    item = Item(name, Kind.TABLE, made_of=image.id, derivation=Derivation.REGIONS)
    return session.document.open([item], first_sections)[0]


def open_of_all_images(
    session: Session, derivation: Derivation, first_sections: FirstSections
) -> Item:
    """Open, or show again, the one table of all their objects or boxes."""
    if item := of_all_images(session, derivation):
        session.document.select(item.id)
        return item
    images = session.document.items_of(Kind.IMAGE)
    folder = image_rows.common_folder(images)
    stem = images[0].path.stem if len(images) == 1 else folder.name or "all"
    item = Item(folder / f"{stem}-{derivation.value}", Kind.TABLE, derivation=derivation)
    return session.document.open([item], first_sections)[0]


def of_all_images(session: Session, derivation: Derivation) -> Item | None:
    """The table of all their objects or boxes, if it is open."""
    return next((item for item in session.document.items if item.derivation is derivation), None)


def choose_roles(session: Session, item: Item, shown: ShownTable, chosen: dict[str, str]) -> None:
    """Stores every role that differs from the guess, so that their order cannot matter."""
    roles = shown.table.with_roles(chosen).roles
    differing = {name: role for name, role in roles.items() if role != shown.guessed_roles[name]}
    session.document.change(item.id, TABLE, {"roles": differing}, "Change Role")


def as_command_input(work: TableWork, get: Evaluator, folder: Folder) -> tuple[Path, TableSpec]:
    """A file or folder, and how to read it, that give a command this very table and its labels."""
    from kernelscope.io.exports.tables import write_table
    from kernelscope.io.writing import write_csv

    item = work.item
    table = get(work.labelled)
    if item.derivation is None and work.labelled is work.table:
        spec = work.section.spec.table
        names = table.roles
        roles = {name: role for name, role in spec.roles if name in names}
        return item.path, spec.with_values({"roles": roles})
    if item.derivation in (Derivation.PARTS, Derivation.EXAMPLES):
        path = folder() / item.path.name
        cells = (column.cells.tolist() for column in table.columns)
        write_csv(path, list(table.roles), zip(*cells, strict=True))
        return path, TableSpec().with_values({"roles": table.roles})
    path = folder() / f"{item.path.stem}.parquet"
    write_table(path, table)
    return path, TableSpec()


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


def warnings_on_pictures(session: Session, item: Item) -> list[Notice]:
    """Such as those left out. They are mapped unasked, so these must outlast the mapping."""
    shown = session.store.current(work_on(session, item).shown)
    if shown is None or shown.table.origins is None:
        return []
    return [notice for notice in shown.table.reading_notices if notice.level == "warning"]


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
