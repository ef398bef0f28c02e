"""What is dropped or pasted, as paths."""

import functools
import re
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, QUrl
from PySide6.QtGui import QImage

from kernelscope.core.folders import made_folder
from kernelscope.io.writing import replacing
from kernelscope_app.ui.widgets.pictures import write_png


def paths_in(data: QMimeData) -> list[Path]:
    urls = data.urls() or [QUrl.fromUserInput(line) for line in data.text().splitlines()[:10_000]]
    return [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]


def pasted_content(data: QMimeData) -> tuple[Path, Callable[[], None]] | None:
    """Cells or pixels become a file, so that they can be reopened like any other.

    Gives its path and the function that writes it. Cells come first, since spreadsheets also
    offer a picture of them.
    """
    text = data.text()
    if "\n" in text.strip() and re.search(r"[\t,;]", text):
        path = _fresh_path(".txt")

        def write_text() -> None:
            with replacing(path) as file:
                file.write(text.encode(errors="replace"))

        return path, write_text
    if data.hasImage():
        path = _fresh_path(".png")
        return path, functools.partial(write_png, QImage(data.imageData()), path)
    return None


def _fresh_path(suffix: str) -> Path:
    return made_folder() / f"pasted-{time.strftime('%H%M%S')}{suffix}"
