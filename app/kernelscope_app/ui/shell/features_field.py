"""Choosing the features, and getting the model that deep ones need."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import Notice
from kernelscope.core.settings import Choice
from kernelscope.features import dinov2_weights as model
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.ui.shell.workspace import Services
from kernelscope_app.ui.widgets.basic import button, column, panel, row
from kernelscope_app.ui.widgets.fields import SettingsForm

MODEL_PROBLEMS = ("no-model", "damaged-model")


class FeaturesField(QWidget):
    """Remembers the choice for later files, but not a choice that cannot be served."""

    edited = Signal(object, str)  # the changed value by name; a title for Undo
    model_ready = Signal()

    def __init__(self, services: Services, section: str, choice: Choice) -> None:
        super().__init__()
        self._services, self._key = services, f"features/{section}"
        self._damaged = False
        self.form = SettingsForm({"features": choice})
        self.form.edited.connect(self._choose)
        self.download = button(
            f"Get Deep ({model.MEGABYTES} MB)",
            lambda: self._obtain(model.download),
            f"Download {model.REPOSITORY} from huggingface.co, once, and use its features.",
        )
        self.browse = button("Folder…", self._browse, f"Take {model.FILE} from a folder instead.")
        self._offer = panel(row((self.download, 1), self.browse))
        self.setLayout(column(self.form, self._offer))
        self._offer.hide()

    @property
    def remembered(self) -> dict[str, str]:
        value = self._services.dialogs.preferences.value(self._key)
        return {"features": value} if value == "deep" else {}

    def showEvent(self, _event: QShowEvent) -> None:
        def show(found: Path | None) -> None:
            self._offer.setVisible(found is None or self._damaged)

        self._services.in_front().in_background(
            "the model", model.find_weights, show, interactive=False
        )

    def note(self, error: Notice | None) -> None:
        """Offer the model again if a run found it missing or damaged."""
        if error and error.code in MODEL_PROBLEMS:
            self._damaged = True
            self._offer.show()
            self._services.dialogs.preferences.remove(self._key)

    def _choose(self, values: dict[str, str], title: str) -> None:
        self._services.dialogs.preferences.setValue(self._key, values["features"])
        self.edited.emit(values, title)

    def _browse(self) -> None:
        self._services.dialogs.choose_folder(
            "Folder with the Model", "model", lambda path: self._obtain(lambda: model.install(path))
        )

    def _obtain(self, work: Callable[[], Path]) -> None:
        def on_end(job: Job, _: object) -> None:
            self._offer.setEnabled(True)
            if job.error:
                self._services.notices.post(job.error)
            elif job.state is State.DONE:
                self._damaged = False
                self._offer.hide()
                self.model_ready.emit()
                self._choose({"features": "deep"}, "Use Deep Features")

        self._offer.setEnabled(False)
        self._services.jobs.submit(Job(object(), "Deep features", lambda _: work(), on_end=on_end))
