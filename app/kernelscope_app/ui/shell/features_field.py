"""Choosing the features, and getting the model that some need."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import Notice
from kernelscope.core.settings import Setting, Settings
from kernelscope.features import dinov2_weights as weights
from kernelscope.features.extractors import DEEP
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.widgets.basic import button, column, panel, row
from kernelscope_app.ui.widgets.fields import SettingsForm

_MODEL_PROBLEMS = ("no-model", "damaged-model")


def _preference(purpose: str) -> str:
    return f"features/{purpose}"


def remembered(dialogs: Dialogs, purpose: str, setting: Setting) -> dict[str, str]:
    """Empty if the last choice was the default."""
    value = dialogs.preferences.value(_preference(purpose), setting.default)
    known = value in setting.kind.options  # type: ignore[attr-defined]
    return {setting.name: str(value)} if known and value != setting.default else {}


class FeaturesField(QWidget):
    """Remembers the choice for later files, but not a choice that cannot be served."""

    edited = Signal(object, str)  # the changed value by name; a title for Undo

    def __init__(
        self, services: Services, purpose: str, spec: type[Settings], name: str = "features"
    ) -> None:
        super().__init__()
        self._session = services.session
        self._dialogs = services.dialogs
        self._purpose = purpose
        self._setting = spec.declared()[name]
        self._model_failed = False
        self.form = SettingsForm([self._setting])
        self.form.edited.connect(self._choose)
        download = button(
            f"Get {DEEP.title} ({weights.MEGABYTES} MB)",
            lambda: self._obtain(weights.download),
            about=f"Download {weights.REPOSITORY} from huggingface.co, once, and use its features.",
        )
        browse = button(
            "Folder…", self._browse, about=f"Take {weights.FILE} from a folder instead."
        )
        self._offer = panel(row((download, 1), browse))
        self.setLayout(column(self.form, self._offer))
        self._offer.hide()

    @property
    def remembered(self) -> dict[str, str]:
        return remembered(self._dialogs, self._purpose, self._setting)

    def showEvent(self, _event: QShowEvent) -> None:
        def show(found: Path | None) -> None:
            self._offer.setVisible(found is None or self._model_failed)

        self._session.in_background(
            "the model", lambda _get: weights.find_weights(), show, interactive=False
        )

    def note(self, error: Notice | None) -> None:
        """Offer the model again if a run found it missing or damaged."""
        if error and error.code in _MODEL_PROBLEMS:
            self._model_failed = True
            self._offer.show()
            self._dialogs.preferences.remove(_preference(self._purpose))

    def _choose(self, values: dict[str, str], title: str) -> None:
        self._dialogs.preferences.setValue(_preference(self._purpose), values[self._setting.name])
        self.edited.emit(values, title)

    def _browse(self) -> None:
        def install(folder: Path) -> None:
            self._obtain(lambda: weights.install(folder))

        self._dialogs.choose_folder("Folder with the Model", "model", install)

    def _obtain(self, work: Callable[[], Path]) -> None:
        def on_end(job: Job, _result: object) -> None:
            self._offer.setEnabled(True)
            if job.error:
                self._session.post(job.error)
            elif job.state is State.DONE:
                self._model_failed = False
                self._offer.hide()
                self._session.store.retry()
                self._choose({self._setting.name: DEEP.id}, f"Use {DEEP.title} Features")

        self._offer.setEnabled(False)
        title = f"{DEEP.title} features"
        self._session.jobs.submit(Job(object(), title, lambda _job: work(), on_end=on_end))
