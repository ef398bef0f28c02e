"""A map of a table, from its start to its scores."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.data.tables.preparation import Scaling
from kernelscope.data.tables.table import Table
from kernelscope.embedding.estimators import (
    SNE,
    TSNE,
    Embedder,
    LaplacianEigenmaps,
    start_embedding,
)
from kernelscope.embedding.quality import Quality, quality
from kernelscope.embedding.settings import EmbedSettings
from kernelscope.metric_learning.pictures import reduced
from kernelscope.metric_learning.table_metric import TableMetric

_ESTIMATORS: dict[str, type[Embedder]] = {"tsne": TSNE, "sne": SNE, "eigenmaps": LaplacianEigenmaps}


def scaled_rows(table: Table, scaling: str) -> NDArray[np.float64]:
    """A look counts as one block, and is reduced to its principal axes."""
    if pictures := reduced(table, scaling):
        return pictures.rows
    return Scaling.fit(table.features, scaling).apply(table.features)


def _estimator_for(settings: EmbedSettings) -> Embedder:
    """Settings that are None keep the method's own defaults."""
    options = {
        "n_components": settings.dimensions,
        "perplexity": settings.perplexity,
        "random_state": settings.seed,
    }
    if settings.iterations and settings.method != "eigenmaps":
        options["max_iter"] = settings.iterations
    return _ESTIMATORS[settings.method](**options)


class TableMap:
    """A table's map, at its start layout until `frames` is run.

    With a `metric`, rows are scaled as that metric was learned, and `scaling` is not used.
    """

    def __init__(
        self, table: Table, settings: EmbedSettings, scaling: str, metric: TableMetric | None
    ) -> None:
        rows = metric.transform(table) if metric else scaled_rows(table, scaling)
        self.embedder = start_embedding(_estimator_for(settings), rows)
        self.notices = list(self.embedder.notices_)
        self.quality: Quality | None = None
        if metric and table.label_column and metric.label == table.label_column.name:
            text = (
                f"The metric was learned from '{metric.label}'. If from these very rows, the map "
                "flatters those classes; Compare in Learn is the fair test."
            )
            self.notices.append(Notice("warning", "flattering-metric", text))

    @property
    def coordinates(self) -> NDArray[np.float64]:
        return self.embedder.embedding_

    def frames(self) -> Iterator[Callable[[], NDArray]]:
        """Run, or go on. Yields at each step a function that gives every row's place."""
        self.quality = None
        yield self.coordinates.copy
        for layout in self.embedder.steps():
            yield functools.partial(self.embedder.for_all_rows, layout)
        with progress.stage("Quality", "Ten neighbours of up to 1,000 rows"):
            self.quality = quality(self.embedder.rows, self.embedder.layout)
