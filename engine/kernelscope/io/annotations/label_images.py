"""Objects from label images: ids, a colour for each object, or just black and white."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.io.annotations import cellpose
from kernelscope.io.annotations.mask import LARGEST_ID, Mask
from kernelscope.io.images.decoded import Decoded
from kernelscope.io.images.reading import decode
from kernelscope.io.paths import first_bytes

_EXPORTED = (".objects.tif", ".objects.ome.zarr", ".labels.tif", ".labels.ome.zarr", ".labels.png")
_WHITES = (255, 65535)
_WAY_OUT = "Save the labels as a PNG or TIFF, with one whole number for each object."

# Of the pixels in objects, the share that differ from an object's pixel on their right.
_MOST_CONTACTS = 0.3  # tightly packed objects reach it at a width of three pixels
_FEWEST_PIXELS_TO_JUDGE = 500
_MOST_PIECES_PER_ID = 2  # on average; beyond it, a value stands for a class or a reused colour
_FEWEST_SHADES = 16  # of a photo or a soft edge
_SAMPLE_SIDE = 2000  # pixels; enough to tell what kind of picture it is


def read_label_image(path: Path, size: tuple[int, int], image_name: str, page: int) -> Mask:
    name = path.name
    if not path.is_dir() and first_bytes(path).startswith(cellpose.NPY_START):
        decoded = cellpose.decode_npy(path, page)
    else:
        decoded = decode(path, page)
    height, width = decoded.pixels.shape[:2]
    if (height, width) != size:
        text = (
            f"{name} is {width} × {height} pixels, but {image_name} is {size[1]} × {size[0]}. "
            "Export the mask at the size of the image."
        )
        raise InputError("wrong-size", text)
    if decoded.format == "JPEG":
        text = f"{name} is a JPEG, whose compression changes the values of a mask. {_WAY_OUT}"
        raise InputError("not-labels", text)
    notices = list(decoded.notices)
    if decoded.pages > 1:
        text = f"{name} has {decoded.pages:,} pages. Each goes with the same page of the image."
        notices.append(Notice("info", "mask-pages", text))

    values, is_coloured = values_of(name, decoded)
    notices += cellpose.compare_with_session(path, values, page)
    is_session = decoded.format == cellpose.SESSION
    return as_mask(name, values, notices, is_coloured=is_coloured, is_session=is_session)


def as_mask(
    name: str, values: NDArray, notices: list[Notice], *, is_coloured: bool, is_session: bool
) -> Mask:
    """From the values of a plane or a volume. It adds to `notices`."""
    known = None
    if values.dtype.kind in "if" and not (is_known := values >= 0).all():
        known = is_known  # as in StarDist, which leaves such pixels out of its training
        values = np.where(known, values, 0)
        text = f"Negative or missing values in {name} are taken for parts that were not outlined."
        notices.append(Notice("info", "mask-partial", text))
    if values.dtype.kind == "f" and (np.isinf(values).any() or (values != np.rint(values)).any()):
        text = f"{name} holds fractions, such as probabilities, not the ids of objects. {_WAY_OUT}"
        raise InputError("not-labels", text)
    is_exact = is_session or name.endswith(_EXPORTED)
    if not is_exact:
        refuse_photo(name, values)
    if is_coloured:
        values = _from_colours(name, values, notices)
    elif not is_exact:
        values = _from_ids(name, values, notices)
    elif ".labels." in name:  # Segment's regions or classes, which may not be meant as objects
        notices += _doubts(name, values)
    if int(values.max()) > LARGEST_ID:
        values = _renumbered(values)
        text = f"The ids in {name} exceed {LARGEST_ID:,}, so its objects are numbered from 1."
        notices.append(Notice("info", "mask-renumbered", text))
    return Mask(np.ascontiguousarray(values, np.int32), notices, known)


def values_of(name: str, decoded: Decoded) -> tuple[NDArray, bool]:
    """A number for each pixel, 0 where transparent, and whether it stands for a colour."""
    pixels = decoded.pixels
    is_coloured = False
    if decoded.indices is not None:
        values = decoded.indices
    elif pixels.shape[2] == 1 or (pixels[..., 1:] == pixels[..., :1]).all():
        values = pixels[..., 0]
    elif decoded.is_colour and pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        values = np.zeros(pixels.shape[:2], f"u{4 * pixels.dtype.itemsize}")
        for channel in range(3):
            values <<= 8 * pixels.dtype.itemsize
            values |= pixels[..., channel]
        is_coloured = True
    else:
        text = f"{name} has {pixels.shape[2]} channels, but a mask has one. {_WAY_OUT}"
        raise InputError("not-labels", text)
    if decoded.alpha is None or decoded.alpha.all():
        return values, is_coloured
    is_opaque = decoded.alpha > 0
    if is_coloured:  # on a clear background, black is a colour like any other
        return (values + 1) * is_opaque, True
    values = values * is_opaque
    return (values if values.any() else is_opaque.view(np.uint8)), False


def _sample(values: NDArray) -> NDArray:
    """The middle of a large image."""
    top, left = (max(0, (side - _SAMPLE_SIDE) // 2) for side in values.shape[-2:])
    return values[..., top : top + _SAMPLE_SIDE, left : left + _SAMPLE_SIDE]


def refuse_photo(name: str, values: NDArray) -> None:
    """Objects are flat patches. A photo changes from pixel to pixel, and so does a soft edge."""
    sample = _sample(values)
    inside = sample != 0
    if inside.sum() < _FEWEST_PIXELS_TO_JUDGE:
        return
    contacts = inside[..., 1:] & inside[..., :-1] & (sample[..., 1:] != sample[..., :-1])
    shades = len(np.unique(sample))
    sizes = np.bincount(label(sample.astype(np.int64)).ravel())[1:]
    has_specks = len(sizes) > _MOST_PIECES_PER_ID * shades and np.median(sizes) <= 2
    if contacts.sum() > _MOST_CONTACTS * inside.sum() or (shades >= _FEWEST_SHADES and has_specks):
        text = f"{name} looks like a photo or has soft edges, so it is no mask. {_WAY_OUT}"
        raise InputError("not-labels", text)


def _border(values: NDArray) -> NDArray:
    return np.concatenate([values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()])


def _commonest(values: NDArray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _renumbered(values: NDArray) -> NDArray[np.int32]:
    ids = np.union1d(np.unique(values), np.zeros(1, values.dtype))
    labels = np.empty(values.shape, np.int32)
    for row, source in zip(labels, values, strict=True):
        row[:] = np.searchsorted(ids, source)
    return labels


def _repeats_values(values: NDArray) -> bool:
    """Whether a value usually marks several separate pieces."""
    sample = _sample(values).astype(np.int64)
    return bool(label(sample).max() > _MOST_PIECES_PER_ID * np.count_nonzero(np.unique(sample)))


def _from_colours(name: str, colours: NDArray, notices: list[Notice]) -> NDArray:
    if colours.all():  # nothing is black or clear
        colours = colours * (colours != _commonest(_border(colours)))
    labels = _renumbered(colours)
    colour_count = int(labels.max())
    patches, patch_count = label(labels, return_num=True)
    if colour_count == 1 or patch_count > _MOST_PIECES_PER_ID * colour_count:
        text = f"{name} is in colour, so each patch of one colour is an object ({patch_count:,})."
        notices.append(Notice("info", "mask-colours", text))
        return patches
    text = f"{name} is in colour, so each colour is an object ({colour_count:,})."
    if patch_count > colour_count:
        text += f" They lie in {patch_count:,} patches. If colours were reused, export ids instead."
    notices.append(Notice("info", "mask-colours", text))
    return labels


def _from_ids(name: str, ids: NDArray, notices: list[Notice]) -> NDArray:
    lowest, highest = int(ids.min()), int(ids.max())
    if highest == 0:
        return ids
    is_binary = bool(((ids == lowest) | (ids == highest)).all())
    if is_binary and lowest == 0:
        return _split(name, ids, notices)
    if is_binary and lowest != highest:  # as ilastik saves two classes
        background = _commonest(_border(ids))
        text = f"{name} has no 0, so {background}, which lines its border, is the background."
        notices.append(Notice("warning", "mask-background", text))
        return _split(name, (ids != background).view(np.uint8), notices)
    notices += _doubts(name, ids)
    return ids


def _doubts(name: str, ids: NDArray) -> list[Notice]:
    notices = []
    if ids.all():
        text = f"{name} has no background, so every pixel is in an object. Set the background to 0."
        notices.append(Notice("warning", "mask-background", text))
    if _repeats_values(ids):
        text = (
            f"The values in {name} look like classes: each marks many separate pieces, which count "
            "as one object. Give each object its own value, or save one class as a binary mask."
        )
        notices.append(Notice("warning", "mask-classes", text))
    return notices


def _split(name: str, binary: NDArray, notices: list[Notice]) -> NDArray:
    """Pixels that meet at a corner are one piece, as in ImageJ and scikit-image."""
    inside = binary != 0
    pieces, count = label(inside, return_num=True)
    if count == 1 and binary.max() not in _WHITES:
        return binary  # one object, with its id
    text = (
        f"{name} is a binary mask, so it was split into its {counted(count, 'piece')}. "
        "Objects that touch count as one."
    )
    notices.append(Notice("info", "binary-mask", text))
    if _border(inside).mean() > 0.5 and label(~inside, return_num=True)[1] > count:
        text = f"{name} may be inverted: its objects must be white, and its background black (0)."
        notices.append(Notice("warning", "mask-inverted", text))
    return pieces
