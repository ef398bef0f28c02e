"""Light and dark colours, for Qt's widgets and for the plots."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontInfo, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

CHOICES = ("System", "Light", "Dark")


@dataclass(frozen=True)
class Theme:
    window: str
    base: str
    canvas: str
    line: str
    text: str
    muted: str
    accent: str
    on_accent: str
    warning: str
    error: str
    series: tuple[str, ...]  # colour-blind-safe, for curves


LIGHT = Theme(
    window="#f3f4f6",
    base="#ffffff",
    canvas="#e2e4e8",
    line="#cdd1d8",
    text="#1b1f24",
    muted="#59616c",
    accent="#0b6bb5",
    on_accent="#ffffff",
    warning="#9a6200",
    error="#c0321f",
    series=("#0072b2", "#d55e00", "#009e73", "#aa4499", "#b08900", "#3a9fd8", "#555555", "#882255"),
)
DARK = Theme(
    window="#25282d",
    base="#1b1d21",
    canvas="#131417",
    line="#41464e",
    text="#e6e8eb",
    muted="#a0a7b1",
    accent="#56b4e9",
    on_accent="#0c1a24",
    warning="#e6a935",
    error="#ff8270",
    series=("#56b4e9", "#e69f00", "#2fbf94", "#cc79a7", "#f0e442", "#ff7a45", "#bbbbbb", "#9d8cff"),
)
_current = LIGHT


def current() -> Theme:
    return _current


def _chosen_theme(choice: str) -> Theme:
    if choice == "Light":
        return LIGHT
    if choice == "Dark":
        return DARK
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return DARK if system_is_dark else LIGHT


def apply(choice: str) -> None:
    """Switch to one of CHOICES. Widgets that paint themselves get Qt's PaletteChange event."""
    global _current
    _current = _chosen_theme(choice)
    if QApplication.style().name() != "fusion":  # setting it polishes every widget again
        QApplication.setStyle("Fusion")
    QApplication.setPalette(_palette(_current))


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    button = QColor(theme.window).lighter(135 if theme is DARK else 102)
    palette = QPalette(button, QColor(theme.window))
    text_roles = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    colours = dict.fromkeys(text_roles, theme.text) | {
        role.Base: theme.base,
        role.ToolTipBase: theme.base,
        role.AlternateBase: theme.window,
        role.PlaceholderText: theme.muted,
        role.Highlight: theme.accent,
        role.Accent: theme.accent,
        role.Link: theme.accent,
        role.HighlightedText: theme.on_accent,
    }
    for colour_role, colour in colours.items():
        palette.setColor(colour_role, QColor(colour))
    faded = QColor(theme.text)
    faded.setAlpha(100)
    for text_role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, text_role, faded)
    return palette


def tint(colour: str, alpha: int) -> str:
    """A "#rrggbb" colour with an opacity from 0 to 255, as style sheets write it."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {alpha})"


def _over(colour: str, background: str, share: float) -> str:
    """An opaque mixture of two "#rrggbb" colours."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(background[1:]), strict=True)
    return "#" + bytes(round(share * top + (1 - share) * below) for top, below in pairs).hex()


def style_sheet() -> str:
    """The current theme's style sheet. Widgets choose a look through their `role` property."""
    sheet = _notice_rules(_current)
    if _current is DARK:
        sheet += _outline_rules(_current)
    return sheet + _widget_rules(_current)


def _notice_rules(theme: Theme) -> str:
    colours = {"info": theme.accent, "warning": theme.warning, "error": theme.error}
    return "".join(
        f'QFrame[role="{level}"] {{ background: {_over(colour, theme.window, share=0.16)}; '
        f"border: none; border-left: 3px solid {colour}; }}"
        for level, colour in colours.items()
    )


def _outline_rules(theme: Theme) -> str:
    """Fusion outlines these in a darker shade of the window, which a dark theme cannot show."""
    return f"""
        QCheckBox::indicator:unchecked {{ border: 1px solid {theme.muted}; border-radius: 2px;
            width: 12px; height: 12px; background: {theme.base}; }}
        QCheckBox::indicator:unchecked:focus {{ border-color: {theme.accent}; }}
        QCheckBox::indicator:unchecked:disabled {{ border-color: {theme.line}; }}
        QMenu {{ border: 1px solid {theme.line}; }}
    """


def _widget_rules(theme: Theme) -> str:
    lead_size = 1.15 * QFontInfo(QApplication.font()).pointSizeF()
    return f"""
        QLabel[role="heading"] {{ color: {theme.muted}; font-weight: 600; padding-top: 4px; }}
        QLabel[role="lead"] {{ font-size: {lead_size:.1f}pt; font-weight: 600; }}
        QLabel[role="muted"] {{ color: {theme.muted}; }}
        QLabel[role="caution"] {{ color: {theme.warning}; }}
        QLabel[role="title"] {{ font-size: 17pt; font-weight: 600; }}
        QFrame[role="drop"] {{ border: 2px dashed {theme.line}; border-radius: 12px;
            background: {theme.base}; }}
        QPushButton[role="primary"] {{ background: {theme.accent}; color: {theme.on_accent};
            border: 2px solid {theme.accent}; border-radius: 4px; padding: 4px 14px;
            font-weight: 600; }}
        QPushButton[role="primary"]:hover, QPushButton[role="primary"]:focus {{
            border-color: {theme.text}; }}
        QPushButton[role="primary"]:disabled {{ background: {theme.line};
            border-color: {theme.line}; color: {theme.muted}; }}
        QFrame[role="floating"], QToolButton[role="floating"] {{ background: {theme.window};
            border: 1px solid {theme.line}; border-radius: 4px; }}
        QToolButton[role="floating"] {{ padding: 2px 4px; }}
        QToolButton[role="floating"]:hover, QToolButton[role="floating"]:focus,
        QToolButton[role="floating"]:checked {{ border-color: {theme.accent}; }}
        QPushButton:checked {{ background: {tint(theme.accent, 56)};
            border: 1px solid {theme.accent}; border-radius: 3px; padding: 3px; }}
        QListWidget, QListView[role="files"] {{ border: none; background: {theme.window}; }}
        QListWidget::item, QListView[role="files"]::item {{
            padding: 3px 4px; border-radius: 4px; }}
        QListWidget::item:selected, QListView[role="files"]::item:selected {{
            background: {tint(theme.accent, 56)}; color: {theme.text}; }}
        QSplitter::handle {{ background: {theme.line}; }}
        QWidget[role="top"] {{ border-bottom: 1px solid {theme.line}; }}
        QScrollArea {{ border: none; }}
        QTabBar::tab {{ padding: 7px 16px; border: none; border-bottom: 2px solid transparent;
            color: {theme.muted}; }}
        QTabBar::tab:selected {{ color: {theme.text}; border-bottom-color: {theme.accent}; }}
        QTabBar::tab:focus {{ background: {tint(theme.accent, 36)}; }}
        QStatusBar {{ border-top: 1px solid {theme.line}; color: {theme.muted}; }}
    """
