"""The cells of a numpy array."""

import tokenize
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.io.tables.sources import Cells, check_cells, no_rows


def read(path: Path) -> Cells:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, TypeError, tokenize.TokenError) as error:
        text = f"{path.name} is truncated or holds Python objects. Save a plain array of numbers."
        raise InputError("damaged", text) from error
    names = array.dtype.names  # of a structured array's fields
    allowed_dimensions = (1,) if names else (1, 2)
    if array.ndim not in allowed_dimensions or array.dtype.kind not in "biufUSV":
        text = f"{path.name} holds {array.dtype} of shape {array.shape}. Save rows by columns."
        raise InputError("not-a-table", text)
    check_cells(path.name, array.size * len(names) if names else array.size)
    if not array.size:
        raise no_rows(path.name)
    if names:
        columns = [array[name] for name in names]
    else:
        columns = list(np.array(array).reshape(len(array), -1).T)
    frame = pd.DataFrame({i: _text_or_floats(column) for i, column in enumerate(columns)})
    return Cells(frame, list(names) if names else None, format="numpy array")


def _text_or_floats(column: NDArray) -> NDArray:
    if column.dtype.kind in "US":
        return column.astype(str).astype(object)
    return column.astype(np.float64)
