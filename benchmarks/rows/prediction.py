"""Classes from a few labels: accuracy beside scikit-learn's, confidence, and Ask me.

Each figure is a mean over ten draws of labels, scored on the unlabelled rows. The peers get
standardised columns and their defaults, but `LabelSpreading` gets a graph of neighbours, since
its default kernel underflows there; the better of two settings is shown. For Ask me, both ways
start from one label a class, take ten more at a time, and are scored on a held-out 30%.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import parser, row
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from table_data import TRAINING_SIZES, load

import kernelscope as ks
from kernelscope.features.looks.describing import describe
from kernelscope.prediction.advice import questions
from kernelscope.prediction.fitting import Fit, fit
from kernelscope.prediction.space import RowSpace, row_space

PICTURE_SETS = ("leukocytes", "solar")
BUDGETS = (20, 50, 100)
BATCH = 10
CONFIDENT = 0.9

Sets = dict[str, tuple[NDArray, NDArray]]


def pictures(data: Path, name: str) -> tuple[NDArray, NDArray]:
    paths = sorted((data / "sorted" / name).glob("*/*"))
    _, classes = np.unique([path.parent.name for path in paths], return_inverse=True)
    return describe([ks.read_image(path) for path in paths], features="deep"), classes


def draw(classes: NDArray, each: int, seed: int) -> NDArray:
    """`each` labels a class, and -1 elsewhere. One row of a small class stays unlabelled."""
    random = np.random.default_rng(seed)
    codes = np.full(len(classes), -1)
    for code in np.unique(classes):
        codes[random.permutation(np.flatnonzero(classes == code))[:-1][:each]] = code
    return codes


def fitted(space: RowSpace, codes: NDArray) -> Fit:
    return fit(space, codes, [str(code) for code in range(codes.max() + 1)])


def peers(standard: NDArray) -> dict[str, list[Callable[[NDArray], NDArray]]]:
    """For each peer its settings, as functions from codes to predicted classes."""

    def supervised(model: LogisticRegression | RandomForestClassifier) -> Callable:
        return lambda codes: model.fit(standard[codes >= 0], codes[codes >= 0]).predict(standard)

    def spreading(n_neighbors: int = 7, **settings: float) -> Callable:
        # The graph of kernel="knn", found once for all draws.
        graph = kneighbors_graph(standard, n_neighbors, include_self=True)
        model = LabelSpreading(kernel=lambda *_: graph.copy(), **settings)
        return lambda codes: model.fit(standard, codes).transduction_

    return {
        "LabelSpreading": [spreading(), spreading(n_neighbors=10, alpha=0.9, max_iter=100)],
        "logistic regression": [supervised(LogisticRegression())],
        "random forest": [supervised(RandomForestClassifier(random_state=0))],
    }


def accuracies(X: NDArray, classes: NDArray, seeds: range) -> dict[str, float]:
    draws = [draw(classes, 5, seed) for seed in seeds]
    space = row_space(X)

    def mean_score(predict: Callable[[NDArray], NDArray]) -> float:
        scores = [balanced_accuracy_score(classes[c < 0], predict(c)[c < 0]) for c in draws]
        return float(np.mean(scores))

    scores = {"Kernelscope": mean_score(lambda codes: fitted(space, codes).probabilities.argmax(1))}
    for name, settings in peers(StandardScaler().fit_transform(X)).items():
        scores[name] = max(map(mean_score, settings))
    return scores


def report_accuracy(sets: Sets, seeds: range) -> None:
    scores = {name: accuracies(*sets[name], seeds) for name in sets}
    small = [scores[name] for name in TRAINING_SIZES]
    scores["13 small tables"] = {
        who: float(np.mean([each[who] for each in small])) for who in small[0]
    }
    for name, of_set in scores.items():
        what = f"Balanced accuracy, five labels a class: {name}"
        ours = of_set.pop("Kernelscope")
        measured = f"{ours:.3f}; " + ", ".join(f"{who} {of_set[who]:.3f}" for who in of_set)
        if name not in TRAINING_SIZES:
            row(what, measured)


def confident_shares(X: NDArray, classes: NDArray, each: int, seeds: range) -> NDArray:
    """The shares of rows that are confident, and that are confident and right."""
    space = row_space(X)
    shares = []
    for seed in seeds:
        codes = draw(classes, each, seed)
        probabilities = fitted(space, codes).probabilities[codes < 0]
        is_confident = probabilities.max(1) >= CONFIDENT
        is_right = probabilities.argmax(1) == classes[codes < 0]
        shares.append((is_confident.mean(), (is_confident & is_right).mean()))
    return np.mean(shares, axis=0)


def report_confidence(sets: Sets, seeds: range) -> None:
    for each in (5, 10):
        shares = {name: confident_shares(*sets[name], each, seeds) for name in sets}
        confident, right = np.mean(list(shares.values()), axis=0)
        worst = min((both / all_, name) for name, (all_, both) in shares.items() if all_)
        measured = (
            f"{right / confident:.1%} over all sets; lowest {worst[0]:.1%}, on {worst[1]}, "
            f"where {shares[worst[1]][0]:.1%} of the rows reach it"
        )
        what = f"Right at a confidence of {CONFIDENT} or more, {each} labels a class"
        row(what, measured)
    confident, right = shares["usps"]
    measured = f"{confident:.1%}, of which {right / confident:.1%} are right"
    row("Rows of USPS that reach it, 10 labels a class", measured)


def gains_from_asking(X: NDArray, classes: NDArray, seed: int) -> NDArray:
    """Balanced accuracy with Ask me less that with random labels, at each budget."""
    pool, test, truth, test_truth = train_test_split(
        X, classes, test_size=0.3, stratify=classes, random_state=seed
    )
    space = row_space(pool, seed=seed)
    asked = draw(truth, 1, seed)
    drawn = asked.copy()
    by_lot = np.random.default_rng(seed).permutation(np.flatnonzero(drawn < 0))

    def score(codes: NDArray) -> float:
        predicted = fitted(space, codes).predictor.probabilities(test).argmax(1)
        return balanced_accuracy_score(test_truth, predicted)

    gains = []
    for budget in BUDGETS:
        while (missing := budget - int(np.count_nonzero(asked >= 0))) > 0:
            rows = questions(space, asked, fitted(space, asked), min(BATCH, missing))
            asked[rows] = truth[rows]
        rows = by_lot[: budget - (classes.max() + 1)]
        drawn[rows] = truth[rows]
        gains.append(score(asked) - score(drawn))
    return 100 * np.array(gains)


def report_asking(sets: Sets, seeds: range) -> None:
    gains = np.array(
        [np.mean([gains_from_asking(*each, seed) for seed in seeds], 0) for each in sets.values()]
    )
    for budget, of_sets in zip(BUDGETS, gains.T, strict=True):
        worst = list(sets)[of_sets.argmin()]
        measured = f"{of_sets.mean():+.1f} points; lowest {of_sets.min():+.1f}, on {worst}"
        row(f"Ask me against random, {budget} labels", measured)


def main() -> None:
    reports = {"accuracy": report_accuracy, "confidence": report_confidence, "ask": report_asking}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=list(reports))
    arguments.add_argument("--draws", type=int, default=10)
    given = arguments.parse_args()
    warnings.simplefilter("ignore")  # the peers' warnings of convergence
    sets = {name: pictures(given.data, name) for name in PICTURE_SETS}
    sets |= {name: load(given.data, name) for name in ("usps", *TRAINING_SIZES)}
    for name, report in reports.items():
        if given.only in (None, name):
            report(sets, range(given.draws))


if __name__ == "__main__":
    main()
