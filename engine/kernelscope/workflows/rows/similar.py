"""Ranking a table's rows by likeness to a few, and finding groups of like rows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, listed
from kernelscope.core.settings import Settings, seed_setting
from kernelscope.io.writing import write_csv
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.steps import Evaluator, Input, Node, step
from kernelscope.workflows.tables import TableSpec

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.prediction.groups import Groups
    from kernelscope.prediction.ranking import SearchSpace

COMMAND = "similar"


class SimilarSpec(Settings):
    table: TableSpec = TableSpec()
    seed: int = seed_setting()


class Ranking(NamedTuple):
    scores: NDArray  # for each row; higher is more alike
    order: NDArray[np.intp]  # all rows, best first


@step("search space")
def _prepare(table: Table) -> SearchSpace:
    from kernelscope.prediction.ranking import search_space

    return search_space(table.raw_features, look=table.is_look)


@step("ranking")
def _rank(
    table: Table, space: SearchSpace, like: tuple[int, ...], unlike: tuple[int, ...]
) -> Ranking:
    from kernelscope.prediction.ranking import scores

    if both := sorted(set(like) & set(unlike)):
        names = listed([table.ids[row] for row in both])
        text = f"Marked as both like and unlike: {names}. Take each out of one of the two."
        raise InputError("like-and-unlike", text)
    found = scores(space, list(like), list(unlike))
    return Ranking(found, order=np.argsort(-found, kind="stable"))


def ranking_of(table: Node[Table], like: tuple[int, ...], unlike: tuple[int, ...]) -> Node[Ranking]:
    """`like` and `unlike` are rows."""
    space = _prepare.node(table=table)
    return _rank.node(table=table, space=space, like=like, unlike=unlike)


@step("groups")
def _find_groups(space: SearchSpace, seed: int) -> Groups:
    from kernelscope.prediction.groups import find_groups

    return find_groups(space, seed=seed)


def groups_of(table: Node[Table], seed: int = 0) -> Node[Groups]:
    return _find_groups.node(space=_prepare.node(table=table), seed=seed)


@dataclass(frozen=True)
class SimilarPlan:
    """What the exports write. A field is None where there is no such result."""

    table: Input[Table]
    ranking: Input[Ranking] | None = None
    groups: Input[Groups] | None = None


def _write_ranking(path: Path, plan: SimilarPlan, get: Evaluator) -> None:
    ids = get(plan.table).ids
    ranking = get(plan.ranking)
    scores = ranking.scores.round(9).tolist()
    write_csv(path, ["id", "score"], ([ids[row], scores[row]] for row in ranking.order.tolist()))


def _write_groups(path: Path, plan: SimilarPlan, get: Evaluator) -> None:
    numbers = get(plan.groups).of_row + 1
    write_csv(path, ["id", "group"], zip(get(plan.table).ids, numbers.tolist(), strict=True))


EXPORTS = by_id(
    Export(
        "similar", _write_ranking, suffix=".similar.csv", title="Ranking (CSV)", needs="ranking"
    ),
    Export("groups", _write_groups, suffix=".groups.csv", title="Groups (CSV)", needs="groups"),
)
