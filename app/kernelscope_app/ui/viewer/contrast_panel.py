"""The viewer's controls for each channel: show or hide, colour, and black and white levels."""

import functools
import math

from PySide6.QtCore import QEvent, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import (
    QColorDialog,
    QDoubleSpinBox,
    QFrame,
    QListWidgetItem,
    QSizePolicy,
    QWidget,
)

from kernelscope.data.image import Image
from kernelscope.render.channels import auto_levels, sample_values
from kernelscope.render.colouring import hex_colour
from kernelscope_app.ui.viewer.levels_bar import LevelsBar
from kernelscope_app.ui.viewer.looks import Looks
from kernelscope_app.ui.widgets.basic import (
    ElidedList,
    add_action,
    button,
    column,
    label,
    menu_button,
    row,
    swatch,
    tip,
)

_COLOURS = {
    "Grey": (255, 255, 255),
    "Green": (0, 255, 0),
    "Magenta": (255, 0, 255),
    "Cyan": (0, 255, 255),
    "Yellow": (255, 255, 0),
    "Red": (255, 0, 0),
    "Blue": (0, 0, 255),
}
_WIDTH = 272
_MOST_ROWS = 6
_LARGEST_LEVEL = 1e38  # what float32 holds
_ALL = "All channels"


def _level_field(name: str, about: str) -> QDoubleSpinBox:
    field = QDoubleSpinBox()
    field.setKeyboardTracking(False)
    field.setAccessibleName(name)
    field.setToolTip(tip(about))
    field.setRange(-_LARGEST_LEVEL, _LARGEST_LEVEL)
    field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return field


def _is_escape(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape


class ContrastPanel(QFrame):
    """A list of the channels, if there are several, over the controls for the chosen one."""

    dismissed = Signal()

    def __init__(self, parent: QWidget, looks: Looks) -> None:
        super().__init__(parent)
        self._looks = looks
        self._image: Image | None = None
        self._list = ElidedList("Shown channels")
        self._list.setToolTip(tip("Tick to show a channel. Double-click to show it alone."))
        self._bar = LevelsBar()
        self._black = _level_field("Black", "Raw values up to this are shown as black.")
        self._white = _level_field("White", "Raw values from this up are shown at their brightest.")
        self._colour = menu_button("Colour", "The colour in which this channel is shown.")
        for name, colour in _COLOURS.items():
            choose = functools.partial(self._change, colour=colour)
            add_action(self._colour.menu(), name, choose).setIcon(swatch(hex_colour(colour)))
        add_action(self._colour.menu(), "Other…", self._ask_for_colour)
        auto = button("Auto", self._auto, "Stretch the levels over this image's values.")
        reset = button("Reset", self._reset, "Back to the colour and levels that it opened with.")
        fields = row(label("Black"), (self._black, 1), label("White"), (self._white, 1))
        note = label("For display only: no result changes.", role="muted")
        buttons = row(self._colour, auto, reset)
        self.setLayout(column(self._list, self._bar, fields, buttons, note, margin=8))
        self.setProperty("role", "floating")
        self.setAccessibleName("Contrast and colour")
        self.setFixedWidth(_WIDTH)
        self._list.currentRowChanged.connect(self._on_choice)
        self._list.itemChanged.connect(self._on_tick)
        self._list.itemDoubleClicked.connect(self._show_alone)
        self._bar.moved.connect(self._set_levels)
        self._black.valueChanged.connect(self._on_black)
        self._white.valueChanged.connect(self._on_white)
        looks.changed.connect(self._show_looks)

    def show_image(self, image: Image | None) -> None:
        if image is self._image:
            return
        self._image = image
        if image is None:
            return
        names = list(image.channel_names)
        if len(names) > 1:
            names.append(_ALL)
        if names != [self._list.item(index).text() for index in range(self._list.count())]:
            self._list_channels(names, together=image.is_colour and image.pixels.itemsize == 1)
        self._on_choice()

    def _list_channels(self, names: list[str], together: bool) -> None:
        """A photograph starts with its channels `together`, which keeps its hues."""
        row_height = self.fontMetrics().height() + 8
        with QSignalBlocker(self._list):
            self._list.clear()
            self._list.addItems(names)
            for index in range(len(names)):
                self._list.item(index).setSizeHint(QSize(0, row_height))
            self._list.setCurrentRow(len(names) - 1 if together else 0)
        self._list.setVisible(len(names) > 1)
        self._list.setFixedHeight(row_height * min(len(names), _MOST_ROWS) + 4)
        self.layout().activate()  # type: ignore[union-attr]
        self.adjustSize()

    def _channels_in(self, list_row: int) -> list[int]:
        count = len(self._image.channel_names) if self._image else 0
        return [list_row] if list_row < count else list(range(count))

    def _chosen(self) -> list[int]:
        return self._channels_in(max(self._list.currentRow(), 0))

    def _levels(self) -> tuple[float, float]:
        assert self._image
        looks = self._looks.of(self._image)
        chosen = [looks[channel] for channel in self._chosen()]
        return min(look.black for look in chosen), max(look.white for look in chosen)

    def _on_choice(self) -> None:
        if self._image is not None:
            values = sample_values(self._image, self._chosen())
            self._bar.show_values(values, is_whole=self._image.pixels.dtype.kind != "f")
            self._colour.setEnabled(len(self._chosen()) == 1)
            self._show_looks()

    def _show_looks(self) -> None:
        if self._image is None:
            return
        looks = self._looks.of(self._image)
        states = [look.shown for look in looks]
        with QSignalBlocker(self._list):
            for channel, look in enumerate(looks):
                self._list.item(channel).setIcon(swatch(hex_colour(look.colour)))
            for index, shown in zip(
                range(self._list.count()), [*states, all(states)], strict=False
            ):
                state = Qt.CheckState.Checked if shown else Qt.CheckState.Unchecked
                self._list.item(index).setCheckState(state)
        black, white = self._levels()
        self._bar.show_levels(black, white)
        digit = math.floor(math.log10(white - black)) - 2  # that of a step
        is_whole = self._image.pixels.dtype.kind != "f"
        for field, level in ((self._black, black), (self._white, white)):
            with QSignalBlocker(field):
                field.setDecimals(0 if is_whole else max(1 - digit, 0))
                field.setSingleStep(10.0 ** (max(digit, 0) if is_whole else digit))
                field.setValue(level)

    def _change(self, **fields: object) -> None:
        if self._image is not None:
            self._looks.change(self._image, self._chosen(), **fields)

    def _set_levels(self, black: float, white: float) -> None:
        if black < white:
            self._change(black=black, white=white)
        else:  # a level so large that a step from it is lost
            self._show_looks()

    def _on_black(self, black: float) -> None:
        white = self._levels()[1]
        self._set_levels(black, white if black < white else black + self._black.singleStep())

    def _on_white(self, white: float) -> None:
        black = self._levels()[0]
        self._set_levels(black if black < white else white - self._white.singleStep(), white)

    def _auto(self) -> None:
        """Separate measurements each get their own levels, and a photograph's colours one pair."""
        image = self._image
        assert image
        groups = [self._chosen()] if image.is_colour else [[each] for each in self._chosen()]
        for channels in groups:
            if levels := auto_levels(sample_values(image, channels)):
                self._looks.change(image, channels, black=levels[0], white=levels[1])

    def _reset(self) -> None:
        assert self._image
        self._looks.reset(self._image, self._chosen())

    def _on_tick(self, item: QListWidgetItem) -> None:
        assert self._image
        shown = item.checkState() == Qt.CheckState.Checked
        self._looks.change(self._image, self._channels_in(self._list.row(item)), shown=shown)

    def _show_alone(self, item: QListWidgetItem) -> None:
        assert self._image
        self._looks.change(self._image, range(len(self._image.channel_names)), shown=False)
        self._looks.change(self._image, self._channels_in(self._list.row(item)), shown=True)

    def _ask_for_colour(self) -> None:
        assert self._image
        dialog = QColorDialog(QColor(*self._looks.of(self._image)[self._chosen()[0]].colour), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(lambda colour: self._change(colour=colour.getRgb()[:3]))
        dialog.open()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and _is_escape(event):
            event.accept()  # here it closes the panel, and does not stop a run
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if _is_escape(event):
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)
