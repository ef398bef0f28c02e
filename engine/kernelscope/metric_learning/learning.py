"""From a table and settings to a metric."""

from typing import NamedTuple

from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.preparation import Scaling
from kernelscope.data.tables.table import Table
from kernelscope.metric_learning.auto import AutoMetric
from kernelscope.metric_learning.base import MetricLearner, class_codes
from kernelscope.metric_learning.factor import keeping_spread
from kernelscope.metric_learning.igml import EIGML, IGML
from kernelscope.metric_learning.settings import LearnSettings
from kernelscope.metric_learning.sigml import SIGML
from kernelscope.metric_learning.table_metric import TableMetric


class Training(NamedTuple):
    """The labelled rows, not yet filled or scaled."""

    rows: NDArray
    classes: NDArray
    groups: NDArray | None
    class_names: list[str]
    notices: list[Notice]


def training_rows(table: Table) -> Training:
    if table.labels is None:
        names = listed([column.name for column in table.columns], 12)
        text = f"No column of {table.path.name} is the label. Choose one of {names}."
        raise InputError("no-label", text)
    notices = class_codes(table.labels)[2]
    rows, groups, labelled = table.encoded(table.encoding), table.groups, table.class_codes >= 0
    if not labelled.all():
        rows, groups = rows[labelled], None if groups is None else groups[labelled]
    return Training(rows, table.class_codes[labelled], groups, table.class_names, notices)


def make_learner(settings: LearnSettings) -> MetricLearner:
    count, seed = settings.dimensions, settings.seed
    if settings.method == "igml":
        return IGML(n_components=count)
    if settings.method == "eigml":
        return EIGML(settings.basis, n_components=count, random_state=seed)
    if settings.method == "sigml":
        return SIGML(
            settings.sigma or "auto", settings.sigma_d or "auto", settings.kernel_rank, count, seed
        )
    return AutoMetric(count, seed)


def learn_metric(table: Table, settings: LearnSettings) -> tuple[TableMetric, list[Notice]]:
    training = training_rows(table)
    scaling = Scaling.fit(training.rows, settings.scaling)
    rows = scaling.apply(training.rows)
    learner = make_learner(settings).fit(rows, training.classes, training.groups)
    factor = keeping_spread(learner._factor, rows)
    label = table.having("label")[0].name
    own = [notice for notice in learner.notices_ if notice.code != "one-row-class"]
    return TableMetric(
        table.encoding, scaling, factor, learner.description_, label
    ), training.notices + own
