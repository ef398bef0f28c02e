"""The Lab workspace: compare the methods of summing, and watch solvers run on them."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.core.notices import Notice
from kernelscope.io import packing
from kernelscope.io.settings_file import read_settings, write_settings
from kernelscope.lab.settings import ADVANCED, DESCRIBED, POINTS, SOLVER, SUMS, LabSettings
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.lab import experiment
from kernelscope.workflows.learn import TableRequest
from kernelscope_app.state.document import NO_FILE
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.ui.shell.workspace import Services, Workspace
from kernelscope_app.ui.widgets.basic import Fold, SideFrame, button, column
from kernelscope_app.ui.widgets.fields import SettingsForm
from kernelscope_app.ui.widgets.pictures import write_png
from kernelscope_app.ui.workspaces.lab.results import Results

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults

_FINDINGS = f"{NO_FILE}/findings"
_INVITATION = "Choose points, a kernel and methods on the right, then press Run."


class LabWorkspace(Workspace):
    title = "Lab"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.findings: ExperimentResults | None = None
        self._ran: tuple | None = None
        self._job: Job | None = None
        self.forms = [SettingsForm({**POINTS, **SUMS, **SOLVER}), SettingsForm(ADVANCED)]
        for form in self.forms:
            form.edited.connect(self._edit)
        self.run_button = button("Run", self.run, "Run the experiment (Ctrl+R)", "primary")
        self.export_button = button("Export…", self.export, "Figures as CSV, plots as PNG (Ctrl+E)")
        self.side_panel = frame = SideFrame()
        sections = self.forms[0], Fold("Advanced", column(self.forms[1]))
        frame.fill(sections, self.run_button, self.export_button)

    @cached_property
    def view(self) -> Results:
        self.setLayout(column(results := Results()))
        return results

    @property
    def settings(self) -> LabSettings:
        return LabSettings(**self.services.document.settings(NO_FILE, self.title))

    def _inputs(self) -> tuple[LabSettings, Path | None, TableRequest | None]:
        settings, document = self.settings, self.services.document
        if settings.points != "file" or (file := document.current) is None:
            return settings, None, None
        return settings, file.path, TableRequest.from_values(document.settings(file.id, "Learn"))

    def _edit(self, values: dict[str, Any], title: str) -> None:
        self.services.document.change(NO_FILE, self.title, values, title)

    def job_key(self) -> object:
        return self.title

    def refresh(self) -> None:
        if not self.shown:
            return
        settings, fields = self.settings, self.forms[0].fields
        for form in self.forms:
            form.show_values(asdict(settings))
        fields["dimensions"].setEnabled(settings.points != "file")
        fields["width"].setEnabled(settings.kernel not in ("polynomial", "sigmoid"))
        fields["sums"].setEnabled(settings.solver in ("cg", "minres", "gmres"))
        self.export_button.setEnabled(self.can_export())
        self.view.show_findings(self.findings)

    def run(self) -> None:
        self._ran = inputs = self._inputs()

        def work(job: Job) -> None:
            for findings in experiment(*inputs):
                job.publish(findings)

        job = Job(self.title, "Lab", work, on_partial=self._show, on_end=self._on_end)
        self._job = self.services.jobs.submit(job)
        self._show(None)

    def _show(self, findings: "ExperimentResults | None") -> None:
        self.findings = findings
        self.refresh()
        self.changed.emit()

    def _on_end(self, _job: Job, _result: object) -> None:
        self.revision += 1
        self._show(self.findings)

    def standing_notices(self) -> list[Notice]:
        if self._job is None and self.findings is None:
            return [Notice("info", "invitation", _INVITATION)]
        notices = [self._job.error] if self._job and self._job.error else []
        if (self._ran or (self.findings and self.findings.settings)) not in (
            self._inputs(),
            self.settings,
        ):
            text = "The settings have changed since this run. Press Run to bring it up to date."
            return [Notice("info", "out-of-date", text)]
        if self._job and self._job.state is State.STOPPED:
            notices.append(Notice("warning", "stopped", "Stopped. The plots show what was done."))
        return notices + list(self.findings.notices if self.findings else ())

    def can_export(self) -> bool:
        return bool(self.findings and self.findings.timings)

    def export(self) -> None:
        from kernelscope.io.exports.lab import write_experiment

        findings = self.findings
        pictures = {name: plot.grab().toImage() for name, plot in self.view.plots.items()}

        def write(path: Path) -> None:
            assert findings
            write_experiment(findings, path)
            for name, picture in pictures.items():
                write_png(picture, path.with_name(f"{path.stem}.{name}.png"))

        self.services.dialogs.save_file("Export Figures, With Plots Beside Them", "lab.csv", write)

    def command(self) -> Callable[[Folder], list[object]]:
        settings, path, _ = self._inputs()
        values, defaults = asdict(settings), asdict(LabSettings())
        return lambda folder: [
            "lab",
            *filter(None, [path]),
            *flags("lab", values, defaults, folder),
        ]

    def results(self) -> dict[str, Callable[[], bytes]]:
        findings = self.findings
        return {_FINDINGS: lambda: packing.pack(asdict(findings))} if findings else {}

    def restore(self, results: Mapping[str, bytes]) -> None:
        self.services.jobs.cancel(self.title)
        self.findings = self._ran = self._job = None
        if _FINDINGS in results:
            from kernelscope.lab.experiment import ExperimentResults, Solve, Timing

            facts = packing.unpack(results[_FINDINGS])[0]
            rows = {"timings": Timing, "solves": Solve}
            parts: Any = {
                name: tuple(kind(*row) for row in facts[name]) for name, kind in rows.items()
            }
            self.findings = ExperimentResults(
                LabSettings(**facts["settings"]), notices=facts["notices"], **parts
            )

    def write_settings(self, path: Path) -> None:
        write_settings(path, "lab", asdict(self.settings))

    def load_settings(self, path: Path) -> None:
        self._edit(asdict(LabSettings(**read_settings(path, "lab", DESCRIBED))), "Load Settings")
