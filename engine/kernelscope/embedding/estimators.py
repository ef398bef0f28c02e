"""t-SNE, SNE and Laplacian eigenmaps as scikit-learn estimators."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from kernelscope.core.checks import bad_setting, check_integer
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError
from kernelscope.embedding.resumable import (
    DescentEmbedding,
    EigenmapsEmbedding,
    Embedding,
    NeighbourGraph,
    SNEEmbedding,
    TSNEEmbedding,
)
from kernelscope.metric_learning.base import seed_of
from kernelscope.metric_learning.table_metric import TableMetric
from kernelscope.numerics.rows import (
    checked_rows,
    refusals_explained,
    require_measurable,
    require_moderate,
)


def start_embedding(estimator: "Embedder", X: ArrayLike) -> Embedding:
    """Check `X`, and begin the map that `estimator.fit(X)` would make. The caller runs it."""
    dimensions = check_integer("n_components", estimator.n_components, low=1, high=3)
    rows = _in_metric(estimator, X, reset=True)
    if len(rows) < 2:
        text = "There is only one row (1 sample), so there is nothing to map. Add more rows."
        raise InputError("too-few-rows", text)
    require_measurable(rows)
    seed = seed_of(estimator.random_state)
    graph = NeighbourGraph.build(
        rows, perplexity=estimator.perplexity, usual=estimator._usual_perplexity, seed=seed
    )
    with serial_blas():
        return estimator._start(graph, dimensions, seed)


def _in_metric(estimator: "Embedder", X: ArrayLike, *, reset: bool) -> NDArray[np.float64]:
    """Checked rows, whose Euclidean distances are those of the estimator's metric."""
    rows = checked_rows(estimator, X, reset=reset)
    metric = estimator.metric
    if metric is None or metric == "euclidean":
        return rows
    expected = "None or a fitted learner such as AutoMetric"
    if isinstance(metric, TableMetric):
        text = "A saved metric applies to tables. Map metric.transform(table), without `metric`."
        raise InputError("bad-setting", text)
    if not hasattr(metric, "transform"):
        raise bad_setting("metric", expected, metric)
    # A frame goes as it is, so that the metric can check the names of its columns.
    named = hasattr(X, "columns") and hasattr(metric, "feature_names_in_")
    with refusals_explained("X", code="bad-rows"):
        try:
            return np.asarray(metric.transform(X if named else rows), np.float64)
        except NotFittedError as error:
            raise bad_setting("metric", expected, metric) from error


class Embedder(ClassNamePrefixFeaturesOutMixin, BaseEstimator):
    """Runs an `Embedding` to its end. Subclasses give `_start`, which makes it."""

    n_components: int
    perplexity: float | None
    metric: Any
    random_state: Any
    _usual_perplexity: ClassVar[float] = 30.0

    def __sklearn_clone__(self) -> Self:
        """The metric is a setting, so it stays fitted."""
        clone = super().__sklearn_clone__()
        clone.metric = copy.deepcopy(self.metric)
        return clone

    def _start(self, graph: NeighbourGraph, dimensions: int, seed: int) -> Embedding:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Map the rows of X.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            At least two distinct rows, all finite. They are not scaled.
        y : None
            Ignored.

        Returns
        -------
        self
            With the map in `embedding_`.

        Raises
        ------
        InputError
            If X or a setting is unusable, or all rows are identical.
        """
        embedding = start_embedding(self, X)
        try:
            for _ in embedding.steps():
                pass
        finally:  # a stopped fit keeps the layout so far
            self._keep(embedding)
        return self

    def _keep(self, embedding: Embedding) -> None:
        self._embedding = embedding
        self._n_features_out = embedding.layout.shape[1]
        self.embedding_ = embedding.embedding_
        self.perplexity_ = embedding.perplexity_
        self.notices_ = embedding.notices_
        if isinstance(embedding, DescentEmbedding):
            self.n_iter_ = embedding.n_iter_
        if embedding.kl_divergence_ is not None:
            self.kl_divergence_ = embedding.kl_divergence_

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.float64]:
        """Map the rows of X, and return the map.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            As for `fit`.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (rows, n_components)
            The place of each row.
        """
        return self.fit(X).embedding_


class LaplacianEigenmaps(Embedder):
    """Laplacian eigenmaps: a quick map from the eigenvectors of the neighbour graph.

    The axes are the smoothest non-constant solutions of (D - W) x = λ D x. Separate pieces of
    the graph are laid side by side.

    Parameters
    ----------
    n_components : int, default 2
        The dimensions of the map, from 1 to 3.
    perplexity : float or None, default 30
        About how many neighbours each row attends to, from 1 to 1,000. More than a third of
        the distinct rows is lowered, with a notice. None is automatic: the default, or less.
    metric : fitted metric learner, optional
        Rows are compared after its `transform`. By default, distance is Euclidean.
    random_state : int, RandomState or None, default 0
        The same seed gives the same map.

    Attributes
    ----------
    embedding_ : ndarray of shape (rows, n_components)
        The place of each row. Copies of a row share a place.
    perplexity_ : float
        The perplexity that was used.
    notices_ : list of Notice
        Lesser problems, such as duplicate rows.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> X = np.random.default_rng(0).normal(size=(60, 5))
    >>> ks.LaplacianEigenmaps(perplexity=10).fit_transform(X).shape
    (60, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        perplexity: float | None = 30.0,
        metric: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.metric = metric
        self.random_state = random_state

    def _start(self, graph: NeighbourGraph, dimensions: int, seed: int) -> Embedding:
        return EigenmapsEmbedding(graph, dimensions=dimensions, seed=seed)


class TSNE(TransformerMixin, Embedder):
    """t-distributed stochastic neighbour embedding: a map that parts clusters.

    Parameters
    ----------
    n_components : int, default 2
        The dimensions of the map, from 1 to 3.
    perplexity : float or None, default 30
        About how many neighbours each row attends to, from 1 to 1,000. More than a third of
        the distinct rows is lowered, with a notice. None is automatic: the default, or less.
    max_iter : int, default 750
        The steps of descent. The first third, at most 250, exaggerate the attraction.
    init : {"pca", "eigenmaps", "random"}, default "pca"
        The layout that the descent starts from.
    metric : fitted metric learner, optional
        Rows are compared after its `transform`. By default, distance is Euclidean.
    random_state : int, RandomState or None, default 0
        The same seed gives the same map.

    Attributes
    ----------
    embedding_ : ndarray of shape (rows, n_components)
        The place of each row. Copies of a row share a place.
    perplexity_ : float
        The perplexity that was used.
    kl_divergence_ : float
        The KL divergence of the final map.
    n_iter_ : int
        The steps taken.
    notices_ : list of Notice
        Lesser problems, such as duplicate rows.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> X = np.random.default_rng(0).normal(size=(60, 5))
    >>> model = ks.TSNE(perplexity=10, max_iter=100)
    >>> model.fit_transform(X[:50]).shape
    (50, 2)
    >>> model.transform(X[50:]).shape
    (10, 2)
    """

    _embedding: TSNEEmbedding

    def __init__(
        self,
        n_components: int = 2,
        perplexity: float | None = 30.0,
        max_iter: int = 750,
        init: str = "pca",
        metric: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.max_iter = max_iter
        self.init = init
        self.metric = metric
        self.random_state = random_state

    def _start(self, graph: NeighbourGraph, dimensions: int, seed: int) -> Embedding:
        return TSNEEmbedding(
            graph, dimensions=dimensions, init=self.init, max_iter=self.max_iter, seed=seed
        )

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.float64]:
        """Map the rows of X, and return the map.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            As for `fit`.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (rows, n_components)
            The place of each row.
        """
        # TransformerMixin's would search the neighbours again to place rows already placed.
        return self.fit(X).embedding_

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Place new rows in the fitted map, which stays as it is.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            The new rows. They do not attract or repel each other.

        Returns
        -------
        ndarray of shape (rows, n_components)
            Their places. A row that was fitted gets the place that it has in `embedding_`.
        """
        check_is_fitted(self, "embedding_")
        rows = _in_metric(self, X, reset=False)
        require_moderate(rows)
        return self._embedding.place(rows)


class SNE(Embedder):
    """Stochastic neighbour embedding: a map that keeps smooth shapes.

    Its repulsion is summed by fast Gauss transforms.

    Parameters
    ----------
    n_components : int, default 2
        The dimensions of the map, from 1 to 3.
    perplexity : float or None, default 15
        About how many neighbours each row attends to, from 1 to 1,000. More than a third of
        the distinct rows is lowered, with a notice. None is automatic: the default, or less.
    max_iter : int, default 500
        The steps of descent.
    init : {"pca", "eigenmaps", "random"}, default "eigenmaps"
        The layout that the descent starts from.
    metric : fitted metric learner, optional
        Rows are compared after its `transform`. By default, distance is Euclidean.
    random_state : int, RandomState or None, default 0
        The same seed gives the same map.

    Attributes
    ----------
    embedding_ : ndarray of shape (rows, n_components)
        The place of each row. Copies of a row share a place.
    perplexity_ : float
        The perplexity that was used.
    kl_divergence_ : float
        The KL divergence of the final map, summed over the distinct rows.
    n_iter_ : int
        The steps taken.
    notices_ : list of Notice
        Lesser problems, such as duplicate rows.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> X = np.random.default_rng(0).normal(size=(60, 5))
    >>> model = ks.SNE(perplexity=10, max_iter=20).fit(X)
    >>> model.embedding_.shape, model.n_iter_
    ((60, 2), 20)
    """

    _usual_perplexity = 15.0

    def __init__(
        self,
        n_components: int = 2,
        perplexity: float | None = 15.0,
        max_iter: int = 500,
        init: str = "eigenmaps",
        metric: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.max_iter = max_iter
        self.init = init
        self.metric = metric
        self.random_state = random_state

    def _start(self, graph: NeighbourGraph, dimensions: int, seed: int) -> Embedding:
        return SNEEmbedding(
            graph, dimensions=dimensions, init=self.init, max_iter=self.max_iter, seed=seed
        )
