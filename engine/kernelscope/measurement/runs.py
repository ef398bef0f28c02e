"""A label image as runs along its rows, which are far fewer than its pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import row_bands


@dataclass(frozen=True)
class Runs:
    """In reading order. A run is the pixels `starts` up to `stops` of one of the `rows`."""

    shape: tuple[int, int]
    ids: NDArray[np.int64]  # of the objects, ascending
    owners: NDArray[np.int64]  # each run's object, as a position in `ids`
    rows: NDArray[np.int64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    def sums(self, values: NDArray) -> NDArray[np.float64]:
        """For each object, the sum of a value of its runs."""
        return np.bincount(self.owners, values, minlength=len(self.ids)).astype(np.float64)

    def areas(self) -> NDArray[np.int64]:
        return self.sums(self.stops - self.starts).astype(np.int64)

    def bands(
        self, channels: int = 1
    ) -> Iterator[tuple[slice, tuple[NDArray, NDArray, NDArray, NDArray]]]:
        """Each band of rows with runs, and their owners, rows in the band, starts and stops."""
        height, width = self.shape
        for band in row_bands(height, width * channels):
            part = slice(*np.searchsorted(self.rows, [band.start, band.stop]))
            if part.stop > part.start:
                rows = self.rows[part] - band.start
                yield band, (self.owners[part], rows, self.starts[part], self.stops[part])
            progress.checkpoint()

    def only(self, kept: NDArray[np.bool_]) -> "Runs":
        """Without the objects that are not `kept`."""
        stays = kept[self.owners]
        positions = np.cumsum(kept) - 1
        return Runs(
            shape=self.shape,
            ids=self.ids[kept],
            owners=positions[self.owners[stays]],
            rows=self.rows[stays],
            starts=self.starts[stays],
            stops=self.stops[stays],
        )

    def erase_from(self, labels: NDArray[np.integer]) -> None:
        for band, (_, rows, starts, stops) in self.bands():
            which, columns = spread(starts, stops)
            labels[band][rows[which], columns] = 0


def spread(starts: NDArray, stops: NDArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """All numbers of the ranges `starts` up to `stops`: the range of each, and the number."""
    lengths = stops - starts
    which = np.repeat(np.arange(len(lengths)), lengths)
    before = np.cumsum(lengths) - lengths
    return which, np.arange(len(which)) + (starts - before)[which]


def runs_of(labels: NDArray[np.integer]) -> Runs:
    height, width = labels.shape
    found = []
    for band in row_bands(height, width):
        values = labels[band]
        begins = np.ones(values.shape, bool)
        np.not_equal(values[:, 1:], values[:, :-1], out=begins[:, 1:])
        firsts = np.flatnonzero(begins)
        lengths = np.diff(firsts, append=values.size)
        rows, starts = np.divmod(firsts, width)
        ids = values[rows, starts].astype(np.int64)
        found.append(np.stack([ids, rows + band.start, starts, starts + lengths])[:, ids != 0])
        progress.checkpoint()
    run_ids, rows, starts, stops = np.ascontiguousarray(np.concatenate(found, axis=1))
    ids, owners = np.unique(run_ids, return_inverse=True)
    return Runs((height, width), ids, owners, rows, starts, stops)
