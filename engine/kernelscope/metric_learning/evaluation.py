"""Comparing methods and sweeping sizes, over repeated splits.

The filling of missing values, scaling and tuning see only each split's training rows. Only
pictures are scaled and reduced beforehand, which takes no labels.
"""

import functools
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from kernelscope.core import progress
from kernelscope.core.arrays import LARGEST_VALUE
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError
from kernelscope.metric_learning.account import Check
from kernelscope.metric_learning.candidates import WIDE
from kernelscope.metric_learning.learning import Training, make_learner
from kernelscope.metric_learning.neighbours import Split, Verdicts, folds, judge, subsampled
from kernelscope.metric_learning.settings import METHODS, LearnSettings

_NCA_ROWS = 1500  # it holds several square matrices of the rows
_PCA_VARIANCE = 0.95  # the share kept, unless the dimensions are set
_FOLDS = 5  # a split holds out one of them
_FEWEST_ROWS = 5
_MOST_TRAINING = 20_000  # rows, in a split
_MOST_TESTED = 3000
_ENOUGH_CHECKED = 500  # rows; they give an accuracy to within about two points
_NARROW_ONLY = ("NCA", "IGML", "SIGML")  # these hold a square matrix of the columns

_SWEPT_SIZES = (1, 2, 3, 5, 10, 20, 40)
_SWEPT_RANKS = (30, 50, 100, 200, 500)
_LARGEST_RANK_SHARE = 0.7  # of all rows, so that a rank stays below a split's training rows

Transform = Callable[[NDArray], NDArray]
Fit = Callable[[NDArray, NDArray, NDArray | None], Transform]  # from rows, classes and groups


@dataclass(frozen=True)
class Score:
    """One method's results over the splits so far."""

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


class _Entry(NamedTuple):
    score: Score  # before any split
    fit: Fit | None  # None if the method is skipped


class _SplitRows(NamedTuple):
    """One split, filled and scaled by its training rows alone."""

    known: NDArray
    classes: NDArray
    groups: NDArray | None
    queries: NDArray
    truth: NDArray


def _learner(training: Training, settings: LearnSettings, **changes: Any) -> Fit:
    learner = make_learner(replace(settings, **changes), training.pictures)
    return lambda rows, classes, groups: learner.fit(rows, classes, groups).transform


def _euclidean(_rows: NDArray, _classes: NDArray, _groups: object) -> Transform:
    return lambda rows: rows


def _pca(count: int | None, rows: NDArray, _classes: NDArray, _groups: object) -> Transform:
    kept = min(count, *rows.shape) if count else _PCA_VARIANCE
    return PCA(kept, random_state=0).fit(rows).transform


def _nca(rows: NDArray, classes: NDArray, _groups: object) -> Transform:
    kept = subsampled(np.arange(len(rows)), _NCA_ROWS, np.random.default_rng(0))
    model = NeighborhoodComponentsAnalysis(
        callback=lambda *_: progress.checkpoint(), random_state=0
    )
    return model.fit(rows[kept], classes[kept]).transform


def compare(training: Training, settings: LearnSettings) -> Iterator[list[Score]]:
    """Score every learner, Euclidean distance, PCA and NCA. Yields all scores after each fit."""
    n, d = training.rows.shape
    pca_note = f"{_PCA_VARIANCE:.0%} of the variance"
    if settings.dimensions:
        pca_note = f"{settings.dimensions} axes"
    training_share = 1 - 1 / _FOLDS
    nca_note = f"fitted to {_NCA_ROWS:,} rows" if training_share * n > _NCA_ROWS else ""
    entries = [
        _Entry(Score("Euclidean"), _euclidean),
        _Entry(Score("PCA", note=pca_note), functools.partial(_pca, settings.dimensions)),
        _Entry(Score("NCA", note=nca_note), _nca),
    ]
    for method, title in METHODS.items():
        entries.append(_Entry(Score(title), _learner(training, settings, method=method)))
    for index, (score, _) in enumerate(entries):
        if d > WIDE and score.name in _NARROW_ONLY:
            entries[index] = _Entry(replace(score, note="skipped: too many columns"), fit=None)
    return _run(training, settings, entries)


def check(training: Training, settings: LearnSettings) -> Check | None:
    """The chosen method, learned anew without each fold, against plain distance.

    A row is held out at most once. None if the labels are too few.
    """
    if len(training.rows) < _FEWEST_ROWS:
        return None
    if training.groups is not None and len(np.unique(training.groups)) < 2:
        training = training._replace(groups=None)
    units = len(training.rows if training.groups is None else np.unique(training.groups))
    right = np.zeros(2)
    tested = 0
    fit = _learner(training, settings)
    with progress.stage("Check", "On held-out rows"), progress.unlisted():
        for split in _splits(training, replace(settings, splits=min(_FOLDS, units))):
            try:
                learned = fit(split.known, split.classes, split.groups)
            except InputError:  # such as a fold left with one class
                continue
            right += [(1 - _judged(split, each).wrong).sum() for each in (learned, np.asarray)]
            tested += len(split.truth)
            if tested >= _ENOUGH_CHECKED:
                break
    if not tested:
        return None
    return Check(learned=float(right[0] / tested), plain=float(right[1] / tested), rows=tested)


def sweep(training: Training, settings: LearnSettings) -> Iterator[list[Score]]:
    """Score EIGML and PCA over basis sizes, and SIGML over kernel ranks. Yields as `compare`."""
    d = training.rows.shape[1]
    sizes = [size for size in _SWEPT_SIZES if size <= d]
    entries = [_Entry(Score("Euclidean"), _euclidean)]
    for size in sizes:
        entries.append(
            _Entry(Score("EIGML", size), _learner(training, settings, method="eigml", basis=size))
        )
    for size in sizes:
        entries.append(_Entry(Score("PCA", size), functools.partial(_pca, size)))
    if d <= WIDE:
        entries += _sigml_entries(training, settings)
    return _run(training, settings, entries)


def _sigml_entries(training: Training, settings: LearnSettings) -> list[_Entry]:
    """SIGML with fixed widths, at rising ranks and then at full rank."""
    rows, columns = training.rows.shape
    sigma = settings.sigma or 1.0
    sigma_d = settings.sigma_d or 10.0
    note = f"σ = {sigma:g}, σ_d = {sigma_d:g}"
    fixed = replace(settings, method="sigml", sigma=sigma, sigma_d=sigma_d)
    ranks = {columns, 2 * columns} | {rank for rank in _SWEPT_RANKS if rank > columns}
    entries = [
        _Entry(Score("SIGML", rank, note=note), _learner(training, fixed, kernel_rank=rank))
        for rank in sorted(ranks)
        if rank < _LARGEST_RANK_SHARE * rows
    ]
    full_rank = _Entry(
        Score("SIGML, full rank", note=note), _learner(training, fixed, kernel_rank=None)
    )
    return [*entries, full_rank]


def _endless_folds(training: Training, random: np.random.Generator) -> Iterator[Split]:
    while True:
        yield from folds(training.classes, training.groups, count=_FOLDS, random=random)


def _splits(training: Training, settings: LearnSettings) -> Iterator[_SplitRows]:
    random = np.random.default_rng(settings.seed)
    for train, test in itertools.islice(_endless_folds(training, random), settings.splits):
        train = subsampled(train, _MOST_TRAINING, random)
        test = subsampled(test, _MOST_TESTED, random)
        scaling = training.scaling(training.rows[train], settings.scaling)
        with np.errstate(over="ignore"):  # a wild row took no part in this scaling
            queries = scaling.apply(training.rows[test])
        yield _SplitRows(
            known=scaling.apply(training.rows[train]),
            classes=training.classes[train],
            groups=None if training.groups is None else training.groups[train],
            queries=queries.clip(-LARGEST_VALUE, LARGEST_VALUE),
            truth=training.classes[test],
        )


def _run(
    training: Training, settings: LearnSettings, entries: list[_Entry]
) -> Iterator[list[Score]]:
    count = len(training.rows)
    if count < _FEWEST_ROWS:
        text = f"Holding rows out takes at least {_FEWEST_ROWS} labelled ones, not {count}."
        raise InputError("too-few-rows", text + " Label more rows.")
    scores = [entry.score for entry in entries]
    for number, split in enumerate(_splits(training, settings), start=1):
        detail = f"split {number} of {settings.splits}"
        for index, (_, fit) in enumerate(entries):
            if fit is None:
                continue
            score = scores[index]
            with progress.stage(score.name, detail), progress.unlisted():
                started = time.perf_counter()
                try:
                    with warnings.catch_warnings(action="ignore"):  # scikit-learn's own
                        transform = fit(split.known, split.classes, split.groups)
                except ValueError as error:  # such as a split left with one class
                    scores[index] = replace(score, note=f"a split failed: {error}")
                    continue
                seconds = time.perf_counter() - started
                verdicts = _judged(split, transform)
            confusion = _confusion(verdicts, split.truth, len(training.class_names))
            scores[index] = replace(
                score,
                errors=(*score.errors, float(verdicts.wrong.mean())),
                times=(*score.times, seconds),
                confusion=score.confusion + confusion,
            )
            yield list(scores)


def _judged(split: _SplitRows, transform: Transform) -> Verdicts:
    with serial_blas():
        return judge(
            known=transform(split.known),
            classes=split.classes,
            queries=transform(split.queries),
            truth=split.truth,
        )


def _confusion(verdicts: Verdicts, truth: NDArray, class_count: int) -> NDArray:
    confusion = np.zeros((class_count, class_count))
    np.add.at(confusion[:, : verdicts.votes.shape[1]], truth, verdicts.votes)
    return confusion
