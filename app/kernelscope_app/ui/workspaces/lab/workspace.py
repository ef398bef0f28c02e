"""The Lab workspace: compare the methods of summing, and watch solvers run on them."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.core.notices import Notice
from kernelscope.core.settings import ADVANCED, MAIN
from kernelscope.io.exports.figures import write_figure
from kernelscope.lab.settings import LabSettings
from kernelscope.render.figures.settings import FigureSettings
from kernelscope.workflows.lab import COMMAND, LabSpec
from kernelscope.workflows.steps import Evaluator, Node
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.state.document import NO_ITEM
from kernelscope_app.state.operations import lab
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import LAB
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import EXPORT, RUN, Command, Workspace
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import Fold, SideFrame, button, column
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group
from kernelscope_app.ui.workspaces.lab.results import Results

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults

_INVITATION = "Choose points, a kernel and methods on the right, then press Run."


class LabWorkspace(Workspace):
    id = "Lab"
    title = "Lab"
    settings_name = COMMAND

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._main = SettingsForm(in_group(MAIN, LabSettings))
        self._advanced = SettingsForm(in_group(ADVANCED, LabSettings))
        for form in (self._main, self._advanced):
            form.edited.connect(self.edit)
        run = button("Run", about="Run the experiment (Ctrl+R)", role="primary")
        export = button("Export…", about="The numbers as CSV, and the plots beside it (Ctrl+E)")
        self.offered.add(Action(RUN, "Run", self._run), run)
        self.offered.add(Action(EXPORT, "Export", self._export_figures, self._has_figures), export)
        self.side_panel = frame = SideFrame()
        frame.fill([self._main, Fold("Advanced", column(self._advanced))], run, export)

    @cached_property
    def _view(self) -> Results:
        """Built when first shown, so that the window starts quickly."""
        view = Results()
        self.setLayout(column(view))
        return view

    @property
    def _experiment(self) -> Node["ExperimentResults"]:
        return lab.current_work(self.session).experiment

    def spec(self) -> LabSpec:
        work = lab.current_work(self.session)
        table = work.table.section.spec.table if work.table else TableSpec()
        return LabSpec(experiment=work.settings, table=table)

    def settings_to_keep(self, loaded: object) -> Iterable[str]:
        return TableSpec.declared()  # these belong to each table, and are set in Learn

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        self.document.change(NO_ITEM, LAB, values, label)

    def command(self) -> Command:
        return functools.partial(lab.command, lab.current_work(self.session))

    def monitored_key(self) -> Hashable:
        return self.id

    def requests(self, front: Workspace) -> Iterable[Request]:
        if front is self:
            nodes = (self._experiment,)
            yield Request(key="shown figures", title="Lab", nodes=nodes, shown=True, listed=False)

    def refresh(self) -> None:
        settings = self.document.get(NO_ITEM, LAB)
        for form in (self._main, self._advanced):
            form.show_settings(settings)
        fields = self._main.fields
        fields["dimensions"].setEnabled(settings.points != "file")
        fields["width"].setEnabled(settings.kernel not in ("polynomial", "sigmoid"))
        fields["sums"].setEnabled(settings.solver in ("cg", "minres", "gmres"))
        self._view.show_findings(self.store.latest(self._experiment))

    def standing_notices(self) -> list[Notice]:
        experiment = self._experiment
        if self.store.status(experiment) is Status.ABSENT:
            return [Notice("info", "invitation", _INVITATION)]
        results = self.store.current(experiment)
        return [*self.notices_on(experiment, button="Run"), *(results.notices if results else ())]

    def _run(self) -> None:
        self.store.forget([self._experiment])
        self.start(self.id, "Lab", self._experiment)

    def _has_figures(self) -> bool:
        results = self.store.latest(self._experiment)
        return bool(results and results.timings)

    def _export_figures(self) -> None:
        from kernelscope.io.exports.lab import write_experiment

        results = self.store.latest(self._experiment)
        assert results
        charts = {name: chart for name, plot in self._view.plots.items() if (chart := plot.chart())}

        def save(figure: FigureSettings, suffix: str) -> None:
            def write(path: Path, _get: Evaluator) -> list[Notice]:
                write_experiment(results, path)
                notices = []
                for name, chart in charts.items():
                    beside = path.with_name(f"{path.stem}.{name}{suffix}")
                    notices += write_figure(beside, chart, figure)
                text = f"Beside it are its plots, as {path.stem}.*{suffix}."
                return [Notice("info", "plots", text), *dict.fromkeys(notices)]

            self.save_file("lab.csv", write)

        self.services.dialogs.ask_figure(save)
