"""Parquet files, through pyarrow. Ours also keep the roles, the images and the outlines."""

import base64
import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.origins import Masks, Origins, Plane
from kernelscope.data.tables.settings import ROLES
from kernelscope.io.libraries import damaged
from kernelscope.io.tables.sources import check_cells, no_rows

VERSION = 1
_KEY = b"kernelscope"
_LARGEST_OUTLINES = 20_000_000  # packed bytes; other programs refuse a footer of over 100 MB
_BAND_COLUMNS = 128  # decoded between two checkpoints


class Contents(NamedTuple):
    columns: list[tuple[str, NDArray]]
    index_names: list[str]  # the columns that were a data frame's index
    kept: dict[str, Any]  # what `write` added; empty in another program's file
    notices: list[Notice]


def read(path: Path) -> Contents:
    try:
        with path.open("rb") as stream:
            return _read(path.name, pq.ParquetFile(stream))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(path, error) from error


def _read(name: str, file: pq.ParquetFile) -> Contents:
    schema = file.schema_arrow
    usable = [field.name for field in schema if _holds_single_values(field.type)]
    others = [field.name for field in schema if not _holds_single_values(field.type)]
    check_cells(name, file.metadata.num_rows * len(usable))
    if not file.metadata.num_rows or not schema.names:
        raise no_rows(name)
    kept = _kept(name, schema.metadata or {})
    columns = []
    distinct = list(dict.fromkeys(usable))
    for start in range(0, len(distinct), _BAND_COLUMNS):
        band = file.read(distinct[start : start + _BAND_COLUMNS])
        for column_name, values in zip(band.column_names, band.columns, strict=True):
            if not _holds_single_values(values.type):
                continue
            try:
                columns.append((column_name, _cells(values)))
            except pa.ArrowInvalid:  # bytes that are no text, such as a picture's
                others.append(column_name)
        progress.checkpoint()
    notices = []
    if others:
        text = f"Columns of lists, records or bytes cannot be used: {listed(others)}."
        text += " Give each of their values a column of its own."
        if not columns:
            raise InputError("not-a-table", f"{name} has no plain column. {text}")
        notices.append(Notice("warning", "nested-columns", text))
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return Contents(columns, [each for each in index if isinstance(each, str)], kept, notices)


def _holds_single_values(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _holds_single_values(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _holds_single_values(kind.storage_type)
    return not pa.types.is_nested(kind)


def _cells(values: pa.ChunkedArray) -> NDArray:
    """Numbers, with NaN for a gap; or text, with "" for a gap, as a CSV would give them."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if "binary" in str(values.type):  # Impala and Hive store text as plain bytes
        values = values.cast(pa.large_string())
    kind = values.type
    if pa.types.is_decimal(kind) or pa.types.is_float16(kind):
        values = values.cast(pa.float64())
    elif pa.types.is_duration(kind):
        return values.to_numpy() / np.timedelta64(1, "s")
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        codes, distinct = values.to_pandas().factorize()
        return np.array([*map(str, distinct), ""], object)[codes]  # a gap's code is -1
    numbers = values.to_numpy()
    if pa.types.is_integer(kind) and values.null_count and (np.abs(numbers) >= 2**53).any():
        return values.cast(pa.string()).fill_null("").to_numpy()  # ids that a float would round
    return numbers


def _kept(name: str, metadata: dict[bytes, bytes]) -> dict[str, Any]:
    kept = json.loads(metadata.get(_KEY, b"{}"))
    if not isinstance(kept, dict):
        return {}
    if kept and kept.get("version") != VERSION:
        text = f"{name} was written by a newer Kernelscope. Update this one, or export it as CSV."
        raise InputError("newer-version", text)
    return kept


def kept_roles(kept: dict[str, Any], columns: Sequence[Column]) -> dict[str, str]:
    """Of the columns that are still there."""
    roles = kept.get("roles")
    if not isinstance(roles, dict):
        return {}
    return {each.name: roles[each.name] for each in columns if roles.get(each.name) in list(ROLES)}


def _rows_digest(origins: Origins) -> str:
    """It tells whether another program has dropped or sorted rows, and kept our metadata."""
    hasher = xxhash.xxh3_128()
    names = [f"{plane.name}#{plane.page}" for plane in origins.planes]
    hasher.update(json.dumps([names[plane] for plane in origins.plane_of_row.tolist()]).encode())
    assert origins.boxes is not None
    hasher.update(origins.boxes.astype("<i4").tobytes())
    return hasher.hexdigest()


def with_kept(origins: Origins, kept: dict[str, Any]) -> Origins:
    """With the outlines, and the images that have no row, if the rows are those written."""
    if origins.boxes is None or kept.get("rows") != _rows_digest(origins):
        return origins
    with suppress(KeyError, TypeError, ValueError, zlib.error):
        planes = {
            (name, page): Plane(Path(path), page, name) for path, page, name in kept["planes"]
        }
        planes |= {(plane.name, plane.page): plane for plane in origins.planes}
        place = {key: index for index, key in enumerate(planes)}
        moved = np.array([place[plane.name, plane.page] for plane in origins.planes], np.intp)
        sides = (origins.boxes[:, 2:] - origins.boxes[:, :2]).astype(np.int64)
        starts = np.concatenate([[0], ((sides.prod(axis=1) + 7) // 8).cumsum()])
        origins = replace(
            origins, planes=tuple(planes.values()), plane_of_row=moved[origins.plane_of_row]
        )
        bits = zlib.decompressobj().decompress(base64.b64decode(kept["outlines"]), starts[-1])
        if len(bits) == starts[-1]:
            origins = replace(origins, masks=Masks(np.frombuffer(bits, np.uint8), starts))
    return origins


def _to_keep(roles: dict[str, str], origins: Origins | None) -> dict[str, Any]:
    kept: dict[str, Any] = {"version": VERSION, "roles": roles}
    if origins is None or origins.boxes is None:
        return kept
    kept["rows"] = _rows_digest(origins)
    kept["planes"] = [
        [str(plane.source.absolute()), plane.page, plane.name] for plane in origins.planes
    ]
    if origins.masks:
        packed = zlib.compress(origins.masks.bits.tobytes())
        if len(packed) <= _LARGEST_OUTLINES:
            kept["outlines"] = base64.b64encode(packed).decode()
    return kept


def arrow_array(column: Column, role: str) -> pa.Array:
    """Gaps become nulls. Numbers typed as text become numbers where they are features."""
    if column.cells.dtype != object:
        return pa.array(column.cells, from_pandas=True)
    if role == "feature" and column.is_numeric:
        return pa.array(column.numbers, from_pandas=True)
    # A file's name may hold bytes that are no text.
    texts = [
        None if column.is_gap(text) else text.encode(errors="replace") for text in column.texts()
    ]
    return pa.array(texts, pa.string())


def write(file: BinaryIO, columns: Sequence[tuple[Column, str]], origins: Origins | None) -> None:
    roles = {column.name: role for column, role in columns}
    arrays = {column.name: arrow_array(column, role) for column, role in columns}
    table = pa.table(arrays, metadata={_KEY: json.dumps(_to_keep(roles, origins))})
    texts = [name for name, array in arrays.items() if pa.types.is_string(array.type)]
    pq.write_table(table, file, use_dictionary=texts)
