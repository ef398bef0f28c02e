"""The painted classes, and what is done with them."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QCheckBox, QColorDialog, QListWidgetItem, QWidget

from kernelscope.segmentation.classes.model import ClassStyle, default_style
from kernelscope.segmentation.settings import MIN_SIZE, PAINTING
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    ElidedList,
    column,
    flat_button,
    label,
    row,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm

FIRST_CLASSES = {1: ClassStyle("Background", "#56b4e9"), 2: ClassStyle("Object", "#e69f00")}


def as_values(styles: Mapping[int, ClassStyle]) -> dict[str, list]:
    return {"styles": [[class_id, *style] for class_id, style in styles.items()]}


class ClassList(QWidget):
    edited = Signal(object, str)  # changed values; a title for Undo
    removed = Signal(int)
    chosen_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.styles: dict[int, ClassStyle] = {}
        self.list = ElidedList("Classes")
        self.list.setIconSize(QSize(16, 16))
        self.list.setToolTip(tip("Keys 1 to 9 choose a class. Double-click or F2 renames it."))
        self.list.itemChanged.connect(self._rename, Qt.ConnectionType.DirectConnection)
        self.list.currentRowChanged.connect(self.chosen_changed)
        self.add, self.remove, self.recolour = map(flat_button, ("Add", "Remove", "Colour…"))
        self.add.clicked.connect(self._add)
        self.remove.clicked.connect(lambda: self.removed.emit(self.chosen))
        self.recolour.clicked.connect(self._pick_colour)
        self.learn, self.count = QCheckBox("Learn a metric from the strokes"), QCheckBox()
        self.learn.setToolTip(tip(PAINTING["metric"].explanation))
        self.learn.clicked.connect(
            lambda on: self.edited.emit({"metric": "learned" if on else "plain"}, "Learn Metric")
        )
        self.count.setToolTip(
            tip("Split the chosen class into connected objects, and measure each.")
        )
        self.count.clicked.connect(
            lambda on: self.edited.emit({"objects": self.chosen if on else None}, "Count Objects")
        )
        self.form = SettingsForm({"classify": PAINTING["classify"]})
        self.least = SettingsForm({"min_size": MIN_SIZE})
        for each in (self.form, self.least):
            each.edited.connect(self.edited)
        heading = row(
            label("Classes", "heading"), STRETCH, self.add, self.remove, self.recolour, spacing=0
        )
        parts = heading, self.list, self.count, self.least, self.learn, self.form
        self.setLayout(column(*parts, spacing=4))

    @property
    def chosen(self) -> int:
        return list(self.styles)[max(0, self.list.currentRow())] if self.styles else 1

    def show_classes(
        self, styles: dict[int, ClassStyle], values: Mapping, objects: int | None
    ) -> None:
        if styles != self.styles:
            place = self.list.currentRow() if self.styles else 1
            self.styles = styles
            with QSignalBlocker(self.list):
                # Items are kept, since one of them may be signalling its edit right now.
                while self.list.count() > len(styles):
                    self.list.takeItem(self.list.count() - 1)
                self.list.addItems([""] * (len(styles) - self.list.count()))
                for index, style in enumerate(styles.values()):
                    self._draw(self.list.item(index), style)
                self.list.setCurrentRow(min(place, len(styles) - 1))
            self.list.setFixedHeight(self.list.sizeHintForRow(0) * min(len(styles), 5) + 4)
        counted = next(
            (s.name for i, s in styles.items() if values["objects"] in (i, s.name)), None
        )
        found = "" if objects is None else f": {objects:,}"
        name = self.fontMetrics().elidedText(counted or "", Qt.TextElideMode.ElideRight, 90)
        self.count.setText(
            f"Objects of '{name}'{found}".replace("&", "&&")
            if counted
            else "Count this class's objects"
        )
        self.count.setChecked(counted is not None)
        self.least.setVisible(counted is not None)
        self.remove.setEnabled(len(styles) > 2)
        for each in (self.form, self.least):
            each.show_values(values)

    @staticmethod
    def _draw(item: QListWidgetItem, style: ClassStyle) -> None:
        (swatch := QPixmap(28, 28)).fill(QColor(style.colour))
        (icon := QIcon(swatch)).addPixmap(swatch, QIcon.Mode.Selected)
        item.setIcon(icon)
        item.setText(style.name)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)

    def _restyle(self, class_id: int, title: str, **change: str) -> None:
        style = self.styles.get(class_id, default_style(class_id))._replace(**change)
        self.edited.emit(as_values(self.styles | {class_id: style}), title)

    def _add(self) -> None:
        self._restyle(max(self.styles) + 1, "Add Class")
        self.list.setCurrentRow(len(self.styles) - 1)

    def _rename(self, item: QListWidgetItem) -> None:
        class_id, name = list(self.styles)[self.list.row(item)], item.text().strip()
        if name and all(style.name != name for style in self.styles.values()):
            self._restyle(class_id, "Rename Class", name=name)
        with QSignalBlocker(self.list):
            item.setText(self.styles[class_id].name)

    def _pick_colour(self) -> None:
        class_id, dialog = self.chosen, QColorDialog(QColor(self.styles[self.chosen].colour), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(
            lambda c: self._restyle(class_id, "Change Colour", colour=c.name())
        )
        dialog.open()
