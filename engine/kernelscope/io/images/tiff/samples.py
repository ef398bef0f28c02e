"""What a TIFF's stored samples stand for: colours, channels, alpha or calibrated values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.source import Decoded

_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_YCBCR_DECODERS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.PALETTE)

# ImageJ's calibration functions by their codes, of the stored values and the coefficients.
_CURVES: dict[int, Callable[[NDArray, list[float]], NDArray]] = {
    **dict.fromkeys(range(4), np.polynomial.polynomial.polyval),
    4: lambda x, c: c[0] * np.exp(c[1] * x),
    5: lambda x, c: c[0] * x ** c[1],
    6: lambda x, c: c[0] * np.log(c[1] * x),
    7: lambda x, c: c[3] + (c[0] - c[3]) / (1 + (x / c[2]) ** c[1]),
}
_SIGNED_16_BITS = [-32768, 1]  # the line by which ImageJ keeps signed values


def marks_alpha(keyframe: Any) -> bool:
    return keyframe.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def looks_like_alpha(plane: NDArray) -> bool:
    """Writers mark any fourth channel as alpha; a real one is mostly clear or opaque."""
    opaque = _opaque(plane)
    return bool((plane == opaque).any() and ((plane == 0) | (plane == opaque)).mean() > 0.5)


def interpret(
    name: str, values: NDArray, keyframe: Any, *, is_scientific: bool, has_alpha: bool
) -> Decoded:
    decoded = Decoded(values)
    photometric = keyframe.photometric
    if values.dtype == np.bool_ and photometric != PHOTOMETRIC.PALETTE:
        values = values.astype(np.uint8) * 255
    if has_alpha:
        decoded.alpha = values[..., -1]
        values = values[..., :-1]
        if keyframe.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
            values = _unmultiplied(values, decoded.alpha)
    elif marks_alpha(keyframe) and not is_scientific:
        text = "The last channel is marked as alpha but holds data, so it is used as a channel."
        decoded.notices.append(Notice("info", "alpha-as-channel", text))
    is_unsigned = values.dtype.kind == "u"
    is_decoded_as_rgb = photometric == PHOTOMETRIC.YCBCR and keyframe.compression in _YCBCR_DECODERS
    if photometric == PHOTOMETRIC.PALETTE:
        decoded.indices = values[..., 0].astype(np.uint16)
        # In ImageJ a palette is only a way to display measurements.
        if not is_scientific:
            values = _palette(keyframe)[decoded.indices]
    elif photometric == PHOTOMETRIC.MINISWHITE and is_unsigned and not is_scientific:
        white = 255 if keyframe.bitspersample == 1 else 2**keyframe.bitspersample - 1
        decoded.indices = values[..., 0]
        values = white - values
    elif photometric == PHOTOMETRIC.SEPARATED and values.shape[2] == 4 and is_unsigned:
        values = _cmyk_to_rgb(values)
    elif photometric not in _PLAIN and not is_decoded_as_rgb:
        model = getattr(photometric, "name", photometric)
        text = f"{name} uses the colour model {model}. Save it as RGB, grey or channels."
        raise InputError("unsupported", text)
    decoded.pixels = values
    decoded.is_colour = photometric in _COLOUR and values.shape[2] == 3
    return decoded


def leave_out_nodata(decoded: Decoded, keyframe: Any) -> None:
    """GDAL names a value for pixels that were not measured."""
    try:
        nodata = float(keyframe.tags.valueof("GDAL_NODATA", "nan").replace(",", "."))
    except ValueError:
        return
    if np.isnan(nodata):
        return
    with np.errstate(over="ignore"):
        is_marked = decoded.pixels == nodata
    # One channel of a colour may well have that value.
    is_measured = ~(is_marked.all(2) if decoded.is_colour else is_marked.any(2))
    if count := is_measured.size - np.count_nonzero(is_measured):
        decoded.alpha = is_measured if decoded.alpha is None else decoded.alpha * is_measured
        text = f"The file marks {nodata:g} as no data, so {count:,} pixels count as transparent."
        decoded.notices.append(Notice("info", "no-data", text))


def calibrate(decoded: Decoded, imagej: dict[str, Any]) -> None:
    """Give the values that ImageJ shows."""
    stored = decoded.pixels
    if "cf" not in imagej or stored.dtype.kind != "u" or decoded.is_colour:
        return
    coefficients = [float(imagej[f"c{i}"]) for i in range(5) if f"c{i}" in imagej]
    if imagej["cf"] not in _CURVES or not coefficients:
        text = "ImageJ's calibration curve is of a kind that is not applied; values are as stored."
        decoded.notices.append(Notice("warning", "uncalibrated-values", text))
    elif imagej["cf"] == 0 and coefficients == _SIGNED_16_BITS:
        decoded.pixels = (stored.astype(np.int32) + _SIGNED_16_BITS[0]).astype(np.int16)
    else:
        with np.errstate(all="ignore"):  # what is not finite is left out later
            values = _CURVES[imagej["cf"]](stored.astype(np.float64), coefficients)
            decoded.pixels = values.astype(np.float32)
        decoded.indices = stored[..., 0] if stored.shape[2] == 1 else None


def _opaque(values: NDArray) -> int:
    return 1 if values.dtype.kind == "f" else int(np.iinfo(values.dtype).max)


def _unmultiplied(colours: NDArray, alpha: NDArray) -> NDArray:
    opaque = _opaque(alpha)
    true = colours * (opaque / np.where(alpha > 0, alpha, opaque))[..., None]
    if colours.dtype.kind != "f":
        true = np.minimum(np.rint(true), opaque)
    return true.astype(colours.dtype)


def _palette(keyframe: Any) -> NDArray[np.uint8]:
    """(entries, 3). The standard has 16 bits to a channel, but some writers store 8."""
    colours = keyframe.colormap.T
    if colours.max() > 255:
        colours = colours >> 8
    return colours.astype(np.uint8)


def _cmyk_to_rgb(inks: NDArray) -> NDArray:
    white = np.iinfo(inks.dtype).max
    inverted = (white - inks).astype(np.float32)
    return np.rint(inverted[..., :3] * inverted[..., 3:] / white).astype(inks.dtype)
