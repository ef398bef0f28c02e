"""The empty state: a drop target and one-click samples."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from kernelscope_app.ui.widgets.basic import STRETCH, button, column, flat_button, label, row
from kernelscope_resources import SAMPLES, TABLE_ICON

_PREVIEW_SIZE = QSize(105, 70)


def _preview(path: Path) -> QIcon:
    if path.suffix == ".csv":
        drawing = path.with_suffix(".svg")
        return QIcon(str(drawing if drawing.exists() else TABLE_ICON))
    size = _PREVIEW_SIZE * 2  # for high-density screens
    filling = Qt.AspectRatioMode.KeepAspectRatioByExpanding
    pixmap = QPixmap(str(path)).scaled(size, filling, Qt.TransformationMode.SmoothTransformation)
    left = (pixmap.width() - size.width()) // 2
    return QIcon(pixmap.copy(left, 0, size.width(), size.height()))


class Welcome(QWidget):
    def __init__(
        self,
        browse: Callable[[], None],
        browse_pictures: Callable[[], None],
        open_paths: Callable[[list[Path]], None],
    ) -> None:
        super().__init__()
        self.samples: dict[str, QToolButton] = {}
        for name, path in SAMPLES.items():
            sample = flat_button(name)
            sample.setIcon(_preview(path))
            sample.setIconSize(_PREVIEW_SIZE)
            sample.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            sample.clicked.connect(lambda _checked=False, path=path: open_paths([path]))
            self.samples[name] = sample
        mapping = button(
            "Map a Folder…",
            browse_pictures,
            about="One table with a row for each picture, to sort and search by their look. "
            "The names of subfolders become labels.",
        )
        lines: list[list[QWidget]] = [
            [label("Drop an image or a table here", role="title")],
            [label("JPEG, PNG, TIFF, CSV, Excel and more. You can also paste.", role="muted")],
            [button("Open…", browse, role="primary"), mapping],
            [label("Or try a sample", role="heading")],
            list(self.samples.values()),
        ]
        centred = (row(STRETCH, *line, STRETCH) for line in lines)
        target = QFrame()
        target.setProperty("role", "drop")
        target.setLayout(column(STRETCH, *centred, STRETCH, margin=8, spacing=10))
        self.setLayout(column(target, margin=16))
