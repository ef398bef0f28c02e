"""Tables too long to hold, written part by part."""

import codecs
import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.io.writing import as_text, replacing

_DIGITS = 10
_MOST_EXACT_POWER = 22  # of ten, in double precision
_PLAIN = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")


def rounded(values: NDArray) -> NDArray:
    """To as many significant digits as our other tables have."""
    if values.dtype.kind != "f":
        return values
    values = values.astype(np.float64)
    magnitudes = np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0)
    places = np.nan_to_num(_DIGITS - 1 - np.floor(magnitudes))
    scales = 10.0 ** np.clip(places, 0, _MOST_EXACT_POWER)
    return np.where(places > _MOST_EXACT_POWER, values, np.rint(values * scales) / scales)


def _column(values: NDArray) -> pa.Array:
    if values.dtype.kind == "b":
        return pyarrow.compute.if_else(values, "True", "False")
    return pa.array(rounded(values), from_pandas=True)  # NaN becomes an empty cell


def write_numbers(
    path: Path, header: Sequence[str], parts: Iterable[Mapping[str, NDArray]]
) -> None:
    """As `write_csv` would, but many times faster, since no cell passes through Python."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(as_text, header))
    with replacing(path) as file:
        if not line.getvalue().isascii():
            file.write(codecs.BOM_UTF8)
        file.write(line.getvalue().encode(errors="replace"))
        for part in parts:
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(pa.table({n: _column(part[n]) for n in header}), text, _PLAIN)
            file.write(text.getvalue())
            progress.checkpoint()
