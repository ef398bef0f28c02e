"""Where the rows of a table came from, if that was an image."""

from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Origins:
    """Row `i` describes the pixels where `labels` is `ids[i]`."""

    source: Path
    page: int
    labels: NDArray  # (height, width)
    ids: NDArray
