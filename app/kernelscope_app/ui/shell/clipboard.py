"""What is dropped or pasted, as paths."""

import functools
import os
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
_SEPARATOR = re.compile(r"[\t,;]")


def paths_in(data: QMimeData) -> list[Path]:
    """The local files that are given as URLs or, failing that, as lines of text."""
    urls = data.urls()
    if not urls:
        text = data.text()
        lines = text.splitlines()[:_MAX_PATH_LINES]
        if _looks_like_cells(text) and any(map(_is_row_of_cells, lines)):
            return []
        urls = [QUrl.fromUserInput(line) for line in lines]
    return [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]


def _is_row_of_cells(line: str) -> bool:
    """A row may start with a path, and a file's name may hold a comma."""
    has_separator = _SEPARATOR.search(line) is not None
    return has_separator and not os.path.exists(QUrl.fromUserInput(line).toLocalFile())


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
    return has_several_lines and _SEPARATOR.search(text) is not None


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def _fresh_path(suffix: str) -> Path:
    return made_folder() / f"pasted-{time.strftime('%H%M%S')}{suffix}"
