"""The classes that the table of all objects gives them, for the Objects tab to draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.workflows.steps import Node, step
from kernelscope_app.state.document import Derivation
from kernelscope_app.state.operations import embed, predictions, tables
from kernelscope_app.state.selection import Place
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.workflows.rows.classify import Prediction


class ObjectClasses(NamedTuple):
    names: list[str]
    colours: NDArray[np.uint8]
    counts: list[int]  # in all images
    members: dict[Place, list[NDArray]]  # the numbers of each class's objects

    def members_in(self, places: Sequence[Place]) -> list[NDArray]:
        """Of one plane, or of the planes of one volume."""
        by_plane = (self.members[place] for place in places if place in self.members)
        return [np.concatenate(numbers) for numbers in zip(*by_plane, strict=True)]


@step("shown object classes")
def _show_classes(labelled: Table, prediction: Prediction, saved: bool) -> ObjectClasses | None:
    from kernelscope.render.colouring import class_colours

    classes = predictions.with_prediction(predictions.classes_given(labelled), prediction, saved)
    origins = labelled.origins
    if classes.predicted is None or origins is None or origins.numbers is None:
        return None
    ends = np.bincount(origins.plane_of_row, minlength=len(origins.planes)).cumsum()[:-1]
    order = np.argsort(origins.plane_of_row, kind="stable")
    by_plane = ((origins.numbers[rows], classes.predicted[rows]) for rows in np.split(order, ends))
    members = {
        (plane.source, plane.page): [numbers[codes == code] for code in range(len(classes.names))]
        for plane, (numbers, codes) in zip(origins.planes, by_plane, strict=True)
    }
    colours = class_colours(len(classes.names))
    return ObjectClasses(classes.names, colours, classes.predicted_counts.tolist(), members)


def _build(work: embed.EmbedWork) -> Node[ObjectClasses | None] | None:
    table = work.table
    saved = table.labels.classifier is not None
    if not saved and table.labelled is table.table:
        return None
    prediction = work.classify.prediction
    return _show_classes.node(labelled=table.labelled, prediction=prediction, saved=saved)


def classes_node(session: Session) -> Node[ObjectClasses | None] | None:
    """None unless there is a table of all objects, with labels or a classifier."""
    item = tables.of_all_images(session, Derivation.OBJECTS)
    if item is None:
        return None
    return session.planned(item.id, "object classes", _build, embed.work_on(session, item))
