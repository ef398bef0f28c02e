"""A right click on a box removes it. Anywhere else it opens the viewer's menu."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QContextMenuEvent, QMouseEvent

from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.workspaces.locate.box_tool import BoxTool

_PRESSES = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)


class RightClick(QObject):
    def __init__(self, viewer: ImageViewer) -> None:
        super().__init__(viewer)
        self._viewer = viewer
        self._was_on_box = False
        viewer.viewport().installEventFilter(self)

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QContextMenuEvent):  # follows the press or the release, by platform
            return self._was_on_box and event.reason() == QContextMenuEvent.Reason.Mouse
        if not isinstance(event, QMouseEvent) or event.button() != Qt.MouseButton.RightButton:
            return False
        if event.type() in _PRESSES:
            viewer = self._viewer
            point = viewer.box.mapSceneToView(viewer.mapToScene(event.position().toPoint()))
            self._was_on_box = isinstance(viewer.tool, BoxTool) and viewer.tool.remove_at(point)
        return self._was_on_box
