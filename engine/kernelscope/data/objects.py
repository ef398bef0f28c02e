"""Outlined objects: corrections to them, and examples to learn from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import digests
from kernelscope.data.image import Image

KEEP = "keep"  # the kind of correction that holds a checked area's objects as they were
DRAW = "draw"


class Area(NamedTuple):
    """Whole pixels; the right and bottom ends are left out."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, areas: "list[Area]") -> Self:
        x0, y0, x1, y1 = zip(*areas, strict=True)
        return cls(min(x0), min(y0), max(x1), max(y1))

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.y1 - self.y0, self.x1 - self.x0

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Area":
        """Wider on each side, but within an image of this shape."""
        height, width = shape[:2]
        return Area(
            x0=min(max(self.x0 - margin, 0), width),
            y0=min(max(self.y0 - margin, 0), height),
            x1=max(min(self.x1 + margin, width), 0),
            y1=max(min(self.y1 + margin, height), 0),
        )

    def within(self, outer: "Area") -> "Area":
        """The same pixels, counted from the corner of `outer`."""
        return self.shifted(-outer.x0, -outer.y0)

    def shifted(self, x: int, y: int) -> "Area":
        return Area(self.x0 + x, self.y0 + y, self.x1 + x, self.y1 + y)


@dataclass(frozen=True)
class Patch:
    """One object's pixels, or its voxels."""

    area: Area
    runs: tuple[int, ...]  # lengths outside and inside by turns, row after row of the area
    depths: range | None = None  # in a volume, the planes that the runs go through

    @classmethod
    def of(cls, mask: NDArray[np.bool_], x: int = 0, y: int = 0, z: int = 0) -> Self:
        """From a flat or deep mask that is not empty, whose first pixel is at (x, y, z)."""
        shadow = np.asarray(mask.any(0)) if mask.ndim == 3 else mask
        rows = np.flatnonzero(shadow.any(1)).tolist()
        columns = np.flatnonzero(shadow.any(0)).tolist()
        mask = mask[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        depths = None
        if mask.ndim == 3:
            planes = np.flatnonzero(mask.any((1, 2))).tolist()
            mask = mask[planes[0] : planes[-1] + 1]
            depths = range(z + planes[0], z + planes[-1] + 1)
        changes = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
        runs = np.diff(changes, prepend=0, append=mask.size)
        area = Area(x + columns[0], y + rows[0], x + columns[-1] + 1, y + rows[-1] + 1)
        return cls(area, tuple(runs.tolist()), depths)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.depths), *self.area.shape) if self.depths else self.area.shape

    @property
    def window(self) -> tuple[slice, ...]:
        planes = [slice(self.depths.start, self.depths.stop)] if self.depths else []
        return (*planes, *self.area.window)

    @property
    def mask(self) -> NDArray[np.bool_]:
        is_inside = np.arange(len(self.runs)) % 2 == 1
        return is_inside.repeat(self.runs).reshape(self.shape)

    @property
    def pixel_count(self) -> int:
        return sum(self.runs[1::2])

    def to_json(self) -> dict[str, Any]:
        depths = {"depths": [self.depths.start, self.depths.stop]} if self.depths else {}
        return {"area": list(self.area), "runs": list(self.runs), **depths}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        depths = None
        if "depths" in data:
            top, bottom = map(int, data["depths"])
            if not 0 <= top < bottom:
                raise ValueError("not a range of planes")
            depths = range(top, bottom)
        patch = cls(area_from_json(data["area"]), tuple(map(int, data["runs"])), depths)
        if sum(patch.runs) != math.prod(patch.shape) or min(patch.runs) < 0:
            raise ValueError("the runs do not fill their area")
        if not patch.pixel_count:
            raise ValueError("it has no pixel")
        return patch


def area_from_json(data: Any) -> Area:
    area = Area(*map(int, data))
    if not (0 <= area.x0 < area.x1 and 0 <= area.y0 < area.y1):
        raise ValueError("not an area")
    return area


@dataclass(frozen=True)
class Correction:
    """What an edit took away and put there. So it also applies to what a later model finds."""

    kind: str  # "delete", "join", "split", "add", DRAW or KEEP
    removed: tuple[Patch, ...] = ()
    added: tuple[Patch, ...] = ()

    @property
    def area(self) -> Area:
        return Area.around([patch.area for patch in (*self.removed, *self.added)])

    @property
    def has_depth(self) -> bool:
        """Whether it was made on a volume. A stack's top page may hold both kinds."""
        return (self.removed or self.added)[0].depths is not None

    @property
    def plane(self) -> int | None:
        """The depth of an outline or a check in a volume, which speak for that plane alone."""
        depths = (self.removed or self.added)[0].depths
        return depths.start if depths and self.kind in (DRAW, KEEP) else None

    def on_plane(self, depth: int | None) -> "Correction":
        """One that covers a single plane, moved to that depth of a volume; flat for None."""
        depths = None if depth is None else range(depth, depth + 1)
        return Correction(
            self.kind,
            removed=tuple(replace(patch, depths=depths) for patch in self.removed),
            added=tuple(replace(patch, depths=depths) for patch in self.added),
        )

    @cached_property
    def digest(self) -> str:
        return digests.digest(self.to_json())

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "removed": [patch.to_json() for patch in self.removed],
            "added": [patch.to_json() for patch in self.added],
        }

    @classmethod
    def from_json(cls, data: "Mapping[str, Any] | Correction") -> "Correction":
        if isinstance(data, Correction):
            return data
        correction = cls(
            kind=str(data["kind"]),
            removed=tuple(map(Patch.from_json, data["removed"])),
            added=tuple(map(Patch.from_json, data["added"])),
        )
        if not (correction.removed or correction.added):
            raise ValueError("it changes nothing")
        patches = (*correction.removed, *correction.added)
        if len({patch.depths is None for patch in patches}) > 1:
            raise ValueError("only some of its objects have depth")
        if (plane := correction.plane) is not None and correction != correction.on_plane(plane):
            raise ValueError("it must lie in one plane")
        return correction


@dataclass(frozen=True, eq=False)
class Example:
    """An image with its objects outlined: all of them, or all where `known` is true."""

    image: Image
    labels: NDArray[np.int32]
    known: NDArray[np.bool_] | None = None
    name: str = ""
