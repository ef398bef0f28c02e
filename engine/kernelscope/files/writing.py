"""Writing files whole or not at all."""

import csv
import io
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kernelscope.notices import InputError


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
    return f"'{cell}" if risky else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8. A byte-order mark is added only where Excel needs it, for non-ASCII text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows(map(as_text, row) for row in rows)
    content = text.getvalue()
    with replacing(path) as file:
        file.write(content.encode("ascii" if content.isascii() else "utf-8-sig", "replace"))
