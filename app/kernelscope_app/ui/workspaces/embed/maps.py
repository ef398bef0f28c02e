"""Starting, continuing and showing Embed's one or two maps."""

from collections.abc import Iterable

from kernelscope.core.notices import Notice
from kernelscope.workflows.embed import Layout
from kernelscope.workflows.steps import Node
from kernelscope_app.state.operations import embed
from kernelscope_app.state.operations.embed import TITLES, EmbedWork
from kernelscope_app.state.store import Status
from kernelscope_app.ui.workspaces.embed.canvas import Pane
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace

_ROUTINE = "perplexity-automatic"  # asks nothing of the user, so it goes in a tooltip
_ABOUT_QUALITY = (
    "That share of each row's ten nearest is also nearest in the map. The map's trustworthiness "
    "is {:.3f}: it is 1 if rows that look close really are, and about 0.5 by chance."
)


class Maps:
    def __init__(self, workspace: TableWorkspace) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._mapped_unasked: object = None  # the cells of the last such table

    @property
    def _work(self) -> EmbedWork:
        return embed.work_on(self._workspace.session, self._workspace.item)

    @property
    def key(self) -> tuple[str, int]:
        return self._workspace.id, self._workspace.item.id

    @property
    def have_been_run(self) -> bool:
        statuses = (self._store.status(node) for node in self._work.all_maps.values())
        return any(status is not Status.ABSENT for status in statuses)

    @property
    def were_stopped(self) -> bool:
        return Status.STOPPED in map(self._store.status, self._work.maps.values())

    def _lags_behind_labels(self, name: str) -> bool:
        """That is the usual state while labelling, so it gets no notice."""
        work = self._work
        is_stale = self._store.status(work.all_maps[name]) is Status.STALE
        return name == "learned" and is_stale and not work.table.labels.labels.untouched

    def panes(self) -> list[Pane]:
        """The maps come last."""
        if not self.have_been_run:
            return []
        panes = [self._pane(name, node) for name, node in self._work.maps.items()]
        input_points = self._store.latest(self._work.input_points)
        if len(panes) == 1 and input_points is not None:
            panes.insert(0, Pane("The input: drag to turn it", input_points))
        return panes

    def _pane(self, name: str, node: Node[Layout]) -> Pane:
        title = TITLES[name]
        if (layout := self._store.latest(node)) is None:
            return Pane(title, points=None)
        notes = [notice.text for notice in layout.notices if notice.code == _ROUTINE]
        if self._lags_behind_labels(name):
            title += ", as it was before your last changes"
        elif layout.quality:
            trustworthiness, recall = layout.quality
            title += f": keeps {recall:.0%} of neighbours"
            notes.insert(0, _ABOUT_QUALITY.format(trustworthiness))
        return Pane(title, layout.points, note=" ".join(notes))

    def notices(self) -> list[Notice]:
        maps = self._work.maps
        statuses = [self._store.status(node) for node in maps.values()]
        for (name, node), status in zip(maps.items(), statuses, strict=True):
            if status in (Status.FAILED, Status.STALE) and not self._lags_behind_labels(name):
                return self._workspace.notices_on(node, button="Embed")
        if Status.ABSENT in statuses:
            text = "The distance has changed. Press Embed again."
            return [Notice("warning", "out-of-date", text)]
        layouts = filter(None, map(self._store.latest, maps.values()))
        notices = [notice for layout in layouts for notice in layout.notices]
        notices = [notice for notice in notices if notice.code != _ROUTINE]
        if Status.STOPPED in statuses:
            text = "Stopped before it converged. Continue goes on from here."
            notices.insert(0, Notice("info", "stopped", text))
        return notices

    def _start(self, nodes: Iterable[Node], resume: bool = False) -> None:
        title = f"Embed {self._workspace.item.path.name}"
        self._workspace.start(self.key, title, *nodes, resume=resume)

    def draw(self) -> None:
        maps = self._work.maps.values()
        self._store.forget(maps)
        self._start(maps)

    def draw_new_pictures(self) -> None:
        """Rows with pictures are mapped unasked, whenever no map of these very rows is held."""
        work = self._work
        shown = self._store.current(work.table.shown)
        if not shown or not shown.table.origins or shown.table.columns is self._mapped_unasked:
            return
        self._mapped_unasked = shown.table.columns
        if any(self._store.held(node) is None for node in work.maps.values()):
            self.draw()

    def draw_by_labels(self) -> None:
        work = self._work
        distance = "both" if work.section.distance == "both" else "learned"
        values = {"distance": distance, "metric": None, "metric_of_classes": False}
        self._workspace.edit(values, "Redraw by the Labels")
        self._store.forget([self._work.all_maps["learned"]])
        self._draw_missing()

    def show_plain(self) -> None:
        self._workspace.edit({"distance": "euclidean"}, "Change Distance")
        self._draw_missing()

    def _draw_missing(self) -> None:
        if missing := [node for node in self._work.maps.values() if not self._store.held(node)]:
            self._start(missing)

    def can_continue(self) -> bool:
        """A map that a project restored has no run to go on from."""
        work = self._work
        statuses = {self._store.status(node) for node in work.maps.values()}
        layouts = filter(None, map(self._store.latest, work.maps.values()))
        return (
            statuses <= {Status.FRESH, Status.STOPPED}
            and work.spec.mapping.method != "eigenmaps"
            and all(layout.run for layout in layouts)
        )

    def go_on(self) -> None:
        """Finish the unfinished maps; if there are none, take all further."""
        maps = list(self._work.maps.values())
        unfinished = [node for node in maps if self._store.status(node) is not Status.FRESH]
        self._start(unfinished or maps, resume=True)
