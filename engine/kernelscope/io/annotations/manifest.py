"""The list of what an export put in a folder of YOLO or VOC files.

YOLO text has no room for a remark, so the mark of found boxes is kept here, where other tools do
not look. A file that no longer has its listed content was edited, and is then the user's own.
"""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kernelscope.core.notices import InputError

MANIFEST = "kernelscope-export.json"
_VERSION = 1


class Listed(NamedTuple):
    """One exported file."""

    sha256: str
    image: str = ""  # that it is about; none for a list of classes
    found: bool = False  # by a detector, and not drawn
    complete: list[str] | None = None  # the classes that are fully boxed

    def is_unchanged(self, content: bytes) -> bool:
        return self.sha256 == fingerprint(content)


Manifest = Mapping[str, Listed]  # by the file's name


def fingerprint(content: bytes) -> str:
    """Blind to white space, since git and editors change the ends of lines."""
    return hashlib.sha256(b" ".join(content.split())).hexdigest()


def manifest_bytes(files: Manifest) -> bytes:
    listed = {name: each._asdict() for name, each in files.items()}
    return json.dumps({"kernelscope_export": _VERSION, "files": listed}, indent=1).encode()


def read_manifest(folder: Path) -> Manifest:
    """Empty if the folder has none."""
    path = folder / MANIFEST
    try:
        status = path.stat()
        return _parsed(path.absolute(), (status.st_ino, status.st_mtime_ns, status.st_size))
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        text = (
            f"{path} is damaged, so found boxes cannot be told from drawn ones there. "
            "Delete it to take them all as drawn."
        )
        raise InputError("bad-boxes", text) from error


@functools.lru_cache(maxsize=4)  # each of a folder's thousands of files asks for it
def _parsed(path: Path, _stamp: tuple[int, ...]) -> Manifest:
    content = json.loads(path.read_bytes())
    if content["kernelscope_export"] > _VERSION:
        text = f"{path} is from a newer Kernelscope. Update to use the boxes beside it."
        raise InputError("bad-boxes", text)
    return {name: _listed(**fields) for name, fields in content["files"].items()}


def _listed(sha256: str, image: str, found: bool, complete: list[str] | None) -> Listed:
    names = None if complete is None else [str(name) for name in complete]
    return Listed(str(sha256), image=str(image), found=bool(found), complete=names)
