"""Held-out predictions choose how far to trust the process, and how to assemble objects."""

import math
from collections import defaultdict
from typing import NamedTuple

from kernelscope.core.native import in_parallel
from kernelscope.segmentation.objects.assembly import Assembly, candidates
from kernelscope.segmentation.objects.learning.descriptors import Plane
from kernelscope.segmentation.objects.learning.lesson import combined
from kernelscope.segmentation.objects.learning.pieces import Piece
from kernelscope.segmentation.objects.learning.scoring import Tally, matches

_LEAST_AREAS = (12, 50, 100)  # zoomed pixels, where a typical object has 450
_LEAST_GAIN = 2  # errors


class Choice(NamedTuple):
    trust: float
    assembly: Assembly


class Score(NamedTuple):
    known: Tally
    given: Tally  # only where the user outlined or checked


_WATERSHED = Assembly("depth", threshold=0.45, most_doubt=1.0, least_area=100, least_dip=0.12)
NETWORK_ALONE = Choice(trust=0.0, assembly=Assembly())
# The first of each is the default, which another must beat by more than chance.
FOR_FAMILIAR = (
    NETWORK_ALONE,
    Choice(trust=0.5, assembly=Assembly()),
    Choice(trust=1.0, assembly=Assembly()),
    Choice(trust=1.0, assembly=Assembly("depth", most_doubt=1.0, least_area=50)),
)
FOR_UNFAMILIAR = (
    Choice(trust=1.0, assembly=_WATERSHED),
    Choice(trust=1.0, assembly=_WATERSHED._replace(least_dip=0.05)),
    Choice(trust=1.0, assembly=_WATERSHED._replace(threshold=0.35)),
    Choice(trust=1.0, assembly=Assembly("vectors", least_area=100, most_doubt=1.0)),
)


def scores(
    pieces: list[Piece],
    priors: list[Plane] | None,
    learned: list[Plane] | None,
    choices: tuple[Choice, ...],
) -> dict[Choice, Score]:
    """For the choices in their order, each followed by itself with other least areas."""
    parts: dict[Choice, list[Score]] = defaultdict(list)
    variants = {
        choice: [
            choice._replace(assembly=choice.assembly._replace(least_area=area))
            for area in dict.fromkeys([choice.assembly.least_area, *_LEAST_AREAS])
        ]
        for choice in choices
    }
    for each in variants.values():
        parts |= {variant: [] for variant in each}

    def score(task: tuple[Choice, int]) -> None:
        choice, index = task
        piece = pieces[index]
        fields = priors[index] if priors else None
        if learned:
            fields = combined(fields, learned[index], choice.trust)
        assert fields is not None
        found = candidates(fields, choice.assembly)
        where_known = matches(found.labels, piece.labels, piece.known)
        where_given = where_known
        if piece.given is not piece.known:
            where_given = matches(found.labels, piece.labels, piece.given)
        for variant in variants[choice]:
            kept = found.passing(variant.assembly)
            parts[variant].append(Score(where_known.tally(kept), where_given.tally(kept)))

    in_parallel(score, [(choice, index) for choice in choices for index in range(len(pieces))])
    return {
        choice: Score(Tally.total(s.known for s in each), Tally.total(s.given for s in each))
        for choice, each in parts.items()
    }


def best(scored: dict[Choice, Score], caution: float) -> Choice:
    """The first, unless another makes fewer errors by `caution` deviations of their count."""
    default = next(iter(scored))
    challenger = max(scored, key=lambda choice: scored[choice].known.f1)
    errors = scored[default].known.errors
    gain = errors - scored[challenger].known.errors
    return challenger if gain >= max(_LEAST_GAIN, caution * math.sqrt(errors)) else default
