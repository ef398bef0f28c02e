"""An image viewer with what a stack needs around it."""

from numpy.typing import NDArray
from PySide6.QtWidgets import QWidget

from kernelscope_app.state.document import Item
from kernelscope_app.state.session import Session
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.basic import column


class StackView(QWidget):
    def __init__(self, viewer: ImageViewer, session: Session) -> None:
        super().__init__()
        self.viewer = viewer
        self._session = session
        self.setLayout(column(viewer))

    def show_item(self, item: Item | None) -> None:
        self._item = item

    def show_labels(self, labels: NDArray | None, z_step: float | None = None) -> None:
        self._labels = labels
