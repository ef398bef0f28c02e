"""The objects or boxes of all open images as one table, which follows each change to them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.tables.settings import Describing
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.rows import parts
from kernelscope.workflows.steps import Node, Source, step
from kernelscope_app.state.document import Derivation, Item, Kind
from kernelscope_app.state.operations import box_outlines, locate, objects
from kernelscope_app.state.operations.objects import ObjectsWork
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.data.tables.pictures import PlaneRows
    from kernelscope.data.tables.table import Table

_TOO_LARGE = Notice(
    "error", "too-large", "It is too large to hold. Export its objects, and open that folder."
)


def common_folder(images: Sequence[Item]) -> Path:
    folders = {image.path.parent for image in images}
    try:
        return Path(os.path.commonpath(list(folders)))
    except ValueError:  # on several drives
        return images[0].path.parent


def _names_of(images: Sequence[Item]) -> list[str]:
    """Their paths below the folder that holds them all, as a command would have them."""
    start = common_folder(images).as_posix().removesuffix("/") + "/"
    return [image.path.as_posix().removeprefix(start) for image in images]


@step("no rows")
def _refuse(source: Source, name: str, problem: Notice) -> NoReturn:
    raise InputError(problem.code, problem.text)


def _object_rows(work: ObjectsWork, name: str, describing: Describing) -> list[Node[PlaneRows]]:
    """Those of each volume, frame or plane of the file."""
    problem = _TOO_LARGE if work.is_too_large else work.problem
    if problem:  # one that has no mask or boxes must not get nuclei instead
        return [_refuse.node(source=Source(work.item.path), name=name, problem=problem)]
    pages = work.of_every_page()
    layout = work.header.layout if work.header else None
    rows = [
        parts.object_rows(each.plan, name, describing, layout=layout, axes=work.reading.axes)
        for each in pages
    ]
    if len(pages) == 1:
        return rows
    # The pages take turns in one place of the store, but the rows of each are held.
    pairs = zip(rows, pages, strict=True)
    return [replace(node, variant=f"page-{each.page}") for node, each in pairs]


def _box_rows(
    path: Path, boxes: Node[ImageBoxes] | Notice, labelled: bool, name: str, describing: Describing
) -> Node[PlaneRows]:
    if isinstance(boxes, Notice):
        return _refuse.node(source=Source(path), name=name, problem=boxes)
    return parts.box_rows(boxes, name, describing, labelled=labelled)


def cells_of(session: Session, table: Item, describing: Describing) -> Node[Table]:
    """Asked many times in each refresh, so the images are gone through only after a change."""
    document = session.document
    of_objects = table.derivation is Derivation.OBJECTS
    model = objects.model_in_use(session) if of_objects else None
    detector = locate.detector_in_use(session)

    def rows_of(image: Item, name: str) -> list[Node[PlaneRows]]:
        if of_objects:
            work = objects.work_on(session, image, model)
            return session.planned(image.id, "object rows", _object_rows, work, name, describing)
        # A lone class is no label: it would leave nothing to sort.
        labelled = len(locate.training(session).classes) > 1
        inputs = image.path, box_outlines.boxes_of(session, image), labelled, name, describing
        return [session.planned(image.id, "box rows", _box_rows, *inputs)]

    def build(*_all_that_it_follows: object) -> Node[Table]:
        images = document.items_of(Kind.IMAGE)
        named = zip(images, _names_of(images), strict=True)
        rows = [node for image, name in named for node in rows_of(image, name)]
        # The same node again if no row has changed, since it remembers its digest.
        inputs = rows, table.path, describing
        return session.planned(table.id, "all rows", parts.table_of_parts, *inputs)

    images = document.items_of(Kind.IMAGE) if of_objects else ()
    headers = [objects.header_of(session, image) for image in images]
    # Under the name of the masks' plans, so that it is forgotten with them.
    name = objects.MASK_LOOKUP
    return session.planned(table.id, name, build, document.contents, model, detector, headers)
