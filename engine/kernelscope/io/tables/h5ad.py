"""AnnData's h5ad, through anndata. `X` holds the features, and `obs` the labels."""

from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.column import Column, text_column
from kernelscope.data.tables.roles import annotation_roles
from kernelscope.data.tables.settings import MAX_CELLS
from kernelscope.io.tables.sources import check_cells, no_rows
from kernelscope.io.tables.typed import Contents

_HIGHLY_VARIABLE = "highly_variable"
_BAND_CELLS = 20_000_000  # read between two checkpoints


def read(path: Path) -> Contents:
    with h5py.File(path) as file:
        if "obs" not in file:
            text = f"{path.name} is an HDF5 file, but not AnnData. Save it as h5ad, Parquet or CSV."
            raise InputError("not-a-table", text)
        has_matrix = "X" in file
    data = anndata.read_h5ad(path, backed="r")
    try:
        if not data.n_obs:
            raise no_rows(path.name)
        notices: list[Notice] = []
        if has_matrix and data.n_vars:
            features = _variables(path.name, data, notices)
        else:
            features = _widest_embedding(path.name, data, notices)
        ids = text_column(data.obs.index.name or "index", map(str, data.obs.index))
        annotations = [Column(str(name), _cells(values)) for name, values in data.obs.items()]
    finally:
        data.file.close()
    roles = annotation_roles(annotations)
    others = [
        column.name
        for column, role in zip(annotations, roles, strict=True)
        if role != "label" and not column.is_numeric
    ]
    if "label" in roles and others:
        label = annotations[roles.index("label")].name
        text = f"The label is the annotation '{label}'. You can choose another: {listed(others)}."
        notices.append(Notice("info", "annotations", text))
    return Contents(
        format="h5ad",
        columns=[ids, *annotations, *features],
        roles=["id", *roles, *["feature"] * len(features)],
        notices=notices,
    )


def _variables(name: str, data: Any, notices: list[Notice]) -> list[Column]:
    kept = np.arange(data.n_vars)
    if data.n_obs * data.n_vars > MAX_CELLS and _HIGHLY_VARIABLE in data.var:
        kept = np.flatnonzero(data.var[_HIGHLY_VARIABLE])
        text = f"All {data.n_vars:,} variables are too many to hold, so the {len(kept):,} "
        notices.append(Notice("warning", "variables-left-out", text + "highly variable are used."))
    check_cells(name, data.n_obs * len(kept))
    values = _dense(name, data.X, kept)
    names = data.var_names[kept]
    return [Column(str(each), cells) for each, cells in zip(names, values.T, strict=True)]


def _dense(name: str, matrix: Any, kept: NDArray) -> NDArray:
    """Some columns of a matrix that is still in its file."""
    rows, width = matrix.shape
    values = np.empty((rows, len(kept)), np.result_type(matrix.dtype, np.float32), order="F")
    if not isinstance(matrix, h5py.Dataset):
        # A sparse one is read whole: anndata 0.12.6 cannot slice it beside SciPy 1.17.
        check_cells(name, matrix.group["data"].size)
        return matrix.to_memory()[:, kept].astype(values.dtype).toarray(out=values)
    band_rows = max(1, _BAND_CELLS // width)
    for start in range(0, rows, band_rows):
        progress.checkpoint()
        values[start : start + band_rows] = matrix[start : start + band_rows][:, kept]
    return values


def _widest_embedding(name: str, data: Any, notices: list[Notice]) -> list[Column]:
    """Of the arrays in `obsm`, that is the least reduced."""
    arrays = {key: each for key, each in data.obsm.items() if isinstance(each, np.ndarray)}
    if not arrays:
        return []
    key = max(arrays, key=lambda key: arrays[key].size)
    check_cells(name, arrays[key].size)
    notices.append(Notice("info", "no-matrix", f"There is no X, so the features are {key}."))
    values = arrays[key].reshape(data.n_obs, -1).astype(float)
    return [Column(f"{key} {number}", cells) for number, cells in enumerate(values.T, 1)]


def _cells(values: pd.Series) -> NDArray:
    """Numbers, with NaN for a gap; or text, with "" for a gap."""
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan) if values.hasnans else values.to_numpy()
    codes, distinct = values.factorize()
    return np.array([*map(str, distinct), ""], object)[codes]  # a gap's code is -1
