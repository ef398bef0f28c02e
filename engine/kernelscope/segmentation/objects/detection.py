"""The objects found in one image, before any correction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.data.objects import Area


@dataclass(frozen=True, eq=False)
class Detection:
    labels: NDArray[np.int32]  # ids from 1, and 0 elsewhere
    diameter: float  # in pixels, as given or estimated; 0 if nothing was there to estimate it by
    doubts: NDArray[np.float32]  # for each id, from 0: between 0 (sure) and 1
    doubt: float = 0.0  # of the whole image, between 0 and 1
    suggestions: tuple[Area, ...] = ()  # where a correction would help most, the best first
    channel: str = ""  # in which the nuclei were sought, if there was a choice
    notices: tuple[Notice, ...] = ()
    classes: tuple[str, ...] = ()  # for each id, from 0, if the objects come from boxes
