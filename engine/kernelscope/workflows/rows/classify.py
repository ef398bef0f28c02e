"""A class for every row of a table, from a few labels or from a saved classifier."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.core.settings import Settings, seed_setting
from kernelscope.data.tables.cells import folded
from kernelscope.render.figures.settings import FigureSettings
from kernelscope.workflows.steps import Node, Source, step
from kernelscope.workflows.tables import TableSpec

if TYPE_CHECKING:
    from kernelscope.data.tables.preparation import Encoding
    from kernelscope.data.tables.table import Table
    from kernelscope.io.models.classifier import TableClassifier
    from kernelscope.prediction.fitting import Fit
    from kernelscope.prediction.held_out import HeldOut
    from kernelscope.prediction.space import RowSpace

COMMAND = "classify"
QUESTION_COUNT = 20  # about a screenful of pictures
_MOST_CLASSES = 1000
_MOST_GRADES = 30  # a label with fractions and more values than this is a measurement


class ClassifySpec(Settings):
    table: TableSpec = TableSpec()
    seed: int = seed_setting()
    figure: FigureSettings = FigureSettings()


@dataclass(frozen=True, eq=False)
class Prediction:
    """A row that was learned from keeps its label, at a confidence of 1."""

    class_names: list[str]
    given: NDArray[np.intp]  # each row's index in `class_names`, or -1
    predicted: NDArray[np.intp]
    confidence: NDArray[np.float64]
    notices: tuple[Notice, ...]
    classifier: TableClassifier

    def names_of(self, codes: NDArray[np.intp]) -> NDArray[np.object_]:
        """Empty for -1."""
        return np.array([*self.class_names, ""], object)[codes]

    @property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.predicted, minlength=len(self.class_names))
        return dict(zip(self.class_names, counts.tolist(), strict=True))


class _Rows(NamedTuple):
    """All that no label has a part in."""

    space: RowSpace
    encoding: Encoding
    fill: NDArray[np.float64]


@step("row space")
def _prepare(table: Table, seed: int) -> _Rows:
    from kernelscope.prediction.space import row_space

    features = table.raw_features
    with np.errstate(over="ignore"):  # only a measurement can, and its mean is replaced
        fill = features.mean(0, dtype=np.float64)  # will do for looks, which have no gaps
    fill[~table.is_look] = np.median(features[:, ~table.is_look], axis=0)
    return _Rows(row_space(features, look=table.is_look, seed=seed), table.encoding, fill)


def _refusal(labelled: Table) -> InputError | None:
    """Why nothing can be learned from these labels, if that is so."""
    column = labelled.label_column
    codes = labelled.class_codes
    # The window also has classes that no row was given yet.
    names = [labelled.class_names[code] for code in np.unique(codes[codes >= 0])]
    if column is None or not names:
        text = "No row has a label. Label a few rows of each of two or more classes."
        return InputError("no-labels", text)
    if len(names) == 1:
        text = f"There is only one class, '{names[0]}'. Label a few rows of another class too."
        return InputError("one-class", text)
    is_measured = column.is_numeric and bool((column.numbers % 1 > 0).any())
    if len(names) > (_MOST_GRADES if is_measured else _MOST_CLASSES):
        text = (
            f"'{column.name}' has {len(names):,} different values, too many to be classes. "
            "Choose another column as the label, or sort its values into a few classes."
        )
        return InputError("too-many-classes", text)
    return None


def check_classes(labelled: Table) -> None:
    if refusal := _refusal(labelled):
        raise refusal


@step("fit")
def _fit(labelled: Table, rows: _Rows) -> Fit | None:
    """None until two classes have labels."""
    from kernelscope.prediction.fitting import fit

    if _refusal(labelled):
        return None
    return fit(rows.space, labelled.class_codes, labelled.class_names)


@step("prediction")
def _predict(labelled: Table, rows: _Rows, fit: Fit | None) -> Prediction:
    from kernelscope.io.models.classifier import TableClassifier

    check_classes(labelled)
    assert fit is not None and labelled.label_column
    given = labelled.class_codes
    return Prediction(
        class_names=labelled.class_names,
        given=given,
        predicted=np.where(given < 0, fit.probabilities.argmax(1), given),
        confidence=np.where(given < 0, fit.probabilities.max(1), 1).astype(np.float64),
        notices=tuple(fit.notices),
        classifier=TableClassifier(
            predictor=fit.predictor,
            class_names=labelled.class_names,
            label=labelled.label_column.name,
            encoding=rows.encoding,
            fill=rows.fill,
        ),
    )


@step("held out")
def _hold_out(labelled: Table, rows: _Rows) -> HeldOut | None:
    from kernelscope.prediction.held_out import held_out

    if _refusal(labelled):
        return None
    scored = held_out(rows.space, labelled.class_codes, labelled.groups)
    if scored is None:
        return None
    last_without_labels = len(labelled.class_names) - len(scored.confusion)
    return scored._replace(confusion=np.pad(scored.confusion, (0, last_without_labels)))


@step("questions")
def _ask(labelled: Table, rows: _Rows, fit: Fit | None) -> NDArray[np.intp]:
    from kernelscope.prediction.advice import questions

    return questions(rows.space, labelled.class_codes, fit, QUESTION_COUNT)


@step("suspects")
def _suspect(labelled: Table, rows: _Rows, fit: Fit | None) -> NDArray[np.intp]:
    from kernelscope.prediction.advice import suspects

    if fit is None:
        return np.empty(0, np.intp)
    return suspects(rows.space, labelled.class_codes, fit)


class _Applied(NamedTuple):
    classifier: TableClassifier
    probabilities: NDArray
    notices: tuple[Notice, ...]


@step("saved classifier")
def _apply(table: Table, source: Source) -> _Applied:
    from kernelscope.io.models.classifier import load_classifier

    classifier = load_classifier(source.path)
    probabilities = classifier.probabilities(table)
    return _Applied(classifier, probabilities, tuple(classifier.notices_on(table)))


@step("saved prediction")
def _set_beside_labels(labelled: Table, applied: _Applied) -> Prediction:
    """Labels change no prediction. Classes that only they have follow the classifier's."""
    names = {folded(name): name for name in applied.classifier.class_names}
    given = np.full(len(labelled), -1)
    label = labelled.label_column
    # In a table without labels, one of the features may have been guessed to be the label.
    if label and folded(label.name) not in map(folded, applied.classifier.encoding.names):
        for name in labelled.class_names:
            names.setdefault(folded(name), name)
        code_of = {key: code for code, key in enumerate(names)}
        codes = [code_of[folded(name)] for name in labelled.class_names]
        given = np.array([*codes, -1])[labelled.class_codes]
    return Prediction(
        class_names=list(names.values()),
        given=given,
        predicted=applied.probabilities.argmax(1),
        confidence=applied.probabilities.max(1).astype(np.float64),
        notices=applied.notices,
        classifier=applied.classifier,
    )


@step("nothing held out")
def _hold_out_nothing(prediction: Prediction) -> None:
    """Which rows a saved classifier has learned from is not known."""


@step("least confident")
def _least_confident(prediction: Prediction) -> NDArray[np.intp]:
    unlabelled = np.flatnonzero(prediction.given < 0)
    order = np.argsort(prediction.confidence[unlabelled], kind="stable")
    return unlabelled[order[:QUESTION_COUNT]]


@step("contradicted")
def _contradicted(prediction: Prediction) -> NDArray[np.intp]:
    rows = np.flatnonzero((prediction.given >= 0) & (prediction.given != prediction.predicted))
    return rows[np.argsort(-prediction.confidence[rows], kind="stable")]


@step("predicted table")
def _add_predictions(labelled: Table, prediction: Prediction) -> Table:
    from kernelscope.data.tables.column import Column

    predicted = Column("predicted", prediction.names_of(prediction.predicted))
    confidence = Column("confidence", prediction.confidence.round(4))
    return labelled.with_column(predicted, "ignored").with_column(confidence, "ignored")


@dataclass(frozen=True)
class ClassifyPlan:
    table: Node[Table]
    prediction: Node[Prediction]
    held_out: Node[HeldOut | None]
    questions: Node[NDArray[np.intp]]  # the rows most worth labelling next
    suspects: Node[NDArray[np.intp]]  # the rows whose labels look wrong, worst first
    predicted_table: Node[Table]  # with the ignored columns `predicted` and `confidence`
    figure: FigureSettings = field(default_factory=FigureSettings)  # of the confusion matrix


def plan(
    table: Node[Table], labelled: Node[Table], seed: int = 0, model: Source | None = None
) -> ClassifyPlan:
    """The features are those of `table`; of `labelled`, only the labels and groups are used."""
    if model:
        applied = _apply.node(table=table, source=model)
        prediction = _set_beside_labels.node(labelled=labelled, applied=applied)
        held_out = _hold_out_nothing.node(prediction=prediction)
        questions = _least_confident.node(prediction=prediction)
        suspects = _contradicted.node(prediction=prediction)
    else:
        rows = _prepare.node(table=table, seed=seed)
        fit = _fit.node(labelled=labelled, rows=rows)
        prediction = _predict.node(labelled=labelled, rows=rows, fit=fit)
        held_out = _hold_out.node(labelled=labelled, rows=rows)
        questions = _ask.node(labelled=labelled, rows=rows, fit=fit)
        suspects = _suspect.node(labelled=labelled, rows=rows, fit=fit)
    return ClassifyPlan(
        table=table,
        prediction=prediction,
        held_out=held_out,
        questions=questions,
        suspects=suspects,
        predicted_table=_add_predictions.node(labelled=labelled, prediction=prediction),
    )
