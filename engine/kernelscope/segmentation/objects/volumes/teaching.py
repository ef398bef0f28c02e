"""From outlined volumes or planes to a lesson, with its score on parts it was not fitted to."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from kernelscope.core import progress
from kernelscope.core.native import in_parallel
from kernelscope.core.notices import InputError
from kernelscope.data.volume import VolumeExample
from kernelscope.numerics.sparse_gp import SparseRegressor
from kernelscope.segmentation.objects.learning import choosing
from kernelscope.segmentation.objects.learning.choosing import Choice, Score
from kernelscope.segmentation.objects.learning.lesson import LEARNED
from kernelscope.segmentation.objects.learning.regression import count_folds, fit_process
from kernelscope.segmentation.objects.learning.scoring import Tally, matches
from kernelscope.segmentation.objects.learning.teaching import HeldOut
from kernelscope.segmentation.objects.settings import LEAST_DIAMETER, FindingSettings
from kernelscope.segmentation.objects.volumes import network, sizing
from kernelscope.segmentation.objects.volumes.assembly import UNTAUGHT, candidates
from kernelscope.segmentation.objects.volumes.blocks import Scale
from kernelscope.segmentation.objects.volumes.examples import outlined_diameter
from kernelscope.segmentation.objects.volumes.fields import INSIDE, Grid
from kernelscope.segmentation.objects.volumes.lesson import (
    LOOKS,
    VolumeLesson,
    combined,
    context,
    filters,
)
from kernelscope.segmentation.objects.volumes.pieces import Piece, cut
from kernelscope.segmentation.objects.volumes.search import sights_of_channels
from kernelscope.segmentation.objects.volumes.sizing import Sight

_FAMILIAR_F1 = 0.35  # of the network on the examples, above which it is the prior mean
_SURE_DOUBT = 0.1  # an object with less, which the user left alone, is taken to be right
_CAUTION = 0.5
_NEAR = 2.0  # zoomed voxels
_LEAST_AREAS = (UNTAUGHT.least_area, 40, 250)

_NETWORK_ALONE = Choice(trust=0.0, assembly=UNTAUGHT)
_WATERSHED = UNTAUGHT._replace(splitter="depth", most_doubt=1.0, least_dip=0.12)
# The first of each is the default, which another must beat by more than chance.
_FOR_FAMILIAR = (
    _NETWORK_ALONE,
    Choice(trust=0.0, assembly=UNTAUGHT._replace(threshold=0.35)),
    Choice(trust=0.5, assembly=UNTAUGHT),
    # A network that must be overruled has poor vectors too. A few planes cannot show the cuts
    # that those make between them, so the watershed wins a tie.
    Choice(trust=1.0, assembly=_WATERSHED),
    Choice(trust=1.0, assembly=UNTAUGHT),
)
_FOR_UNFAMILIAR = (
    Choice(trust=1.0, assembly=_WATERSHED),
    Choice(trust=1.0, assembly=_WATERSHED._replace(least_dip=0.05)),
    Choice(trust=1.0, assembly=_WATERSHED._replace(threshold=0.35)),
)


def teach_volumes(
    examples: Sequence[VolumeExample], *, seed: int
) -> tuple[VolumeLesson, HeldOut | None]:
    """The examples have the same channels."""
    random = np.random.default_rng(seed)
    diameter = outlined_diameter(examples)
    with progress.stage("Network", "On the volumes"):
        scales = [_scale(example, diameter) for example in examples]
        pieces = cut(examples, scales)
        if not pieces:
            text = "The outlines cover too little of the volume to learn from. Outline more."
            raise InputError("no-examples", text)
        sights = _sights(examples, scales, max(pieces, key=lambda piece: piece.truth.sum()))
        values = [
            sights[piece.example].values(examples[piece.example].volume, piece.box)
            for piece in pieces
        ]
        network_fields = [network.fields(each, LOOKS) for each in values]
        untrained = _scores(pieces, network_fields, None, [_NETWORK_ALONE])[_NETWORK_ALONE]
    # Examples of nothing but false objects can only correct the network.
    is_familiar = untrained.known.f1 >= _FAMILIAR_F1 or not diameter
    priors = network_fields if is_familiar else None

    with progress.stage("Filters"):
        beside = [
            sights_of_channels([example.volume], scale)
            for example, scale in zip(examples, scales, strict=True)
        ]
        columns = []
        for piece, own in zip(pieces, values, strict=True):
            progress.checkpoint()
            volume = examples[piece.example].volume
            channels = [sight.values(volume, piece.box) for sight in beside[piece.example]]
            columns.append(filters(own, channels))
    processes, learned = _processes(pieces, columns, priors, random)

    with progress.stage("Held-out examples") as checking:
        scored = _scores(pieces, priors, learned, _FOR_FAMILIAR if priors else _FOR_UNFAMILIAR)
        choice = choosing.best(_without_rash_choices(scored) if priors else scored, _CAUTION)
        tally = scored[choice].given
        checking.detail = f"F1 {tally.f1:.2f}, against {untrained.given.f1:.2f} untrained"
    lesson = VolumeLesson(
        is_familiar=is_familiar,
        channel=sights[0].channel,
        is_inverted=sights[0].extent < 0,
        diameter=scales[0].diameter,
        anisotropy=scales[0].anisotropy,
        processes=processes if choice.trust else (),
        trust=choice.trust,
        assembly=choice.assembly,
    )
    folds = count_folds(pieces)
    if folds < 2 or tally.true < folds:
        return lesson, None
    return lesson, HeldOut(tally.f1, untrained.given.f1, objects=tally.true, folds=folds)


def _without_rash_choices(scored: dict[Choice, Score]) -> dict[Choice, Score]:
    """Full trust in the process must halve the errors that remain without it.

    The folds of one volume share its exposure, so they hide how much more a process suffers from
    another exposure than the network does.
    """
    fewest = min(score.known.errors for choice, score in scored.items() if choice.trust < 1)
    return {
        choice: score
        for choice, score in scored.items()
        if choice.trust < 1 or score.known.errors <= fewest / 2
    }


def _scale(example: VolumeExample, diameter: float) -> Scale:
    """What neither the outlines nor the file tell is estimated as it is with no examples."""
    volume = example.volume
    diameter = diameter and max(diameter, LEAST_DIAMETER)
    if diameter and sizing.has_depth_step(volume):
        return Scale(diameter, volume.anisotropy)
    if diameter and example.known is None:
        return Scale(diameter, max(1.0, sizing.flattening(example.labels)))
    channels = sizing.channels_to_try(volume, FindingSettings(), every=True)
    return sizing.best_survey([volume], channels, "auto", diameter or None).exposure.sight.scale


def _sights(examples: Sequence[VolumeExample], scales: list[Scale], piece: Piece) -> list[Sight]:
    """For each example, in the channel and polarity in which `piece` shows its outlines best."""
    volume = examples[piece.example].volume
    options = [
        exposure.sight
        for channel in sizing.channels_to_try(volume, FindingSettings(), every=True)
        for exposure in sizing.exposures([volume], channel, scales[piece.example], "auto")
    ]

    def agreement(sight: Sight) -> float:
        inside = network.fields(sight.values(volume, piece.box), looks=1)[INSIDE][piece.known]
        truth = piece.labels[piece.known] > 0
        return float(inside @ truth / (inside.sum() + truth.sum() + 1))

    best = max(options, key=agreement) if len(options) > 1 else options[0]
    return [
        sizing.exposures([example.volume], best.channel, scale, sizing.background_of(best))[0].sight
        for example, scale in zip(examples, scales, strict=True)
    ]


def _assume_sure_objects(piece: Piece, fields: Grid) -> None:
    """Corrections show only the mistakes. What is right must count too, or it is unlearned."""
    if piece.is_outlined.all():
        return
    found = candidates(fields, UNTAUGHT)
    is_sure = matches(found.labels, piece.labels).is_match & (found.doubts < _SURE_DOUBT)
    in_sure = is_sure.take(found.labels)
    is_near = ndimage.maximum_filter(in_sure, 5) & (in_sure | (piece.labels == 0))
    piece.known = piece.given | is_near & piece.in_core


def _processes(
    pieces: list[Piece],
    filtered: list[Grid],
    priors: list[Grid] | None,
    random: np.random.Generator,
) -> tuple[tuple[SparseRegressor, ...], list[Grid]]:
    """And for each piece, what the last one predicts when fitted to the other folds."""

    def fit(
        columns: list[list[Grid]], targets: list[Grid], guesses: list[Grid]
    ) -> tuple[SparseRegressor, list[Grid]]:
        # False objects are as instructive as true ones.
        occupied = [
            np.maximum(piece.truth[INSIDE], guess[INSIDE])
            for piece, guess in zip(pieces, guesses, strict=True)
        ]
        return fit_process(
            pieces,
            columns,
            targets,
            weights=np.ones(sum(map(len, columns[0]))),
            nearness=[np.minimum(1, 4 * ndimage.gaussian_filter(each, _NEAR)) for each in occupied],
            random=random,
        )

    processes = []
    if priors:
        for piece, prior in zip(pieces, priors, strict=True):
            _assume_sure_objects(piece, prior)
        guesses = priors
        targets = [piece.truth - each[LEARNED] for piece, each in zip(pieces, priors, strict=True)]
    else:
        targets = [piece.truth for piece in pieces]
        with progress.stage("First guess"):
            first, guesses = fit([[each] for each in filtered], targets, guesses=targets)
        processes.append(first)
    with progress.stage("Posterior mean"):
        columns = [[each, context(guess)] for each, guess in zip(filtered, guesses, strict=True)]
        last, learned = fit(columns, targets, guesses)
    return (*processes, last), learned


def _scores(
    pieces: list[Piece],
    priors: list[Grid] | None,
    learned: list[Grid] | None,
    choices: Sequence[Choice],
) -> dict[Choice, Score]:
    """For the choices in their order, each with every least area."""
    tasks = [(choice, index) for choice in choices for index in range(len(pieces))]
    results: dict[tuple[Choice, int], dict[Choice, Score]] = {}

    def score(task: tuple[Choice, int]) -> None:
        choice, index = task
        piece = pieces[index]
        fields = priors[index] if priors else None
        if learned:
            fields = combined(fields, learned[index], choice.trust)
        assert fields is not None
        found = candidates(fields, choice.assembly)
        matched = [piece.matches(found.labels, where) for where in (piece.known, piece.given)]
        results[task] = {}
        for area in _LEAST_AREAS:
            assembly = choice.assembly._replace(least_area=area)
            kept = found.passing(assembly)
            tallies = (each.tally(kept[ids]) for each, ids in matched)
            results[task][choice._replace(assembly=assembly)] = Score(*tallies)

    in_parallel(score, tasks)
    parts = defaultdict(list)
    for task in tasks:
        for choice, part in results[task].items():
            parts[choice].append(part)
    return {
        choice: Score(Tally.total(s.known for s in each), Tally.total(s.given for s in each))
        for choice, each in parts.items()
    }
