"""A class split into its objects."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError


def class_id(names: Mapping[int, str], asked: str | int) -> int:
    """The id of the class with this name, in any case, or else with this id."""
    by_text = {str(i): i for i in names} | {name.casefold(): i for i, name in names.items()}
    found = asked if isinstance(asked, int) else by_text.get(asked.strip().casefold())
    if found is None or found not in names:
        offer = ", ".join(f"{i} ({name})" for i, name in names.items())
        raise InputError("no-such-class", f"There is no class '{asked}'. Choose from: {offer}.")
    return int(found)


def split_objects(
    labels: NDArray, chosen: int, min_size: int, split_touching: bool = False
) -> NDArray[np.int32]:
    """Ids from 1, and 0 elsewhere. Pixels that touch at a corner belong together."""
    mask = (labels == chosen).view(np.uint8)
    _, components, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[:, cv2.CC_STAT_AREA]
    objects = _numbered(components.astype(np.int32, copy=False), kept=areas >= min_size)
    if not split_touching:
        return objects
    from kernelscope.segmentation.classes.touching import parted_at_necks

    parts = parted_at_necks(objects > 0, min_size)
    return _numbered(parts, kept=np.bincount(parts.ravel()) > 0)


def _numbered(pieces: NDArray, kept: NDArray[np.bool_]) -> NDArray[np.int32]:
    kept[0] = False  # the background
    return np.where(kept, kept.cumsum(), 0).astype(np.int32).take(pieces)
