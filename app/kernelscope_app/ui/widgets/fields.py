"""Input fields made from the engine's descriptions of its settings."""

import math
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QSpinBox, QWidget

from kernelscope.core.settings import Choice, Described, Number, Several
from kernelscope_app.ui.widgets.basic import column, form, tip


class _RealField(QDoubleSpinBox):
    """Takes 1e-6 and decimal commas; steps by tens over a wide range."""

    def textFromValue(self, value: float) -> str:
        return (
            f"{value:.6g}" if value >= 0.01 or value <= 0 else f"{value:.6e}".replace(".000000", "")
        )

    def valueFromText(self, text: str) -> float:
        return 0.0 if text == self.specialValueText() != "" else float(text.replace(",", "."))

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


class _ChoiceField(QComboBox):
    """With a spin box's names, so that a form treats all fields alike."""

    valueChanged = Signal(object)

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for value, title in options.items():
            self.addItem(title, value)
        self.currentIndexChanged.connect(self._announce)

    def _announce(self) -> None:
        self.valueChanged.emit(self.value())

    def value(self) -> str:
        return str(self.currentData())

    def setValue(self, value: str) -> None:
        self.setCurrentIndex(self.findData(value))


class _SeveralField(QWidget):
    valueChanged = Signal(object)

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__()
        self.boxes = {value: QCheckBox(title) for value, title in options.items()}
        self.setLayout(column(*self.boxes.values(), spacing=0))
        for box in self.boxes.values():
            box.clicked.connect(self._announce)

    def _announce(self) -> None:
        if not self.value():  # one must stay
            self.sender().toggle()  # type: ignore[attr-defined]
        self.valueChanged.emit(list(self.value()))

    def value(self) -> tuple[str, ...]:
        return tuple(value for value, box in self.boxes.items() if box.isChecked())

    def setValue(self, values: tuple[str, ...]) -> None:
        for value, box in self.boxes.items():
            box.setChecked(value in values)


def field_for(about: Number | Choice | Several) -> Any:
    if not isinstance(about, Number):
        kind = _ChoiceField if isinstance(about, Choice) else _SeveralField
        return _described(kind(about.options), about.title, about.explanation)
    field: Any = QSpinBox() if isinstance(about.low, int) else _RealField(decimals=14)
    field.setRange(about.low, about.high)
    field.setKeyboardTracking(False)
    field.setGroupSeparatorShown(isinstance(about.low, int))
    field.setMinimumWidth(64)
    return _described(field, about.title, about.explanation)


def _described(field: Any, title: str, explanation: str) -> Any:
    field.setToolTip(tip(explanation))
    field.setAccessibleName(title)
    if field.focusPolicy() == Qt.FocusPolicy.WheelFocus:
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.installEventFilter(_WheelOnlyWithFocus(field))
    return field


class SettingsForm(QWidget):
    """A field for each described setting. `edited` fires only for the user's own changes."""

    edited = Signal(object, str)  # the changed value by name; a title for Undo

    def __init__(self, described: Described, defaults: type | None = None) -> None:
        """A number whose value in `defaults` is None may be left on "auto", shown for zero."""
        super().__init__()
        self._optional = {name for name in described if getattr(defaults, name, 0) is None}
        self.fields = {name: field_for(about) for name, about in described.items()}
        self.setLayout(form(*((described[name].title, f) for name, f in self.fields.items())))
        for name, field in self.fields.items():
            title = f"Change {described[name].title}"
            field.valueChanged.connect(lambda v, n=name, t=title: self._announce(n, v, t))
            if name in self._optional:
                field.setMinimum(0)
                field.setSpecialValueText("auto")
        self._described: Mapping[str, Any] = described

    def _announce(self, name: str, value: Any, title: str) -> None:
        if name in self._optional:
            value = max(value, self._described[name].low) if value else None
        self.edited.emit({name: value}, title)

    def show_values(self, values: Mapping[str, Any]) -> None:
        for name, field in self.fields.items():
            set_quietly(field, 0 if values[name] is None else values[name])


def set_quietly(field: Any, value: Any) -> None:
    """Show a value without signalling an edit, or disturbing one that is being typed."""
    if field.value() != value:
        with QSignalBlocker(field):
            field.setValue(value)
