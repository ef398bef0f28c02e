"""t-SNE, SNE and Laplacian eigenmaps as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelscope.core.checks import bad_setting, check_integer
from kernelscope.core.native import serial_blas
from kernelscope.embedding.resumable import (
    DescentEmbedding,
    EigenmapsEmbedding,
    Embedding,
    NeighbourGraph,
    SNEEmbedding,
    TSNEEmbedding,
)
from kernelscope.metric_learning.base import seed_of


def start_embedding(estimator: "Embedder", X: ArrayLike) -> Embedding:
    """Check `X`, and begin the map that `estimator.fit(X)` would make. The caller runs it."""
    dimensions = check_integer("n_components", estimator.n_components, low=1, high=3)
    rows = validate_data(estimator, X, dtype=np.float64, ensure_min_samples=2)
    rows = _in_metric(rows, estimator.metric)
    seed = seed_of(estimator.random_state)
    graph = NeighbourGraph.build(rows, perplexity=estimator.perplexity, seed=seed)
    with serial_blas():
        return estimator._start(graph, dimensions, seed)


def _in_metric(rows: NDArray, metric: Any) -> NDArray[np.float64]:
    """Rows whose Euclidean distances are those of `metric`."""
    if metric is None or metric == "euclidean":
        return rows
    if not hasattr(metric, "transform"):
        raise bad_setting("metric", "None or a fitted learner such as AutoMetric", metric)
    return np.asarray(metric.transform(rows), np.float64)


class Embedder(ClassNamePrefixFeaturesOutMixin, BaseEstimator):
    """Runs an `Embedding` to its end. Subclasses give `_start`, which makes it."""

    n_components: int
    perplexity: float
    metric: Any
    random_state: Any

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
            If all rows are identical, or a setting is unusable.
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
    perplexity : float, default 30
        About how many neighbours each row attends to, from 1 to 1,000. More than a third of
        the distinct rows is lowered, with a notice.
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
        perplexity: float = 30.0,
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
    perplexity : float, default 30
        About how many neighbours each row attends to, from 1 to 1,000. More than a third of
        the distinct rows is lowered, with a notice.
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
        perplexity: float = 30.0,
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
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self._embedding.place(_in_metric(rows, self.metric))


class SNE(Embedder):
    """Stochastic neighbour embedding: a map that keeps smooth shapes.

    Its repulsion is summed by fast Gauss transforms.

    Parameters
    ----------
    n_components : int, default 2
        The dimensions of the map, from 1 to 3.
    perplexity : float, default 15
        About how many neighbours each row attends to, from 1 to 1,000. More than a third of
        the distinct rows is lowered, with a notice.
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

    def __init__(
        self,
        n_components: int = 2,
        perplexity: float = 15.0,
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
