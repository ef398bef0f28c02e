"""What calamine does not tell of an xlsx sheet: its extent before loading, and its formulas."""

import posixpath
import re
import zipfile
from collections import Counter
from typing import NamedTuple

from defusedxml import ElementTree

from kernelscope.core import progress

WORKBOOK = "xl/workbook.xml"
_RELATIONS = "xl/_rels/workbook.xml.rels"
_BLOCK_BYTES = 4_000_000
_CELL = rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["']([^<>]*)(?<!/)>"""
_FORMULA = rb"<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<>]*</(?:\w+:)?f>)"
_NO_VALUE = rb"(?:<(?:\w+:)?v\s*/>|<(?:\w+:)?v></(?:\w+:)?v>)?\s*</(?:\w+:)?c>"
_FILLED_CELL = re.compile(_CELL + rb"\s*<[^/]")
_UNSAVED_CELL = re.compile(_CELL + rb"\s*" + _FORMULA + rb"\s*" + _NO_VALUE)
_HAS_FORMULAS = re.compile(rb"<(?:\w+:)?f\b")


class Survey(NamedTuple):
    rows: int
    columns: int
    corner: str  # such as "D25"
    unsaved: dict[int, int]  # for a column, from 0, how many of its formulas have no value


def survey(archive: zipfile.ZipFile, title: str) -> Survey:
    """Cells that have only a style do not count."""
    rows = 0
    letters = {b"A"}
    unsaved: Counter[int] = Counter()
    rest = b""
    with archive.open(_member(archive, title)) as stream:
        while block := stream.read(_BLOCK_BYTES):
            progress.checkpoint()
            whole_rows, _, rest = (rest[-_BLOCK_BYTES:] + block).rpartition(b"row>")
            if filled := _FILLED_CELL.findall(whole_rows):
                letters.update({cell[0] for cell in filled})
                rows = max(rows, *map(int, {cell[1] for cell in filled}))
            if _HAS_FORMULAS.search(whole_rows):
                unsaved.update(
                    _column_number(column) - 1
                    for column, _, attributes in _UNSAVED_CELL.findall(whole_rows)
                    if b't="str"' not in attributes  # a formula whose value is empty text
                )
    last = max(letters, key=_column_number)
    return Survey(rows, _column_number(last), f"{last.decode()}{rows}", dict(unsaved))


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _member(archive: zipfile.ZipFile, title: str) -> str:
    """Strict files have other namespaces, so those are passed over."""
    sheets = ElementTree.fromstring(archive.read(WORKBOOK)).iterfind(".//{*}sheet")
    relation = {
        sheet.get("name"): value
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    relations = ElementTree.fromstring(archive.read(_RELATIONS))
    targets = {each.get("Id"): each.get("Target", "") for each in relations}
    target = posixpath.normpath(posixpath.join("/xl", targets[relation[title]].replace("\\", "/")))
    members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
    return members[target.lstrip("/").lower()]
