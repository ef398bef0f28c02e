"""Formats that state what their columns are: h5ad, FCS and ARFF."""

import importlib
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from kernelscope.core.notices import Notice
from kernelscope.data.tables.column import Column
from kernelscope.io.libraries import failures_explained
from kernelscope.io.paths import first_bytes
from kernelscope.io.tables.sources import open_unpacked

_HDF5_START = b"\x89HDF\r\n\x1a\n"
_FCS_START = re.compile(rb"FCS\d\.\d {4}")
_ARFF_START = re.compile(rb"(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_LONGEST_ARFF_PREAMBLE = 200_000  # bytes of comments


class Contents(NamedTuple):
    format: str
    columns: list[Column]  # whose names may repeat
    roles: list[str]
    notices: list[Notice]


def read(path: Path) -> Contents | None:
    """None if the file is of none of these formats."""
    start = first_bytes(path)
    if start.startswith(_HDF5_START):
        adapter = "h5ad"
    elif _FCS_START.match(start):
        adapter = "fcs"
    elif _is_arff(path):
        adapter = "arff"
    else:
        return None
    with failures_explained(path):
        return importlib.import_module(f"{__package__}.{adapter}").read(path)


def _is_arff(path: Path) -> bool:
    try:
        with open_unpacked(path) as file:
            return bool(_ARFF_START.match(file.read(_LONGEST_ARFF_PREAMBLE)))
    except (OSError, EOFError, zlib.error):  # the reader of text will say what is wrong
        return False
