"""Raw values brought to the range that the network was fitted on, whatever the exposure."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PLANES = 4  # red, green and blue with a dark background, and whether they were inverted for that

_SAMPLE_PIXELS = 250_000
_BACKGROUND_QUANTILE = 0.01
_TAIL = 0.002  # the share of pixels beyond full brightness
_CLEAR_POLARITY = 0.3  # of the range: a median this near to one end is the background
_LEAST_RANGE_IN_NOISE = 12  # deviations; an empty field is not stretched until it seems full
_ROUNDING_NOISE = 0.3  # of whole numbers
_MEDIAN_STEP_OF_NOISE = 0.954  # the median difference of two normal values, in deviations
_MOST_SKEWNESS = 0.3
_LEAST_KURTOSIS = -0.6  # two populations of pixels give less
_GRAIN_SHARE = 0.95  # of the deviation of all pixels
_KNEE = 3.0  # above 1 / this, values are compressed, so that dim objects show beside bright ones


class Levels(NamedTuple):
    background: tuple[float, ...]  # for each channel, the raw value that becomes 0
    extent: float  # from there to the raw value that becomes 1; negative if objects are dark
    median: float = 0.0  # of the levelled values
    is_bell_shaped: bool = False  # whether their histogram is like that of noise
    is_grain: bool = False  # whether neighbours differ as much as any two pixels do

    @property
    def is_inverted(self) -> bool:
        return self.extent < 0


def _sample(pixels: NDArray, valid: NDArray | None) -> tuple[NDArray, NDArray[np.float64]]:
    """Whole rows, since noise is read from neighbours; and their grey, NaN where left out."""
    height, width = pixels.shape[:2]
    rows = slice(None, None, max(1, height * width // _SAMPLE_PIXELS))
    with np.errstate(invalid="ignore"):
        grey = pixels[rows].mean(2, dtype=np.float64)
    if valid is not None:
        grey[~valid[rows]] = np.nan
    return pixels[rows], grey


def plausible_polarities(pixels: NDArray, valid: NDArray | None) -> list[bool]:
    """Whether the objects are dark: one answer, or both with the likelier first."""
    _, grey = _sample(pixels, valid)
    values = grey[np.isfinite(grey)]
    if not len(values):
        return [False]
    darkest, median, brightest = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL])
    # The background is the commoner thing, so the median lies nearer to its end.
    is_inverted = bool(median - darkest > brightest - median)
    if min(median - darkest, brightest - median) > _CLEAR_POLARITY * (brightest - darkest):
        return [is_inverted, not is_inverted]
    return [is_inverted]


def levels_of(pixels: NDArray, valid: NDArray | None, *, is_inverted: bool) -> Levels:
    """For (height, width, channels). `is_inverted` says that the objects are dark."""
    sample, grey = _sample(pixels, valid)
    sign = -1.0 if is_inverted else 1.0
    steps = np.abs(np.diff(grey, axis=1))
    steps = steps[np.isfinite(steps)]
    if not len(steps):
        return Levels(tuple(np.zeros(pixels.shape[2])), extent=sign)
    noise = np.median(steps) / _MEDIAN_STEP_OF_NOISE
    if pixels.dtype.kind != "f":
        noise = max(noise, _ROUNDING_NOISE)
    is_finite = np.isfinite(grey)
    values = sign * grey[is_finite]
    low, median, brightest = np.quantile(values, [_BACKGROUND_QUANTILE, 0.5, 1 - _TAIL])
    extent = max(brightest - low, _LEAST_RANGE_IN_NOISE * noise) or np.ptp(values) or 1.0
    # Each channel has its own background, which takes out a cast of the light or the stain.
    share = 1 - _BACKGROUND_QUANTILE if is_inverted else _BACKGROUND_QUANTILE
    background = np.quantile(sample[is_finite], share, axis=0)
    return Levels(
        background=tuple(background.tolist()),
        extent=sign * float(extent),
        median=float((median - low) / extent),
        is_bell_shaped=_is_bell_shaped(values),
        is_grain=bool(noise > _GRAIN_SHARE * values.std()),
    )


def _is_bell_shaped(values: NDArray[np.float64]) -> bool:
    """Whether they have one symmetric hump, by their skewness and excess kurtosis."""
    values = values / (np.abs(values).max() or 1)  # so that no square overflows
    if not (deviation := values.std()):
        return False
    scores = (values - values.mean()) / deviation
    squares = scores * scores
    skewness = np.mean(squares * scores)
    kurtosis = np.mean(squares * squares) - 3
    return bool(abs(skewness) < _MOST_SKEWNESS and kurtosis > _LEAST_KURTOSIS)


def levelled(pixels: NDArray, levels: Levels) -> NDArray[np.float32]:
    """0 at the background and 1 at full brightness, not clipped. NaN becomes background."""
    values = np.subtract(pixels, levels.background, dtype=np.result_type(pixels, np.float32))
    values /= levels.extent
    return np.nan_to_num(values.astype(np.float32, copy=False), copy=False, posinf=0, neginf=0)


def compressed(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.arcsinh(_KNEE * values) / np.float32(np.arcsinh(_KNEE))


def network_planes(values: NDArray[np.float32], is_inverted: bool) -> NDArray[np.float32]:
    """(PLANES, height, width) from levelled values with one channel or three."""
    planes = np.empty((PLANES, *values.shape[:2]), np.float32)
    # Stained nuclei are the darkest thing, and compression would bring them close to cytoplasm.
    planes[:3] = np.moveaxis(values if is_inverted else compressed(values), 2, 0)
    planes[3] = is_inverted
    return planes
