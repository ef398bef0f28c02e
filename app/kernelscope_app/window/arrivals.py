"""What is dropped or pasted, as paths."""

import time
from pathlib import Path

from PySide6.QtCore import QMimeData, QStandardPaths, QUrl


def paths_in(data: QMimeData) -> list[Path]:
    urls = data.urls() or [QUrl.fromUserInput(line) for line in data.text().splitlines()[:10_000]]
    return [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]


def place_for_pasted_image() -> Path:
    """Pasted pixels become a file, so that they can be reopened like any other."""
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    milliseconds = time.time_ns() // 10**6 % 1000
    name = f"pasted-{time.strftime('%Y%m%d-%H%M%S')}-{milliseconds:03}.png"
    return Path(data, "Kernelscope", "pasted", name)
