"""Saved metrics."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.data.tables.preparation import Encoding, Scaling
from kernelscope.io.archive import Format
from kernelscope.metric_learning.factor import DenseFactor, Factor, SubspaceFactor
from kernelscope.metric_learning.table_metric import TableMetric

_FORMAT = Format(
    "metric", 1, "metric", "Save one from the Learn workspace or with 'kernelscope learn'."
)


def save_metric(metric: TableMetric, path: Path) -> None:
    metadata = {
        "description": metric.description,
        "label": metric.label,
        "columns": metric.encoding.names,
        "categories": metric.encoding.categories,
    }
    arrays = {"feature_names": np.array(metric.feature_names)}
    _FORMAT.write(path, metadata, arrays | metric.scaling._asdict() | vars(metric.factor))


def load_metric(path: str | os.PathLike[str]) -> TableMetric:
    """A metric saved by the window or by `kernelscope learn`. Raises `InputError`."""
    with _FORMAT.read(Path(path)) as (metadata, stored):
        return _assemble(metadata, stored)


def _assemble(metadata: dict, stored: Mapping[str, Any]) -> TableMetric:
    encoding = Encoding(list(metadata["columns"]), dict(metadata["categories"]))
    scaling = Scaling(*(stored[name].astype(float) for name in Scaling._fields))
    factor: Factor
    if "components" in stored:
        factor = DenseFactor(stored["components"].astype(float))
    else:
        factor = SubspaceFactor(
            *(stored[name].astype(float) for name in ("weights", "basis", "factor"))
        )
    with np.errstate(all="ignore"):
        probe = factor.apply(scaling.apply(np.full((1, len(encoding.feature_names)), np.nan)) + 1)
    if not np.isfinite(probe).all():
        raise ValueError("it holds NaN or infinity")
    return TableMetric(
        encoding, scaling, factor, str(metadata["description"]), str(metadata["label"])
    )
