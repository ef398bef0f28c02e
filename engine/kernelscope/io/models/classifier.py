"""Saved classifiers of a table's rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables.cells import folded
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.findings import missing_value_notices
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.preparation import Encoding
from kernelscope.data.tables.table import Table
from kernelscope.features.looks import store
from kernelscope.io.archive import Format, finite
from kernelscope.prediction.fitting import Predictor

_FORMAT = Format(
    kind="classifier",
    version=1,
    title="classifier",
    advice="Export one from the Embed workspace, or use 'kernelscope classify --save-model'.",
)
_PREDICTOR = "predictor_"  # starts the names of its arrays


@dataclass(frozen=True, eq=False)
class TableClassifier:
    """A predictor, with what it takes to find its features in another table."""

    predictor: Predictor
    class_names: list[str]
    label: str  # the column that it learned from
    encoding: Encoding
    fill: NDArray[np.float64]  # for each feature, what stands in for a missing value

    @property
    def description(self) -> str | None:
        """How the pictures that it learned from were described, if there were any."""
        return next(filter(None, map(look_of, self.encoding.names)), None)

    @property
    def measurements(self) -> list[str]:
        return [name for name in self.encoding.names if not look_of(name)]

    def probabilities(self, table: Table) -> NDArray:
        """(rows, classes). Columns are matched by name, whatever their roles."""
        values = self.encoding.apply(
            self._columns(table), np.float32 if self.description else float
        )
        np.copyto(values, self.fill, where=np.isnan(values))
        return self.predictor.probabilities(values)

    def notices_on(self, table: Table) -> list[Notice]:
        """What applying it to this table glosses over."""
        columns = self._columns(table)
        return [*missing_value_notices(columns), *self.encoding.unknown_categories(columns)]

    def _columns(self, table: Table) -> list[Column]:
        present = {folded(column.name) for column in table.columns}
        missing = [name for name in self.encoding.names if folded(name) not in present]
        if missing:
            text = f"The classifier was made for other features. {self._mismatch(table, missing)}"
            raise InputError("other-features", text)
        return [table.columns[index] for index in table.find(self.encoding.names)]

    def _mismatch(self, table: Table, missing: list[str]) -> str:
        """The cause, and the way out."""
        name = table.path.name
        afresh = f"label some rows of {name} and make a new one"
        if measurements := [each for each in missing if not look_of(each)]:
            return (
                f"{name} lacks {counted(len(measurements), 'column')}: {listed(measurements)}. "
                f"Apply it to rows that were measured in the same way, or {afresh}."
            )
        found = next(filter(None, (look_of(column.name) for column in table.columns)), None)
        needs = f"It needs the {self.description} description of each picture"
        if found is None:
            return f"{needs}, and {name} has none. Apply it to pictures, or {afresh}."
        has = "only a part of it" if found == self.description else f"the {found} one"
        return (
            f"{needs}, and {name} has {has}. "
            f"Describe the pictures again (--describe {self.description}), or {afresh}."
        )


def save_classifier(classifier: TableClassifier, path: Path) -> None:
    metadata = {
        "classes": classifier.class_names,
        "label": classifier.label,
        "description": classifier.description,
        "description_version": store.VERSION,
        "columns": classifier.encoding.names,
        "categories": classifier.encoding.categories,
    }
    arrays = {_PREDICTOR + name: array for name, array in classifier.predictor.to_arrays().items()}
    _FORMAT.write(path, metadata, {"fill": classifier.fill, **arrays})


def load_classifier(path: Path) -> TableClassifier:
    with _FORMAT.read(path) as (metadata, stored):
        encoding = Encoding(list(map(str, metadata["columns"])), dict(metadata["categories"]))
        names = [name for name in stored if name.startswith(_PREDICTOR)]
        arrays = {name.removeprefix(_PREDICTOR): stored[name] for name in names}
        classifier = TableClassifier(
            predictor=Predictor.from_arrays(arrays),
            class_names=list(map(str, metadata["classes"])),
            label=str(metadata["label"]),
            encoding=encoding,
            fill=finite(stored, "fill", np.float64, len(encoding.feature_names)),
        )
        if classifier.description and metadata["description_version"] != store.VERSION:
            text = (
                f"{path.name} was made by a version of Kernelscope that describes pictures "
                "in another way. Make it again from its labels."
            )
            raise InputError("other-features", text)
        # One row passes through every stored array, which tests shapes and values.
        with np.errstate(all="ignore"):
            trial = classifier.predictor.probabilities(classifier.fill[None])
        if trial.shape != (1, len(classifier.class_names)) or not np.isfinite(trial).all():
            raise ValueError("its arrays do not fit together")
        return classifier
