"""Reviewing found boxes: which are on offer, what a verdict changes, and what an image teaches.

An image under review still has objects without a box, which must not be taught as background.
So a class is ticked as fully boxed only once none of its found boxes is left on offer. Until then
its boxes teach alone, unless one was rejected. Where a tick or a rejection of the review makes the
image teach a class's background, all else that the detector saw of that class is spared, also under
the threshold. That is noted with the edit, and never taken from a result later, so that a new
detector does not outdate itself.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.boxes import Box
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows.locate import Annotation
from kernelscope_app.state.sections import Marks

if TYPE_CHECKING:
    from kernelscope.localisation.finding import Finding

# The IoU from which two boxes mean one object. Neighbours in a crowd overlap less.
_SAME_OBJECT = 0.4
_SAME_OBJECT_OF_OTHER_CLASS = 0.6
_BOXES_IN_STRIP = 64


class Guess(NamedTuple):
    """A found box."""

    box: Box
    score: float
    is_kept: bool  # reaches its class's threshold


class Review(NamedTuple):
    offered: tuple[Guess, ...] = ()  # the least certain first
    matched: tuple[Guess, ...] = ()  # kept, but drawn already
    unjudged: tuple[Guess, ...] = ()  # those on offer, and those under their threshold


def guesses_of(
    finding: "Finding | None", classes: tuple[str, ...], search: SearchSettings
) -> tuple[Guess, ...]:
    if finding is None:
        return ()
    finding = finding.named(classes)
    kept = set(finding.kept(search).tolist())
    corners = finding.corners.astype(float).round(1).tolist()
    names = [finding.class_names[index] for index in finding.classes.tolist()]
    return tuple(
        Guess(Box._make([*corners[place], names[place], False]), score, is_kept=place in kept)
        for place, score in enumerate(finding.scores.tolist())
    )


def _ious(first: NDArray, second: NDArray) -> NDArray[np.float64]:
    """Between all pairs of two arrays of corners."""
    a = first.T[:, :, None]
    b = second.T[:, None, :]
    widths = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    heights = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    shared = widths * heights
    unions = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / np.maximum(unions, 1e-12)


def _matches(
    guesses: Sequence[Guess], boxes: Sequence[Box], across_classes: bool
) -> NDArray[np.bool_]:
    """Whether each guess means the same object as one of the boxes."""
    matched = np.zeros(len(guesses), bool)
    if not guesses or not boxes:
        return matched
    found = np.array([guess.box[:4] for guess in guesses], float)
    found_labels = np.array([guess.box.label for guess in guesses])
    # Strip by strip from the left, since there may be thousands of each.
    from_left = sorted(boxes)
    for start in range(0, len(from_left), _BOXES_IN_STRIP):
        strip = from_left[start : start + _BOXES_IN_STRIP]
        corners = np.array([box[:4] for box in strip], float)
        near = np.flatnonzero((found[:, 2] > strip[0].x0) & (found[:, 0] < corners[:, 2].max()))
        ious = _ious(found[near], corners)
        is_same_class = found_labels[near, None] == np.array([box.label for box in strip])
        is_same = is_same_class & (ious >= _SAME_OBJECT)
        if across_classes:
            is_same |= ious >= _SAME_OBJECT_OF_OTHER_CLASS
        matched[near[is_same.any(1)]] = True
    return matched


def review_of(marks: Marks, guesses: Sequence[Guess]) -> Review:
    is_drawn = _matches(guesses, marks.annotation.boxes, across_classes=True)
    is_rejected = _matches(guesses, marks.rejected, across_classes=False)
    unjudged = list(compress(guesses, ~is_drawn & ~is_rejected))
    matched = compress(guesses, is_drawn)
    offered = sorted((guess for guess in unjudged if guess.is_kept), key=lambda guess: guess.score)
    return Review(
        offered=tuple(offered),
        matched=tuple(guess for guess in matched if guess.is_kept),
        unjudged=tuple(unjudged),
    )


def _labels(boxes: Iterable[Box]) -> set[str]:
    return {box.label for box in boxes}


def _usual_ticks(boxes: Sequence[Box], sought: Sequence[str]) -> set[str]:
    """What training takes for fully boxed in an image that does not say."""
    return _labels(boxes).union(sought if boxes and len(sought) == 1 else ())


def fully_boxed(marks: Marks, sought: Sequence[str]) -> set[str]:
    """The ticked classes. `sought` are those that training would learn."""
    if marks.annotation.complete is not None:
        return set(marks.annotation.complete)
    return set(sought) if marks.holds_nothing else _usual_ticks(marks.annotation.boxes, sought)


def with_boxes(
    marks: Marks,
    boxes: Sequence[Box],
    *,
    rejected: Sequence[Box],
    guesses: Sequence[Guess],
    sought: Sequence[str],
) -> Marks:
    """After an edit or a verdict, with the ticks that follow from it."""
    edited = marks.with_values({"boxes": boxes, "rejected": rejected})
    if marks.holds_nothing and not boxes:
        return edited
    review = review_of(edited, guesses)
    boxed_before = _labels(marks.annotation.boxes)
    boxed = _labels(boxes)
    offered_before = _labels(guess.box for guess in review_of(marks, guesses).offered)
    offered = _labels(guess.box for guess in review.offered)
    newly_boxed = boxed - boxed_before
    finished = ((newly_boxed | offered_before) & boxed) - offered
    emptied = boxed_before - boxed
    ticked = set() if marks.holds_nothing else fully_boxed(marks, sought)
    spared = _labels(marks.unreviewed) | (finished - ticked)
    ticked = (ticked | finished) - emptied
    return _ticked(edited, ticked, review if guesses else None, spared=spared, sought=sought)


def with_tick(
    marks: Marks, name: str, on: bool, *, guesses: Sequence[Guess], sought: Sequence[str]
) -> Marks:
    """A tick that the user gives spares nothing."""
    ticked = fully_boxed(marks, sought)
    ticked = ticked | {name} if on else ticked - {name}
    review = review_of(marks, guesses) if guesses else None
    spared = _labels(marks.unreviewed) - {name}
    return _ticked(marks, ticked, review, spared=spared, sought=sought)


def _ticked(
    marks: Marks,
    ticked: set[str],
    review: Review | None,
    *,
    spared: set[str],
    sought: Sequence[str],
) -> Marks:
    """Without a `review`, what was noted as unreviewed stays so."""
    seen = [guess.box for guess in review.unjudged] if review else marks.unreviewed
    spared = (spared & ticked) | (_labels(marks.rejected) - ticked)
    is_usual = ticked == _usual_ticks(marks.annotation.boxes, sought)
    return marks.with_values(
        {
            "complete": None if is_usual else sorted(ticked),
            "unreviewed": [box for box in seen if box.label in spared],
            "empty": False,
        }
    )


def taught(marks: Marks, sought: Sequence[str]) -> Annotation:
    """What training is given. A rejected box teaches as part of its class's background."""
    annotation = marks.annotation
    if marks.holds_nothing or not (marks.rejected or marks.unreviewed):
        return annotation
    complete = fully_boxed(marks, sought) | _labels(marks.rejected)
    if not marks.unreviewed and complete == fully_boxed(marks, sought):
        return annotation
    spared = [box._replace(difficult=True) for box in marks.unreviewed]
    return replace(annotation, boxes=(*annotation.boxes, *spared), complete=tuple(sorted(complete)))


def renamed(marks: Marks, old: str, new: str) -> Marks:
    def rename(boxes: Iterable[Box]) -> list[Box]:
        return [box._replace(label=new) if box.label == old else box for box in boxes]

    complete = marks.annotation.complete
    return marks.with_values(
        {
            "boxes": rename(marks.annotation.boxes),
            "rejected": rename(marks.rejected),
            "unreviewed": rename(marks.unreviewed),
            "complete": complete and sorted(new if name == old else name for name in complete),
        }
    )
