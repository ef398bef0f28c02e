"""A map of a table, from its start to its scores."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.data.tables.preparation import Scaling
from kernelscope.data.tables.table import Table
from kernelscope.embedding.estimators import SNE, TSNE, Embedder, LaplacianEigenmaps
from kernelscope.embedding.quality import Quality, quality
from kernelscope.embedding.settings import EmbedSettings
from kernelscope.metric_learning.table_metric import TableMetric


def scaled_rows(table: Table, scaling: str) -> NDArray[np.float64]:
    return Scaling.fit(table.features, scaling).apply(table.features)


class TableMap:
    def __init__(
        self, table: Table, settings: EmbedSettings, scaling: str, metric: TableMetric | None
    ) -> None:
        options: dict[str, float] = {
            "n_components": settings.dimensions,
            "random_state": settings.seed,
        }
        if settings.perplexity:
            options["perplexity"] = settings.perplexity
        if settings.iterations and settings.method != "eigenmaps":
            options["max_iter"] = settings.iterations
        makers: dict[str, type[Embedder]] = {
            "tsne": TSNE,
            "sne": SNE,
            "eigenmaps": LaplacianEigenmaps,
        }
        self.embedder = makers[settings.method](**options)
        self.embedder._prepare(metric.transform(table) if metric else scaled_rows(table, scaling))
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
        embedder, self.quality = self.embedder, None
        yield self.coordinates.copy
        for layout in embedder._frames():
            yield functools.partial(layout.take, embedder._copies, 0)
        with progress.stage("Quality", "Ten neighbours of up to 1,000 rows"):
            self.quality = quality(embedder._rows, embedder._layout)
