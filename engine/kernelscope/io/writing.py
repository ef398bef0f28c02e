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

_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")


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
        text = f"{path} could not be written ({error.strerror or error}). Choose another place."
        raise InputError("unwritable", text) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = [path for path in outputs if path.exists()]
    names = {path.name.casefold() for path in existing}
    for source in inputs:
        for place in (source, source.parent):  # an input may lie in a folder of masks
            if (
                place.name.casefold() in names
                and place.exists()
                and any(map(place.samefile, existing))
            ):
                text = (
                    f"The export would overwrite the input {source}. Choose another name or folder."
                )
                raise InputError("overwrites-input", text)


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not _NUMBER.fullmatch(str(cell)) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8. A byte-order mark is added only where Excel needs it, for non-ASCII text."""
    with replacing(path) as file, tempfile.SpooledTemporaryFile(50_000_000) as body:
        plain, lines = True, itertools.chain([header], rows)
        while batch := list(itertools.islice(lines, 1 + 100_000 // len(header))):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in batch)
            plain &= text.getvalue().isascii()
            body.write(text.getvalue().encode(errors="replace"))
        file.write(b"" if plain else codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)
