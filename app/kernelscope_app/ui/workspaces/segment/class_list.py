"""The painted classes, and what is done with them."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QCheckBox, QColorDialog, QListWidgetItem, QWidget

from kernelscope.core.notices import counted
from kernelscope.segmentation.classes.model import ClassStyle, default_style
from kernelscope.segmentation.settings import COUNTING, PAINTING, REUSING
from kernelscope_app.state.operations.segment_pools import Pool
from kernelscope_app.state.sections import SegmentSection
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    ElidedList,
    column,
    flat_button,
    label,
    no_mnemonic,
    row,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group

_MOST_ROWS = 5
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
        self._list = ElidedList("Classes")
        self._list.setIconSize(QSize(16, 16))
        self._list.setToolTip(tip("Keys 1 to 9 choose a class. Double-click or F2 renames it."))
        self._list.itemChanged.connect(self._rename, Qt.ConnectionType.DirectConnection)
        self._list.currentRowChanged.connect(self.chosen_changed)
        add = flat_button("Add")
        add.clicked.connect(self._add)
        self._remove = flat_button("Remove")
        self._remove.clicked.connect(lambda: self.removed.emit(self.chosen))
        recolour = flat_button("Colour…")
        recolour.clicked.connect(self._pick_colour)
        self._learn = QCheckBox("Learn a metric from the strokes")
        self._learn.setToolTip(tip(SegmentSection.declared()["metric"].help))
        self._learn.clicked.connect(self._on_learn)
        self._count = QCheckBox()
        self._count.setToolTip(
            tip("Split the chosen class into connected objects, and measure each.")
        )
        self._count.clicked.connect(self._on_count)
        self._painting = SettingsForm(in_group(PAINTING, SegmentSection))
        self._counting = SettingsForm(in_group(COUNTING, SegmentSection))
        self._reusing = SettingsForm(in_group(REUSING, SegmentSection))
        self._sharing = label(role="muted")
        self._sharing.setToolTip(
            tip("A stroke on any of these planes or images teaches the classes of all of them.")
        )
        for each in (self._painting, self._counting, self._reusing):
            each.edited.connect(self.edited)
        title = label("Classes", role="heading")
        heading = row(title, STRETCH, add, self._remove, recolour, spacing=0)
        parts = (heading, self._list, self._sharing, self._count, self._counting, self._learn)
        self.setLayout(column(*parts, self._painting, self._reusing, spacing=4))

    @property
    def chosen(self) -> int:
        return list(self.styles)[max(0, self._list.currentRow())] if self.styles else 1

    def choose_row(self, place: int) -> None:
        if place < self._list.count():
            self._list.setCurrentRow(place)

    def _on_learn(self, on: bool) -> None:
        self.edited.emit({"metric": "learned" if on else "plain"}, "Learn Metric")

    def _on_count(self, on: bool) -> None:
        self.edited.emit({"objects": self.chosen if on else None}, "Count Objects")

    def show_classes(
        self, styles: dict[int, ClassStyle], section: SegmentSection, object_count: int | None
    ) -> None:
        if styles != self.styles:
            self._list_classes(styles)
        spec = section.spec
        chosen = spec.counting.objects
        names = [style.name for i, style in styles.items() if chosen in (i, style.name)]
        text = "Count this class's objects"
        if names:
            name = self.fontMetrics().elidedText(names[0], Qt.TextElideMode.ElideRight, 90)
            text = f"Objects of '{no_mnemonic(name)}'"
            if object_count is not None:
                text += f": {object_count:,}"
        self._count.setText(text)
        self._count.setChecked(bool(names))
        self._counting.setVisible(bool(names))
        self._remove.setEnabled(len(styles) > 2)
        self._learn.setChecked(spec.painting.learns_metric(spec.solve.features))
        for each in (self._learn, self._painting):  # saved classes bring their own model
            each.setEnabled(section.classes is None)
        for each in (self._painting, self._counting, self._reusing):
            each.show_settings(section)

    def show_pool(self, pool: Pool | None) -> None:
        self._sharing.setVisible(pool is not None and max(pool.images, pool.painted_planes) > 1)
        if pool and pool.images > 1:
            images = counted(pool.images, "image")
            self._sharing.setText(f"Shared by {images}, {pool.painted_images:,} painted")
        elif pool:
            self._sharing.setText(f"Painted on {counted(pool.painted_planes, 'plane')}")

    def _list_classes(self, styles: dict[int, ClassStyle]) -> None:
        place = self._list.currentRow() if self.styles else 1  # at first, the object
        self.styles = styles
        with QSignalBlocker(self._list):
            # Items are kept, since one of them may be signalling its edit right now.
            while self._list.count() > len(styles):
                self._list.takeItem(self._list.count() - 1)
            self._list.addItems([""] * (len(styles) - self._list.count()))
            for index, style in enumerate(styles.values()):
                self._draw(self._list.item(index), style)
            self._list.setCurrentRow(min(place, len(styles) - 1))
        self._list.setFixedHeight(self._list.sizeHintForRow(0) * min(len(styles), _MOST_ROWS) + 4)

    @staticmethod
    def _draw(item: QListWidgetItem, style: ClassStyle) -> None:
        swatch = QPixmap(28, 28)
        swatch.fill(QColor(style.colour))
        icon = QIcon(swatch)
        icon.addPixmap(swatch, QIcon.Mode.Selected)
        item.setIcon(icon)
        item.setText(style.name)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)

    def _restyle(self, class_id: int, title: str, **change: str) -> None:
        style = self.styles.get(class_id, default_style(class_id))._replace(**change)
        self.edited.emit(as_values(self.styles | {class_id: style}), title)

    def _add(self) -> None:
        self._restyle(max(self.styles) + 1, "Add Class")
        self._list.setCurrentRow(len(self.styles) - 1)

    def _rename(self, item: QListWidgetItem) -> None:
        class_id = list(self.styles)[self._list.row(item)]
        name = item.text().strip()
        if name and all(style.name != name for style in self.styles.values()):
            self._restyle(class_id, "Rename Class", name=name)
        with QSignalBlocker(self._list):
            item.setText(self.styles[class_id].name)

    def _pick_colour(self) -> None:
        class_id = self.chosen
        dialog = QColorDialog(QColor(self.styles[class_id].colour), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(
            lambda c: self._restyle(class_id, "Change Colour", colour=c.name())
        )
        dialog.open()
