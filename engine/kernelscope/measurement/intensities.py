"""Statistics of each channel's raw values within objects."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.data.image import Image
from kernelscope.measurement.runs import Runs

# What is kept for each object and channel. Sums are of differences from the first value, so
# that a small deviation on a high level loses no digits.
_COUNT, _FIRST, _SUM, _SQUARES, _LOWEST, _HIGHEST = range(6)


def intensities(runs: Runs, image: Image) -> dict[str, NDArray[np.float64]]:
    """Each statistic as (channels, objects). Pixels that are not valid take no part."""
    channels = image.pixels.shape[2]
    totals = np.zeros((len(runs.ids), channels, 6))
    for band, in_band in runs.bands(channels):
        values = np.array(image.pixels[band], np.float64, order="C")
        if image.valid is not None:
            values[~image.valid[band]] = np.nan
        _add_values(values, *in_band, totals)
    totals[totals[..., _COUNT] == 0] = np.nan
    count, first, sums, squares, lowest, highest = totals.T
    return {
        "mean": first + sums / count,
        "std": np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0)),
        "min": lowest,
        "max": highest,
        "sum": first * count + sums,
    }


@compiled
def _add_values(
    values: NDArray,
    owners: NDArray,
    rows: NDArray,
    starts: NDArray,
    stops: NDArray,
    totals: NDArray,
) -> None:
    for run in range(len(owners)):
        for channel in range(values.shape[2]):
            total = totals[owners[run], channel]
            for x in range(starts[run], stops[run]):
                value = values[rows[run], x, channel]
                if not np.isfinite(value):
                    continue
                if total[_COUNT] == 0:
                    total[_FIRST] = total[_LOWEST] = total[_HIGHEST] = value
                difference = value - total[_FIRST]
                total[_COUNT] += 1
                total[_SUM] += difference
                total[_SQUARES] += difference * difference
                total[_LOWEST] = min(total[_LOWEST], value)
                total[_HIGHEST] = max(total[_HIGHEST], value)
