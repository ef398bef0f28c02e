"""What can be written of a prediction."""

from pathlib import Path

from kernelscope.io.writing import write_csv
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.rows.classify import ClassifyPlan
from kernelscope.workflows.steps import Evaluator


def _write_predictions(path: Path, plan: ClassifyPlan, get: Evaluator) -> None:
    prediction = get(plan.prediction)
    columns = {
        "id": get(plan.table).ids,
        "label": prediction.names_of(prediction.given).tolist(),
        "predicted": prediction.names_of(prediction.predicted).tolist(),
        "confidence": prediction.confidence.round(4).tolist(),
    }
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _write_classifier(path: Path, plan: ClassifyPlan, get: Evaluator) -> None:
    from kernelscope.io.models.classifier import save_classifier

    save_classifier(get(plan.prediction).classifier, path)


EXPORTS = by_id(
    Export(
        "predictions",
        _write_predictions,
        suffix=".predictions.csv",
        title="Predictions (CSV)",
        default=True,
    ),
    Export(
        "classifier",
        _write_classifier,
        suffix=".classifier.npz",
        title="Classifier, to apply later (.npz)",
    ),
)
