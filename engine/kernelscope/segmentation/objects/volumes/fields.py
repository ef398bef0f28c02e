"""The five values at each voxel from which objects are put together, and their true values.

As in a plane, they are: inside an object or not; the depth within it, as a share of its deepest;
and a vector that leads to its centre, here along z, y and x.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Grid = NDArray[np.float32]  # its last three axes are z, y and x

INSIDE, DEPTH = range(2)
VECTORS = slice(2, 5)
FIELDS = 5

_CORE = 1.5  # voxels; within this of the centre, vectors fade


def fields_of(labels: NDArray[np.int32]) -> Grid:
    """(FIELDS, depth, height, width) for outlined objects, in cubic voxels."""
    fields = np.zeros((FIELDS, *labels.shape), np.float32)
    fields[INSIDE] = labels > 0
    fields[DEPTH] = depths_of(labels)
    fields[VECTORS] = vectors_of(labels)
    return fields


def depths_of(labels: NDArray[np.int32]) -> Grid:
    """The faces of the array are no outline, since objects go on beyond them."""
    depths = np.zeros(labels.shape, np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            around = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
            distances = ndimage.distance_transform_edt(labels[around] == label)
            depths[around] += distances / distances.max()
    return depths


def vectors_of(labels: NDArray[np.int32]) -> Grid:
    """Towards the centroid of what shows of each object."""
    places = np.nonzero(labels)
    owners = labels[places]
    sizes = np.maximum(np.bincount(owners), 1)
    offsets = np.array([(np.bincount(owners, each) / sizes)[owners] - each for each in places])
    vectors = np.zeros((3, *labels.shape), np.float32)
    vectors[:, labels != 0] = offsets / np.sqrt(np.square(offsets).sum(0) + _CORE**2)
    return vectors
