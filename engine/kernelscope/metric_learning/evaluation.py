"""Comparing methods and sweeping sizes, over repeated splits.

Gap filling, scaling and tuning see only each split's training rows.
"""

import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError
from kernelscope.data.tables.preparation import Scaling
from kernelscope.metric_learning.candidates import WIDE
from kernelscope.metric_learning.learning import Training, make_learner
from kernelscope.metric_learning.neighbours import folds, judge, subsampled
from kernelscope.metric_learning.settings import METHODS, LearnSettings

_NCA_ROWS = 1500  # it holds several square matrices of the rows
_FEWEST_ROWS, _MOST_TRAINING, _MOST_TESTED = 5, 20_000, 3000

Fit = Callable[[NDArray, NDArray, NDArray | None], Callable[[NDArray], NDArray]]


@dataclass(frozen=True)
class Score:
    name: str
    size: int | None = None  # in a sweep
    errors: tuple[float, ...] = ()  # of the nearest neighbour, for each split
    times: tuple[float, ...] = ()
    confusion: Any = 0  # (true class, predicted class), summed over the splits
    note: str = ""

    def summary(self) -> dict[str, Any]:
        ran = bool(self.errors)
        return {
            "method": self.name,
            "size": self.size,
            "error": float(np.mean(self.errors)) if ran else None,
            "spread": float(np.std(self.errors, ddof=1)) if len(self.errors) > 1 else None,
            "seconds": float(np.median(self.times)) if ran else None,
            "splits": len(self.errors),
            "note": self.note,
        }


def _ours(settings: LearnSettings, **changes: Any) -> Fit:
    learner = make_learner(replace(settings, **changes))
    return lambda rows, classes, groups: learner.fit(rows, classes, groups).transform


def _pca(count: int | None) -> Fit:
    def fit(rows: NDArray, *_: object) -> Any:
        return PCA(min(count, *rows.shape) if count else 0.95, random_state=0).fit(rows).transform

    return fit


def _nca(rows: NDArray, classes: NDArray, _groups: object) -> Any:
    kept = subsampled(np.arange(len(rows)), _NCA_ROWS, np.random.default_rng(0))
    model = NeighborhoodComponentsAnalysis(
        callback=lambda *_: progress.checkpoint(), random_state=0
    )
    return model.fit(rows[kept], classes[kept]).transform


def compare(training: Training, settings: LearnSettings) -> Iterator[list[Score]]:
    """Yields the scores so far, after each fit."""
    n, d = training.rows.shape
    kept = f"{settings.dimensions} axes" if settings.dimensions else "95% of the variance"
    entries: list[tuple[Score, Fit | None]] = [
        (Score("Euclidean"), lambda *_: np.asarray),
        (Score("PCA", note=kept), _pca(settings.dimensions)),
        (Score("NCA", note=f"fitted to {_NCA_ROWS:,} rows" * (0.8 * n > _NCA_ROWS)), _nca),
        *((Score(title), _ours(settings, method=method)) for method, title in METHODS.items()),
    ]
    for index, (score, _) in enumerate(entries):
        if d > WIDE and score.name in ("NCA", "IGML", "SIGML"):
            entries[index] = replace(score, note="skipped: too many columns"), None
    return _run(training, settings, entries)


def sweep(training: Training, settings: LearnSettings) -> Iterator[list[Score]]:
    """EIGML and PCA over basis sizes, and SIGML over kernel ranks."""
    n, d = training.rows.shape
    sizes = [size for size in (1, 2, 3, 5, 10, 20, 40) if size <= d]
    ranks = sorted({d, 2 * d, *(rank for rank in (30, 50, 100, 200, 500) if rank > d)})
    widths = {"sigma": settings.sigma or 1.0, "sigma_d": settings.sigma_d or 10.0}
    entries: list[tuple[Score, Fit | None]] = [(Score("Euclidean"), lambda *_: np.asarray)]
    entries += [(Score("EIGML", k), _ours(settings, method="eigml", basis=k)) for k in sizes]
    entries += [(Score("PCA", k), _pca(k)) for k in sizes]
    if d <= WIDE:
        note = "σ = {sigma:g}, σ_d = {sigma_d:g}".format(**widths)
        for rank in (*(rank for rank in ranks if rank < 0.7 * n), None):
            score = Score("SIGML" if rank else "SIGML, full rank", rank, note=note)
            entries.append((score, _ours(settings, method="sigml", kernel_rank=rank, **widths)))
    return _run(training, settings, entries)


def _run(
    training: Training, settings: LearnSettings, entries: list[tuple[Score, Fit | None]]
) -> Iterator[list[Score]]:
    random, scores = np.random.default_rng(settings.seed), [score for score, _ in entries]
    rows, classes, groups, names, _ = training
    if len(rows) < _FEWEST_ROWS:
        text = f"Holding rows out takes at least {_FEWEST_ROWS} labelled ones, not {len(rows)}."
        raise InputError("too-few-rows", text + " Label more rows.")
    endless = (split for _ in itertools.count() for split in folds(classes, groups, 5, random))
    for number, (train, test) in enumerate(itertools.islice(endless, settings.splits), start=1):
        train, test = (
            subsampled(train, _MOST_TRAINING, random),
            subsampled(test, _MOST_TESTED, random),
        )
        scaling = Scaling.fit(rows[train], settings.scaling)
        known, queries = scaling.apply(rows[train]), scaling.apply(rows[test])
        for index, (_, fit) in enumerate(entries):
            score = scores[index]
            if fit is None:
                continue
            with (
                progress.stage(score.name, f"split {number} of {settings.splits}"),
                progress.unlisted(),
            ):
                started = time.perf_counter()
                try:
                    with warnings.catch_warnings(action="ignore"):  # the peers' own
                        transform = fit(
                            known, classes[train], None if groups is None else groups[train]
                        )
                except ValueError as error:  # such as a split left with one class
                    scores[index] = replace(score, note=f"a split failed: {error}")
                    continue
                seconds = time.perf_counter() - started
                with serial_blas():
                    found = judge(
                        transform(known), classes[train], transform(queries), classes[test]
                    )
            confusion = np.zeros((len(names),) * 2)
            np.add.at(confusion[:, : found.votes.shape[1]], classes[test], found.votes)
            errors, times = (*score.errors, float(found.wrong.mean())), (*score.times, seconds)
            scores[index] = replace(
                score, errors=errors, times=times, confusion=score.confusion + confusion
            )
            yield list(scores)
