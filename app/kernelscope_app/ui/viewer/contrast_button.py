"""The button in the viewer's corner, and the panel that it opens below itself."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QToolButton, QWidget

from kernelscope.data.image import Image
from kernelscope_app.ui.viewer.looks import Looks
from kernelscope_app.ui.widgets.basic import tip

if TYPE_CHECKING:
    from kernelscope_app.ui.viewer.contrast_panel import ContrastPanel

_MARGIN = 6  # pixels
_OVERLAP = 72  # of the panel with the viewer; fixed, so that it stays put as the button widens


class ContrastButton(QToolButton):
    def __init__(self, viewer: QWidget) -> None:
        super().__init__(viewer)
        self._viewer = viewer
        self._image: Image | None = None
        self._panel: ContrastPanel | None = None  # built when it is first opened
        self.setCheckable(True)
        self.setProperty("role", "floating")
        self.setToolTip(tip("Each channel's contrast and colour, for display only."))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.toggled.connect(self._on_toggle)
        self.hide()

    def show_image(self, image: Image | None, adjusted: bool) -> None:
        """Levels carry over between images, so the button says when any are in force."""
        self._image = image
        self.setText("Contrast: adjusted" if adjusted else "Contrast")
        self.setVisible(image is not None)
        self._show_panel()

    def _on_toggle(self, is_open: bool) -> None:
        self._show_panel()
        if is_open and self._panel:
            self._panel.setFocus()
        else:
            self._viewer.setFocus()

    def showEvent(self, _event: QShowEvent) -> None:
        self._show_panel()

    def hideEvent(self, _event: QHideEvent) -> None:
        self._show_panel()

    def _show_panel(self) -> None:
        is_open = self.isChecked() and self.isVisible()
        if is_open and self._panel is None:
            from kernelscope_app.ui.viewer.contrast_panel import ContrastPanel

            # The window holds it, so that it can reach past the viewer and cover little of it.
            self._panel = ContrastPanel(self.window(), Looks.shared_by(self))
            self._panel.dismissed.connect(self.toggle)
        if self._panel:
            self._panel.show_image(self._image if is_open else None)
            self._panel.setVisible(is_open)
        self.keep_in_corner()

    def keep_in_corner(self) -> None:
        self.adjustSize()
        self.move(self._viewer.width() - _MARGIN - self.width(), _MARGIN)
        if self._panel:
            window = self.window()
            corner = self.mapTo(window, QPoint(self.width() - _OVERLAP, self.height() + _MARGIN))
            room = window.size() - self._panel.size()
            self._panel.move(min(corner.x(), room.width()), min(corner.y(), room.height()))
