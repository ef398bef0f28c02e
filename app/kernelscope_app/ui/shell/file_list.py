"""The open items, each with a thumbnail and its state. Only the rows in view are asked about."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QApplication, QListView, QStyle

from kernelscope_app.state.document import Document, Item, Kind
from kernelscope_app.ui.shell.workspace import FileStatus
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip
from kernelscope_app.ui.widgets.pictures import as_qimage
from kernelscope_resources import TABLE_ICON

_ICON = 40
Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole


def _thumbnail_icon(thumbnail: NDArray | None) -> QIcon:
    if thumbnail is None:
        pixmap = QPixmap(2 * _ICON, 2 * _ICON)
        pixmap.fill(QColor(theme.current().line))
    else:
        picture = as_qimage(thumbnail)
        side = min(picture.width(), picture.height())
        square = QRect(0, 0, side, side)
        square.moveCenter(picture.rect().center())
        smooth = Qt.TransformationMode.SmoothTransformation
        pixmap = QPixmap.fromImage(picture.copy(square).scaledToWidth(2 * _ICON, smooth))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


class _Model(QAbstractListModel):
    def __init__(self, parent: QListView, status_of: Callable[[Item], FileStatus]) -> None:
        super().__init__(parent)
        self.items: tuple[Item, ...] = ()
        self._status_of = status_of
        self._statuses: dict[int, FileStatus] = {}  # until the next `show_items`
        self._icons: dict[int, tuple[NDArray, QIcon]] = {}
        self._table_icon = QIcon(str(TABLE_ICON))

    def show_items(self, items: tuple[Item, ...]) -> None:
        self._statuses.clear()
        if items != self.items:
            self.beginResetModel()
            self.items = items
            self._icons.clear()
            self.endResetModel()

    def rowCount(self, _parent: Any = None) -> int:
        return len(self.items)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        item = self.items[index.row()]
        if role not in (Role.DisplayRole, Role.DecorationRole, Role.ToolTipRole):
            return None
        if item.id not in self._statuses:
            self._statuses[item.id] = self._status_of(item)
        status = self._statuses[item.id]
        if role == Role.ToolTipRole:  # both lines may be cut short in the list
            return tip(f"{item.path.name if item.derivation else item.path}: {status.text}")
        if role == Role.DisplayRole:
            return f"{item.path.name}\n{status.text}"
        return self._icon(item, status)

    def _icon(self, item: Item, status: FileStatus) -> QIcon:
        if status.failed:
            return QApplication.style().standardIcon(QStyle.StandardPixmap.SP_MessageBoxCritical)
        if item.kind is Kind.TABLE:
            return self._table_icon
        if status.thumbnail is None:
            return _thumbnail_icon(None)
        if item.id not in self._icons or self._icons[item.id][0] is not status.thumbnail:
            self._icons[item.id] = status.thumbnail, _thumbnail_icon(status.thumbnail)
        return self._icons[item.id][1]


class FileList(QListView):
    def __init__(self, document: Document, status_of: Callable[[Item], FileStatus]) -> None:
        super().__init__()
        self._document = document
        self._model = _Model(self, status_of)
        self._following = False
        self.setModel(self._model)
        self.setAccessibleName("Open files")
        self.setProperty("role", "files")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setIconSize(QSize(_ICON, _ICON))
        self.setUniformItemSizes(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.selectionModel().currentChanged.connect(self._select)

    def _select(self, index: Index) -> None:
        if index.isValid() and not self._following:
            self._document.select(self._model.items[index.row()].id)

    def refresh(self) -> None:
        self._following = True
        self._model.show_items(self._document.items)
        if current := self._document.current:
            index = self._model.index(self._model.items.index(current))
            if index != self.currentIndex():
                self.setCurrentIndex(index)
        self._following = False
        self.viewport().update()
