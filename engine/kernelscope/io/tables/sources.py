"""What the readers of tables share."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import pandas as pd

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.tables.cells import decimal_evidence
from kernelscope.data.tables.settings import MAX_CELLS
from kernelscope.io.paths import first_bytes
from kernelscope.io.tables.layout import Layout

_GZIP_START = b"\x1f\x8b"
_UNPACKED_BYTES = 40 * MAX_CELLS


@dataclass
class Cells:
    frame: pd.DataFrame
    names: list[str] | None
    format: str
    decimal: str = "."
    notices: list[Notice] = field(default_factory=list)


def open_unpacked(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.GzipFile(path) if first_bytes(path).startswith(_GZIP_START) else path.open("rb")


def check_cells(
    name: str, cells: float, *, are_all: bool = True, advice: str = "Use a part of it."
) -> None:
    if cells > MAX_CELLS:
        size = f"{'about' if are_all else 'at least'} {cells:,.0f} cells"
        raise InputError("too-large", f"{name} has {size}; the limit is {MAX_CELLS:,}. {advice}")


def check_unpacked_size(name: str, size: int) -> None:
    if size > _UNPACKED_BYTES:
        text = f"{name} unpacks to {size:,} bytes or more; the limit is {_UNPACKED_BYTES:,}."
        raise InputError("too-large", text + " Use a part of it.")


def no_rows(name: str) -> InputError:
    return InputError("empty", f"{name} has no rows of data. Check that it was exported in full.")


def skipped_notice(layout: Layout) -> list[Notice]:
    if not layout.skipped:
        return []
    text = f"{counted(layout.skipped, 'title or comment row')} above the data skipped."
    return [Notice("info", "rows-skipped", text)]


def decimal_mark(setting: str, cells: Sequence[str], if_unclear: str) -> tuple[str, list[Notice]]:
    """The one that was set, or else the one that these cells suggest; and any doubt about it."""
    if setting != "auto":
        return ("," if setting == "comma" else "."), []
    if not any("," in cell for cell in cells):
        return ".", []
    points, commas, ambiguous = decimal_evidence(cells)
    if points or commas or not ambiguous:
        return ("," if commas > points else "."), []
    meaning = "a decimal mark" if if_unclear == "," else "a mark for thousands"
    text = f"The comma in '{ambiguous}' was taken for {meaning}. If it is not, set the decimals."
    return if_unclear, [Notice("warning", "unclear-decimals", text)]
