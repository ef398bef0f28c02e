"""The classifier for Python, with scikit-learn's conventions."""

from typing import Any, Self

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernelscope.core.arrays import refuse_masked
from kernelscope.core.checks import check_integer
from kernelscope.core.notices import InputError
from kernelscope.numerics.rows import checked_rows
from kernelscope.prediction.fitting import fit
from kernelscope.prediction.space import RowSpace, row_space

_UNLABELLED = (-1, "-1", "")  # NumPy makes text of a -1 among strings


class FewLabelClassifier(ClassifierMixin, BaseEstimator):
    """Predict the class of every row from a few labels.

    A Gaussian process on the columns and on the graph of nearest neighbours, which unlabelled
    rows help to draw. The labels' evidence decides how much the graph counts. Fitting
    the same classifier again on the same rows, with other labels, reuses the graph.

    Parameters
    ----------
    random_state : int, default 0
        Seeds the samples that are taken of large tables.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    transduction_ : ndarray of shape (rows,)
        The class of each row of `fit`: its label if it has one, or else the predicted class.
    label_distributions_ : ndarray of shape (rows, classes)
        The probability of each class in those rows. A label counts as certain.
    notices_ : list of Notice
        Warnings, such as that a class has only one label.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> X = np.array([[0.0, 10], [0.1, 12], [0.2, 11], [5.0, 90], [5.1, 95], [5.2, 92]])
    >>> classifier = ks.FewLabelClassifier().fit(X, [0, 0, -1, 1, 1, -1])
    >>> classifier.transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> classifier.predict([[4.8, 85]]).tolist()
    [1]
    """

    def __init__(self, *, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from labelled and unlabelled rows.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            Finite values in any units, or what `describe` returns. They need no scaling.
        y : array_like of shape (rows,)
            Each row's class, as a whole number or a string. -1, None, NaN and the empty string
            mark a row as unlabelled.

        Returns
        -------
        self
            The fitted classifier.

        Raises
        ------
        InputError
            For unusable arrays, or labels of fewer than two classes.
        """
        seed = check_integer("random_state", self.random_state, low=0, high=2**32 - 1)
        rows = self._checked_rows(X, reset=True)
        codes, classes = _class_codes(y, rows=len(rows))
        fitted = fit(self._space_of(rows, seed), codes, [str(name) for name in classes])
        labelled = np.flatnonzero(codes >= 0)
        distributions = fitted.probabilities.astype(float)
        distributions[labelled] = 0
        distributions[labelled, codes[labelled]] = 1
        self.classes_ = classes
        self.label_distributions_ = distributions
        self.transduction_ = classes[distributions.argmax(1)]
        self.notices_ = fitted.notices
        self._predictor = fitted.predictor
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """The probability of each class, for new rows.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            The columns of `fit`, in the same units.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`. A row's largest value is its confidence.
        """
        check_is_fitted(self, "classes_")
        return self._predictor.probabilities(self._checked_rows(X, reset=False))

    def predict(self, X: ArrayLike) -> NDArray:
        """The most probable class of new rows.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            The columns of `fit`, in the same units.

        Returns
        -------
        ndarray of shape (rows,)
            Values of `classes_`.
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __getstate__(self) -> dict[str, Any]:
        """Without the rows that are kept for the next fit."""
        return {key: value for key, value in super().__getstate__().items() if key != "_kept"}

    def _space_of(self, rows: NDArray, seed: int) -> RowSpace:
        content = xxhash.xxh3_128_digest(np.ascontiguousarray(rows).data)
        key = (content, rows.shape, seed)
        if not hasattr(self, "_kept") or self._kept[0] != key:
            self._kept: tuple[tuple, RowSpace] = (key, row_space(rows, seed=seed))
        return self._kept[1]

    def _checked_rows(self, X: Any, *, reset: bool) -> NDArray:
        return checked_rows(self, X, reset=reset, dtype=[np.float64, np.float32])


def _class_codes(y: Any, rows: int) -> tuple[NDArray[np.intp], NDArray]:
    """Each row's class, or -1, and the sorted classes."""
    refuse_masked("y", y, code="bad-labels")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
        y = np.array(y, dtype=object)  # or NaN would become a class named "nan"
    try:
        labels = column_or_1d(y, warn=True)
    except (TypeError, ValueError) as error:
        raise InputError("bad-labels", f"y needs one label for each row: {error}") from error
    if labels.dtype.kind == "V":
        raise InputError("bad-labels", "y holds records. Give whole numbers or strings.")
    if len(labels) != rows:
        text = f"There are {rows:,} rows but {len(labels):,} labels. Give unlabelled rows -1."
        raise InputError("bad-labels", text)
    labelled = ~(pd.isna(labels) | pd.Series(labels, dtype=object).isin(_UNLABELLED).to_numpy())
    codes = np.full(rows, -1, np.intp)
    try:
        classes, codes[labelled] = np.unique(labels[labelled], return_inverse=True)
    except TypeError as error:
        text = "y mixes strings and numbers. Name all classes in one way."
        raise InputError("bad-labels", text) from error
    if any(isinstance(name, float) and not name.is_integer() for name in classes.tolist()):
        text = "y holds continuous values, not classes. Sort the values into bins."
        raise InputError("continuous-label", text)
    if classes.dtype == object and not any(isinstance(name, str) for name in classes):
        classes = np.array(classes.tolist())
    return codes, classes
