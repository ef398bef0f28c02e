"""What outlined volumes say by themselves: their objects' size, and which planes are outlined."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage import measure

from kernelscope.data.objects import Example
from kernelscope.data.volume import Volume, VolumeExample
from kernelscope.segmentation.objects.assembly import typical_diameter
from kernelscope.segmentation.objects.volumes.assembly import Labels, widest_areas

_WIDEST_SECTION = 1.25  # a ball's largest area, against that of a typical section
_LEAST_UNCUT = 3  # objects, to take their size from
_FLAT_PLANES = 4  # of each volume, that teach for flat images


def is_a_few_planes(labels: Labels, anisotropy: float) -> bool:
    """Whether the outlined planes lie in slabs too thin to hold whole objects."""
    is_outlined = labels.any(axis=(1, 2))
    if is_outlined.all() or not is_outlined.any():
        return False
    thickest = np.bincount(measure.label(is_outlined))[1:].max()
    areas = [np.unique(plane[plane > 0], return_counts=True)[1] for plane in labels]
    radius = math.sqrt(np.median(np.concatenate(areas)) / math.pi)
    return bool(thickest == 1 or thickest * anisotropy < radius / 2)


def volume_example(volume: Volume, labels: Labels, name: str) -> VolumeExample:
    """If only a few planes are outlined, the others are not taken to be empty."""
    if not is_a_few_planes(labels, volume.anisotropy):
        return VolumeExample(volume, labels, name=name)
    known = np.broadcast_to(labels.any(axis=(1, 2), keepdims=True), labels.shape)
    # Each plane may number its objects from 1.
    return VolumeExample(volume, measure.label(labels).astype(np.int32), known, name)


def outlined_diameter(examples: Sequence[VolumeExample]) -> float:
    """Of a typical object where it is widest, in pixels; 0 if none is outlined."""
    areas = []
    uncut_areas = []
    for example in examples:
        is_partial = example.known is not None
        labels = example.labels * example.known if example.known is not None else example.labels
        _, height, width = labels.shape
        for box, area in zip(ndimage.find_objects(labels), widest_areas(labels), strict=True):
            if box is not None:
                z, y, x = box
                is_section = is_partial and z.stop - z.start == 1
                areas.append(area * _WIDEST_SECTION if is_section else area)
                if y.start > 0 and x.start > 0 and y.stop < height and x.stop < width:
                    uncut_areas.append(areas[-1])
    if len(uncut_areas) >= _LEAST_UNCUT:  # in a small crop, most objects show only in part
        areas = uncut_areas
    return typical_diameter(np.array(areas)) if areas else 0.0


def planes_of(example: VolumeExample) -> list[Example]:
    """A few flat examples, spread over what is outlined."""
    known = example.known
    outlined = example.labels > 0 if known is None else known
    before = np.count_nonzero(outlined, axis=(1, 2)).cumsum()
    shares = (np.arange(_FLAT_PLANES) + 0.5) / _FLAT_PLANES
    return [
        Example(
            image=example.volume.plane(depth),
            labels=measure.label(example.labels[depth]).astype(np.int32),
            known=None if known is None else known[depth],
            name=example.name,
        )
        for depth in np.unique(np.searchsorted(before, shares * before[-1])).tolist()
    ]
