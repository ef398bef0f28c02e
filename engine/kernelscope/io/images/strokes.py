"""Classes from a picture of strokes, as a paint program saves it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.core.notices import InputError
from kernelscope.io.images.decoded import Decoded
from kernelscope.io.images.reading import decode, label_ids

_MOST_COLOURS = 16  # besides the background
_EXPORTED = (".strokes.png", ".labels.png", ".labels.tif", ".objects.tif")
_AROUND = np.ones((3, 3), bool)
_DIMMEST_PAINT = 1 / 8  # of the full range; a picture that stays below it holds ids
_FAINTEST_STROKE = 0.1  # of the strongest; what is fainter is noise
_FAINTEST_PEAK = 0.6  # of its paint; a thin soft stroke never reaches the full colour
_SAME_SHADE = 0.1  # of its distance from the paper
_SAME_HUE = 0.99  # the cosine between two colours


def read_strokes(path: Path) -> NDArray[np.int32]:
    """Ids as they are. Colours are numbered from 1, and the soft edges of a brush are unmarked."""
    decoded = decode(path, page=1)
    pixels = decoded.pixels
    is_painted = pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2
    is_painted &= decoded.is_colour or pixels.shape[2] == 1
    if decoded.indices is not None or not is_painted:
        return label_ids(path, decoded)
    is_marked = np.asarray(pixels.any(axis=2))
    if decoded.alpha is not None and not decoded.alpha.all():
        is_marked = decoded.alpha > 0  # on a clear background, black is a colour like any other
    is_exported = pixels.dtype.itemsize == 2 and path.name.endswith(_EXPORTED)
    hardened = None if is_exported else _hardened(decoded, is_marked)
    if hardened is not None:
        pixels, is_marked = hardened
    colours = pixels[is_marked]
    ids = np.zeros(is_marked.shape, np.int32)
    if hardened is None and colours.all() and (colours == colours[:, :1]).all():
        ids[is_marked] = colours[:, 0]
        return ids
    codes, first, numbers = np.unique(_codes(colours), return_index=True, return_inverse=True)
    if len(codes) > _MOST_COLOURS:
        text = (
            f"{path.name} holds {len(codes):,} colours or shades, which are no label ids. "
            f"Paint with up to {_MOST_COLOURS} flat colours, or save a palette or grey image."
        )
        raise InputError("not-labels", text)
    is_grey = colours[first].all() and (colours[first] == colours[first, :1]).all()
    ids[is_marked] = colours[:, 0] if is_grey else numbers + 1
    return ids


def _codes(colours: NDArray) -> NDArray[np.int64]:
    """One number for each colour, with 16 bits to a channel."""
    codes = np.zeros(colours.shape[:-1], np.int64)
    for channel in range(colours.shape[-1]):
        codes = codes << 16 | colours[..., channel]
    return codes


def _hardened(decoded: Decoded, is_marked: NDArray) -> tuple[NDArray, NDArray] | None:
    """The pixels and which of them are paint, or None if the edges are hard already."""
    pixels = decoded.pixels
    is_clear = decoded.alpha is not None and not decoded.alpha.all()
    if not is_clear and pixels.max() < _DIMMEST_PAINT * np.iinfo(pixels.dtype).max:
        return None
    codes = _codes(pixels)
    paper = np.zeros(pixels.shape[2], np.int32)
    if not is_clear and is_marked.all():  # painted on white, say
        distinct, first, counts = np.unique(codes, return_index=True, return_counts=True)
        paper = pixels.reshape(codes.size, -1)[first[counts.argmax()]].astype(np.int32)
        is_marked = codes != distinct[counts.argmax()]
    if not is_marked.any():
        return None
    strength = decoded.alpha if is_clear else np.abs(pixels - paper).sum(axis=2, dtype=np.int32)
    assert strength is not None

    # Paint is a colour that is flat somewhere, and that seldom has a stronger one beside it.
    is_crest = is_marked & (strength == ndimage.maximum_filter(strength, 3))
    corner = codes[:-1, :-1]
    is_flat = (corner == codes[1:, :-1]) & (corner == codes[:-1, 1:]) & (corner == codes[1:, 1:])
    shades, which = np.unique(codes[is_marked], return_inverse=True)
    crest_share = np.bincount(which, is_crest[is_marked]) / np.bincount(which)
    flat_shades = corner[is_flat & is_crest[:-1, :-1]]
    is_paint_shade = np.isin(shades, flat_shades) & (crest_share > 0.5)
    is_paint = np.zeros_like(is_marked)
    is_paint[is_marked] = is_paint_shade[which]
    is_paint &= is_crest  # the edge of a light stroke passes through the grey of a dark one

    rim = is_marked & ~ndimage.binary_erosion(is_marked, border_value=1)
    strokes, count = ndimage.label(is_marked, _AROUND)
    shades_per_stroke = len(np.unique(strokes[is_marked] * np.int64(len(shades)) + which)) / count
    has_blends = (~is_paint_shade).sum() >= max(2, is_paint_shade.sum()) and shades_per_stroke >= 2
    if not (has_blends and (rim & ~is_paint).sum() > 0.4 * rim.sum() > 0):
        return None

    paints = _distinct_paints(pixels[is_paint], paper)
    is_paint &= np.isin(codes, [_codes(paint) for paint in paints])
    pixels = pixels.copy()
    thin = np.setdiff1d(np.arange(1, count + 1), strokes[is_paint])
    peaks = ndimage.maximum_position(strength, strokes, thin) if len(thin) else []
    places = ndimage.find_objects(strokes)
    faintest = _FAINTEST_STROKE * strength.max()
    for peak in sorted(peaks, key=lambda peak: strength[peak], reverse=True):
        if strength[peak] < faintest or len(paints) > _MOST_COLOURS:
            break
        place = places[strokes[peak] - 1]
        core = (strokes[place] == strokes[peak]) & (strength[place] >= strength[peak] / 2)
        pixels[place][core] = _paint_of(pixels[peak].copy(), paints, paper)
        is_paint[place] |= core
    return pixels, is_paint


def _distinct_paints(colours: NDArray, paper: NDArray) -> list[NDArray]:
    """Of shades that are nearly the same, the commonest."""
    _, first, counts = np.unique(_codes(colours), return_index=True, return_counts=True)
    paints: list[NDArray] = []
    for shade in colours[first[np.argsort(-counts)]]:
        tint = shade - paper
        least = _SAME_SHADE * np.linalg.norm(tint)
        if all(np.linalg.norm(paint - paper - tint) > least for paint in paints):
            paints.append(shade)
    return paints


def _paint_of(peak: NDArray, paints: list[NDArray], paper: NDArray) -> NDArray:
    """The paint that a thin stroke falls short of. Otherwise its peak is added as a new one."""
    tint = (peak - paper).astype(float)
    length = np.linalg.norm(tint)
    for paint in sorted(paints, key=lambda paint: np.abs(paint - paper - tint).sum()):
        full = np.linalg.norm(paint - paper)
        is_same_hue = tint @ (paint - paper) >= _SAME_HUE * length * full
        if is_same_hue and _FAINTEST_PEAK * full <= length <= full:
            return paint
    paints.append(peak)
    return peak
