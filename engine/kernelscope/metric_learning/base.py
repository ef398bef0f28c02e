"""What every learner shares: checking labels, and mapping rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernelscope.core import progress
from kernelscope.core.arrays import as_array
from kernelscope.core.checks import check_integer
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.metric_learning.factor import Factor, principal_axes
from kernelscope.numerics.rows import (
    checked_rows,
    refusals_explained,
    require_measurable,
    require_moderate,
)

MOST_DENSE_COLUMNS = 5000

# For telling classes from a continuous number or an id.
_FEWEST_ROWS_TO_TELL = 20
_MOST_FRACTIONAL_CLASSES = 10
_VALUES_INSPECTED = 1000


def class_codes(labels: ArrayLike) -> tuple[NDArray[np.intp], NDArray, list[Notice]]:
    """Each row's class (-1 for None or NaN), the classes, and notices. Refuses non-classes."""
    codes, classes = pd.factorize(np.asarray(labels), sort=True)
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    if len(classes) < 2:
        found = "No row has a label"
        if len(classes) == 1:
            found = f"All labelled rows are of 1 class, '{classes[0]}'"
        raise InputError("one-class", f"{found}. A metric needs two or more: choose another label.")
    if _looks_continuous(classes, labelled_rows=sizes.sum()):
        text = (
            f"The label has {len(classes):,} values in {sizes.sum():,} rows, so it looks like a "
            "continuous number or an id. Choose a column of classes, or sort the values into bins."
        )
        raise InputError("continuous-label", text)
    notices = []
    one_row_classes = [str(name) for name in classes[sizes == 1]]
    if one_row_classes:
        text = f"Only one row in class {listed(one_row_classes)}: nothing is known of its spread."
        notices.append(Notice("warning", "one-row-class", text))
    return codes, classes, notices


def _looks_continuous(classes: NDArray, labelled_rows: int) -> bool:
    mostly_unique = len(classes) > labelled_rows / 2
    inspected = classes.tolist()[:_VALUES_INSPECTED]
    if any(isinstance(value, float) and value % 1 for value in inspected):
        return mostly_unique or len(classes) > _MOST_FRACTIONAL_CLASSES
    return mostly_unique and labelled_rows >= _FEWEST_ROWS_TO_TELL


def _labelled_only(
    rows: NDArray, classes: NDArray, groups: ArrayLike | None
) -> tuple[NDArray, NDArray, NDArray | None]:
    """The rows that have a class, with their classes and the codes of their groups."""
    group_codes = None
    if groups is not None:
        with refusals_explained("groups", code="bad-labels"):
            names = column_or_1d(as_array("groups", groups, code="bad-labels"))
            group_codes, _ = pd.factorize(names, use_na_sentinel=False)
    for name, values in (("labels", classes), ("groups", group_codes)):
        if values is not None and len(values) != len(rows):
            raise InputError("bad-labels", f"There are {len(rows)} rows but {len(values)} {name}.")
    labelled = classes >= 0
    if labelled.all():
        return rows, classes, group_codes
    if group_codes is not None:
        group_codes = group_codes[labelled]
    return rows[labelled], classes[labelled], group_codes


def require_narrow(name: str, rows: NDArray) -> None:
    if rows.shape[1] > MOST_DENSE_COLUMNS:
        text = (
            f"{name} needs a square matrix of the {counted(rows.shape[1], 'column')}; its limit is "
            f"{MOST_DENSE_COLUMNS:,}. Use EIGML or the automatic choice."
        )
        raise InputError("too-wide", text)


class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The base of the learners. Subclasses give `_learn`, which sees only labelled rows.

    After `fit`, `linear_map_` holds L in the form that the learner made it, dense or not.
    """

    n_components: int | None

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> Factor:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the metric from labelled rows.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            Finite values, taken as given: scale them first.
        y : array_like of shape (rows,)
            Each row's class. Rows whose label is None or NaN are left out.
        groups : array_like of shape (rows,), optional
            Where rows are held out for a choice, those of one group stay together.

        Returns
        -------
        self
            The fitted learner.

        Raises
        ------
        InputError
            If there are fewer than two classes, the labels look continuous, all rows are
            identical, or an array or a setting is unusable.
        """
        if y is None:
            text = f"{type(self).__name__} requires y to be passed, but the target y is None."
            raise InputError("bad-labels", text)
        rows = checked_rows(self, X, reset=True, ensure_min_samples=2)
        require_measurable(rows)
        with refusals_explained("y", code="bad-labels"):
            labels = column_or_1d(as_array("y", y, code="bad-labels"), warn=True)
            codes, self.classes_, self.notices_ = class_codes(labels)
        rows, codes, group_codes = _labelled_only(rows, codes, groups)
        if (rows.min(0) == rows.max(0)).all():
            raise InputError(
                "identical-rows",
                "All rows are identical, so no metric can part them. Add columns that vary.",
            )
        self.description_ = type(self).__name__
        with serial_blas():
            factor = self._learn(rows, codes, group_codes)
            if self.n_components is not None:
                count = check_integer("n_components", self.n_components)
                factor = factor.pull_back(principal_axes(factor.apply(rows), count))
        self.linear_map_ = factor
        self._n_features_out = factor.apply(rows[:1]).shape[1]
        progress.checkpoint()
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Map rows to the space in which Euclidean distance is the learned one.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            With the columns and the scaling of the rows that were fitted.

        Returns
        -------
        ndarray of shape (rows, dimensions)
            X Lᵀ.
        """
        check_is_fitted(self, "linear_map_")
        rows = checked_rows(self, X, reset=False)
        require_moderate(rows)
        return self.linear_map_.apply(rows)

    @property
    def components_(self) -> NDArray[np.float64]:
        """L, (dimensions, columns), with the metric A = LᵀL. Built on request."""
        check_is_fitted(self, "linear_map_")
        return self.linear_map_.columns()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def seed_of(random_state: Any) -> int:
    """A seed drawn from whatever scikit-learn accepts as a `random_state`."""
    from sklearn.utils import check_random_state

    with refusals_explained("random_state", code="bad-setting"):
        return int(check_random_state(random_state).randint(2**31 - 1))
