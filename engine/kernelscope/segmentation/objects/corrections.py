"""Edits to a label image or volume. Each reads and changes only the neighbourhood of its objects.

A gesture gives a `Correction`, or None if it would change nothing. Points are (x, y), where the
top left pixel spans 0 to 1. In a volume, a gesture is made on the plane at `depth` and acts on
whole objects; only an outline and a check speak for that plane alone.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.data.image import Image
from kernelscope.data.objects import DRAW, KEEP, Area, Correction, Example, Patch
from kernelscope.data.volume import Volume, VolumeExample
from kernelscope.segmentation.objects.patches import (
    Labels,
    depths_of,
    inside,
    objects_in,
    part,
    shared_pixels,
    union,
)
from kernelscope.segmentation.objects.settings import CorrectionSettings

Point = tuple[float, float]

_LEAST_PIXELS = 4  # of a drawn object, or of a part of a split one
_SUBPIXEL_BITS = 4
_KNOWN_RIM = 0.25  # of a corrected object's diameter: the background around it is taken as right


def delete(labels: Labels, points: Sequence[Point], depth: int = 0) -> Correction | None:
    """The objects under a click, or along a line."""
    removed = _objects_along(labels, points, depth)
    return Correction("delete", removed=removed) if removed else None


def join(labels: Labels, points: Sequence[Point], depth: int = 0) -> Correction | None:
    """The objects along a line become one."""
    return join_objects(labels, _objects_along(labels, points, depth))


def join_objects(labels: Labels, objects: Sequence[Patch]) -> Correction | None:
    """They become one, and the seams between them are closed."""
    if len(objects) < 2:
        return None
    area = inside(Area.around([patch.area for patch in objects]), labels, margin=2)
    covered = union(objects, area, depths_of(labels))
    closed = ndimage.binary_closing(covered, np.ones((3, 3)), axes=(-2, -1))
    joined = covered | closed & (part(labels, area) == 0)
    return Correction("join", removed=tuple(objects), added=(Patch.of(joined, area.x0, area.y0),))


def split(labels: Labels, points: Sequence[Point], depth: int = 0) -> Correction | None:
    """The objects that a line cuts through fall into their parts, and lose no pixel."""
    removed = []
    added: list[Patch] = []
    for patch in _objects_along(labels, points, depth):
        if parts := _parts(patch, points, depth):
            removed.append(patch)
            added += parts
    return Correction("split", tuple(removed), tuple(added)) if removed else None


def split_above(patch: Patch, depth: int) -> Correction | None:
    """An object falls into what lies above this plane, and the rest."""
    if not patch.depths or depth not in patch.depths[1:]:
        return None
    top = patch.depths.start
    upper, lower = np.split(patch.mask, [depth - top])
    x, y = patch.area[:2]
    added = (Patch.of(upper, x, y, z=top), Patch.of(lower, x, y, z=depth))
    return Correction("split", removed=(patch,), added=added)


def draw(labels: Labels, points: Sequence[Point], depth: int = 0) -> Correction | None:
    """A new object inside an outline. It replaces those that it mostly covers.

    In a volume it is the section of the object that it replaces or continues, if there is one.
    """
    if labels.ndim == 3:
        flat = draw(labels[depth], points)
        return flat.on_plane(depth) if flat else None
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
        for _, patch in objects_in(labels, drawn.area, drawn.mask)
        if shared_pixels(patch, drawn) > patch.pixel_count / 2
    )
    return _placed(DRAW, labels, drawn, removed)


def add(labels: Labels, patch: Patch) -> Correction | None:
    """An object that a click has outlined."""
    return _placed("add", labels, patch, removed=())


def keep(labels: Labels, area: Area, depth: int = 0) -> Correction:
    """The objects of a checked area. It changes nothing here, and restores them on other labels."""
    if labels.ndim == 3:
        return keep(labels[depth], area).on_plane(depth)
    whole = Patch(area, runs=(0, area.shape[0] * area.shape[1]))
    found = objects_in(labels, area, labels[area.window] != 0)
    return Correction(KEEP, removed=(whole,), added=tuple(patch for _, patch in found))


def _piece(patch: Patch, mask: NDArray[np.bool_]) -> Patch:
    """What a mask of the patch's shape holds."""
    top = patch.depths.start if patch.depths else 0
    return Patch.of(mask, patch.area.x0, patch.area.y0, z=top)


def _placed(
    kind: str, labels: Labels, patch: Patch, removed: tuple[Patch, ...]
) -> Correction | None:
    """The new object gives way to the neighbours that stay."""
    is_free = (labels[patch.window] == 0) | union(removed, patch.area, patch.depths)
    mask = patch.mask & is_free
    if mask.sum() < _LEAST_PIXELS:
        return None
    return Correction(kind, removed, added=(_piece(patch, mask),))


def _parts(patch: Patch, points: Sequence[Point], depth: int) -> list[Patch]:
    """The line parts the section that was seen. Other planes, wider ones too, follow that one."""
    mask = patch.mask
    section = mask[depth - patch.depths.start] if patch.depths else mask
    pieces_before = ndimage.label(section)[1]
    # Pieces are connected by their sides, so a line that is connected by its corners parts them.
    pieces, _ = ndimage.label(section & ~_line(points, patch.area))
    is_part = np.bincount(pieces.ravel()) >= _LEAST_PIXELS
    is_part[0] = False
    if is_part.sum() <= pieces_before:
        return []
    nearest = ndimage.distance_transform_edt(
        ~is_part[pieces], return_distances=False, return_indices=True
    )
    owners = pieces[tuple(nearest)]
    return [_piece(patch, mask & (owners == owner)) for owner in np.flatnonzero(is_part)]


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


def _objects_along(labels: Labels, points: Sequence[Point], depth: int) -> tuple[Patch, ...]:
    area = _area_of(points, labels.shape[-2:])
    if not all(area.shape):
        return ()
    touched = np.zeros(part(labels, area).shape, bool)
    touched[depth if labels.ndim == 3 else ...] = _line(points, area)
    return tuple(patch for _, patch in objects_in(labels, area, touched))


def apply_in_place(labels: Labels, correction: Correction, next_id: int) -> Area:
    """Added objects get ids from `next_id` on. Gives the area in which pixels changed.

    On the labels that it was made on, a correction removes just its own objects. On others, it
    removes whatever lies mostly where it applied, or is mostly covered by one of its objects.
    """
    area = inside(correction.area, labels)
    if not all(area.shape):
        return area
    if correction.plane is not None:
        return _apply_to_plane(labels, correction, correction.plane, next_id)
    if correction.kind == KEEP:
        return _restore(labels, correction, area, next_id)
    patches = (*correction.removed, *correction.added)
    depths = depths_of(labels)
    changed = [area]
    for _, found in objects_in(labels, area, union(patches, area, depths)):
        lies_within = shared_pixels(found, *patches) > found.pixel_count / 2
        is_the_same = any(
            shared_pixels(found, patch) > 0.4 * max(found.pixel_count, patch.pixel_count)
            for patch in patches
        )
        if lies_within or is_the_same:
            labels[found.window][found.mask] = 0
            changed.append(found.area)
    for label, patch in enumerate(correction.added, start=next_id):
        part(labels, area)[union([patch], area, depths)] = label
    return Area.around(changed)


def _apply_to_plane(labels: Labels, correction: Correction, depth: int, next_id: int) -> Area:
    """Each new section goes to the object that it replaces or continues.

    That is decided here, so that an outline joins the whole object once a model finds it.
    """
    if depth >= len(labels):
        return inside(correction.area, labels)
    plane = labels[depth]
    before = plane.copy()
    flat = correction.on_plane(None)
    changed = apply_in_place(plane, flat, next_id)
    beside = [labels[each] for each in (depth - 1, depth + 1) if 0 <= each < len(labels)]
    for label, patch in enumerate(flat.added, start=next_id):
        area = inside(patch.area, labels)
        section = plane[area.window] == label
        if not section.any():  # a checked object, which has kept its id
            continue
        near = inside(area, labels, margin=max(area.shape))
        present = set(np.unique(plane[near.window]).tolist())
        owners = _owners([before], area, section) + _owners(beside, area, section)
        plane[area.window][section] = next((each for each in owners if each not in present), label)
    return changed


def _owners(planes: Sequence[Labels], area: Area, section: NDArray[np.bool_]) -> list[int]:
    """The objects that share most of the section or of their own with it, the closest first."""
    drawn = Patch.of(section, area.x0, area.y0)
    overlaps = [
        (shared, label)
        for plane in planes
        for label, found in objects_in(plane, area, section)
        if (shared := shared_pixels(found, drawn)) > min(found.pixel_count, drawn.pixel_count) / 2
    ]
    return [label for _, label in sorted(overlaps, reverse=True)]


def _restore(labels: Labels, kept: Correction, area: Area, next_id: int) -> Area:
    """Each kept object takes the place and the id of the one that covers most of it."""
    patch_of: dict[int, Patch] = {}
    for new_id, patch in enumerate(kept.added, start=next_id):
        own = patch.area.grown(0, labels.shape)
        ids, counts = np.unique(labels[own.window][union([patch], own)], return_counts=True)
        found_ids = ids[counts > patch.pixel_count / 2].tolist()
        free_ids = [label for label in found_ids if label and label not in patch_of]
        patch_of[free_ids[0] if free_ids else new_id] = patch
    checked = kept.removed[0].area
    changed = [area]
    for label, found in objects_in(labels, area, labels[area.window] != 0):
        mask = found.mask
        within = mask[checked.within(found.area).grown(0, mask.shape).window]
        if label in patch_of or within.sum() > found.pixel_count / 2:
            labels[found.area.window][mask] = 0
            changed.append(found.area)
    for label, patch in patch_of.items():
        own = patch.area.grown(0, labels.shape)
        labels[own.window][union([patch], own)] = label
    return Area.around(changed)


def corrected(labels: Labels, corrections: Sequence[Correction]) -> Labels:
    """Other objects keep their ids. New ones follow the largest, in the order of their making."""
    corrections = _fitting(labels, corrections)
    if not corrections:
        return labels
    labels = labels.copy()
    next_id = int(labels.max()) + 1
    for correction in corrections:
        apply_in_place(labels, correction, next_id)
        next_id += len(correction.added)
    return labels


def _fitting(labels: Labels, corrections: Sequence[Correction]) -> list[Correction]:
    return [each for each in corrections if each.has_depth == (labels.ndim == 3)]


def example_of(
    image: Image | Volume, labels: Labels, settings: CorrectionSettings, name: str = ""
) -> Example | VolumeExample | None:
    """What the corrected labels teach: the checked areas, and each correction with its rim.

    An object that the user left alone outside the checked areas may be wrong, so it is unknown.
    """
    known = np.zeros(labels.shape, bool)
    for correction in _fitting(labels, settings.corrections):
        if correction.kind != KEEP:
            for patch in (*correction.removed, *correction.added):
                _mark_with_rim(known, labels, patch)
        elif correction.has_depth:
            known[correction.removed[0].window] = True
    if labels.ndim == 2:
        for area in settings.checked:
            known[area.window] = True
    if not known.any():
        return None
    name = name or (image.path.name if image.path else "")
    if isinstance(image, Volume):
        return VolumeExample(image, labels, known=known, name=name)
    return Example(image, labels, known=known, name=name)


def _mark_with_rim(known: NDArray[np.bool_], labels: Labels, patch: Patch) -> None:
    """The rim lies in each section's plane: above a drawn outline, the object may well go on."""
    if patch.depths:
        for depth, section in zip(patch.depths, patch.mask, strict=True):
            if depth < len(labels) and section.any():
                _mark_with_rim(known[depth], labels[depth], Patch.of(section, *patch.area[:2]))
        return
    rim = max(2, round(_KNOWN_RIM * 2 * np.sqrt(patch.pixel_count / np.pi)))
    area = inside(patch.area, labels, margin=rim)
    if all(area.shape):
        mask = union([patch], area)
        is_rim = (ndimage.distance_transform_edt(~mask) <= rim) & (labels[area.window] == 0)
        known[area.window] |= mask | is_rim
