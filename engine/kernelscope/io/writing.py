"""Writing files whole or not at all."""

import codecs
import csv
import io
import itertools
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from kernelscope.core.notices import InputError
from kernelscope.core.partial_files import partial_in

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")
_LONGEST_NAME = 255  # in bytes on Linux, and in characters on macOS and Windows
_BATCH_CELLS = 100_000
_SPOOL_BYTES = 50_000_000  # a longer CSV waits on disk, not in memory


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete.

    A link is written through, and a file that is replaced keeps its permissions.
    """
    _refuse_long_name(path)
    _refuse_read_only(path)
    try:
        with _passing_on(path) if _is_stream(path) else _renaming(_real(path)) as file:
            yield file
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def _renaming(target: Path) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = partial_in(target.parent)
    try:
        with temporary.open("x+b") as file:
            _copy_permissions(target, temporary)  # first, so that private data never lies open
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _passing_on(stream: Path) -> Iterator[BinaryIO]:
    """Writers may seek, which a stream cannot."""
    with tempfile.NamedTemporaryFile() as file:
        yield cast(BinaryIO, file.file)
        file.seek(0)
        with stream.open("wb") as target:
            shutil.copyfileobj(file, target)


def _copy_permissions(source: Path, target: Path) -> None:
    with suppress(OSError):  # the source is new, or the disk keeps no permissions
        status = source.stat()
        target.chmod(stat.S_IMODE(status.st_mode))
        if sys.platform != "win32":
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)  # which only root may


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    """Such as a pipe or /dev/null, which a rename would destroy."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An empty folder on the disk of `path`, in which to prepare it. It is removed afterwards."""
    _refuse_long_name(path)
    folder = _real(path).parent
    scratch = partial_in(folder)
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _unwritable(path: Path, error: OSError) -> InputError:
    text = f"{path} could not be written ({error.strerror or error}). Choose another place."
    return InputError("unwritable", text)


def _refuse_long_name(path: Path) -> None:
    for name in path.parts:
        length = len(os.fsencode(name)) if sys.platform == "linux" else len(name)
        if length > _LONGEST_NAME:
            text = (
                f"The name {name[:30]}...{name[-20:]} is too long to be written, by "
                f"{length - _LONGEST_NAME}. Choose a shorter one, or shorten that of its input."
            )
            raise InputError("name-too-long", text)


def _refuse_read_only(path: Path) -> None:
    if os.path.isfile(path) and not os.access(path, os.W_OK):
        raise InputError("unwritable", f"{path} is read-only. Choose another name.")


def _identity(path: Path) -> object:
    """The same for all names of one file, and None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else _place(path)


def _place(path: Path) -> Path:
    """The same for all names of one file that need not exist yet."""
    real = os.path.realpath(path)
    return Path(real if sys.platform == "linux" else real.casefold())


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is one of the inputs, or the folder that holds one.

    A name that is too long to look up is refused too.
    """
    existing = set()
    for path in outputs:
        _refuse_long_name(path)
        existing.add(_identity(path))
    existing.discard(None)
    if not existing:
        return
    for source in inputs:
        # An input may lie in a folder of masks.
        if _identity(source) in existing or _identity(source.parent) in existing:
            text = f"The export would overwrite the input {source}. Choose another name or folder."
            raise InputError("overwrites-input", text)


def refuse_unwritable(files: Sequence[Path], folders: Sequence[Path] = ()) -> None:
    """Raise `InputError` for outputs that are sure to fail, so that no long work comes first."""
    files = [path for path in files if not _is_stream(path)]
    for path in (*files, *folders):
        _refuse_long_name(path)
    _refuse_clashes(files, folders)
    for path in files:
        if os.path.isdir(path):
            raise InputError("unwritable", f"{path} is a folder. Name a file in it.")
        _refuse_read_only(path)
        _try_writing(path, _real(path).parent)
    for path in folders:
        _try_writing(path, _real(path))


def _refuse_clashes(files: Sequence[Path], folders: Sequence[Path]) -> None:
    holders = {holder for path in (*files, *folders) for holder in _place(path).parents}
    seen = set()
    for path in (*files, *folders):
        place = _place(path)
        if place in seen or (place in holders and path in files):
            text = f"{path} is named for two outputs. Give each a name of its own."
            raise InputError("same-output", text)
        seen.add(place)


def _try_writing(path: Path, folder: Path) -> None:
    """Permissions alone do not tell, on a network's disk or on Windows."""
    nearest = next((each for each in (folder, *folder.parents) if os.path.lexists(each)), folder)
    if os.path.isfile(nearest) or (os.path.isdir(nearest) and not os.access(nearest, os.W_OK)):
        why = "is read-only" if nearest.is_dir() else "is not a folder"
        text = f"{path} could not be written ({nearest} {why}). Choose another place."
        raise InputError("unwritable", text)
    probe = partial_in(nearest)
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise _unwritable(path, error) from error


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
