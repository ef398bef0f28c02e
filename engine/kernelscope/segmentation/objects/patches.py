"""Single objects of a label image or volume, reached without going through all of it.

In a volume, an area stands for its pixels in every plane.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area, Patch

Labels = NDArray[np.int32]

_FIRST_REACH = 64  # pixels around a point, within which its object is first sought
_MOST_SEARCHED_WHOLE = 2_000_000  # pixels; a joined object's pieces may lie far apart


def part(array: NDArray[Any], area: Area) -> NDArray[Any]:
    """A view of the area, in every plane."""
    return array[(..., *area.window)]


def inside(area: Area, labels: Labels, margin: int = 0) -> Area:
    """The area with a margin, as far as it lies in the labels."""
    return area.grown(margin, labels.shape[-2:])


def depths_of(labels: Labels) -> range | None:
    return range(len(labels)) if labels.ndim == 3 else None


def patch_at(labels: Labels, x: int, y: int, label: int) -> Patch:
    """The object that is at (x, y). In a large image it is sought until none is near the edge."""
    if labels.size <= _MOST_SEARCHED_WHOLE:
        return Patch.of(labels == label, 0, 0)
    sought = inside(Area(x, y, x + 1, y + 1), labels, margin=_FIRST_REACH)
    while True:
        patch = Patch.of(part(labels, sought) == label, sought.x0, sought.y0)
        wider = Area.around([sought, inside(patch.area, labels, margin=max(patch.area.shape))])
        if wider == sought:
            return patch
        sought = wider


def objects_in(labels: Labels, area: Area, mask: NDArray[np.bool_]) -> list[tuple[int, Patch]]:
    """The id and all the pixels of each object that has some under the mask."""
    *_, rows, columns = np.nonzero(mask)
    ids, firsts = np.unique(part(labels, area)[mask], return_index=True)
    return [
        (label, patch_at(labels, area.x0 + int(columns[first]), area.y0 + int(rows[first]), label))
        for label, first in zip(ids.tolist(), firsts, strict=True)
        if label
    ]


def union(patches: Iterable[Patch], area: Area, depths: range | None = None) -> NDArray[np.bool_]:
    """What the patches cover of the area, in these planes of a volume."""
    planes = depths or range(1)
    covered = np.zeros((len(planes), *area.shape), bool)
    for patch in patches:
        own = patch.area
        own_planes = patch.depths or range(1)
        shared = own.within(area).grown(0, area.shape)
        top = max(planes.start, own_planes.start)
        bottom = min(planes.stop, own_planes.stop)
        if all(shared.shape) and top < bottom:
            mask = patch.mask.reshape(-1, *own.shape)
            source = mask[top - own_planes.start : bottom - own_planes.start]
            target = covered[top - planes.start : bottom - planes.start]
            part(target, shared)[...] |= part(source, area.within(own).grown(0, own.shape))
    return covered if depths else covered[0]


def shared_pixels(first: Patch, *others: Patch) -> int:
    return int(np.count_nonzero(first.mask & union(others, first.area, first.depths)))
