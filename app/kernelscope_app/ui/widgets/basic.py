"""Small widgets and layouts that every part of the window uses."""

import html
from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QKeySequence, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QBoxLayout,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QListWidget,
    QMenu,
    QPushButton,
    QScrollArea,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

STRETCH = None  # as a part of a row or column: empty space that takes up the slack
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
_SWATCH_SIDE = 12


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Plain text: Qt would otherwise render a name such as '<b>' as markup."""
    widget = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setText(text)
    widget.setIndent(0)
    widget.setProperty("role", role)
    return widget


def tip(text: str) -> str:
    """Plain text as a tooltip, which Qt wraps only if it is markup."""
    if not text:
        return ""
    markup = html.escape(text).replace("\n", "<br>")
    return f"<qt>{markup}</qt>"


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(_SWATCH_SIDE, _SWATCH_SIDE)
    pixmap.fill(QColor(colour))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or a selected row would tint it
    return icon


def no_mnemonic(text: str) -> str:
    """Keep Qt from reading an ampersand as the mark of a shortcut key."""
    return text.replace("&", "&&")


def button(
    text: str, action: Callable[[], object] | None = None, about: str = "", role: str = ""
) -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip(about))
    widget.setProperty("role", role)
    if action:
        widget.clicked.connect(lambda: action())
    return widget


def menu_button(text: str, about: str) -> QPushButton:
    widget = button(text, about=about)
    widget.setMenu(QMenu(widget))
    return widget


def add_action(owner: QWidget, text: str, action: Callable[[], object], *keys: Any) -> QAction:
    """Add an action to a menu, or to the context menu of another widget."""
    item = QAction(text, owner)
    owner.addAction(item)
    item.setShortcuts([QKeySequence(key) for key in keys])
    item.triggered.connect(lambda: action())
    return item


def flat_button(text: str) -> QToolButton:
    widget = QToolButton(autoRaise=True)
    widget.setText(text)
    return widget


def _filled(layout: QBoxLayout, parts: Iterable[Part], margin: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


def row(*parts: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Parts side by side. Each is a widget or layout, a pair of one and its stretch, or STRETCH."""
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, spacing)


def form(*rows: tuple[str, QWidget]) -> QFormLayout:
    layout = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setContentsMargins(0, 0, 0, 0)
    for title, field in rows:
        field.setAccessibleName(title)
        layout.addRow(title, field)
        layout.labelForField(field).setToolTip(field.toolTip())
    return layout


def panel(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


class SideFrame(QWidget):
    """A side panel: sections that scroll, over a row of buttons that stays."""

    def fill(self, sections: Iterable[Part], *buttons: QPushButton) -> None:
        area = QScrollArea(widgetResizable=True)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setWidget(panel(column(*sections, STRETCH, margin=10, spacing=10)))
        actions = row(*((widget, 1) for widget in buttons), margin=10)
        self.setLayout(column((area, 1), actions, spacing=0))
        self.setMinimumWidth(264)


def slider(name: str, about: str, maximum: int, page: int) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setAccessibleName(name)
    widget.setToolTip(tip(about))
    widget.setMaximum(maximum)
    widget.setPageStep(page)
    return widget


class ElidedList(QListWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)


class ElidedLabel(QLabel):
    """One line that is cut short to fit, with the whole text as its tooltip."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def paintEvent(self, _event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, text)


def captioned(text: str, view: QWidget) -> QBoxLayout:
    caption = ElidedLabel(role="muted")
    caption.setText(text)
    return column(caption, (view, 1), spacing=2)


class Fold(QWidget):
    """A section that starts folded away."""

    def __init__(self, title: str, content: QLayout) -> None:
        super().__init__()
        self.toggle = flat_button(title)
        self.toggle.setCheckable(True)
        self.toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.toggle.setIconSize(QSize(10, 10))
        self._body = panel(content)
        self.setLayout(column(self.toggle, self._body))
        self.toggle.toggled.connect(self._set_unfolded)
        self._set_unfolded(False)

    def _set_unfolded(self, shown: bool) -> None:
        self.toggle.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)
        self._body.setVisible(shown)
