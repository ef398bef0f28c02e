"""Where the canvas's panes lie, with the heading and the buttons that choose among them."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QSplitter, QToolButton, QWidget

from kernelscope.data.tables.origins import Origins
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, flat_button, row, tip
from kernelscope_app.ui.workspaces.embed.image_pane import ImagePane
from kernelscope_app.ui.workspaces.embed.maps_pane import MapsPane
from kernelscope_app.ui.workspaces.embed.rows_pane import RowsPane

_ACROSS = Qt.Orientation.Horizontal
_DOWN = Qt.Orientation.Vertical


def _toggle(text: str, about: str) -> QToolButton:
    button = flat_button(text)
    button.setCheckable(True)
    button.setToolTip(tip(about))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def _splitter(first: QWidget, second: QWidget) -> QSplitter:
    splitter = QSplitter(childrenCollapsible=False, handleWidth=3)
    splitter.addWidget(first)
    splitter.addWidget(second)
    return splitter


def _share(splitter: QSplitter, orientation: Qt.Orientation, first: float) -> None:
    splitter.setOrientation(orientation)
    splitter.setSizes([round(10_000 * first), round(10_000 * (1 - first))])


class Arrangement(QWidget):
    """One map lies beside the rows, and two above them. The image shares the rows' room."""

    def __init__(self, maps: MapsPane, rows: RowsPane, image: ImagePane) -> None:
        super().__init__()
        self._maps, self._rows, self._image = maps, rows, image
        self._map_count = 0
        self._has_pictures = False
        self._has_parts = False
        self._shows_image = {True: True, False: False}  # for tables of parts, and of whole pictures
        self._shared_for: int | None = None  # the count of maps; until it changes, drags stay
        self._sentence = ElidedLabel(role="lead")
        self._remark = ElidedLabel(role="muted")  # keeps its line, so that labelling moves nothing
        about = "Show pictures on the map at any zoom, and not only on zooming in."
        self._thumbnails = _toggle("Thumbnails", about)
        self._gallery = _toggle("Gallery", "List the rows as pictures.")
        self._table = _toggle("Table", "List the rows with their columns.")
        self._in_image = _toggle("Image", "Show the current row in its image.")
        self._gallery.setChecked(True)
        lists = QButtonGroup(self)
        lists.addButton(self._gallery)
        lists.addButton(self._table)
        self._beside_maps = _splitter(rows, image)
        self._all = _splitter(maps, self._beside_maps)
        image.setMinimumSize(120, 90)
        buttons = row(self._thumbnails, self._gallery, self._table, self._in_image, spacing=2)
        heading = column(row((self._sentence, 1), buttons), self._remark, spacing=0)
        heading.setContentsMargins(6, 3, 4, 2)
        self.setLayout(column(heading, (self._all, 1), spacing=0))
        self._gallery.toggled.connect(self._arrange)
        self._in_image.clicked.connect(self._choose_image)
        for scatter in maps.scatters:
            self._thumbnails.toggled.connect(scatter.show_thumbnails_always)
        self._arrange()

    def show_heading(self, sentence: str, remark: str) -> None:
        self._sentence.setText(sentence)
        self._remark.setText(remark)

    def make_room_for_maps(self, count: int) -> None:
        self._map_count = count
        self._arrange()

    def make_room_for_pictures(self, origins: Origins | None) -> None:
        self._has_pictures = origins is not None
        self._has_parts = origins is not None and origins.boxes is not None
        self._arrange()

    def _choose_image(self, shown: bool) -> None:
        self._shows_image[self._has_parts] = shown
        self._arrange()

    def _arrange(self) -> None:
        for button in (self._gallery, self._table, self._in_image):
            button.setVisible(self._has_pictures)
        self._thumbnails.setVisible(self._has_pictures and self._map_count > 0)
        self._in_image.setChecked(self._shows_image[self._has_parts])
        self._maps.setVisible(self._map_count > 0)
        self._rows.use_gallery(self._has_pictures and self._gallery.isChecked())
        self._image.setVisible(self._has_pictures and self._in_image.isChecked())
        if self._shared_for != self._map_count:
            self._shared_for = self._map_count
            if self._map_count == 1:
                _share(self._all, _ACROSS, first=0.47)
                _share(self._beside_maps, _DOWN, first=0.58)
            else:
                _share(self._all, _DOWN, first=0.6)
                _share(self._beside_maps, _ACROSS, first=0.58)
