"""Saved metrics."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.data.tables.preparation import Encoding, Scaling
from kernelscope.io.archive import Format
from kernelscope.io.models.factors import stored_subspace_factor
from kernelscope.metric_learning.factor import DenseFactor, Factor
from kernelscope.metric_learning.table_metric import TableMetric

_FORMAT = Format(
    kind="metric",
    version=1,
    title="metric",
    advice="Save one from the Learn workspace or with 'kernelscope learn'.",
)


def save_metric(metric: TableMetric, path: Path) -> None:
    metadata = {
        "description": metric.description,
        "label": metric.label,
        "columns": metric.encoding.names,
        "categories": metric.encoding.categories,
    }
    arrays = {
        "feature_names": np.array(metric.feature_names),
        **metric.scaling._asdict(),
        **vars(metric.factor),
    }
    _FORMAT.write(path, metadata, arrays)


def load_metric(path: str | os.PathLike[str]) -> TableMetric:
    """Load a metric that the window or ``kernelscope learn`` saved.

    Parameters
    ----------
    path : str or path-like
        The metric's ``.npz`` file.

    Returns
    -------
    TableMetric
        Its `transform` method maps a `Table` into the learned space. It matches columns by name,
        and scales them as they were scaled when the metric was learned.

    Raises
    ------
    InputError
        If the file is missing, damaged, of another kind or from a newer version.

    Examples
    --------
    >>> import subprocess, sys
    >>> from pathlib import Path
    >>> import kernelscope as ks
    >>> rows = [f"{i % 2 * 3 + i % 7 / 10},{i % 5 / 2},{'ab'[i % 2]}" for i in range(40)]
    >>> _ = Path("seeds.csv").write_text("\\n".join(["length,width,class", *rows]))
    >>> command = [sys.executable, "-m", "kernelscope_app", "learn", "seeds.csv", "-o", "seeds.npz"]
    >>> _ = subprocess.run(command, check=True, capture_output=True)
    >>> metric = ks.load_metric("seeds.npz")
    >>> metric.feature_names
    ['length', 'width']
    >>> len(metric.transform(ks.read_table("seeds.csv")))
    40
    """
    with _FORMAT.read(Path(path)) as (metadata, stored):
        return _assemble(metadata, stored)


def _assemble(metadata: dict, stored: Mapping[str, Any]) -> TableMetric:
    encoding = Encoding(list(metadata["columns"]), dict(metadata["categories"]))
    scaling = Scaling._make(stored[name].astype(float) for name in Scaling._fields)
    factor: Factor
    if "components" in stored:
        factor = DenseFactor(stored["components"].astype(float))
    else:
        factor = stored_subspace_factor(stored)
    # A row of missing values passes through every stored array, which tests shapes and values.
    missing_values = np.full((1, len(encoding.feature_names)), np.nan)
    with np.errstate(all="ignore"):
        mapped = factor.apply(scaling.apply(missing_values) + 1)
    if not np.isfinite(mapped).all():
        raise ValueError("it holds NaN or infinity")
    return TableMetric(
        encoding=encoding,
        scaling=scaling,
        factor=factor,
        description=str(metadata["description"]),
        label=str(metadata["label"]),
    )
