"""Weka's ARFF, dense or sparse, through liac-arff."""

import io
import re
from pathlib import Path

import arff
import numpy as np

from kernelscope.core import progress
from kernelscope.core.notices import InputError
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.roles import named_label, roles_beside_label
from kernelscope.io.tables.sources import check_cells, no_rows, open_unpacked
from kernelscope.io.tables.typed import Contents
from kernelscope.io.text import decode_text

_DECLARATION = re.compile(
    r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(?P<type>.*?)\s*$""", re.IGNORECASE
)
_NUMERIC_TYPES = ("NUMERIC", "REAL", "INTEGER")


def read(path: Path) -> Contents:
    rows = []
    with open_unpacked(path) as file:
        text = io.StringIO(decode_text(file.read()), newline=None)
        try:
            decoded = arff.load(map(_as_accepted, text), return_type=arff.DENSE_GEN)
            for row in decoded["data"]:
                progress.checkpoint()
                rows.append(row)
                check_cells(path.name, len(rows) * len(row))
        except arff.ArffException as error:
            raise _not_valid(path, error, rows_read=len(rows)) from error
    if not rows:
        raise no_rows(path.name)
    attributes = decoded["attributes"]
    columns = [
        Column(name, np.array(cells, float))
        if kind in _NUMERIC_TYPES
        else Column(name, np.array([cell or "" for cell in cells], object), keeps_markers=True)
        for (name, kind), cells in zip(attributes, zip(*rows, strict=True), strict=True)
    ]
    # Weka takes the last attribute for the class.
    is_last_nominal = isinstance(attributes[-1][1], list) and len(columns) > 1
    label = named_label(columns) or (columns[-1] if is_last_nominal else None)
    return Contents("ARFF", columns, roles_beside_label(columns, label), notices=[])


def _as_accepted(line: str) -> str:
    """liac-arff knows no dates, takes no tabs as Weka does, and cuts integers' fractions."""
    if declared := _DECLARATION.match(line):
        kind = declared["type"]
        if kind.lower().startswith("date"):
            kind = "string"
        elif kind.upper().startswith(_NUMERIC_TYPES):  # a range may follow
            kind = "numeric"
        return f"@attribute {declared[1]} {kind}"
    return "@relation table" if line.lstrip().lower().startswith("@relation") else line


def _not_valid(path: Path, error: arff.ArffException, rows_read: int) -> InputError:
    """liac-arff numbers the header's lines alone, and cannot word an error about a "%"."""
    if error.line > 0:
        cause = f"line {error.line:,} is not understood"
    else:
        cause = f"data row {rows_read + 1:,} does not fit the declared attributes"
    text = f"{path.name} is not valid ARFF: {cause}. Correct it, or copy the file again."
    return InputError("damaged", text)
