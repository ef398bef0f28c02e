"""From a table and settings to a metric."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.preparation import Scaling
from kernelscope.data.tables.table import Table
from kernelscope.metric_learning.auto import AutoMetric
from kernelscope.metric_learning.base import MetricLearner, class_codes
from kernelscope.metric_learning.factor import keeping_spread
from kernelscope.metric_learning.igml import EIGML, IGML
from kernelscope.metric_learning.pictures import Reduced, StretchedDiscriminants, reduced
from kernelscope.metric_learning.settings import LearnSettings
from kernelscope.metric_learning.sigml import SIGML
from kernelscope.metric_learning.table_metric import TableMetric


class Training(NamedTuple):
    """The labelled rows, not yet filled or scaled; but those of pictures are taken from `pictures`.

    A few labelled pictures would give a poor scale, and the others cost no labels.
    """

    rows: NDArray
    classes: NDArray
    groups: NDArray | None
    class_names: list[str]
    notices: list[Notice]
    pictures: Reduced | None = None

    def scaling(self, rows: NDArray, kind: str) -> Scaling:
        """Fitted to these of its rows."""
        return Scaling.fit(rows, "none" if self.pictures else kind)


def training_rows(table: Table, scaling: str = LearnSettings.scaling) -> Training:
    if table.labels is None:
        names = listed([column.name for column in table.columns], 12)
        text = f"No column of {table.path.name} is the label. Choose one of {names}."
        raise InputError("no-label", text)
    _, _, notices = class_codes(table.labels)
    pictures = reduced(table, scaling)
    rows = pictures.rows if pictures else table.encoded(table.encoding)
    groups = table.groups
    labelled = table.class_codes >= 0
    if not labelled.all():
        rows = rows[labelled]
        if groups is not None:
            groups = groups[labelled]
    return Training(
        rows=rows,
        classes=table.class_codes[labelled],
        groups=groups,
        class_names=table.class_names,
        notices=notices,
        pictures=pictures,
    )


def make_learner(settings: LearnSettings, pictures: Reduced | None = None) -> MetricLearner:
    if settings.method == "igml":
        return IGML(n_components=settings.dimensions)
    if settings.method == "eigml":
        return EIGML(
            n_basis=settings.basis, n_components=settings.dimensions, random_state=settings.seed
        )
    if settings.method == "sigml":
        return SIGML(
            sigma=settings.sigma or "auto",
            sigma_d=settings.sigma_d or "auto",
            rank=settings.kernel_rank,
            n_components=settings.dimensions,
            random_state=settings.seed,
        )
    if pictures:
        covariance = np.atleast_2d(np.cov(pictures.rows, rowvar=False))
        return StretchedDiscriminants(covariance, n_components=settings.dimensions)
    return AutoMetric(n_components=settings.dimensions, random_state=settings.seed)


def learn_metric(table: Table, settings: LearnSettings) -> tuple[TableMetric, list[Notice]]:
    training = training_rows(table, settings.scaling)
    scaling = training.scaling(training.rows, settings.scaling)
    rows = scaling.apply(training.rows)
    learner = make_learner(settings, training.pictures).fit(rows, training.classes, training.groups)
    factor = keeping_spread(learner.linear_map_, rows)
    if training.pictures:
        scaling = training.pictures.scaling
        factor = training.pictures.projection.pull_back(factor.columns())
    metric = TableMetric(
        encoding=table.encoding,
        scaling=scaling,
        factor=factor,
        description=learner.description_,
        label=table.having("label")[0].name,
    )
    # `training` has this notice already, with the names of the classes and not their codes.
    learner_notices = [notice for notice in learner.notices_ if notice.code != "one-row-class"]
    return metric, training.notices + learner_notices
