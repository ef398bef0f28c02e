"""Boxes from YOLO text, and the lists that say what its numbers mean."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.notices import InputError
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.box_entries import (
    MALFORMED,
    NORMALISED,
    BoxFile,
    Entry,
    bounding_box,
    number,
)
from kernelscope.io.annotations.manifest import read_manifest
from kernelscope.io.text import decode_text

CLASS_LIST = "classes.txt"
DATA_YAML = "data.yaml"
LIST_SUFFIXES = (".names", ".yaml", ".yml")

_PLAIN_SUFFIXES = (".txt", ".names")
_CLASS_NUMBER = re.compile(r"\d+(\.0*)?")
_LARGEST_SHARE = 2  # a box may reach past the image; larger values are taken for pixels
_VISIBLE = 2  # a key point's flag; 0 is not marked, and 1 is hidden


class Legend(NamedTuple):
    """What a data set says about its text files."""

    names: Mapping[int, str] = {}
    key_point_values: int = 0  # that follow each box
    unreadable: Path | None = None  # a data.yaml that should have said more


def read_yolo(path: Path, text: str, legend: Legend) -> BoxFile | None:
    lines = [line.split() for line in text.splitlines()]
    rows = {n: cells for n, cells in enumerate(lines, 1) if cells and not cells[0].startswith("#")}
    if rows and not any(_CLASS_NUMBER.fullmatch(cells[0]) for cells in rows.values()):
        return None  # a caption, say
    entry = Entry(path, image="", size=NORMALISED, boxes=[])
    file = BoxFile([entry])
    for line, cells in rows.items():
        with file.part(f"line {line:,} is not a box", of=entry):
            entry.boxes.append(_box(cells, legend))
    return file


def _box(cells: list[str], legend: Legend) -> Box:
    class_id, *values = map(number, cells)
    is_box = len(values) <= 5 or _has_key_points(values, legend)  # a fifth is a confidence
    shares = values[:4] if is_box else values
    if class_id < 0 or class_id % 1 or len(shares) < 4 or max(map(abs, shares)) > _LARGEST_SHARE:
        raise ValueError("it needs a class number and four shares of the image")
    if is_box:
        x, y, width, height = shares
        xs = [x - width / 2, x + width / 2]
        ys = [y - height / 2, y + height / 2]
    elif len(shares) % 2 == 0:
        xs = shares[::2]
        ys = shares[1::2]
    else:
        raise ValueError(f"it is no outline either. Key points need kpt_shape in {DATA_YAML}")
    return bounding_box(xs, ys, legend.names.get(int(class_id), str(int(class_id))))


def _has_key_points(values: Sequence[float], legend: Legend) -> bool:
    """Unless the data set says so, only their flags tell them from an outline."""
    x, y, width, height, *rest = values
    if legend.key_point_values and len(rest) - legend.key_point_values in (0, 1):
        return True
    flags = rest[2::3]
    if len(rest) % 3 or not set(flags) <= {0, 1, _VISIBLE}:
        return False
    if len(rest) % 2 or _VISIBLE in flags:
        return True
    # An outline along the image's edge has zeros and ones too.
    return all(
        abs(across - x) <= width / 2 and abs(down - y) <= height / 2
        if flag
        else across == down == 0
        for across, down, flag in zip(rest[::3], rest[1::3], flags, strict=True)
    )


def legend_near(folder: Path) -> Legend:
    """From the lists in this folder and the two above."""
    import yaml

    lists = [
        path
        for place in (folder, *folder.parents[:2])
        for path in sorted(filter(_is_list, place.glob("*")), key=_plain_first)
    ]
    legends = []
    unreadable = None
    for path in sorted(lists, key=lambda path: _rank(path, folder)):
        try:
            text = decode_text(path.read_bytes())
            if path.suffix.lower() in _PLAIN_SUFFIXES:
                legends.append(Legend(_numbered(text.strip().splitlines())))
            else:
                # This loader makes only text, so a class named "no" or "007" stays so.
                legends.append(_from_yaml(yaml.load(text, Loader=yaml.BaseLoader)))
        except (OSError, RecursionError, yaml.YAMLError, *MALFORMED):
            if path.name.lower() == DATA_YAML and not legends:  # others may be about anything
                unreadable = path
    return Legend(
        names=next((each.names for each in legends if each.names), {}),
        key_point_values=next(filter(None, (each.key_point_values for each in legends)), 0),
        unreadable=unreadable,
    )


def _is_list(path: Path) -> bool:
    name = path.name.lower()
    return not name.startswith(".") and (name == CLASS_LIST or name.endswith(LIST_SUFFIXES))


def _plain_first(path: Path) -> tuple[int, str]:
    return (".txt", *LIST_SUFFIXES).index(path.suffix.lower()), path.name


def _rank(path: Path, folder: Path) -> int:
    """An export's lists hold for its own files, and must not rename a data set's below it."""
    with suppress(InputError):
        if path.name in read_manifest(path.parent):
            return 0 if path.parent == folder else 3
    return 1 if path.name.lower() == DATA_YAML else 2


def _from_yaml(content: dict[str, Any]) -> Legend:
    points, values_each = map(int, content.get("kpt_shape") or (0, 0))
    return Legend(_numbered(content.get("names")), key_point_values=points * values_each)


def _numbered(names: Any) -> dict[int, str]:
    if not isinstance(names, dict | list):
        return {}
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(index): name.strip() for index, name in pairs}
