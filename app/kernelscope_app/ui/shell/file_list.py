"""The open files, each with a thumbnail and its state."""

from collections.abc import Callable

from PySide6.QtCore import QRect, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QListWidgetItem, QStyle

from kernelscope_app.state.document import Document, OpenFile
from kernelscope_app.ui.shell.workspace import FileStatus
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import ElidedList, tip
from kernelscope_app.ui.widgets.pictures import as_qimage
from kernelscope_resources import TABLE_ICON

_ICON = 40


class FileList(ElidedList):
    def __init__(self, document: Document) -> None:
        super().__init__("Open files")
        self._document = document
        self._files: tuple[OpenFile, ...] = ()
        self._drawn: dict[int, tuple] = {}
        self.setIconSize(QSize(_ICON, _ICON))
        self.setUniformItemSizes(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.currentRowChanged.connect(self._select)

    def _select(self, index: int) -> None:
        if index >= 0:
            self._document.select(self._files[index].id)

    def refresh(self, status_of: Callable[[OpenFile], FileStatus]) -> None:
        with QSignalBlocker(self):
            if self._files != self._document.files:
                self._files, self._drawn = self._document.files, {}
                self.clear()
                self.addItems([""] * len(self._files))
            for index, file in enumerate(self._files):
                status = status_of(file)
                drawn = status.text, status.failed, id(status.thumbnail)
                if self._drawn.get(file.id) != drawn:
                    self._drawn[file.id] = drawn
                    self._draw(self.item(index), file, status)
            if current := self._document.current:
                self.setCurrentRow(self._files.index(current))

    def _draw(self, item: QListWidgetItem, file: OpenFile, status: FileStatus) -> None:
        item.setText(f"{file.path.name}\n{status.text}")
        item.setToolTip(tip(str(file.path)))
        item.setIcon(
            QIcon(str(TABLE_ICON))
            if file.kind == "table" and not status.failed
            else self._icon(status)
        )

    def _icon(self, status: FileStatus) -> QIcon:
        if status.failed:
            return self.style().standardIcon(QStyle.StandardPixmap.SP_MessageBoxCritical)
        if status.thumbnail is None:
            pixmap = QPixmap(2 * _ICON, 2 * _ICON)
            pixmap.fill(QColor(theme.current().line))
        else:
            picture = as_qimage(status.thumbnail)
            square = QRect(0, 0, *[min(picture.width(), picture.height())] * 2)
            square.moveCenter(picture.rect().center())
            smooth = Qt.TransformationMode.SmoothTransformation
            pixmap = QPixmap.fromImage(picture.copy(square).scaledToWidth(2 * _ICON, smooth))
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)
        return icon
