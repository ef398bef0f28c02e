"""About how much memory a result takes: that of the arrays that it can reach."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_BYTES_PER_OBJECT = 60  # of a short string in an array of objects


def size_in_memory(value: Any, counted: set[int]) -> int:
    """`counted` holds the ids of what has been counted, so that shared arrays count once."""
    total = 0
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, np.ndarray) and isinstance(item.base, np.ndarray):
            item = item.base
        if isinstance(item, str | int | float) or id(item) in counted:
            continue
        counted.add(id(item))
        if isinstance(item, np.ndarray):
            total += item.size * _BYTES_PER_OBJECT if item.dtype == object else item.nbytes
        elif isinstance(item, Mapping):
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
        elif hasattr(item, "__dict__") and not callable(item):
            waiting += list(vars(item).values())
    return total
