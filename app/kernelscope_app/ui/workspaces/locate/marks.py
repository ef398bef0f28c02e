"""The boxes of each open image, as the document keeps them. No Qt."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import kernelscope as ks
from kernelscope.data.boxes import Box, Example
from kernelscope.io.paths import IMAGE_FOLDERS
from kernelscope_app.state.document import Document, OpenFile

SECTION = "Boxes"


class Marks(NamedTuple):
    boxes: tuple[Box, ...] = ()
    empty: bool = False  # said to hold no object, as opposed to not yet looked at
    test: bool = False
    size: tuple[int, int] | None = None

    @classmethod
    def of(cls, document: Document, file: OpenFile) -> "Marks":
        values = document.settings(file.id, SECTION)
        boxes, size = tuple(Box(*box) for box in values.get("boxes", ())), values.get("size")
        empty = bool(values.get("empty")) and not boxes
        return cls(boxes, empty, bool(values.get("test")), size and tuple(size))

    @property
    def annotated(self) -> bool:
        return bool(self.boxes or self.empty)

    def example(self, path: Path) -> Example:
        assert self.size
        return Example(path.name, self.size, self.boxes, functools.partial(ks.read_image, path))


def as_values(boxes: Iterable[Box], size: Iterable[int], empty: bool = False) -> dict[str, Any]:
    return {"boxes": [list(box) for box in boxes], "size": list(size), "empty": empty}


def imported(example: Example, path: Path) -> Mapping[str, Any]:
    """Images in a folder named for testing start as test images."""
    values = as_values(example.boxes, example.size, not example.boxes)
    folder = path.parents[1] if path.parent.name in IMAGE_FOLDERS else path.parent
    held_out = folder.name.lower().rstrip("0123456789") in ("test", "val", "valid", "validation")
    return values | ({"test": True} if held_out else {})
