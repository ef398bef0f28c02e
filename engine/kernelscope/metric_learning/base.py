"""What every learner shares: checking labels, and mapping rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.core.settings import COUNT
from kernelscope.metric_learning.factor import Factor, principal_axes

MOST_DENSE_COLUMNS = 5000


def class_codes(labels: ArrayLike) -> tuple[NDArray[np.intp], NDArray, list[Notice]]:
    """Each row's class (-1 for None or NaN), the classes, and notices. Refuses non-classes."""
    codes, classes = pd.factorize(np.asarray(labels), sort=True)
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    if len(classes) < 2:
        found = (
            f"All labelled rows are of 1 class, '{classes[0]}'"
            if len(classes)
            else "No row has a label"
        )
        raise InputError("one-class", f"{found}. A metric needs two or more: choose another label.")
    fractional = any(isinstance(value, float) and value % 1 for value in classes.tolist()[:1000])
    if len(classes) > sizes.sum() / 2 >= 10 or (
        fractional and len(classes) > min(10, sizes.sum() / 2)
    ):
        text = (
            f"The label has {len(classes):,} values in {sizes.sum():,} rows, so it looks like a "
            "continuous number or an id. Choose a column of classes, or sort the values into bins."
        )
        raise InputError("continuous-label", text)
    lone = [str(name) for name in classes[sizes == 1]]
    text = f"Only one row in class {listed(lone)}: nothing is known of its spread."
    return codes, classes, [Notice("warning", "one-row-class", text)] if lone else []


def require_narrow(name: str, rows: NDArray) -> None:
    if rows.shape[1] > MOST_DENSE_COLUMNS:
        text = (
            f"{name} needs a square matrix of the {counted(rows.shape[1], 'column')}; its limit is "
            f"{MOST_DENSE_COLUMNS:,}. Use EIGML or the automatic choice."
        )
        raise InputError("too-wide", text)


class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Subclasses give `_learn`. Rows whose label is None or NaN are left out of it."""

    n_components: int | None

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> Factor:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Where rows are held out for a choice, those of one group stay together."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        codes, self.classes_, self.notices_ = class_codes(column_or_1d(np.asarray(y), warn=True))
        units = (
            None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        )
        for name, values in (("labels", codes), ("groups", units)):
            if values is not None and len(values) != len(rows):
                raise InputError(
                    "bad-labels", f"There are {len(rows)} rows but {len(values)} {name}."
                )
        if not (labelled := codes >= 0).all():
            rows, codes, units = (
                rows[labelled],
                codes[labelled],
                None if units is None else units[labelled],
            )
        if (rows.min(0) == rows.max(0)).all():
            raise InputError(
                "identical-rows",
                "All rows are identical, so no metric can part them. Add columns that vary.",
            )
        self.description_ = type(self).__name__
        with serial_blas():
            factor = self._learn(rows, codes, units)
            if self.n_components is not None:
                count = int(COUNT.checked("n_components", self.n_components))
                factor = factor.pull_back(principal_axes(factor.apply(rows), count))
        self._factor = factor
        self._n_features_out = factor.apply(rows[:1]).shape[1]
        progress.checkpoint()
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Rows in which Euclidean distance is the learned one."""
        check_is_fitted(self, "_factor")
        return self._factor.apply(validate_data(self, X, dtype=np.float64, reset=False))

    @property
    def components_(self) -> NDArray[np.float64]:
        """L, (dimensions, columns), with the metric A = LᵀL. Built on request."""
        check_is_fitted(self, "_factor")
        return self._factor.columns()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def seed_of(random_state: Any) -> int:
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31 - 1))
