"""Input fields made from the engine's descriptions of its settings."""

import math
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox, QWidget

from kernelscope.settings import Number
from kernelscope_app.window.widgets import form, tip


class _RealField(QDoubleSpinBox):
    """Takes 1e-6 and decimal commas; steps by tens over a wide range."""

    def textFromValue(self, value: float) -> str:
        return (
            f"{value:.6g}" if value >= 0.01 or value <= 0 else f"{value:.6e}".replace(".000000", "")
        )

    def valueFromText(self, text: str) -> float:
        return float(text.replace(",", "."))

    def validate(self, text: str, position: int) -> Any:
        try:
            good = self.minimum() <= self.valueFromText(text) <= self.maximum()
        except ValueError:
            good = False
        return (
            QValidator.State.Acceptable if good else QValidator.State.Intermediate,
            text,
            position,
        )

    def stepBy(self, steps: int) -> None:
        if self.maximum() >= 1e5 * self.minimum() > 0:
            self.setValue(self.value() * 10.0**steps)
        else:
            size = 10.0 ** math.floor(math.log10(max(self.value() / 2, 1e-3)))
            self.setValue(self.value() + steps * size)


class _WheelOnlyWithFocus(QObject):
    """Scrolling a panel must not change the fields that pass under the pointer."""

    def eventFilter(self, watched: Any, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.hasFocus():
            event.ignore()
            return True
        return False


def number_field(about: Number) -> Any:
    field: Any = QSpinBox() if isinstance(about.low, int) else _RealField(decimals=14)
    field.setRange(about.low, about.high)
    field.setKeyboardTracking(False)
    return _described(field, about.title, about.explanation)


def _described(field: Any, title: str, explanation: str) -> Any:
    field.setToolTip(tip(explanation))
    field.setAccessibleName(title)
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    field.installEventFilter(_WheelOnlyWithFocus(field))
    return field


class SettingsForm(QWidget):
    """A field for each described setting. `edited` fires only for the user's own changes."""

    edited = Signal(object, str)  # the changed value by name; a title for Undo

    def __init__(self, described: Mapping[str, Number]) -> None:
        super().__init__()
        self.fields = {name: number_field(about) for name, about in described.items()}
        self.setLayout(form(*((described[name].title, f) for name, f in self.fields.items())))
        for name, field in self.fields.items():
            title = f"Change {described[name].title}"
            field.valueChanged.connect(lambda v, n=name, t=title: self.edited.emit({n: v}, t))

    def show_values(self, values: Mapping[str, Any]) -> None:
        for name, field in self.fields.items():
            set_quietly(field, values[name])


def set_quietly(field: Any, value: Any) -> None:
    """Show a value without signalling an edit, or disturbing one that is being typed."""
    if field.value() != value:
        with QSignalBlocker(field):
            field.setValue(value)
