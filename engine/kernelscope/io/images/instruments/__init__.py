"""Adapters for what microscopes, scanners and cameras write.

A format's library is imported only when such a file is opened.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.io.images.instruments.signatures import format_of, holds_only_dicom
from kernelscope.io.libraries import failures_explained

if TYPE_CHECKING:
    from kernelscope.data.source import Reader


def reader_for(path: Path, start: bytes) -> "Reader | None":
    """None if the file or folder is of none of these formats. A folder's `start` is empty."""
    kind = format_of(path) if start else "Dicom" if holds_only_dicom(path) else None
    if kind is None:
        return None
    with failures_explained(path):
        module = importlib.import_module(f"{__name__}.{kind.lower()}")
        return getattr(module, f"{kind}Reader")(path)
