"""The Learn workspace: preview a table, learn a metric, and explore it."""

import enum
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtWidgets import QTabWidget

from kernelscope.core.notices import Notice
from kernelscope.metric_learning.account import in_plain_words
from kernelscope.workflows.learn import COMMAND, EXPORTS, LearnOutputs, LearnSpec
from kernelscope.workflows.steps import Given, Node
from kernelscope_app.state.document import Item, Kind
from kernelscope_app.state.jobs import Job
from kernelscope_app.state.operations import learn, tables
from kernelscope_app.state.operations.learn import ShownMetric
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import TABLE
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import RUN, Command, Workspace
from kernelscope_app.ui.tables.grid import TablePreview
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column, label, tip
from kernelscope_app.ui.workspaces.learn import wording
from kernelscope_app.ui.workspaces.learn.pages import ComparePage, MapPage, MetricPage, SweepPage
from kernelscope_app.ui.workspaces.learn.side_panel import SidePanel
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace


class Pages(NamedTuple):
    table: TablePreview
    map: MapPage
    metric: MetricPage
    compare: ComparePage
    sweep: SweepPage


class Run(enum.Enum):
    """What the user can ask for, with the title of its button."""

    LEARN = "Learn"
    COMPARE = "Compare"
    SWEEP = "Sweep"


_RUN_OF_PAGE = (None, Run.LEARN, Run.LEARN, Run.COMPARE, Run.SWEEP)
_HOW_CHECKED = (
    "The metric is learned again without some rows. Each of those counts as right if its nearest "
    "labelled row has its class."
)
_INVITATION = "Learn finds the distance under which rows of one class lie close."
_STUDY_EXPORTS = {Run.COMPARE: "compare", Run.SWEEP: "sweep"}


class LearnWorkspace(TableWorkspace):
    id = "Learn"
    title = "Learn"
    settings_name = COMMAND
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._shown_item: Item | None = None
        self._waiting_metric: Path | None = None  # dropped before any table
        self._tabs = QTabWidget(documentMode=True)
        self._lead = label(role="lead", wrap=True)
        self._lead.setContentsMargins(8, 0, 8, 0)
        self._lead.setToolTip(tip(_HOW_CHECKED))
        self.setLayout(column(self._lead, (self._tabs, 1), spacing=0))
        self.side_panel = panel = SidePanel()
        panel.edited.connect(self.edit)
        self.offered.add(Action(RUN, "Run", self._learn_or_read))
        for button, action_id, run in (
            (panel.learn_button, "learn", self._learn_or_read),
            (panel.compare_button, "compare", functools.partial(self._start, Run.COMPARE)),
            (panel.sweep_button, "sweep", functools.partial(self._start, Run.SWEEP)),
            (panel.apply_button, "apply metric", self._browse_for_metric),
        ):
            self.offered.add(Action(action_id, button.text(), run, self.has_table), button)
        self.offer_exports(panel.export_button, EXPORTS, self._export_plan)

    @cached_property
    def _pages(self) -> Pages:
        """Built when first shown, so that the window starts quickly."""
        pages = Pages(TablePreview(), MapPage(), MetricPage(), ComparePage(), SweepPage())
        for name, page in pages._asdict().items():
            self._tabs.addTab(page, name.title())
        pages.table.roles_chosen.connect(self.choose_roles)
        pages.table.row_chosen.connect(self._show_row)
        pages.map.row_chosen.connect(self._find_neighbours)
        self._tabs.currentChanged.connect(lambda _: self.services.refresh())
        return pages

    @property
    def _page_run(self) -> Run | None:
        return _RUN_OF_PAGE[max(0, self._tabs.currentIndex())]

    def _node(self, run: Run) -> Node:
        work = self.table_work
        studies = {Run.COMPARE: work.learning.compare, Run.SWEEP: work.learning.sweep}
        return studies.get(run, work.metric)

    @property
    def _shown_metric(self) -> ShownMetric | None:
        return self.store.latest(learn.shown_metric(self.session, self.table_work))

    def spec(self) -> LearnSpec:
        return self.table_work.section.spec

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        self.document.change(self.item.id, TABLE, values, label)

    def command(self) -> Command:
        study = _STUDY_EXPORTS.get(self._page_run) if self._page_run else None
        return functools.partial(learn.command, self.table_work, study)

    def monitored_key(self) -> Hashable:
        run = self._page_run
        return (run, self.item.id) if run else tables.reading_key(self.item)

    def requests(self, front: Workspace) -> Iterable[Request]:
        """Tables are read, and saved metrics applied, unasked. Learning waits for the user."""
        for item in self.document.items_of(Kind.TABLE):
            yield Request(
                key=tables.reading_key(item),
                title=f"Read {item.path.name}",
                nodes=(tables.work_on(self.session, item).shown,),
                shown=item == self.document.current,
                listed=item.made_of is None,
                on_error=functools.partial(self.post_if_not_shown, item),
            )
        if front is self and self.usable:
            nodes = [self._node(run) for run in Run]
            if shown_metric := learn.shown_metric(self.session, self.table_work):
                nodes.append(shown_metric)
            title = self.item.path.name
            yield Request(key=self.id, title=title, nodes=tuple(nodes), shown=True, listed=False)
            if check := learn.held_out_check(self.session, self.table_work):
                yield Request(key="check", title=title, nodes=(check,), shown=True, listed=False)

    def refresh(self) -> None:
        pages = self._pages
        if self.item != self._shown_item:
            self._shown_item = self.item
            run = self._page_run
            if run and self.store.status(self._node(run)) is Status.ABSENT:
                self._tabs.setCurrentWidget(pages.table)
        metric = self._shown_metric
        self.side_panel.show_table(self.table_work.section, self.shown_table, metric)
        self._lead.setText(self._sentence(metric))
        # Two lines at any length, or the pages' tabs would move as one of them is clicked.
        self._lead.setMinimumHeight(2 * self._lead.fontMetrics().lineSpacing() + 6)
        pages.table.show_table(self.table)
        page = self._tabs.currentWidget()
        if isinstance(page, MapPage | MetricPage):
            page.show_metric(metric)
        elif isinstance(page, ComparePage | SweepPage) and self._page_run:
            page.show_scores(self.store.latest(self._node(self._page_run)))

    def _sentence(self, metric: ShownMetric | None) -> str:
        run = self._page_run
        if run is Run.COMPARE or run is Run.SWEEP:
            return wording.about_study(self.store.latest(self._node(run))) or _INVITATION
        if metric is None:
            return _INVITATION
        check = self.store.current(learn.held_out_check(self.session, self.table_work))
        sentence = in_plain_words(metric.metric, metric.weights, check)
        return sentence or f"The metric was learned from '{metric.metric.label}'."

    def standing_notices(self) -> list[Notice]:
        if problems := self.reading_problems():
            return problems
        run = self._page_run
        if run is None:
            shown = self.shown_table
            notices = shown.notices if shown else ()
            return sorted(notices, key=lambda notice: notice.level == "info")
        node = self._node(run)
        if self.store.status(node) is Status.ABSENT:
            return [Notice("info", "invitation", f"Press {run.value} to fill this view.")]
        if problems := self.notices_on(node, button=run.value):
            return problems
        if run is not Run.LEARN:
            return []
        if failure := self.store.failure(learn.shown_metric(self.session, self.table_work)):
            return [failure]
        metric = self._shown_metric
        return list(metric.notices) if metric else []

    def _start(self, run: Run) -> None:
        node = self._node(run)
        self.store.forget([node])
        self.start((run, self.item.id), f"{run.value} {self.item.path.name}", node)
        if self._page_run is not run:
            self._tabs.setCurrentWidget(self._pages[_RUN_OF_PAGE.index(run)])

    def _learn_or_read(self) -> None:
        if self.has_table():
            self.edit({"metric": None, "metric_of_classes": False}, "Learn")
            self._start(Run.LEARN)
        else:
            self.read_again()

    def _browse_for_metric(self) -> None:
        self.services.dialogs.open_file("Apply Metric", "*.npz", self._apply_metric)

    def _apply_metric(self, path: Path) -> None:
        self.edit({"metric": path.absolute()}, "Apply Metric")
        self._start(Run.LEARN)  # the file may have changed under the same name

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        if kind != "metric":
            return False
        if self.usable:
            self._apply_metric(paths[0])
        else:
            self._waiting_metric = paths[0]
            text = f"Now drop a table to apply {paths[0].name} to."
            self.session.post(Notice("info", "metric-waiting", text))
        return True

    def opened(self, items: Sequence[Item], whole_folders: bool) -> None:
        if self._waiting_metric and self.usable:
            self._apply_metric(self._waiting_metric)
            self._waiting_metric = None

    def present(self) -> None:
        self._tabs.setCurrentWidget(self._pages.metric)

    def _show_row(self, row: int) -> None:
        if self._shown_metric:
            self._tabs.setCurrentWidget(self._pages.map)
            self._pages.map.choose_row(row)

    def _find_neighbours(self, row: int) -> None:
        if metric := self._shown_metric:
            job = Job(
                "neighbours",
                "neighbours",
                lambda job: job.publish(metric.neighbours(row)),
                on_partial=functools.partial(self._pages.map.show_neighbours, metric, row),
                interactive=True,
                listed=False,
            )
            self.session.jobs.submit(job)

    def _export_plan(self) -> LearnOutputs:
        """Stale results are not offered."""

        def held(run: Run) -> Given | None:
            node = self._node(run)
            return self.store.held(node) if self.store.is_current(node) else None

        return LearnOutputs(
            table=self.table_work.labelled,
            metric=held(Run.LEARN),
            compare=held(Run.COMPARE),
            sweep=held(Run.SWEEP),
        )
