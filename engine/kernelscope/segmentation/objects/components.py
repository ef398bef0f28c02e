"""A class split into its connected objects."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError


def class_id(names: Mapping[int, str], asked: str | int) -> int:
    """By name, or else by id."""
    known = {str(i): i for i in names} | {name.casefold(): i for i, name in names.items()}
    if (
        key := asked if isinstance(asked, int) else known.get(asked.strip().casefold())
    ) not in names:
        offer = ", ".join(f"{i} ({name})" for i, name in names.items())
        raise InputError("no-such-class", f"There is no class '{asked}'. Choose from: {offer}.")
    return int(key or 0)


def split_objects(labels: NDArray, chosen: int, min_size: int) -> NDArray[np.int32]:
    """Ids from 1, and 0 elsewhere. Pixels that touch at a corner belong together."""
    _, parts, facts, _ = cv2.connectedComponentsWithStats((labels == chosen).view(np.uint8))
    kept = facts[:, cv2.CC_STAT_AREA] >= min_size
    kept[0] = False
    return (kept.cumsum() * kept).astype(np.int32).take(parts.astype(np.int32, copy=False))
