"""The empty state: a drop target and one-click samples."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from kernelscope_app.ui.widgets.basic import STRETCH, button, column, flat_button, label, row
from kernelscope_resources import SAMPLES, TABLE_ICON

_PREVIEW = QSize(105, 70)


def _preview(path: Path) -> QIcon:
    size = _PREVIEW * 2
    if path.suffix == ".csv":
        return QIcon(str(drawn if (drawn := path.with_suffix(".svg")).exists() else TABLE_ICON))
    filling = Qt.AspectRatioMode.KeepAspectRatioByExpanding
    pixmap = QPixmap(str(path)).scaled(size, filling, Qt.TransformationMode.SmoothTransformation)
    return QIcon(pixmap.copy((pixmap.width() - size.width()) // 2, 0, size.width(), size.height()))


class Welcome(QWidget):
    def __init__(
        self, browse: Callable[[], None], open_paths: Callable[[list[Path]], None]
    ) -> None:
        super().__init__()
        self.samples: dict[str, QToolButton] = {}
        for name, path in SAMPLES.items():
            sample = self.samples[name] = flat_button(name)
            sample.setIcon(_preview(path))
            sample.setIconSize(_PREVIEW)
            sample.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            sample.clicked.connect(lambda _=False, path=path: open_paths([path]))
        lines: list[list[QWidget]] = [
            [label("Drop an image or a table here", "title")],
            [label("JPEG, PNG, TIFF, CSV, Excel and more. You can also paste.", "muted")],
            [button("Open…", browse, role="primary")],
            [label("Or try a sample", "heading")],
            list(self.samples.values()),
        ]
        centred = (row(STRETCH, *line, STRETCH) for line in lines)
        target = QFrame()
        target.setProperty("role", "drop")
        target.setLayout(column(STRETCH, *centred, STRETCH, margin=8, spacing=10))
        self.setLayout(column(target, margin=16))
