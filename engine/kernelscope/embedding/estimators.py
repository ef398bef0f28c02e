"""t-SNE, SNE and Laplacian eigenmaps as scikit-learn estimators."""

from collections import deque
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.core.settings import COUNT, Choice, Number
from kernelscope.embedding.affinities import conditional, nearest_only, usable_perplexity
from kernelscope.embedding.descent import Descent
from kernelscope.embedding.objectives import GaussianObjective, Slope, StudentObjective, attraction
from kernelscope.embedding.repulsion import by_tree
from kernelscope.embedding.settings import PERPLEXITY
from kernelscope.embedding.starts import eigenmaps, principal_layout
from kernelscope.metric_learning.base import seed_of
from kernelscope.numerics.neighbours import nearest

_STARTS = Choice("", "", {"pca": "", "eigenmaps": "", "random": ""})


class Embedder(ClassNamePrefixFeaturesOutMixin, BaseEstimator):
    """Copies of a row are mapped once and share a place."""

    n_components: int
    perplexity: float
    metric: Any
    random_state: Any

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._prepare(X)
        deque(self._frames(), maxlen=0)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.float64]:
        return self.fit(X).embedding_

    def _mapped(self, rows: NDArray) -> NDArray:
        euclidean = self.metric is None or self.metric == "euclidean"
        if not (euclidean or hasattr(self.metric, "transform")):
            text = (
                f"metric must be None or a fitted learner such as AutoMetric, not {self.metric!r}."
            )
            raise InputError("bad-setting", text)
        return rows if euclidean else np.asarray(self.metric.transform(rows), np.float64)

    def _prepare(self, X: ArrayLike) -> None:
        self._n_features_out = int(Number("", "", 1, 3).checked("n_components", self.n_components))
        rows = self._mapped(validate_data(self, X, dtype=np.float64, ensure_min_samples=2))
        self._seed = seed_of(self.random_state)
        with progress.stage("Neighbours"):
            rows = np.ascontiguousarray(rows + 0.0)  # also makes -0.0 equal to 0.0
            whole_rows = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
            _, firsts, copies = np.unique(whole_rows, return_index=True, return_inverse=True)
            if len(firsts) < 2:
                raise InputError(
                    "identical-rows",
                    "All rows are identical, so there is nothing to map. Add columns that vary.",
                )
            self._rows, self._copies = rows[np.sort(firsts)], np.argsort(np.argsort(firsts))[copies]
            n = len(self._rows)
            self.perplexity_, self.notices_ = usable_perplexity(
                PERPLEXITY.checked("perplexity", self.perplexity), n
            )
            if n < len(rows):
                text = (
                    f"{counted(len(rows) - n, 'duplicate row')}: each shares the place of its twin."
                )
                self.notices_.append(Notice("info", "duplicates", text))
            found = nearest(
                self._rows, min(n - 1, max(3, int(3 * self.perplexity_))), seed=self._seed
            )
        with progress.stage("Affinities", f"Perplexity {self.perplexity_:.3g}"):
            graph = conditional(*found, self.perplexity_, n)
        with serial_blas():
            self._start(graph)

    def _start(self, graph: csr_array) -> None:
        raise NotImplementedError

    def _frames(self) -> Iterator[NDArray]:
        """Layouts of the distinct rows on the way. `embedding_` is kept even if it is stopped."""
        return iter(())


class LaplacianEigenmaps(Embedder):
    """The smoothest non-constant solutions of (D - W) x = λ D x on the neighbour graph."""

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

    def _start(self, graph: csr_array) -> None:
        with progress.stage("Eigenmaps"):
            self._layout, notices = eigenmaps(graph + graph.T, self._n_features_out, self._seed)
        self.embedding_ = self._layout[self._copies]
        self.notices_ += notices


class _Descending(Embedder):
    init: str
    max_iter: int
    _per_row = False  # whether the divergence grows with the rows

    def _first_layout(self, graph: csr_array) -> NDArray:
        """With a spread of 1, and a little noise so that no two rows start in one place."""
        d = self._n_features_out
        noise = np.random.default_rng(self._seed).standard_normal((len(self._rows), d))
        with progress.stage("Start layout"):
            if _STARTS.checked("init", self.init) == "random":
                return noise
            layout = (
                principal_layout(self._rows, d)
                if self.init == "pca"
                else eigenmaps(nearest_only(graph), d, self._seed, True)[0]
            )
        return layout / (layout[:, 0].std() or 1) + 1e-3 * noise

    def _begin(self, descent: Descent) -> None:
        self._descent, self._until = descent, int(COUNT.checked("max_iter", self.max_iter))
        self._keep()

    def _keep(self) -> None:
        self._layout = self._descent.points - self._descent.points.mean(0)
        self.embedding_, self.n_iter_ = self._layout[self._copies], self._descent.iteration

    def _frames(self) -> Iterator[NDArray]:
        if self.n_iter_ >= self._until:  # asked to go on past the end
            self._until += 250
        scale = len(self._rows) if self._per_row else 1
        try:
            with progress.stage("Descent"):
                yield from self._descent.run(self._until, scale)
                self.kl_divergence_ = self._descent.objective(self._descent.points).divergence
        finally:
            self._keep()


class TSNE(TransformerMixin, _Descending):
    """t-SNE. The first third of `max_iter`, at most 250 steps, exaggerates the attraction."""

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

    def _start(self, graph: csr_array) -> None:
        objective, early = (
            StudentObjective(graph),
            (min(250, int(COUNT.checked("max_iter", self.max_iter)) // 3), 12.0),
        )
        start = 1e-4 * self._first_layout(graph)
        self._begin(Descent(objective, start, len(start) / 4, 0.8, early))

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.float64]:
        # TransformerMixin's would search the neighbours again to place rows already placed.
        return self.fit(X).embedding_

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Place new rows in the fitted map, which stays as it is. They do not see each other."""
        check_is_fitted(self, "embedding_")
        rows = np.ascontiguousarray(
            self._mapped(validate_data(self, X, dtype=np.float64, reset=False))
        )
        known, perplexity = self._layout, min(self.perplexity_, 10)
        found, gaps = nearest(self._rows, min(len(known), int(3 * perplexity)), rows, self._seed)
        places, new = known[found[:, 0]], gaps[:, 0] > 0
        if not new.any():
            return places
        graph = conditional(found[new], gaps[new], perplexity, len(known))

        def objective(points: NDArray, *_: object) -> Slope:
            pull, sums = attraction(graph, points, known, True, False), by_tree(known, points)
            return Slope(
                2 * (pull[:, : known.shape[1]] - sums[:, 1:] / sums[:, :1]), np.nan, "Barnes–Hut"
            )

        with progress.unlisted():
            *_, places[new] = Descent(
                objective, np.median(known[found[new, :5]], axis=1), 0.1, 0.5
            ).run(60)
        return places


class SNE(_Descending):
    """Stochastic neighbour embedding, with its repulsion by fast Gauss transforms."""

    _per_row = True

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

    def _start(self, graph: csr_array) -> None:
        objective = GaussianObjective(graph)
        start = self._first_layout(graph)
        # Scaled so that neighbours start a little nearer than the kernel's width.
        reach = attraction(graph, start, start, False, True)[:, 3].mean(dtype=np.float64)
        self._begin(Descent(objective, start * (0.5 / max(reach, 1e-6)) ** 0.5, 0.02, 0.9))
