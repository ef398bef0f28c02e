"""A map in the making, which can be stopped and resumed. The estimators and `TableMap` run it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelscope.core import progress
from kernelscope.core.checks import check_choice, check_integer, check_number
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.embedding.affinities import conditional, nearest_only, usable_perplexity
from kernelscope.embedding.attraction import ENERGY, Attraction
from kernelscope.embedding.descent import Descent
from kernelscope.embedding.objectives import GaussianObjective, PlacementObjective, StudentObjective
from kernelscope.embedding.settings import MAX_PERPLEXITY
from kernelscope.embedding.starts import eigenmaps, principal_layout
from kernelscope.numerics.neighbours import nearest

_STARTS = ("pca", "eigenmaps", "random")
_NEIGHBOURS_PER_PERPLEXITY = 3
_FEWEST_NEIGHBOURS = 3
_START_NOISE = 1e-3  # of a start layout's spread, so that no two rows start in one place
_FURTHER_STEPS = 250  # when a finished descent is resumed

_TSNE_START_SPREAD = 1e-4
_EXAGGERATION = 12.0
_MOST_EXAGGERATED_STEPS = 250
_SNE_START_DISTANCE = 0.5  # squared, between neighbours: a little under the kernel's width

# For placing new rows in a t-SNE map.
_PLACING_PERPLEXITY = 10  # at most
_PLACING_START_NEIGHBOURS = 5  # a new row starts at the median of their places
_PLACING_STEPS = 60


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    """What every method starts from. Copies of a row are mapped once and share a place."""

    rows: NDArray[np.float64]  # the distinct ones, in order of first appearance
    inverse: NDArray[np.intp]  # for each row given, its index in `rows`
    affinities: csr_array  # p(j|i), among `rows`
    perplexity: float  # lower than asked for if the rows are too few
    notices: list[Notice]

    @classmethod
    def build(
        cls, all_rows: NDArray[np.float64], *, perplexity: float | None, usual: float, seed: int
    ) -> Self:
        """Without a `perplexity`, it is the method's `usual` one or as near as the rows allow."""
        with progress.stage("Neighbours"):
            rows, inverse = _distinct_rows(all_rows)
            n = len(rows)
            if n < 2:
                raise InputError(
                    "identical-rows",
                    "All rows are identical, so there is nothing to map. Add columns that vary.",
                )
            if perplexity is not None:
                perplexity = check_number("perplexity", perplexity, low=1.0, high=MAX_PERPLEXITY)
            perplexity, notices = usable_perplexity(perplexity, usual=usual, rows=n)
            if n < len(all_rows):
                duplicates = counted(len(all_rows) - n, "duplicate row")
                text = f"{duplicates}: each shares the place of its twin."
                notices.append(Notice("info", "duplicates", text))
            count = max(_FEWEST_NEIGHBOURS, int(_NEIGHBOURS_PER_PERPLEXITY * perplexity))
            indices, squared_distances = nearest(rows, min(n - 1, count), seed=seed)
        with progress.stage("Affinities", f"Perplexity {perplexity:.3g}"):
            affinities = conditional(indices, squared_distances, perplexity=perplexity, columns=n)
        return cls(rows, inverse, affinities=affinities, perplexity=perplexity, notices=notices)


def _distinct_rows(rows: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct rows in order of first appearance, and each row's index among them."""
    rows = np.ascontiguousarray(rows + 0.0)  # adding zero gives -0.0 the bytes of 0.0
    as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
    _, firsts, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    rank_of_appearance = np.argsort(np.argsort(firsts))
    return rows[np.sort(firsts)], rank_of_appearance[inverse]


class Embedding:
    """A map's state. It is usable from the start, and whenever `steps` ends or is abandoned.

    Attributes that end in an underscore mean what they do on the estimators.
    """

    layout: NDArray[np.float64]  # the places of the distinct `rows`
    embedding_: NDArray[np.float64]  # the places of all rows given

    def __init__(self, graph: NeighbourGraph) -> None:
        self.rows = graph.rows
        self.perplexity_ = graph.perplexity
        self.notices_ = list(graph.notices)
        self.n_iter_ = 0
        self.kl_divergence_: float | None = None  # known once a descent has reached its end
        self._inverse = graph.inverse

    def steps(self) -> Iterator[NDArray]:
        """Run, or go on. Yields each layout on the way, which the next step may overwrite."""
        return iter(())

    def for_all_rows(self, layout: NDArray) -> NDArray[np.float64]:
        """A new array with the place of every row given, from a layout of the distinct ones."""
        return layout.take(self._inverse, axis=0)

    def _keep(self, layout: NDArray) -> None:
        self.layout = layout
        self.embedding_ = self.for_all_rows(layout)


class EigenmapsEmbedding(Embedding):
    """Complete once it is made, so it takes no steps."""

    def __init__(self, graph: NeighbourGraph, *, dimensions: int, seed: int) -> None:
        super().__init__(graph)
        with progress.stage("Eigenmaps"):
            layout, notices = eigenmaps(graph.affinities + graph.affinities.T, dimensions, seed)
        self.notices_ += notices
        self._keep(layout)


class DescentEmbedding(Embedding):
    """A map found by gradient descent. Resuming it after its end adds further steps."""

    def __init__(self, graph: NeighbourGraph, descent: Descent, max_iter: int) -> None:
        super().__init__(graph)
        self._descent = descent
        self._last_iteration = max_iter
        self._keep_descent()

    def steps(self) -> Iterator[NDArray]:
        descent = self._descent
        if self.n_iter_ >= self._last_iteration:
            self._last_iteration += _FURTHER_STEPS
        try:
            with progress.stage("Descent"):
                yield from descent.run(self._last_iteration)
                self.kl_divergence_ = descent.objective(descent.points).divergence
        finally:
            self._keep_descent()

    def _keep_descent(self) -> None:
        points = self._descent.points
        self._keep(points - points.mean(0))
        self.n_iter_ = self._descent.iteration


def _start_layout(graph: NeighbourGraph, *, init: str, dimensions: int, seed: int) -> NDArray:
    """A layout with a spread of 1."""
    noise = np.random.default_rng(seed).standard_normal((len(graph.rows), dimensions))
    with progress.stage("Start layout"):
        check_choice("init", init, _STARTS)
        if init == "random":
            return noise
        if init == "pca":
            layout = principal_layout(graph.rows, dimensions)
        else:
            layout, _ = eigenmaps(nearest_only(graph.affinities), dimensions, seed, as_start=True)
    return layout / (layout[:, 0].std() or 1) + _START_NOISE * noise


class TSNEEmbedding(DescentEmbedding):
    def __init__(
        self, graph: NeighbourGraph, *, dimensions: int, init: str, max_iter: int, seed: int
    ) -> None:
        max_iter = check_integer("max_iter", max_iter)
        objective = StudentObjective(graph.affinities)
        start = _start_layout(graph, init=init, dimensions=dimensions, seed=seed)
        descent = Descent(
            objective,
            _TSNE_START_SPREAD * start,
            rate=len(start) / 4,
            momentum=0.8,
            exaggeration=_EXAGGERATION,
            exaggerated_steps=min(_MOST_EXAGGERATED_STEPS, max_iter // 3),
        )
        super().__init__(graph, descent, max_iter)
        self._seed = seed

    def place(self, new_rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Places for new rows in the map, which stays as it is. They do not see each other."""
        layout = self.layout
        perplexity = min(self.perplexity_, _PLACING_PERPLEXITY)
        count = min(len(layout), int(_NEIGHBOURS_PER_PERPLEXITY * perplexity))
        indices, squared_distances = nearest(
            self.rows, count, queries=np.ascontiguousarray(new_rows), seed=self._seed
        )
        places = layout[indices[:, 0]]  # final for a row that the map already has
        unseen = squared_distances[:, 0] > 0
        if not unseen.any():
            return places

        affinities = conditional(
            indices[unseen], squared_distances[unseen], perplexity=perplexity, columns=len(layout)
        )
        start = np.median(layout[indices[unseen, :_PLACING_START_NEIGHBOURS]], axis=1)
        descent = Descent(PlacementObjective(affinities, layout), start, rate=0.1, momentum=0.5)
        with progress.unlisted():
            for _ in descent.run(_PLACING_STEPS):
                pass
        places[unseen] = descent.points
        return places


class SNEEmbedding(DescentEmbedding):
    def __init__(
        self, graph: NeighbourGraph, *, dimensions: int, init: str, max_iter: int, seed: int
    ) -> None:
        objective = GaussianObjective(graph.affinities)
        start = _start_layout(graph, init=init, dimensions=dimensions, seed=seed)
        pull = Attraction(graph.affinities, heavy_tail=False)(start, with_energy=True)
        mean_squared_distance = pull[:, ENERGY].mean(dtype=np.float64)
        scale = (_SNE_START_DISTANCE / max(mean_squared_distance, 1e-6)) ** 0.5
        descent = Descent(objective, start * scale, rate=0.02, momentum=0.9, report_per_row=True)
        super().__init__(graph, descent, check_integer("max_iter", max_iter))
