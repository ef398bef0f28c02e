"""From predicted fields to whole objects, each with a doubt."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure, segmentation
from skimage.morphology import local_maxima, reconstruction

from kernelscope.segmentation.objects.assembly import Assembly, Objects, typical_diameter
from kernelscope.segmentation.objects.views import resized, resized_labels
from kernelscope.segmentation.objects.volumes.blocks import Shape, depth_weights
from kernelscope.segmentation.objects.volumes.fields import DEPTH, INSIDE, VECTORS, Grid, vectors_of

Labels = NDArray[np.int32]

# The least area is in zoomed voxels here, of which a typical object has 900.
UNTAUGHT = Assembly(most_doubt=0.3, least_area=100)

_STEP = 2.0  # voxels, along a vector of length 1
_DOUBLINGS = 5  # of the number of steps
_LEAST_VOXELS = 8


def candidates(fields: Grid, assembly: Assembly) -> Objects:
    """All objects, however doubtful. The area of a cut-off object counts double for each cut."""
    inside = fields[INSIDE] > assembly.threshold
    if assembly.splitter == "vectors":
        labels = _by_vectors(fields[VECTORS], inside)
    else:
        labels = _by_depth(fields[DEPTH], inside, assembly.least_dip)
    labels = _largest_pieces(labels)
    is_object = labels > 0
    owners = labels[is_object]
    sizes = np.bincount(owners, minlength=1)
    errors = 1 - fields[INSIDE][is_object]
    if assembly.splitter == "vectors":
        # How far the predicted vectors are from those that the object's own shape would give.
        differences = vectors_of(labels)[:, is_object] - fields[VECTORS][:, is_object]
        errors = (errors + np.square(differences).sum(0)) / 2
    doubts = np.bincount(owners, errors, minlength=1) / np.maximum(sizes, 1)
    faces = [labels.take(end, axis).ravel() for axis in range(3) for end in (0, -1)]
    is_cut = np.array([np.bincount(face, minlength=len(sizes)) > 0 for face in faces])
    found = Objects(labels, np.minimum(doubts, 1).astype(np.float32), sizes << is_cut.sum(0))
    # What reaches three of the four sides is uneven light, not an object.
    return found.without((sizes < _LEAST_VOXELS) | (is_cut[2:].sum(0) >= 3))


def _by_vectors(vectors: Grid, inside: NDArray[np.bool_]) -> Labels:
    """Voxels that the vectors lead to one place are one object."""
    places = np.nonzero(inside)
    steps = np.rint(_STEP * vectors[:, inside]).astype(np.intp)
    starts = np.flatnonzero(inside)
    targets = np.ravel_multi_index(tuple(places + steps), inside.shape, mode="clip")
    following = np.arange(inside.size)
    following[starts] = targets
    reached = following.copy()
    for _ in range(_DOUBLINGS):
        reached[starts] = reached[reached[starts]]
    # A step can leap over the centre, and the next one back.
    last = np.unravel_index(reached[starts], inside.shape)
    after = np.unravel_index(following[reached[starts]], inside.shape)
    ends = np.ravel_multi_index(tuple(np.add(last, after) // 2), inside.shape)
    is_end = np.zeros(inside.size, bool)
    is_end[ends] = True
    centres, _ = ndimage.label(is_end.reshape(inside.shape), np.ones((3, 3, 3)))
    labels = np.zeros(inside.shape, np.int32)
    labels[places] = centres.ravel()[ends]
    return labels


def _by_depth(depths: Grid, inside: NDArray[np.bool_], least_dip: float) -> Labels:
    smooth = ndimage.gaussian_filter(depths, 0.6) * inside
    levelled_peaks = reconstruction(smooth - least_dip, smooth)
    markers = measure.label(local_maxima(levelled_peaks) & inside)
    return segmentation.watershed(-smooth, markers, mask=inside).astype(np.int32)


def _largest_pieces(labels: Labels) -> Labels:
    pieces = measure.label(labels, connectivity=1)
    sizes = np.bincount(pieces.ravel())
    owners = np.zeros(len(sizes), np.int32)
    owners[pieces] = labels
    largest = np.zeros(labels.max() + 1, np.intp)
    np.maximum.at(largest, owners, sizes)
    owners[sizes < largest[owners]] = 0
    return owners.take(pieces)


def planes_at_size(
    labels: Labels, inside: Grid, threshold: float, shape: Shape
) -> Iterator[Labels]:
    """Zoomed back, with outlines that follow the interpolated probability and so are smooth."""
    is_object = labels > 0
    widened = np.where(is_object, labels, ndimage.maximum_filter(labels, 3))
    probability = np.where(is_object | (inside <= threshold), inside, 0)  # not in dropped objects
    for weights in depth_weights(len(labels), shape[0]):
        near = np.flatnonzero(weights)
        plane = np.tensordot(weights[near], probability[near], axes=1)
        middle = round(float(weights[near] @ near))
        yield resized_labels(widened[middle], shape[1:]) * (resized(plane, shape[1:]) > threshold)


def widest_areas(labels: Labels) -> NDArray[np.intp]:
    """For each id from 1, its area in the plane where that is largest."""
    areas = np.zeros(labels.max() + 1, np.intp)
    for plane in labels:
        np.maximum(areas, np.bincount(plane.ravel(), minlength=len(areas)), out=areas)
    return areas[1:]


def diameter_of(labels: Labels) -> float:
    """Of a typical object, in the plane where it is widest; 0 if there is none."""
    areas = widest_areas(labels)
    return typical_diameter(areas) if areas.any() else 0.0
