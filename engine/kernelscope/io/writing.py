"""Writing files whole or not at all."""

import codecs
import csv
import io
import itertools
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kernelscope.core.notices import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")
_BATCH_CELLS = 100_000
_SPOOL_BYTES = 50_000_000  # a longer CSV waits on disk, not in memory


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    temporary = path.parent / f".{secrets.token_hex(6)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An empty folder on the disk of `path`, in which to prepare it. It is removed afterwards."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=path.parent) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> InputError:
    text = f"{path} could not be written ({error.strerror or error}). Choose another place."
    return InputError("unwritable", text)


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is one of the inputs, or the folder that holds one."""
    existing = [path for path in outputs if path.exists()]
    names = {path.name.casefold() for path in existing}
    for source in inputs:
        for place in (source, source.parent):  # an input may lie in a folder of masks
            if place.name.casefold() not in names or not place.exists():
                continue
            if any(place.samefile(output) for output in existing):
                text = (
                    f"The export would overwrite the input {source}. Choose another name or folder."
                )
                raise InputError("overwrites-input", text)


def refuse_unwritable(files: Sequence[Path], folders: Sequence[Path] = ()) -> None:
    """Raise `InputError` for outputs that are sure to fail, so that no long work comes first."""
    seen = set()
    for path in (*files, *folders):
        place = os.path.realpath(path)
        if place in seen:
            text = f"{path} is named for two outputs. Give each a name of its own."
            raise InputError("same-output", text)
        seen.add(place)
        if path in files and os.path.isdir(path):
            raise InputError("unwritable", f"{path} is a folder. Name a file in it.")
        folder = Path(place) if path in folders else Path(place).parent
        nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            why = "is read-only" if nearest.is_dir() else "is not a folder"
            text = f"{path} could not be written ({nearest} {why}). Choose another place."
            raise InputError("unwritable", text)


def without_text_mark(cell: str) -> str:
    """Undo `as_text`."""
    is_marked = cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA_STARTS)
    return cell[1:] if is_marked else cell


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    may_be_formula = isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS)
    if may_be_formula and not _SIGNED_NUMBER.fullmatch(str(cell)):
        return f"'{cell}"
    return cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8. A byte-order mark is added only where Excel needs it, for non-ASCII text."""
    with replacing(path) as file, tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as body:
        lines = itertools.chain([header], rows)
        batch_rows = 1 + _BATCH_CELLS // len(header)
        is_ascii = True
        while batch := list(itertools.islice(lines, batch_rows)):
            buffer = io.StringIO()
            csv.writer(buffer, lineterminator="\n").writerows(map(as_text, row) for row in batch)
            text = buffer.getvalue()
            is_ascii = is_ascii and text.isascii()
            body.write(text.encode(errors="replace"))
        if not is_ascii:
            file.write(codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)
