"""What a metric has learned, for people: a ranking of the columns, and a sentence."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kernelscope.data.tables.looks import LOOKS, look_of

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.metric_learning.table_metric import TableMetric

EUCLIDEAN = "Euclidean distance"
_SAMPLED_VALUES = 20_000_000  # about the most, to measure the columns' spreads
_CLEAR_LEAD = 0.9  # a column with more of the first one's weight is named beside it
_FEW_ROWS = 30  # below this, a share is given as a count


class Weight(NamedTuple):
    column: str
    weight: float  # as a share of the heaviest
    is_look: bool = False


class Check(NamedTuple):
    """How often the nearest labelled row has a held-out row's class."""

    learned: float
    plain: float
    rows: int


def column_ranking(metric: TableMetric, table: Table) -> list[Weight]:
    """By how far a usual step along each column moves a row, heaviest first.

    The columns of a look are one entry, and step together.
    """
    values = table.encoded(metric.encoding)
    rows = metric.scaling.apply(values[:: 1 + values.size // _SAMPLED_VALUES])
    reaches = np.sqrt(np.maximum(metric.factor.diagonal(), 0)) * rows.std(0)
    names = metric.feature_names
    kinds = [look_of(name) for name in names]
    found = [Weight(names[i], float(reaches[i])) for i, kind in enumerate(kinds) if kind is None]
    for kind in dict.fromkeys(filter(None, kinds)):
        moved = metric.factor.apply(rows * [each == kind for each in kinds])
        reach = float(np.sqrt(moved.var(0).sum()))
        found.append(Weight(f"look ({LOOKS[kind].lower()})", reach, is_look=True))
    found.sort(key=lambda each: -each.weight)
    heaviest = found[0].weight or 1
    return [each._replace(weight=each.weight / heaviest) for each in found]


def _share(right: float, rows: int) -> str:
    if rows < _FEW_ROWS:
        return f"{round(right * rows)} of {rows}"
    return f"{min(right, 0.99) if right < 1 else 1:.0%}"  # 100% is for no mistake at all


def _leaders(ranking: list[Weight]) -> str:
    if len(ranking) < 2:
        return ""
    leading = [each for each in ranking if each.weight > _CLEAR_LEAD]
    names = ["the pictures' look" if each.is_look else f"'{each.column}'" for each in leading]
    if len(names) not in (1, 2):
        return "No column stands out."
    text = f"{names[0]} matters most." if len(names) == 1 else f"{' and '.join(names)} matter most."
    return text[0].upper() + text[1:]


def in_plain_words(metric: TableMetric, ranking: list[Weight], check: Check | None) -> str:
    """Without a `check`, only what the metric itself shows."""
    is_plain = metric.description.startswith(EUCLIDEAN)
    if check is None:
        return "Nothing clearly beat plain distance." if is_plain else _leaders(ranking)
    learned, plain = (_share(right, check.rows) for right in (check.learned, check.plain))
    rows = "held-out rows" if check.rows < _FEW_ROWS else "of held-out rows"
    if is_plain:
        return f"Nothing clearly beat plain distance, which is right on {plain} {rows}."
    scores = f"The learned metric is right on {learned} {rows}; plain distance on {plain}."
    if check.learned <= check.plain:
        scores += " So learning gains nothing here."
    return f"{scores} {_leaders(ranking)}".strip()
