"""Embed in the window: a table's one or two maps, and the command line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from kernelscope.workflows import embed
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.embed import EmbedSpec, Layout
from kernelscope.workflows.steps import Evaluator, Node, step
from kernelscope_app.state.document import Item, Kind, Sections
from kernelscope_app.state.operations import tables
from kernelscope_app.state.operations.tables import TableWork
from kernelscope_app.state.sections import EMBED, TABLE, EmbedSection
from kernelscope_app.state.session import Session
from kernelscope_resources import MANIFOLDS

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.render.colouring import Colouring

TITLES = {"euclidean": "Euclidean", "learned": "Learned metric"}


@step("input points")
def _input_points(table: Table, scaling: str) -> NDArray | None:
    """The rows themselves, if they have just three features and so can be drawn."""
    from kernelscope.embedding.table_map import scaled_rows

    if not table.having("feature") or len(table.feature_names) != 3:
        return None
    return scaled_rows(table, scaling)


@step("shown colouring")
def _colouring(table: Table, column: str | None) -> Colouring:
    return embed.colouring(table, existing_column(table, column))


def existing_column(table: Table, chosen: str | None) -> str:
    """The chosen column, or else the label; empty for none."""
    if chosen == "" or chosen in table.roles:
        return str(chosen)
    return table.label_column.name if table.label_column else ""


@dataclass(frozen=True)
class EmbedWork:
    table: TableWork
    section: EmbedSection
    spec: EmbedSpec
    all_maps: dict[str, Node[Layout]]  # by distance
    colouring: Node[Colouring]
    input_points: Node[NDArray | None]

    @property
    def maps(self) -> dict[str, Node[Layout]]:
        """Those for the chosen distance."""
        chosen = self.section.distance
        return {name: node for name, node in self.all_maps.items() if chosen in (name, "both")}


def _build(table: TableWork, section: EmbedSection) -> EmbedWork:
    shared = table.section.spec
    spec = EmbedSpec(table=shared.table, scaling=shared.learning.scaling, mapping=section.mapping)
    return EmbedWork(
        table=table,
        section=section,
        spec=spec,
        all_maps={
            "euclidean": embed.map_of(table.table, spec, metric=None),
            "learned": embed.map_of(table.table, spec, metric=table.metric),
        },
        colouring=_colouring.node(table=table.table, column=section.colour),
        input_points=_input_points.node(table=table.table, scaling=spec.scaling),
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
