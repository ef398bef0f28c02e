"""The buttons and keys for judging found boxes."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPushButton, QWidget

from kernelscope_app.ui.widgets.basic import ElidedLabel, button, row


def on_key(owner: QWidget, key: str, action: Callable[[], object]) -> None:
    """The key works anywhere in the window, while `owner` is shown."""
    QShortcut(QKeySequence(key), owner, autoRepeat=False).activated.connect(action)


class ReviewBar(QWidget):
    accepted = Signal()
    rejected = Signal()
    all_accepted = Signal()
    next_asked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._left = ElidedLabel()
        accept = "Keep the selected found box, and select the least certain of the rest."
        reject = "Teach that the selected found box is wrong, and select the next."
        self._verdicts = [
            self._button("Accept (A)", "A", accept, self.accepted.emit),
            self._button("Reject (R)", "R", reject, self.rejected.emit),
            self._button(
                "Accept All", "Shift+A", "Keep every dashed box (Shift+A)", self.all_accepted.emit
            ),
        ]
        go_on = "Go to the unfinished image that the detector is least sure of."
        next_image = self._button("Least Sure Image (N)", "N", go_on, self.next_asked.emit)
        self.setLayout(row((self._left, 1), *self._verdicts, next_image, margin=5))

    def _button(self, text: str, key: str, about: str, action: Callable[[], None]) -> QPushButton:
        widget = button(text, action, about=about)
        on_key(self, key, widget.click)
        return widget

    def show_offered(self, count: int | None) -> None:
        """None while no found boxes are shown."""
        text = f"{count:,} to review" if count else "Nothing to review"
        self._left.setText("" if count is None else text)
        for each in self._verdicts:
            each.setEnabled(bool(count))
