"""The outlined objects of a volume, from a stack of label images."""

from pathlib import Path

import numpy as np
from skimage.measure import label

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import DEPTH, TIME
from kernelscope.data.source import Decoded, ImageSource
from kernelscope.data.volume import Volume
from kernelscope.io.annotations import cellpose
from kernelscope.io.annotations.label_images import as_mask, values_of
from kernelscope.io.annotations.mask import Mask
from kernelscope.io.images.opening import open_image
from kernelscope.io.paths import first_bytes
from kernelscope.segmentation.objects.volumes.examples import is_a_few_planes

_OUTLINE_SUFFIXES = (".zip", ".roi", ".geojson", ".json")


def read_mask_volume(path: Path, volume: Volume, as_example: bool = False) -> Mask:
    """An example may be outlined on a few planes only. The others are then not `known`."""
    image_name = volume.path.name if volume.path else "its image"
    if path.suffix.lower() in _OUTLINE_SUFFIXES:
        text = (
            f"{path.name} holds flat outlines, but {image_name} is a volume. Give a stack of "
            "labels, or treat each plane on its own with --flat."
        )
        raise InputError("flat-mask", text)
    is_session = path.is_file() and first_bytes(path).startswith(cellpose.NPY_START)
    planes = _session_planes(path) if is_session else _stack_planes(open_image(path), volume)
    shape = (len(planes), *planes[0].pixels.shape[:2])
    if shape != volume.shape:
        raise _wrong_size(path.name, shape, volume)
    values, are_coloured = zip(*(values_of(path.name, plane) for plane in planes), strict=True)
    mask = as_mask(
        path.name, np.stack(values), [], is_coloured=any(are_coloured), is_session=is_session
    )
    if not mask.labels.any():
        text = f"{path.name} holds no objects. Check that it is the right mask for {image_name}."
        mask.notices.append(Notice("warning", "empty-mask", text))
    elif as_example and mask.known is None and is_a_few_planes(mask.labels, volume.anisotropy):
        return _known_where_outlined(path.name, mask)
    return mask


def _wrong_size(name: str, shape: tuple[int, ...], volume: Volume) -> InputError:
    ours, theirs = (
        f"{counted(depth, 'plane')} of {width} × {height} pixels"
        for depth, height, width in (shape, volume.shape)
    )
    text = (
        f"{name} has {ours}, but {volume.path.name if volume.path else 'its image'} has {theirs}. "
        "Export the labels as a stack of the same size, or treat each plane on its own with --flat."
    )
    return InputError("wrong-size", text)


def _session_planes(path: Path) -> list[Decoded]:
    first = cellpose.decode_npy(path, page=1)
    return [first, *(cellpose.decode_npy(path, page) for page in range(2, first.pages + 1))]


def _stack_planes(source: ImageSource, volume: Volume) -> list[Decoded]:
    planes = []
    for page in _pages_for(source, volume):
        progress.checkpoint()
        plane = source.read(page)
        planes.append(Decoded(plane.pixels, is_colour=plane.is_colour, alpha=plane.valid))
    return planes


def _pages_for(source: ImageSource, volume: Volume) -> tuple[int, ...]:
    """Those of the same frame. The labels of one frame serve every frame."""
    series = source.layout.series[0]
    if source.pages == volume.shape[0]:
        return tuple(range(1, source.pages + 1))
    if source.pages != volume.pages:
        raise _wrong_size(source.path.name, (source.pages, series.height, series.width), volume)
    if volume.path and {TIME, DEPTH} <= set(series.page_axes):
        layout = open_image(volume.path).layout
        if layout.series[0].page_axes == series.page_axes[::-1]:  # counted the other way round
            return source.layout.volume_pages(source.layout.page_at(layout.position(volume.page)))
    return volume.plane_pages


def _known_where_outlined(name: str, mask: Mask) -> Mask:
    is_outlined = np.array([plane.any() for plane in mask.labels])
    text = (
        f"{name} is outlined on {np.count_nonzero(is_outlined)} of its {len(is_outlined)} planes. "
        "Only those are learned from."
    )
    return Mask(
        labels=label(mask.labels).astype(np.int32),  # each plane may number its objects from 1
        notices=[*mask.notices, Notice("info", "mask-partial", text)],
        known=np.broadcast_to(is_outlined[:, None, None], mask.labels.shape).copy(),
    )
