"""Fields whose choices or hints come from the shown image."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QLineEdit

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Setting
from kernelscope_app.ui.widgets.basic import tip

Channel = str | int | None


class ChannelField(QComboBox):
    edited = Signal(object, str)  # the changed value by name; a title for Undo

    def __init__(self, setting: Setting, about: str) -> None:
        super().__init__()
        self.setting = setting
        self._values: list[Channel] = []
        self.setToolTip(tip(about))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.currentIndexChanged.connect(self._announce)

    def _announce(self, index: int) -> None:
        self.edited.emit({self.setting.name: self._values[index]}, "Change Channel")

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()

    def show_channels(self, names: Sequence[str], chosen: Channel, unset: str) -> None:
        """A chosen channel that this image lacks stays listed, so that it can be changed."""
        values: list[Channel] = list(dict.fromkeys([None, *names, chosen]))
        with QSignalBlocker(self):
            if values != self._values:
                self._values = values
                self.clear()
                self.addItems([str(value) for value in values])
            self.setItemText(0, unset)
            self.setCurrentIndex(values.index(chosen))


class QuantityField(QLineEdit):
    """A length or a time. A bare number is taken in `unit`, and shown so."""

    edited = Signal(object, str)
    refused = Signal(object)  # a notice

    def __init__(self, setting: Setting, unit: str) -> None:
        super().__init__()
        self.setting = setting
        self._unit = unit
        self._shown: str | None = None
        self.setToolTip(tip(setting.help))
        self.editingFinished.connect(self._announce)

    def _announce(self) -> None:
        if not self.isModified():
            return
        typed = self.text().strip()
        if typed[-1:].isdigit():
            typed += self._unit
        self.setText(self._shown or "")
        try:
            value = self.setting.kind.checked(self.setting.title, typed) if typed else None
        except InputError as error:
            self.refused.emit(error.notice)
        else:
            self.edited.emit({self.setting.name: value}, f"Change {self.setting.title.title()}")

    def show_value(self, typed: str | None, stated: float | None, unit: str) -> None:
        self.setPlaceholderText(f"{stated:.4g} {unit}" if stated else "unknown")
        if typed != self._shown:
            self._shown = typed
            self.setText(typed or "")
