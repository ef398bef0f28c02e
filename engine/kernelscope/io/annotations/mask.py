"""What every reader of masks hands over."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice

# Tables indexed by id must stay small, and ImageJ holds larger ids only as rounded floats.
LARGEST_ID = 2**24


@dataclass(frozen=True)
class Mask:
    labels: NDArray[np.int32]
    notices: list[Notice]
    known: NDArray[np.bool_] | None = None  # where the file says that only a part was outlined
