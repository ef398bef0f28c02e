"""The Learn workspace: preview a table, learn a metric, and explore it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtWidgets import QTabWidget

from kernelscope.core.notices import Notice, counted
from kernelscope.io.settings_file import write_settings
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.learn import TableRequest
from kernelscope_app.state.document import OpenFile
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.ui.shell.workspace import FileStatus, Services, Workspace
from kernelscope_app.ui.tables.grid import TablePreview
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.learn.pages import ComparePage, MapPage, MetricPage, SweepPage
from kernelscope_app.ui.workspaces.learn.side_panel import SidePanel
from kernelscope_app.ui.workspaces.tables import SECTION, Entry, TableRuns


class Pages(NamedTuple):
    table: TablePreview
    map: MapPage
    metric: MetricPage
    compare: ComparePage
    sweep: SweepPage


_RUN_OF_PAGE = ("read", "learn", "learn", "compare", "sweep")
_EXPORTS = {
    # name: (menu text, the run that it needs, the end of the file's name)
    "metric": ("Metric, to apply later (.npz)…", "learn", "metric.npz"),
    "matrix": ("Metric with column names (CSV)…", "learn", "metric.csv"),
    "rows": ("Transformed rows (CSV)…", "learn", "transformed.csv"),
    "compare": ("Comparison (CSV)…", "compare", "comparison.csv"),
    "sweep": ("Sweep (CSV)…", "sweep", "sweep.csv"),
}


class LearnWorkspace(Workspace):
    title = SECTION
    kinds = ("table",)
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.runs = TableRuns.of(services, self._on_run)
        self.side_panel = panel = SidePanel()
        self.tabs = QTabWidget(documentMode=True)
        self.setLayout(column(self.tabs))
        self.export_button = panel.export_button
        self._shown: Entry | None = None
        self._waiting_metric: Path | None = None
        panel.edited.connect(self._edit)
        panel.learn_button.clicked.connect(self.run)
        panel.compare_button.clicked.connect(lambda: self._start("compare"))
        panel.sweep_button.clicked.connect(lambda: self._start("sweep"))
        panel.apply_button.clicked.connect(self._browse_for_metric)
        titles = {name: about[0] for name, about in _EXPORTS.items()}
        self.exports = self.offer_exports(titles, self._export)

    @cached_property
    def pages(self) -> Pages:
        pages = Pages(TablePreview(), MapPage(), MetricPage(), ComparePage(), SweepPage())
        for name, page in pages._asdict().items():
            self.tabs.addTab(page, name.title())
        pages.table.roles_chosen.connect(self.runs.set_roles)
        pages.table.row_chosen.connect(self._show_row)
        pages.map.row_chosen.connect(self._find_neighbours)
        self.tabs.currentChanged.connect(lambda _: self._on_run(self.runs.current, ""))
        return pages

    def job_key(self) -> object:
        entry = self.runs.current
        return entry and (SECTION, entry.file.id, self._page_run)

    @property
    def _page_run(self) -> str:
        return _RUN_OF_PAGE[max(0, self.tabs.currentIndex())]

    def refresh(self) -> None:
        self.runs.sync()
        if self._waiting_metric and self.runs.current:
            path, self._waiting_metric = self._waiting_metric, None
            self.take("metric", [path])
        self._show()

    def _on_run(self, entry: Entry | None, kind: str) -> None:
        self.revision = self.runs.revision
        elsewhere = entry is not self.runs.current and not (
            entry and self.services.is_missing(entry.file)
        )
        if entry and elsewhere and kind and (error := entry.runs[kind].error):
            self.services.notices.post(error)
        self._show()
        self.changed.emit()

    def _show(self) -> None:
        if not self.shown or (entry := self.runs.current) is None:
            return
        pages, runs = self.pages, entry.runs
        if entry is not self._shown:
            self._shown = entry
            if runs[self._page_run].job is None:
                self.tabs.setCurrentIndex(0)
        self.side_panel.show_entry(entry)
        self.side_panel.export_button.setEnabled(self.can_export())
        for name, action in self.exports.items():
            action.setEnabled(self._exportable(name))
        page = self.tabs.currentWidget()
        if isinstance(page, ComparePage | SweepPage):
            page.show_scores(*(runs[self._page_run].value or ([], [])))
        elif isinstance(page, MapPage | MetricPage):
            page.show_learned(runs["learn"].value)
        pages.table.show_table(entry.table)

    def _edit(self, values: dict[str, Any], title: str) -> None:
        if entry := self.runs.current:
            self.services.document.change(entry.file.id, SECTION, values, title)

    def _start(self, kind: str) -> None:
        if entry := self.runs.current:
            self.runs.start(entry, kind)
            if self._page_run != kind:
                self.tabs.setCurrentIndex(_RUN_OF_PAGE.index(kind))
            self._on_run(entry, kind)

    def run(self) -> None:
        if (entry := self.runs.current) and entry.saved_metric:
            self._edit({"metric": None}, "Learn")
        self._start("learn" if entry and entry.table else "read")

    def _browse_for_metric(self) -> None:
        take = functools.partial(self.take, "metric")
        self.services.dialogs.open_files("Apply Metric", "*.npz", take, many=False)

    def take(self, kind: str, paths: Sequence[Path]) -> bool:
        if kind != "metric":
            return False
        path = paths[0]
        if (entry := self.runs.current) is None:
            self._waiting_metric = path
            self.services.notices.post(
                Notice("info", "metric-waiting", f"Now drop a table to apply {path.name} to.")
            )
            return True
        self._edit({"metric": str(path.absolute())}, "Apply Metric")
        self.pages  # noqa: B018  builds the tabs
        self._shown = entry
        self._start("learn")  # the file may have changed under the same name
        return True

    def _show_row(self, row: int) -> None:
        if (entry := self.runs.current) and entry.runs["learn"].value:
            self.tabs.setCurrentWidget(self.pages.map)
            self.pages.map.choose_row(row)

    def _find_neighbours(self, row: int) -> None:
        if (entry := self.runs.current) and (learned := entry.runs["learn"].value):
            show = functools.partial(self.pages.map.show_neighbours, learned, row)
            job = Job(
                "neighbours", "neighbours", lambda job: job.publish(learned.neighbours(row)),
                on_partial=show, interactive=True, listed=False,
            )  # fmt: skip
            self.services.jobs.submit(job)

    def standing_notices(self) -> list[Notice]:
        if (entry := self.runs.current) is None or self.services.is_missing(entry.file):
            return []
        kind = self._page_run
        run, verb = entry.runs[kind], "Learn" if kind == "read" else kind.title()
        if error := entry.runs["read"].error or run.error:
            return [error]
        if run.job is None:
            return [Notice("info", "invitation", f"Press {verb} to fill this view.")]
        if run.job.state is State.STOPPED:
            return [
                Notice("warning", "stopped", f"Stopped. Press {verb}, or Ctrl+R, to run again.")
            ]
        if entry.out_of_date(kind):
            return [
                Notice(
                    "warning",
                    "out-of-date",
                    f"The settings have changed since. Press {verb} again.",
                )
            ]
        if kind == "read":
            return (
                sorted(entry.table.notices, key=lambda n: n.level == "info") if entry.table else []
            )
        return list(run.value.notices) if kind == "learn" and run.value else []

    def file_status(self, file: OpenFile) -> FileStatus | None:
        if (entry := self.runs.entries.get(file.id)) is None:
            return None
        if entry.runs["read"].error:
            return FileStatus("Cannot be read", True)
        return FileStatus(counted(len(entry.table), "row") if entry.table else "Reading…")

    def _exportable(self, name: str) -> bool:
        entry, kind = self.runs.current, _EXPORTS[name][1]
        return bool(entry and entry.runs[kind].value and not entry.out_of_date(kind))

    def can_export(self) -> bool:
        return any(map(self._exportable, _EXPORTS))

    def _export(self, name: str) -> None:
        if entry := self.runs.current:
            _, kind, ending = _EXPORTS[name]
            write = functools.partial(_write, name, entry.runs[kind].value)
            self.save_in_background(f"{entry.file.path.name.split('.')[0]}.{ending}", write)

    def present(self) -> None:
        self.tabs.setCurrentWidget(self.pages.metric)

    def command(self) -> Callable[[Folder], list[object]] | None:
        if (entry := self.runs.current) is None:
            return None
        path, values, kind = entry.file.path, entry.request.values(), self._page_run
        if saved := entry.saved_metric:
            own = {name: values[name] for name in entry.request.reading}
            words = ["transform", saved, path, "-o", path.with_suffix(".transformed.csv")]
        else:
            own, words = values, ["learn", path, "-o", path.with_suffix(".metric.npz")]
            words += [f"--{kind}", path.with_suffix(f".{kind}.csv")] * (
                kind in ("compare", "sweep")
            )
        return lambda folder: [*words, *flags("learn", own, TableRequest().values(), folder)]

    def results(self) -> dict[str, Callable[[], bytes]]:
        kept: dict[str, Callable[[], bytes]] = {}
        for key, entry in self.runs.entries.items():
            kept |= {f"{key}/{kind}": blob.__bytes__ for kind, blob in entry.stored.items()}
            for kind, run in entry.runs.items():
                if run.value and kind != "read" and not (kind == "learn" and entry.saved_metric):
                    current = not entry.out_of_date(kind)
                    kept[f"{key}/{kind}"] = functools.partial(_packed, run.value, current)
        return kept

    def restore(self, results: Mapping[str, bytes]) -> None:
        self.runs.restored, self.runs.revision = dict(results), 0

    def write_settings(self, path: Path) -> None:
        if entry := self.runs.current:
            write_settings(path, "learn", entry.request.values())

    def load_settings(self, path: Path) -> None:
        self._edit(TableRequest.from_file(path).values(), "Load Settings")


def _packed(value: Any, current: bool) -> bytes:
    from kernelscope_app.ui.workspaces.learn import products

    return products.packed(value, current)


def _write(name: str, value: Any, path: Path) -> list[Notice]:
    from kernelscope.io.exports import tables as table_export
    from kernelscope.io.models import metric as metric_file

    if name == "matrix":
        return table_export.write_matrix(path, value.metric)
    if name == "metric":
        metric_file.save_metric(value.metric, path)
    elif name == "rows":
        table_export.write_transformed(path, value.table, value.metric)
    else:
        table_export.write_scores(path, [score.summary() for score in value[0]])
    return []
