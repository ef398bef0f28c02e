"""Checks of the rows that estimators are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from kernelscope.core.arrays import LARGEST_VALUE, refuse_masked
from kernelscope.core.notices import InputError

_SMALLEST_RANGE = 1 / LARGEST_VALUE
_RESCALE = "Scale the columns first (for a table, set Scaling to standard)"


class _WrongType(InputError, TypeError):
    """scikit-learn's conventions ask for a `TypeError` here, and ours for an `InputError`."""


@contextmanager
def refusals_explained(name: str, *, code: str) -> Iterator[None]:
    """Turn what a library raises on checking an array into an `InputError`."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # finiteness is tested by a sum
            yield
    except InputError:
        raise
    except TypeError as error:
        raise _WrongType(code, f"{name} cannot be used. {error}") from error
    except (ValueError, OverflowError) as error:
        raise InputError(code, f"{name} cannot be used. {error}") from error


def checked_rows(estimator: BaseEstimator, X: Any, *, reset: bool, **options: Any) -> NDArray:
    """Finite rows. With `reset` the estimator records their columns, and else compares them."""
    refuse_masked("X", X, code="bad-rows")
    options.setdefault("dtype", np.float64)
    with refusals_explained("X", code="bad-rows"):
        return validate_data(estimator, X, reset=reset, **options)


def require_moderate(rows: NDArray) -> None:
    """Refuse rows whose squared distances would overflow."""
    if float(rows.min()) >= -LARGEST_VALUE and float(rows.max()) <= LARGEST_VALUE:
        return
    row, column = np.argwhere(~(np.abs(rows, dtype=np.float64) <= LARGEST_VALUE))[0]
    text = (
        f"Row {row + 1:,} holds {rows[row, column]:.4g}, and distances cannot be measured past "
        f"±1e100. {_RESCALE}, or remove the value if it marks a missing one."
    )
    raise InputError("out-of-range", text)


def require_measurable(rows: NDArray) -> None:
    """Refuse rows whose squared distances would overflow, or all vanish."""
    require_moderate(rows)
    widest = np.ptp(rows, axis=0).max()
    if 0 < widest < _SMALLEST_RANGE:
        text = (
            f"The rows differ by {widest:.2g} at most, and distances cannot be measured below "
            f"1e-100. {_RESCALE}."
        )
        raise InputError("out-of-range", text)
