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

_MAX_PATH_LINES = 10_000


def paths_in(data: QMimeData) -> list[Path]:
    """The local files that are given as URLs or, failing that, as lines of text."""
    urls = data.urls()
    if not urls:
        lines = data.text().splitlines()[:_MAX_PATH_LINES]
        urls = [QUrl.fromUserInput(line) for line in lines]
    return [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]


def pasted_content(data: QMimeData) -> tuple[Path, Callable[[], None]] | None:
    """Cells or pixels become a file, so that they can be reopened like any other.

    Gives its path and the function that writes it. Cells come first, since spreadsheets also
    offer a picture of them.
    """
    text = data.text()
    if _looks_like_cells(text):
        path = _fresh_path(".txt")
        return path, functools.partial(_write_text, text, path)
    if data.hasImage():
        path = _fresh_path(".png")
        return path, functools.partial(write_png, QImage(data.imageData()), path)
    return None


def _looks_like_cells(text: str) -> bool:
    has_several_lines = "\n" in text.strip()
    return has_several_lines and re.search(r"[\t,;]", text) is not None


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def _fresh_path(suffix: str) -> Path:
    return made_folder() / f"pasted-{time.strftime('%H%M%S')}{suffix}"
