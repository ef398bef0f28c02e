"""The classes and labels given in the window, as the document keeps them.

Labels are a list of strokes of the keyboard, of which a later one overrules an earlier one. So
the steps of undo share them, however many rows each covers.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from kernelscope.core import digests
from kernelscope.core.setting_kinds import File, Records, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope_app.state.document import Section

NO_CLASS = 0

# What finds a row again, after its table has been sorted or its objects have been corrected.
ROW_KEY = np.dtype([("id", "<u8"), ("content", "<u8")])  # hashes; the id is 0 if there is none
PART_KEY = np.dtype([("plane", "<i4"), ("box", "<i4", 4)])  # of an object, one pixel inside it


class PlaneKey(NamedTuple):
    """Known by its content when it has moved, and by its path when it has been saved again."""

    path: str
    content: str
    page: int


@dataclass(frozen=True, eq=False)
class RowKeys:
    keys: NDArray  # PART_KEY if there are planes, else ROW_KEY
    planes: tuple[PlaneKey, ...] = ()

    def of(self, rows: NDArray) -> "RowKeys":
        keys = self.keys[rows]
        if not self.planes:
            return RowKeys(keys)
        used, keys["plane"] = np.unique(keys["plane"], return_inverse=True)
        return RowKeys(keys, tuple(self.planes[plane] for plane in used.tolist()))


@dataclass(frozen=True, eq=False)
class Labelling:
    """Some rows were given a class, or had theirs taken away."""

    class_number: int
    rows: RowKeys

    @cached_property
    def digest(self) -> str:
        keys = xxhash.xxh3_128_hexdigest(self.rows.keys.tobytes())
        return digests.digest([self.class_number, keys, self.rows.planes])

    def to_json(self) -> dict[str, Any]:
        keys = base64.b64encode(self.rows.keys.tobytes()).decode()
        planes = [list(plane) for plane in self.rows.planes]
        return {"class": self.class_number, "planes": planes, "keys": keys}

    @staticmethod
    def from_json(data: "Mapping[str, Any] | Labelling") -> "Labelling":
        if isinstance(data, Labelling):
            return data
        planes = tuple(
            PlaneKey(str(path), str(content), int(page)) for path, content, page in data["planes"]
        )
        packed = base64.b64decode(data["keys"], validate=True)
        keys = np.frombuffer(packed, PART_KEY if planes else ROW_KEY)
        if planes and not np.isin(keys["plane"], range(len(planes))).all():
            raise ValueError("a label lies in a plane that is not listed")
        return Labelling(int(data["class"]), RowKeys(keys, planes))


class LabelClass(NamedTuple):
    number: int  # by which labels name it; NO_CLASS while only the label column does
    name: str
    in_column: str = ""  # its folded value in the table's label column, which outlives a renaming

    @staticmethod
    def from_json(data: Any) -> "LabelClass":
        number, name, in_column = data
        return LabelClass(int(number), str(name), str(in_column))


class Labels(Settings):
    classes: tuple[LabelClass, ...] = setting(
        (),
        Records("[number, name, value in the label column]", load=LabelClass.from_json),
        title="Classes",
        help="Those that were made, renamed or given in the window.",
        group=OWN_CONTROL,
    )
    labellings: tuple[Labelling, ...] = setting(
        (),
        Records("labelled rows", load=Labelling.from_json, dump=Labelling.to_json),
        title="Labels",
        help="In the order in which they were given.",
        group=OWN_CONTROL,
    )
    removed: tuple[str, ...] = setting(
        (),
        Records("names", load=str, dump=str),
        title="Removed classes",
        help="Folded values of the label column that count as no label.",
        group=OWN_CONTROL,
    )
    column_aside: bool = setting(
        False,
        Toggle(),
        title="Set the label column aside",
        help="Use only the labels that were given in the window.",
        group=OWN_CONTROL,
    )

    @property
    def untouched(self) -> bool:
        return not (self.classes or self.labellings or self.removed or self.column_aside)


class LabelsSection(Settings):
    labels: Labels = Labels()
    classifier: Path | None = setting(
        None, File(), title="Saved classifier", help="In place of the labels.", group=OWN_CONTROL
    )


LABELS = Section("Labels", LabelsSection())
