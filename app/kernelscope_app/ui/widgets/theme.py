"""Light and dark colours, for Qt's widgets and for the plots."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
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
    *("#f3f4f6", "#ffffff", "#e2e4e8", "#cdd1d8", "#1b1f24", "#59616c"),
    *("#0b6bb5", "#ffffff", "#9a6200", "#c0321f"),
    ("#0072b2", "#d55e00", "#009e73", "#aa4499", "#b08900", "#3a9fd8", "#555555", "#882255"),
)
DARK = Theme(
    *("#25282d", "#1b1d21", "#131417", "#41464e", "#e6e8eb", "#a0a7b1"),
    *("#56b4e9", "#0c1a24", "#e6a935", "#ff8270"),
    ("#56b4e9", "#e69f00", "#2fbf94", "#cc79a7", "#f0e442", "#ff7a45", "#bbbbbb", "#9d8cff"),
)
_current = LIGHT


def current() -> Theme:
    return _current


def apply(choice: str) -> None:
    """Widgets that paint themselves hear of it through Qt's PaletteChange event."""
    global _current
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    _current = DARK if choice == "Dark" or (choice != "Light" and system_is_dark) else LIGHT
    QApplication.setStyle("Fusion")
    QApplication.setPalette(_palette(_current))


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    button = QColor(theme.window).lighter(135 if theme is DARK else 102)
    palette = QPalette(button, QColor(theme.window))
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for colour, roles in (
        (theme.text, texts),
        (theme.base, (role.Base, role.ToolTipBase)),
        (theme.window, (role.AlternateBase,)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.accent, (role.Highlight, role.Accent, role.Link)),
        (theme.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = QColor(theme.text)
    faded.setAlpha(100)
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    return palette


def tint(colour: str, alpha: int) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {alpha})"


def style_sheet() -> str:
    """Widgets choose a look through their `role` property."""
    t = _current
    notices = "".join(
        f'QFrame[role="{level}"] {{ background: {tint(colour, 36)}; '
        f"border: none; border-left: 3px solid {colour}; }}"
        for level, colour in (("info", t.accent), ("warning", t.warning), ("error", t.error))
    )
    # Fusion outlines these in a darker shade of the window, which a dark theme cannot show.
    outlines = f"""
        QCheckBox::indicator:unchecked {{ border: 1px solid {t.muted}; border-radius: 2px;
            width: 12px; height: 12px; background: {t.base}; }}
        QCheckBox::indicator:unchecked:focus {{ border-color: {t.accent}; }}
        QCheckBox::indicator:unchecked:disabled {{ border-color: {t.line}; }}
        QMenu {{ border: 1px solid {t.line}; }}
    """
    return f"""{notices}{outlines * (t is DARK)}
        QLabel[role="heading"] {{ color: {t.muted}; font-weight: 600; padding-top: 4px; }}
        QLabel[role="muted"] {{ color: {t.muted}; }}
        QLabel[role="caution"] {{ color: {t.warning}; }}
        QLabel[role="title"] {{ font-size: 17pt; font-weight: 600; }}
        QFrame[role="drop"] {{ border: 2px dashed {t.line}; border-radius: 12px;
            background: {t.base}; }}
        QPushButton[role="primary"] {{ background: {t.accent}; color: {t.on_accent};
            border: 2px solid {t.accent}; border-radius: 4px; padding: 4px 14px;
            font-weight: 600; }}
        QPushButton[role="primary"]:hover, QPushButton[role="primary"]:focus {{
            border-color: {t.text}; }}
        QPushButton[role="primary"]:disabled {{ background: {t.line}; border-color: {t.line};
            color: {t.muted}; }}
        QPushButton:checked {{ background: {tint(t.accent, 56)}; border: 1px solid {t.accent};
            border-radius: 3px; padding: 3px; }}
        QListWidget {{ border: none; background: {t.window}; }}
        QListWidget::item {{ padding: 3px 4px; border-radius: 4px; }}
        QListWidget::item:selected {{ background: {tint(t.accent, 56)}; color: {t.text}; }}
        QSplitter::handle {{ background: {t.line}; }}
        QScrollArea {{ border: none; }}
        QTabBar::tab {{ padding: 7px 16px; border: none; border-bottom: 2px solid transparent;
            color: {t.muted}; }}
        QTabBar::tab:selected {{ color: {t.text}; border-bottom-color: {t.accent}; }}
        QTabBar::tab:focus {{ background: {tint(t.accent, 36)}; }}
        QStatusBar {{ border-top: 1px solid {t.line}; color: {t.muted}; }}
    """
