"""The Embed workspace: watch a map converge, and explore it."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice, counted
from kernelscope.workflows.embed import COMMAND, EXPORTS, EmbedSpec, Layout, MapPlan
from kernelscope.workflows.steps import Node
from kernelscope_app.state.document import Item, Sections
from kernelscope_app.state.operations import embed
from kernelscope_app.state.operations.embed import TITLES, EmbedWork
from kernelscope_app.state.results import Request
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import RUN, Command, Workspace
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.embed.canvas import Canvas, Pane
from kernelscope_app.ui.workspaces.embed.side_panel import SidePanel
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace

_COLUMNS_IN_STATUS = 10


def _pane(title: str, layout: Layout | None) -> Pane:
    if layout is None:
        return Pane(title, points=None)
    if layout.quality:
        trustworthiness, recall = layout.quality
        title += f": trustworthiness {trustworthiness:.3f}, recall {recall:.0%}"
    return Pane(title, layout.points)


class EmbedWorkspace(TableWorkspace):
    id = "Embed"
    title = "Embed"
    settings_name = COMMAND
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._panes_before_maps = 0
        self.side_panel = panel = SidePanel()
        panel.edited.connect(self.edit)
        panel.search.returnPressed.connect(self._find)
        self.offered.add(Action(RUN, "Run", self._embed_or_read))
        self.offered.add(Action("embed", "Embed", self._embed, self.has_table), panel.embed_button)
        resuming = Action("continue", "Continue", self._continue, self._can_continue)
        self.offered.add(resuming, panel.continue_button)
        self.offer_exports(panel.export_button, EXPORTS, self._export_plan)

    @cached_property
    def _canvas(self) -> Canvas:
        """Built when first shown, so that the window starts quickly."""
        canvas = Canvas()
        self.setLayout(column(canvas))
        canvas.preview.roles_chosen.connect(self.choose_roles)
        canvas.selection_changed.connect(self._on_selection)
        for scatter in canvas.scatters:
            scatter.hovered.connect(self._describe_row)
        return canvas

    @property
    def _work(self) -> EmbedWork:
        return embed.work_on(self.session, self.item)

    def spec(self) -> EmbedSpec:
        return self._work.spec

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        embed.change(self.session, self.item, values, label)

    def command(self) -> Command:
        return functools.partial(embed.command, self._work)

    def first_sections(self, item: Item) -> Sections:
        return embed.sample_sections(item)

    def opened(self, items: Sequence[Item], whole_folders: bool) -> None:
        if self.usable and embed.sample_sections(self.item) and not self._has_been_run():
            self.services.present(self.id)

    def present(self) -> None:
        self._embed()

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        if kind != "metric" or not in_front:
            return False
        self.edit({"metric": paths[0], "distance": "both"}, "Use Metric")
        if metric := self.table_work.ready_metric:
            self.store.forget([metric])  # the file may have changed under the same name
        self._embed()
        return True

    def requests(self, front: Workspace) -> Iterable[Request]:
        if front is not self or not self.usable:
            return
        work = self._work
        nodes: list[Node] = [*work.maps.values(), work.colouring, work.input_points]
        if work.table.picture:
            nodes.append(work.table.picture)
        title = self.item.path.name
        yield Request(key=self.id, title=title, nodes=tuple(nodes), shown=True, listed=False)

    def _has_been_run(self) -> bool:
        statuses = (self.store.status(node) for node in self._work.all_maps.values())
        return any(status is not Status.ABSENT for status in statuses)

    def refresh(self) -> None:
        work = self._work
        table = self.table
        self.side_panel.show_settings(work.spec, work.section)
        colour = embed.existing_column(table, work.section.colour) if table else ""
        self.side_panel.show_columns(list(table.roles) if table else [], colour)
        self._canvas.show_table(table, self.store.latest(work.table.picture))
        panes = [_pane(TITLES[name], self.store.latest(node)) for name, node in work.maps.items()]
        input_points = self.store.latest(work.input_points)
        self._panes_before_maps = 0
        if not self._has_been_run():
            panes = []
        elif len(panes) == 1 and input_points is not None:
            panes.insert(0, Pane("The input: drag to turn it", input_points))
            self._panes_before_maps = 1
        self._canvas.show_maps(panes, self.store.latest(work.colouring))

    def standing_notices(self) -> list[Notice]:
        if problems := self.reading_problems():
            return problems
        if not self._has_been_run():
            shown = self.shown_table
            return list(shown.notices) if shown else []
        maps = self._work.maps.values()
        statuses = [self.store.status(node) for node in maps]
        for node, status in zip(maps, statuses, strict=True):
            if status in (Status.FAILED, Status.STALE):
                return self.notices_on(node, button="Embed")
        if Status.ABSENT in statuses:
            text = "The distance has changed. Press Embed again."
            return [Notice("warning", "out-of-date", text)]
        layouts = filter(None, map(self.store.latest, maps))
        notices = [notice for layout in layouts for notice in layout.notices]
        if Status.STOPPED in statuses:
            text = "Stopped before it converged. Continue goes on from here."
            notices.insert(0, Notice("info", "stopped", text))
        return notices

    def _start_maps(self, nodes: Iterable[Node], resume: bool = False) -> None:
        self.start(self.monitored_key(), f"Embed {self.item.path.name}", *nodes, resume=resume)

    def _embed(self) -> None:
        maps = self._work.maps.values()
        self.store.forget(maps)
        self._start_maps(maps)

    def _embed_or_read(self) -> None:
        if self.has_table():
            self._embed()
        else:
            self.read_again()

    def _can_continue(self) -> bool:
        """A map that a project restored has no run to go on from."""
        work = self._work
        statuses = {self.store.status(node) for node in work.maps.values()}
        layouts = filter(None, map(self.store.latest, work.maps.values()))
        return (
            statuses <= {Status.FRESH, Status.STOPPED}
            and work.spec.mapping.method != "eigenmaps"
            and all(layout.run for layout in layouts)
        )

    def _continue(self) -> None:
        """Finish the unfinished maps; if there are none, take all further."""
        maps = list(self._work.maps.values())
        unfinished = [node for node in maps if self.store.status(node) is not Status.FRESH]
        self._start_maps(unfinished or maps, resume=True)

    def _on_selection(self) -> None:
        self.offered.refresh()
        self._show_selection_count()

    def _show_selection_count(self) -> None:
        count = len(self._canvas.selection)
        self.services.show_status(f"{counted(count, 'row')} selected" if count else "")

    def _describe_row(self, row: int | None) -> None:
        table = self.table if self.usable else None
        if row is None or table is None:
            self._show_selection_count()
            return
        others = table.having("feature", "ignored")[:_COLUMNS_IN_STATUS]
        cells = [
            f"{each.name} {each.texts(slice(row, row + 1))[0]}"
            for each in (*table.having("label"), *others)
        ]
        self.services.show_status("   ·   ".join([table.row_name(row), *cells]))

    def _find(self) -> None:
        if table := self.table:
            text = self.side_panel.search.text().strip()
            rows = table.search(text)
            self._canvas.select(rows)
            if text and not len(rows):
                self.services.show_status(f"No row has the id '{text}'.")

    def _export_plan(self) -> MapPlan | None:
        work = self._work
        maps = {}
        for name, node in work.maps.items():
            if (held := self.store.held(node)) is None:
                return None
            maps[TITLES[name]] = held
        selection = self._canvas.selection
        scatters = self._canvas.scatters[self._panes_before_maps :]
        return MapPlan(
            table=work.table.table,
            maps=maps,
            colouring=work.colouring,
            selection=selection if len(selection) else None,
            as_seen={title: each.points for title, each in zip(maps, scatters, strict=False)},
        )
