"""What an image teaches while its found boxes are reviewed."""

from pathlib import Path

import numpy as np

from kernelscope.data.boxes import Box
from kernelscope_app.state import box_review, migrations
from kernelscope_app.state.box_review import Guess
from kernelscope_app.state.sections import Marks

CLASSES = ["red", "white"]
SURE, UNSURE, WEAK, WHITE = GUESSES = (
    Guess(Box(0, 0, 10, 10, "red"), 0.9, is_kept=True),
    Guess(Box(20, 0, 30, 10, "red"), 0.6, is_kept=True),
    Guess(Box(40, 0, 50, 10, "red"), 0.3, is_kept=False),
    Guess(Box(60, 0, 70, 10, "white"), 0.7, is_kept=True),
)


def judged(marks, accept=(), reject=()):
    boxes = [*marks.annotation.boxes, *(guess.box for guess in accept)]
    rejected = [*marks.rejected, *(guess.box for guess in reject)]
    return box_review.with_boxes(marks, boxes, rejected=rejected, guesses=GUESSES, sought=CLASSES)


def taught(marks):
    """The classes with a background, and the left edges of the boxes that are spared from it."""
    example = box_review.taught(marks.with_values({"size": (80, 10)}), CLASSES).example(Path())
    complete = [name for name in CLASSES if example.is_complete(name, CLASSES)]
    return complete, [box.x0 for box in example.boxes if box.difficult]


def test_unreviewed_objects_are_never_background():
    assert box_review.review_of(Marks(), GUESSES).offered == (UNSURE, WHITE, SURE)
    assert taught(judged(Marks(), accept=[SURE])) == ([], [])
    rejected = judged(Marks(), reject=[UNSURE])
    assert taught(rejected) == (["red"], [0, 40]) and not rejected.annotated
    finished = judged(rejected, accept=[SURE])
    assert taught(finished) == (["red"], [40])  # which was never offered
    assert box_review.review_of(finished, GUESSES).offered == (WHITE,)
    assert taught(judged(finished, accept=[WHITE])) == (CLASSES, [40])
    vouched = box_review.with_tick(rejected, "red", True, guesses=GUESSES, sought=CLASSES)
    assert taught(vouched) == (["red"], [])


def test_an_image_without_objects_stays_so_until_it_gets_a_box():
    rejected = judged(Marks(empty=True), reject=[UNSURE])
    assert taught(rejected) == (CLASSES, [])
    assert taught(judged(rejected, accept=[SURE])) == (["red"], [40])


def test_matching_agrees_with_comparing_all_pairs():
    def iou(a, b):
        width = max(0, min(a.x1, b.x1) - max(a.x0, b.x0))
        shared = width * max(0, min(a.y1, b.y1) - max(a.y0, b.y0))
        return shared / (sum((box.x1 - box.x0) * (box.y1 - box.y0) for box in (a, b)) - shared)

    random = np.random.default_rng(0)
    starts = random.uniform(0, 60, (200, 2))
    corners = np.hstack([starts, starts + random.uniform(5, 25, (200, 2))]).tolist()
    boxes = [Box(*each, CLASSES[place % 2]) for place, each in enumerate(corners)]
    drawn = boxes[:80]
    guesses = [Guess(box, 0.6, is_kept=True) for box in boxes[80:]]
    expected = [
        guess
        for guess in guesses
        if all(
            iou(guess.box, box) < (0.4 if box.label == guess.box.label else 0.6) for box in drawn
        )
    ]
    offered = box_review.review_of(Marks().with_values({"boxes": drawn}), guesses).offered
    assert list(offered) == expected and 10 < len(expected) < 110


def test_an_older_projects_detector_keeps_its_one_class():
    boxes = [list(guess.box) for guess in reversed(GUESSES)]
    sections = [{"item": 1, "section": "Boxes", "values": {"boxes": boxes}}]
    metadata = {"version": 2, "items": [], "sections": sections}
    migrations.migrate(metadata, {"Locate/0/detector": b""})
    assert sections[1] == {"item": 0, "section": "Locate", "values": {"label": "red"}}
