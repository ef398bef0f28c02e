"""Embed in the window: a table's maps, predictions and colours, and the command line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.data.tables.looks import look_of
from kernelscope.workflows import embed
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.embed import EmbedSpec, Layout
from kernelscope.workflows.rows import classify, similar
from kernelscope.workflows.rows.classify import ClassifyPlan, Prediction
from kernelscope.workflows.steps import Attempt, Evaluator, Node, Source, step
from kernelscope_app.state.document import Item, Kind, Sections
from kernelscope_app.state.labels import LABELS, RowKeys
from kernelscope_app.state.operations import labels, tables
from kernelscope_app.state.operations.tables import TableWork
from kernelscope_app.state.sections import EMBED, TABLE, EmbedSection
from kernelscope_app.state.session import Session
from kernelscope_resources import MANIFOLDS

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.prediction.groups import Groups
    from kernelscope.render.colouring import Colouring

TITLES = {"euclidean": "Euclidean", "learned": "Learned metric"}
# Values of the setting `colour` that name no column. Projects store them.
PREDICTED = "<predicted class>"
CONFIDENCE = "<confidence>"
GROUP = "<group>"
_MOST_COLUMNS = 2000


@step("input points")
def _input_points(table: Table, scaling: str) -> NDArray | None:
    """The rows themselves, if they have just three features and so can be drawn."""
    from kernelscope.embedding.table_map import scaled_rows

    if not table.having("feature") or len(table.feature_names) != 3:
        return None
    return scaled_rows(table, scaling)


@step("shown colouring")
def _colouring(
    labelled: Table, by: str, prediction: Prediction | Notice | None, groups: Groups | None
) -> Colouring:
    from kernelscope.data.tables.column import Column
    from kernelscope.render.colouring import colour_by
    from kernelscope_app.state.class_column import class_column

    if groups is not None:
        names = [group_name(group) for group in range(len(groups.typical))]
        column = class_column("group", groups.of_row, names)
    elif not isinstance(prediction, classify.Prediction):
        return embed.colouring(labelled, by if by == "" or by in labelled.roles else None)
    elif by == CONFIDENCE:
        column = Column("confidence", prediction.confidence.round(2))
    else:
        column = class_column("predicted class", prediction.predicted, prediction.class_names)
    return colour_by(column, len(labelled))


def group_name(group: int) -> str:
    return f"Group {group + 1}"


def colour_options(labelled: Table, predicts: bool, chosen: str | None) -> dict[str, str]:
    """The title of each value of the setting `colour` that is worth offering."""
    options = {"": "Nothing"}
    if predicts:
        options |= {PREDICTED: "Predicted class", CONFIDENCE: "Confidence"}
    options[GROUP] = "Groups of like rows"
    names = [name for name in labelled.roles if not look_of(name)]
    label = labelled.label_column.name if labelled.label_column else None
    kept = [name for name in names[_MOST_COLUMNS:] if name in (chosen, label)]
    return options | {name: name for name in [*names[:_MOST_COLUMNS], *kept]}


@dataclass(frozen=True)
class EmbedWork:
    table: TableWork
    section: EmbedSection
    spec: EmbedSpec
    all_maps: dict[str, Node[Layout]]  # by distance
    input_points: Node[NDArray | None]
    keys: Node[RowKeys]
    classify: ClassifyPlan
    groups: Node[Groups]

    @property
    def maps(self) -> dict[str, Node[Layout]]:
        """Those for the chosen distance."""
        chosen = self.section.distance
        return {name: node for name, node in self.all_maps.items() if chosen in (name, "both")}

    def colouring(self, by: str) -> Node[Colouring]:
        """By the label, if there is no such column or no prediction."""
        predicted = by in (PREDICTED, CONFIDENCE)
        return _colouring.node(
            labelled=self.table.labelled,
            by=by,
            prediction=Attempt(self.classify.prediction) if predicted else None,
            groups=self.groups if by == GROUP else None,
        )


def _build(table: TableWork, section: EmbedSection) -> EmbedWork:
    shared = table.section.spec
    spec = EmbedSpec(table=shared.table, scaling=shared.learning.scaling, mapping=section.mapping)
    saved = table.labels.classifier
    return EmbedWork(
        table=table,
        section=section,
        spec=spec,
        all_maps={
            "euclidean": embed.map_of(table.table, spec, metric=None),
            "learned": embed.map_of(table.labelled, spec, metric=table.metric),
        },
        input_points=_input_points.node(table=table.table, scaling=spec.scaling),
        keys=labels.keys_of.node(table=table.table),
        classify=classify.plan(table.table, table.labelled, model=Source(saved) if saved else None),
        groups=similar.groups_of(table.table),
    )


def work_on(session: Session, item: Item) -> EmbedWork:
    section = session.document.get(item.id, EMBED)
    return session.planned(item.id, "embed", _build, tables.work_on(session, item), section)


def change(session: Session, item: Item, values: Mapping[str, Any], label: str) -> None:
    """As one step to undo. Reading and scaling belong to the table, which Learn shares."""
    own = {name: value for name, value in values.items() if name in EmbedSection.declared()}
    shared = {name: value for name, value in values.items() if name not in own}
    gesture = object()
    with session.document.quiet():
        session.document.change(item.id, TABLE, shared, label, gesture)
        session.document.change(item.id, EMBED, own, label, gesture)


def use_classifier(session: Session, item: Item, path: Path, description: str | None) -> None:
    """Pictures are described anew if the classifier was made for another description."""
    gesture = object()
    with session.document.quiet():
        if description:
            change = {"describe": description}
            session.document.change(item.id, TABLE, change, "Use Classifier", gesture)
        session.document.change(item.id, LABELS, {"classifier": path}, "Use Classifier", gesture)
        # The file may have changed under the same name.
        session.store.forget(_nodes_reading(path, work_on(session, item).classify.prediction))


def _nodes_reading(path: Path, node: Node) -> Iterator[Node]:
    if path in node.files:
        yield node
        for each in node.inputs.values():
            if isinstance(each, Node):
                yield from _nodes_reading(path, each)


def sample_sections(item: Item) -> Sections:
    """The bundled manifolds open ready to be unrolled."""
    if item.path not in MANIFOLDS.values():
        return {}
    table = TABLE.default.with_values({"roles": {"position": "ignored"}, "scaling": "none"})
    mapping = EMBED.default.with_values({"method": "sne", "colour": "position"})
    return {(item.id, TABLE.id): table, (item.id, EMBED.id): mapping}


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    for item in session.document.items_of(Kind.TABLE):
        for distance, node in work_on(session, item).all_maps.items():
            yield f"Embed/{item.id}/{distance}", node


def command(work: EmbedWork, get: Evaluator, folder: Folder) -> list[object]:
    path, table = tables.as_command_input(work.table, get, folder)
    words: list[object] = [embed.COMMAND, path, "-o", path.with_suffix(".map.csv")]
    if "learned" in work.maps:
        words += ["--metric", tables.metric_file(work.table, get, folder)]
    return [*words, *flags(embed.COMMAND, replace(work.spec, table=table), folder)]


def classify_command(work: EmbedWork, get: Evaluator, folder: Folder) -> list[object]:
    without_labels = replace(work.table, labelled=work.table.table)
    path, table = tables.as_command_input(without_labels, get, folder)
    words: list[object] = [classify.COMMAND, path, "-o", path.with_suffix(".predictions.csv")]
    if saved := work.table.labels.classifier:
        words += ["--model", saved]
    else:
        sheet = folder() / "labels.csv"
        labels.write_labels(sheet, get(work.table.labelled))
        words += ["--labels", sheet]
    return [*words, *flags(classify.COMMAND, classify.ClassifySpec(table=table), folder)]
