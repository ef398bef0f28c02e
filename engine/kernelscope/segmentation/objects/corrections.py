"""Edits to a label image. Each reads and changes only the neighbourhood of its objects.

A gesture gives a `Correction`, or None if it would change nothing. Points are (x, y), where the
top left pixel spans 0 to 1.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.data.image import Image
from kernelscope.data.objects import KEEP, Area, Correction, Example, Patch
from kernelscope.segmentation.objects.settings import CorrectionSettings

Point = tuple[float, float]
Labels = NDArray[np.int32]

_FIRST_REACH = 64  # pixels around a point, within which its object is first sought
_LEAST_PIXELS = 4  # of a drawn object, or of a part of a split one
_SUBPIXEL_BITS = 4
_KNOWN_RIM = 0.25  # of a corrected object's diameter: the background around it is taken as right


def delete(labels: Labels, points: Sequence[Point]) -> Correction | None:
    """The objects under a click, or along a line."""
    removed = _objects_along(labels, points)
    return Correction("delete", removed=removed) if removed else None


def join(labels: Labels, points: Sequence[Point]) -> Correction | None:
    """The objects along a line become one, and the seams between them are closed."""
    removed = _objects_along(labels, points)
    if len(removed) < 2:
        return None
    area = Area.around([patch.area for patch in removed]).grown(2, labels.shape)
    union = _union(removed, area)
    closed = ndimage.binary_closing(union, np.ones((3, 3)))
    joined = union | closed & (labels[area.window] == 0)
    return Correction("join", removed=removed, added=(Patch.of(joined, area.x0, area.y0),))


def split(labels: Labels, points: Sequence[Point]) -> Correction | None:
    """The objects that a line cuts through fall into their parts, and lose no pixel."""
    removed = []
    added: list[Patch] = []
    for patch in _objects_along(labels, points):
        if parts := _parts(patch, points):
            removed.append(patch)
            added += parts
    return Correction("split", tuple(removed), tuple(added)) if removed else None


def draw(labels: Labels, points: Sequence[Point]) -> Correction | None:
    """A new object inside an outline. It replaces those that it mostly covers."""
    area = _area_of(points, labels.shape)
    if len(points) < 3 or not all(area.shape):
        return None
    canvas = np.zeros(area.shape, np.uint8)
    cv2.fillPoly(canvas, [_fixed_point(points, area)], 1, shift=_SUBPIXEL_BITS)
    if not canvas.any():
        return None
    drawn = Patch.of(canvas.view(bool), area.x0, area.y0)
    removed = tuple(
        patch
        for _, patch in _objects_in(labels, drawn.area, drawn.mask)
        if _shared_pixels(patch, drawn) > patch.pixel_count / 2
    )
    return _placed("draw", labels, drawn, removed)


def add(labels: Labels, patch: Patch) -> Correction | None:
    """An object that `object_at` outlined."""
    return _placed("add", labels, patch, removed=())


def keep(labels: Labels, area: Area) -> Correction:
    """The objects of a checked area. It changes nothing here, and restores them on other labels."""
    whole = Patch(area, runs=(0, area.shape[0] * area.shape[1]))
    found = _objects_in(labels, area, labels[area.window] != 0)
    return Correction(KEEP, removed=(whole,), added=tuple(patch for _, patch in found))


def _placed(
    kind: str, labels: Labels, patch: Patch, removed: tuple[Patch, ...]
) -> Correction | None:
    """The new object gives way to the neighbours that stay."""
    is_free = (labels[patch.area.window] == 0) | _union(removed, patch.area)
    mask = patch.mask & is_free
    if mask.sum() < _LEAST_PIXELS:
        return None
    return Correction(kind, removed, added=(Patch.of(mask, patch.area.x0, patch.area.y0),))


def _parts(patch: Patch, points: Sequence[Point]) -> list[Patch]:
    mask = patch.mask
    pieces_before = ndimage.label(mask)[1]
    # Pieces are connected by their sides, so a line that is connected by its corners parts them.
    pieces, _ = ndimage.label(mask & ~_line(points, patch.area))
    is_part = np.bincount(pieces.ravel()) >= _LEAST_PIXELS
    is_part[0] = False
    if is_part.sum() <= pieces_before:
        return []
    nearest = ndimage.distance_transform_edt(
        ~is_part[pieces], return_distances=False, return_indices=True
    )
    owners = pieces[tuple(nearest)]
    return [
        Patch.of(mask & (owners == part), patch.area.x0, patch.area.y0)
        for part in np.flatnonzero(is_part)
    ]


def _area_of(points: Sequence[Point], shape: tuple[int, ...]) -> Area:
    x0, y0 = np.floor(np.min(points, axis=0)).astype(int).tolist()
    x1, y1 = np.floor(np.max(points, axis=0)).astype(int).tolist()
    return Area(x0, y0, x1 + 1, y1 + 1).grown(0, shape)


def _fixed_point(points: Sequence[Point], area: Area) -> NDArray[np.int32]:
    """For OpenCV, which puts whole numbers at the pixels' centres."""
    centred = np.subtract(points, (area.x0 + 0.5, area.y0 + 0.5))
    return np.round(centred * 2**_SUBPIXEL_BITS).astype(np.int32)


def _line(points: Sequence[Point], area: Area) -> NDArray[np.bool_]:
    canvas = np.zeros(area.shape, np.uint8)
    pixels = (np.floor([points[0], *points]) - (area.x0, area.y0)).astype(np.int32)
    cv2.polylines(canvas, [pixels], isClosed=False, color=1)
    return canvas.view(bool)


def _objects_along(labels: Labels, points: Sequence[Point]) -> tuple[Patch, ...]:
    area = _area_of(points, labels.shape)
    if not all(area.shape):
        return ()
    return tuple(patch for _, patch in _objects_in(labels, area, _line(points, area)))


def _objects_in(labels: Labels, area: Area, mask: NDArray[np.bool_]) -> list[tuple[int, Patch]]:
    """The id and all the pixels of each object that has some under the mask."""
    rows, columns = np.nonzero(mask)
    ids, firsts = np.unique(labels[area.window][mask], return_index=True)
    return [
        (label, patch_at(labels, x=area.x0 + int(columns[first]), y=area.y0 + int(rows[first])))
        for label, first in zip(ids.tolist(), firsts, strict=True)
        if label
    ]


def patch_at(labels: Labels, x: int, y: int) -> Patch:
    """The object at a pixel. It is sought ever further, until none of it is near the edge."""
    sought = Area(x, y, x + 1, y + 1).grown(_FIRST_REACH, labels.shape)
    while True:
        patch = Patch.of(labels[sought.window] == labels[y, x], sought.x0, sought.y0)
        wider = Area.around([sought, patch.area.grown(max(patch.area.shape), labels.shape)])
        if wider == sought:
            return patch
        sought = wider


def _union(patches: Iterable[Patch], area: Area) -> NDArray[np.bool_]:
    """What the patches cover of the area."""
    union = np.zeros(area.shape, bool)
    for patch in patches:
        own = patch.area
        shared = own.within(area).grown(0, area.shape)
        if all(shared.shape):
            union[shared.window] |= patch.mask[area.within(own).grown(0, own.shape).window]
    return union


def _shared_pixels(first: Patch, second: Patch) -> int:
    return int(np.count_nonzero(first.mask & _union([second], first.area)))


def apply_in_place(labels: Labels, correction: Correction, next_id: int) -> Area:
    """Added objects get ids from `next_id` on. Gives the area in which pixels changed.

    On the labels that it was made on, a correction removes just its own objects. On others, it
    removes whatever lies mostly where it applied, or is mostly covered by one of its objects.
    """
    area = correction.area.grown(0, labels.shape)
    if not all(area.shape):
        return area
    if correction.kind == KEEP:
        return _restore(labels, correction, area, next_id)
    patches = (*correction.removed, *correction.added)
    claimed = _union(patches, area)
    changed = [area]
    for _, found in _objects_in(labels, area, claimed):
        lies_within = (found.mask & _union(patches, found.area)).sum() > found.pixel_count / 2
        is_the_same = any(
            _shared_pixels(found, patch) > 0.4 * max(found.pixel_count, patch.pixel_count)
            for patch in patches
        )
        if lies_within or is_the_same:
            labels[found.area.window][found.mask] = 0
            changed.append(found.area)
    for label, patch in enumerate(correction.added, start=next_id):
        labels[area.window][_union([patch], area)] = label
    return Area.around(changed)


def _restore(labels: Labels, kept: Correction, area: Area, next_id: int) -> Area:
    """Each kept object takes the place and the id of the one that covers most of it."""
    patch_of: dict[int, Patch] = {}
    for new_id, patch in enumerate(kept.added, start=next_id):
        own = patch.area.grown(0, labels.shape)
        ids, counts = np.unique(labels[own.window][_union([patch], own)], return_counts=True)
        found_ids = ids[counts > patch.pixel_count / 2].tolist()
        free_ids = [label for label in found_ids if label and label not in patch_of]
        patch_of[free_ids[0] if free_ids else new_id] = patch
    checked = kept.removed[0].area
    changed = [area]
    for label, found in _objects_in(labels, area, labels[area.window] != 0):
        mask = found.mask
        inside = mask[checked.within(found.area).grown(0, mask.shape).window]
        if label in patch_of or inside.sum() > found.pixel_count / 2:
            labels[found.area.window][mask] = 0
            changed.append(found.area)
    for label, patch in patch_of.items():
        own = patch.area.grown(0, labels.shape)
        labels[own.window][_union([patch], own)] = label
    return Area.around(changed)


def corrected(labels: Labels, corrections: Sequence[Correction]) -> Labels:
    """Other objects keep their ids. New ones follow the largest, in the order of their making."""
    if not corrections:
        return labels
    labels = labels.copy()
    next_id = int(labels.max()) + 1
    for correction in corrections:
        apply_in_place(labels, correction, next_id)
        next_id += len(correction.added)
    return labels


def example_of(
    image: Image, labels: Labels, settings: CorrectionSettings, name: str = ""
) -> Example | None:
    """What the corrected labels teach: the checked areas, and each correction with its rim.

    An object that the user left alone outside the checked areas may be wrong, so it is unknown.
    """
    known = np.zeros(labels.shape, bool)
    edits = [each for each in settings.corrections if each.kind != KEEP]
    for correction in edits:
        for patch in (*correction.removed, *correction.added):
            rim = max(2, round(_KNOWN_RIM * 2 * np.sqrt(patch.pixel_count / np.pi)))
            area = patch.area.grown(rim, labels.shape)
            if all(area.shape):
                mask = _union([patch], area)
                is_rim = (ndimage.distance_transform_edt(~mask) <= rim) & (labels[area.window] == 0)
                known[area.window] |= mask | is_rim
    for area in settings.checked:
        known[area.window] = True
    if not known.any():
        return None
    name = name or (image.path.name if image.path else "")
    return Example(image, labels, known=known, name=name)
