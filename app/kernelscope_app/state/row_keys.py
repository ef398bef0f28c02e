"""What tells a row from all others, and the finding of it in a later state of its table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.tables.looks import look_of
from kernelscope_app.state.labels import PART_KEY, ROW_KEY, PlaneKey, RowKeys

if TYPE_CHECKING:
    from kernelscope.data.tables.column import Column
    from kernelscope.data.tables.origins import Origins
    from kernelscope.data.tables.table import Table

NOT_FOUND = -1
_SAME_BOX_OVERLAP = 0.5  # intersection over union, as detections are matched


def keys_of(table: Table) -> RowKeys:
    origins = table.origins
    if origins is not None and origins.boxes is not None:
        return _part_keys(origins)
    keys = np.zeros(len(table), ROW_KEY)
    if (ids := _id_column(table)) is not None:
        keys["id"] = _hashed(ids.texts())
    # A picture is its file. Its cells change with the description, and copies share them.
    keys["content"] = keys["id"] if origins else _content_hashes(table)
    return RowKeys(keys)


def find_rows(wanted: Sequence[RowKeys], table: Table, own: RowKeys) -> NDArray[np.intp]:
    """The row of each key of `wanted`, one after the other, or NOT_FOUND. `own` are the table's."""
    lengths = [len(each.keys) for each in wanted]
    rows = np.full(sum(lengths), NOT_FOUND, np.intp)
    is_comparable = [bool(each.planes) == bool(own.planes) for each in wanted]
    comparable = [each for each, yes in zip(wanted, is_comparable, strict=True) if yes]
    if not comparable:
        return rows
    keys = np.concatenate([each.keys for each in comparable])
    if own.planes:
        assert table.origins
        keys["plane"] = _find_planes(comparable, own.planes)
        found = _find_parts(keys, table.origins)
    else:
        ids = _id_column(table)
        found = _find_plain_rows(keys, own.keys, trust_ids=bool(ids and not _numbers_rows(ids)))
    rows[np.repeat(is_comparable, lengths)] = found
    return rows


# Rows of a file, and pictures


def _id_column(table: Table) -> Column | None:
    return next((each for each in table.having("id") if each.distinct_count == len(table)), None)


def _is_count(numbers: NDArray) -> bool:
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def _numbers_rows(column: Column) -> bool:
    """Such ids may have been given anew after the rows were sorted."""
    return column.is_numeric and _is_count(column.numbers)


def _hashed(texts: Sequence[str]) -> NDArray[np.uint64]:
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(texts))


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64. Projects hold these hashes, so no library's will do."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def _content_hashes(table: Table) -> NDArray[np.uint64]:
    """Neither the order of the columns nor their roles matter. Equal rows are told by rank."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns:
        progress.checkpoint()
        if look_of(column.name):
            continue
        if not column.is_numeric:
            cells = _hashed(column.texts())
        elif _is_count(np.sort(column.numbers)):
            continue
        else:
            cells = np.where(np.isnan(column.numbers), np.nan, column.numbers + 0.0).view(np.uint64)
        hashes += _mixed(cells ^ _hashed([column.name]))
    order = np.argsort(hashes, kind="stable")
    in_order = hashes[order]
    rank_among_equals = np.arange(len(order)) - np.searchsorted(in_order, in_order)
    hashes[order] += rank_among_equals.astype(np.uint64)
    return hashes


def _positions(wanted: NDArray, among: NDArray) -> NDArray[np.intp]:
    order = np.argsort(among)
    nearest = order[np.searchsorted(among[order], wanted).clip(max=len(among) - 1)]
    return np.where((among[nearest] == wanted) & (wanted != 0), nearest, NOT_FOUND)


def _find_plain_rows(keys: NDArray, own: NDArray, trust_ids: bool) -> NDArray[np.intp]:
    by_id = _positions(keys["id"], own["id"])
    by_content = _positions(keys["content"], own["content"])
    if trust_ids and (by_id != NOT_FOUND).any():
        return np.where(keys["id"] != 0, by_id, by_content)
    # Row numbers find an edited row only if all others show that the order has not changed.
    recognised = by_content != NOT_FOUND
    same_order = recognised.any() and (by_id == by_content)[recognised].all()
    return by_id if same_order else by_content


# Objects, regions and boxes


def _part_keys(origins: Origins) -> RowKeys:
    from kernelscope.io.images.opening import content_digest

    assert origins.boxes is not None
    keys = np.zeros(len(origins.boxes), PART_KEY)
    keys["plane"] = origins.plane_of_row
    keys["box"] = origins.boxes
    if origins.masks:
        points = origins.boxes[:, :2] + _innermost_pixels(origins)
        keys["box"] = np.hstack([points, points + 1])
    contents = {path: content_digest(path) for path in {plane.source for plane in origins.planes}}
    planes = tuple(
        PlaneKey(plane.source.as_posix(), contents[plane.source] or "", plane.page)
        for plane in origins.planes
    )
    return RowKeys(keys, planes)


def _innermost_pixels(origins: Origins) -> NDArray[np.int32]:
    """As x and y within each box. A new outline is least likely to leave that pixel out."""
    import cv2

    pixels = np.zeros((len(origins.plane_of_row), 2), np.int32)
    for row in range(len(pixels)):
        progress.checkpoint()
        mask = cv2.copyMakeBorder(origins.mask(row).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        pixels[row] = cv2.minMaxLoc(cv2.distanceTransform(mask, cv2.DIST_L2, 3))[3]
    return pixels - 1


def _shared_ending(first: str, second: str) -> int:
    pairs = zip(PurePosixPath(first).parts[::-1], PurePosixPath(second).parts[::-1], strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(first))


def _find_planes(wanted: Sequence[RowKeys], own: Sequence[PlaneKey]) -> NDArray[np.intp]:
    """For each key, the index of its plane in `own`."""
    by_path = {(plane.path, plane.page): index for index, plane in enumerate(own)}
    by_content: dict[tuple[str, int], list[int]] = {}
    for index, plane in enumerate(own):
        if plane.content:
            by_content.setdefault((plane.content, plane.page), []).append(index)

    def find(plane: PlaneKey) -> int:
        if copies := by_content.get((plane.content, plane.page)):
            return max(copies, key=lambda index: _shared_ending(own[index].path, plane.path))
        return by_path.get((plane.path, plane.page), NOT_FOUND)

    return np.concatenate(
        [np.array([find(plane) for plane in each.planes])[each.keys["plane"]] for each in wanted]
    )


def _find_parts(keys: NDArray, origins: Origins) -> NDArray[np.intp]:
    assert origins.boxes is not None
    found = np.full(len(keys), NOT_FOUND, np.intp)
    for plane in np.unique(keys["plane"]).tolist():
        progress.checkpoint()
        rows = origins.rows_in(plane)
        if not len(rows):
            continue
        here = np.flatnonzero(keys["plane"] == plane)
        boxes = keys["box"][here]
        if origins.masks:
            found[here] = _rows_at(boxes[:, :2], origins, plane)
        else:
            found[here] = [_row_of_box(box, origins.boxes[rows], rows) for box in boxes]
    return found


def _rows_at(points: NDArray, origins: Origins, plane: int) -> NDArray[np.int32]:
    assert origins.boxes is not None
    width, height = origins.boxes[origins.rows_in(plane), 2:].max(axis=0).tolist()
    row_image = origins.row_image(plane, (height + 1, width + 1))  # with an empty margin
    x, y = points.clip(0, (width, height)).T
    return row_image[y, x] - 1


def _row_of_box(box: NDArray, boxes: NDArray, rows: NDArray) -> int:
    sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    shared = sides.clip(min=0).prod(axis=1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod()
    overlaps = shared / np.maximum(areas - shared, 1)
    return int(rows[overlaps.argmax()]) if overlaps.max() >= _SAME_BOX_OVERLAP else NOT_FOUND
