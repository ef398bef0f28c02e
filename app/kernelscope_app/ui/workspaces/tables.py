"""The runs that belong to each open table, which Learn and Embed share. No Qt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kernelscope as ks
from kernelscope.core.notices import Notice
from kernelscope.io import packing
from kernelscope.workflows.learn import TableRequest, metric_for
from kernelscope_app.state.document import Document, OpenFile
from kernelscope_app.state.jobs import Job, JobRunner

if TYPE_CHECKING:
    from kernelscope_app.ui.shell.workspace import Services

SECTION = "Learn"
KINDS = ("read", "learn", "compare", "sweep")


@dataclass
class Run:
    """One kind of work on one table, with the inputs that it was started from."""

    inputs: object = None
    job: Job | None = None
    value: Any = None

    @property
    def error(self) -> Notice | None:
        return self.job.error if self.job else None


@dataclass
class Entry:
    file: OpenFile
    request: TableRequest = field(default_factory=TableRequest)
    saved_metric: Path | None = None
    runs: dict[str, Run] = field(default_factory=lambda: {kind: Run() for kind in KINDS})
    stored: dict[str, bytes] = field(default_factory=dict)  # a project's, while they are the latest

    @property
    def table(self) -> "ks.Table | None":
        """With the chosen roles; None while it is being read."""
        run = self.runs["read"]
        return run.value[1] if run.value else None

    def inputs(self, kind: str) -> object:
        reading = self.request.reading, dict(self.request.roles)
        if kind == "read":
            return reading
        if kind == "learn" and self.saved_metric:
            return reading, self.saved_metric
        return reading, self.request.settings

    def out_of_date(self, kind: str) -> bool:
        return self.runs[kind].job is not None and self.runs[kind].inputs != self.inputs(kind)


def _with_roles(guessed: "ks.Table", request: TableRequest) -> "ks.Table":
    """Roles of columns that another way of reading has renamed are passed over."""
    names = guessed.roles
    table = guessed.with_roles(
        {name: role for name, role in request.roles.items() if name in names}
    )
    table.notices, table.class_codes  # noqa: B018  worked out here, off the GUI thread
    return table


class TableRuns:
    def __init__(self, document: Document, jobs: JobRunner) -> None:
        self._document, self._jobs = document, jobs
        self._listeners: list[Callable[[Entry, str], None]] = []
        self.entries: dict[int, Entry] = {}
        self.restored: dict[str, bytes] = {}  # for the entries that the next `sync` makes
        self.revision = 0  # counts the results that the user asked for
        self._synced: object = None

    @classmethod
    def of(cls, services: "Services", listener: Callable[[Entry, str], None]) -> "TableRuns":
        """The one that all workspaces share, so that a table is read once."""
        runs: TableRuns = services.shared.setdefault(cls, cls(services.document, services.jobs))
        runs._listeners.append(listener)
        return runs

    def _on_change(self, entry: Entry, kind: str) -> None:
        for listener in self._listeners:
            listener(entry, kind)

    def set_roles(self, chosen: dict[str, str]) -> None:
        """Stores every role that differs from the guess, so that their order cannot matter."""
        if (entry := self.current) and entry.table:
            guessed, roles = entry.runs["read"].value[0].roles, entry.table.with_roles(chosen).roles
            differing = {name: role for name, role in roles.items() if role != guessed[name]}
            self._document.change(entry.file.id, SECTION, {"roles": differing}, "Change Role")

    @property
    def current(self) -> Entry | None:
        file = self._document.current
        return self.entries.get(file.id) if file else None

    def sync(self) -> None:
        """Tables are read, and saved metrics applied, unasked. Learning waits for the user."""
        if self._synced is self._document.state:
            return
        self._synced = self._document.state
        files = {file.id: file for file in self._document.files if file.kind == "table"}
        for closed in self.entries.keys() - files.keys():
            for kind in KINDS:
                self._jobs.cancel((SECTION, closed, kind))
        self.entries = {key: self.entries.get(key) or Entry(file) for key, file in files.items()}
        for entry in self.entries.values():
            values = self._document.settings(entry.file.id, SECTION)
            entry.request = TableRequest.from_values(values)
            entry.saved_metric = Path(values["metric"]) if values.get("metric") else None
            if entry.runs["read"].inputs != entry.inputs("read"):
                self.start(entry, "read")
            if entry.saved_metric and entry.runs["learn"].inputs != entry.inputs("learn"):
                self.start(entry, "learn")
            for kind in KINDS:
                if blob := self.restored.pop(f"{entry.file.id}/{kind}", None):
                    self.start(entry, kind, blob)

    def start(self, entry: Entry, kind: str, stored: bytes | None = None) -> None:
        """With `stored`, a project's result is unpacked instead."""
        entry.stored.pop(kind, None)
        entry.stored |= {kind: stored} if stored else {}
        request, path, saved, run = (
            entry.request,
            entry.file.path,
            entry.saved_metric,
            entry.runs[kind],
        )
        last = entry.runs["read"].value
        guessed = last[0] if last and last[2] == request.reading else None

        def work(job: Job) -> None:
            read = guessed or ks.read_table(path, **request.reading)
            table = _with_roles(read, request)
            if kind == "read":
                job.publish((read, table, request.reading))
                return
            from kernelscope.metric_learning import evaluation, learning
            from kernelscope_app.ui.workspaces.learn import products

            if stored:
                job.publish(products.unpacked(kind, stored, table))
                return
            if kind == "learn":
                job.publish(products.learn(table, *metric_for(table, saved or request.settings)))
                return
            study = evaluation.compare if kind == "compare" else evaluation.sweep
            for scores in study(learning.training_rows(table), request.settings):
                job.publish((scores, table.class_names))

        title = f"{kind.title()} {path.name}"
        run.inputs, run.value = (
            entry.inputs(kind),
            run.value if kind == "read" and guessed else None,
        )
        if stored and not packing.unpack(stored)[0]["current"]:
            run.inputs = None
        asked = kind != "read" and not stored and not (saved and kind == "learn")
        run.job = self._jobs.submit(
            Job(
                (SECTION, entry.file.id, kind),
                title,
                work,
                on_partial=lambda value: self._arrived(entry, kind, value, asked),
                on_end=lambda *_: self._on_change(entry, kind),
                interactive=kind == "read" and entry is self.current,
            )
        )

    def _arrived(self, entry: Entry, kind: str, value: object, asked: bool) -> None:
        self.revision += asked
        entry.runs[kind].value = value
        if kind in ("compare", "sweep"):
            self._on_change(entry, kind)
