"""Saved models: .npz with JSON metadata and a format version, and never a pickle."""

import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from kernelscope.core.notices import InputError
from kernelscope.data.tables.settings import MAX_CELLS
from kernelscope.io.paths import first_bytes
from kernelscope.io.writing import replacing

_PREFIX = "kernelscope-"
_MOST_BYTES = 8 * MAX_CELLS
_DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError),
    *(ArithmeticError, zipfile.BadZipFile, zlib.error),
    *(tokenize.TokenError, SyntaxError, SystemError),  # numpy's, for a header or text
)


class Format(NamedTuple):
    kind: str
    version: int
    title: str
    advice: str  # how to get such a file

    def write(self, path: Path, metadata: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        header = {"format": _PREFIX + self.kind, "version": self.version, **metadata}
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, metadata=np.array(json.dumps(header)), **arrays)

    @contextmanager
    def read(self, path: Path) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
        """The metadata and the arrays. An error in using them is reported as damage."""

        def foreign(instead: str = "") -> InputError:
            text = f"{path.name} is not a Kernelscope {self.title}{instead}. {self.advice}"
            return InputError(f"not-a-{self.kind}", text)

        if not first_bytes(path).startswith(b"PK"):
            raise foreign()
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                if (size := _unpacked(stored)) > _MOST_BYTES:
                    text = f"{path.name} unpacks to {size:,} bytes; the limit is {_MOST_BYTES:,}."
                    raise InputError("too-large", f"{text} {self.advice}")
                _check_lengths(stored.zip)
                metadata = json.loads(str(stored["metadata"])) if "metadata" in stored else {}
                if (found := str(metadata.get("format"))) != _PREFIX + self.kind:
                    if found.startswith(_PREFIX):
                        raise foreign(f" but a {found.removeprefix(_PREFIX)} file")
                    raise foreign()
                if (version := metadata["version"]) not in range(1, self.version + 1):
                    text = f"{path.name} has format version {version}, not {self.version}."
                    raise InputError("newer-format", text + " Update Kernelscope.")
                yield metadata, stored
        except InputError:
            raise
        except _DAMAGE as error:
            text = f"{path.name} is damaged or truncated ({error}). Copy or save it again."
            raise InputError("damaged", text) from error


def _unpacked(stored: Any) -> int:
    return sum(member.file_size for member in stored.zip.infolist())


def _check_lengths(archive: zipfile.ZipFile) -> None:
    """numpy sets aside as much memory as a header asks for, before it reads."""
    for member in archive.infolist():
        if not member.filename.endswith(".npy"):
            continue
        with archive.open(member) as file:
            is_first_version = npy.read_magic(file) == (1, 0)
            header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = header(file)
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename} is shorter than it says")


def stored_kind(path: Path) -> str | None:
    """What one of our archives says that it is."""
    with suppress(*_DAMAGE), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored.zip.getinfo("metadata.npy").file_size < 50_000_000:
            _check_lengths(stored.zip)
            return str(json.loads(str(stored["metadata"]))["format"]).removeprefix(_PREFIX)
    return None


def finite(stored: Mapping[str, Any], name: str, dtype: Any, *shape: int | None) -> Any:
    """A stored array, checked; None stands for any length."""
    array = stored[name].astype(dtype)
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if not (fits and array.size and np.isfinite(array).all()):
        raise ValueError(f"its array '{name}' is not as it should be")
    return array
