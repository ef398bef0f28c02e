import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import nuclei_grid

from kernelscope.data.image import as_image
from kernelscope.data.objects import Area, Correction, Patch
from kernelscope.segmentation.objects import corrections as edit
from kernelscope.segmentation.objects.settings import CorrectionSettings

PIXELS, LABELS = nuclei_grid()
LABELS = LABELS.astype(np.int32)
SQUARE = [(34, 34), (46, 34), (46, 46), (34, 46)]  # between four discs


def count(labels):
    return len(np.unique(labels)) - 1


def test_each_gesture_does_what_it_says():
    def after(gesture, points):
        return edit.corrected(LABELS, [gesture(LABELS, points)])

    np.testing.assert_array_equal(after(edit.delete, [(20, 20)]), LABELS * (LABELS != 1))
    joined = after(edit.join, [(20, 20), (60, 20)])
    assert count(joined) == 11 and joined[20, 20] == joined[20, 60]
    halves = after(edit.split, [(20, 2), (20, 38)])
    assert count(halves) == 13 and halves[20, 15] != halves[20, 25]
    np.testing.assert_array_equal(halves > 0, LABELS > 0)
    assert 140 <= (after(edit.draw, SQUARE) == 13).sum() <= 169
    redrawn = after(edit.draw, [(12, 12), (28, 12), (28, 28), (12, 28)])
    assert count(redrawn) == 12 and redrawn[20, 10] == 0 and redrawn[20, 20] == 13


@pytest.mark.parametrize(
    ("gesture", "points"),
    [
        (edit.delete, [(40, 40)]),
        (edit.delete, [(-9, 500)]),
        (edit.join, [(15, 20), (25, 20)]),
        (edit.split, [(20, 2), (20, 20)]),
        (edit.draw, [(18, 18), (22, 18), (22, 22)]),
    ],
)
def test_a_gesture_that_changes_nothing_gives_none(gesture, points):
    assert gesture(LABELS, points) is None


points = st.lists(st.tuples(st.floats(-20, 180), st.floats(-20, 140)), min_size=1, max_size=5)
gestures = st.sampled_from([edit.delete, edit.join, edit.split, edit.draw])


@given(st.lists(st.tuples(gestures, points), max_size=6))
def test_corrections_change_no_other_object_and_replay_from_json(steps):
    labels = LABELS
    made = []
    for gesture, line in steps:
        if (correction := gesture(labels, line)) is None:
            continue
        made.append(Correction.from_json(json.loads(json.dumps(correction.to_json()))))
        after = edit.corrected(LABELS, made)
        removed = {labels[patch.area.window][patch.mask][0] for patch in correction.removed}
        for label in set(np.unique(labels)) - removed - {0}:
            np.testing.assert_array_equal(after == label, labels == label)
        assert count(after) == count(labels) - len(removed) + len(correction.added)
        labels = after


def test_corrections_hold_on_what_a_later_model_finds():
    made = [edit.delete(LABELS, [(20, 20)]), edit.split(LABELS, [(60, 2), (60, 38)])]
    later = np.roll(np.where(LABELS, 20 - LABELS, 0), (1, 2), axis=(0, 1)).astype(np.int32)
    after = edit.corrected(later, made)
    assert count(after) == 12 and not after[:40, :40].any()
    np.testing.assert_array_equal(after[:40, 40:80] > 0, LABELS[:40, 40:80] > 0)
    np.testing.assert_array_equal(after[40:], later[40:])


def test_an_object_wider_than_the_first_search_is_taken_whole(monkeypatch):
    monkeypatch.setattr("kernelscope.segmentation.objects.patches._MOST_SEARCHED_WHOLE", 0)
    labels = np.zeros((50, 900), np.int32)
    labels[20:25, 5:890] = 7
    assert edit.delete(labels, [(10, 22)]).removed == (Patch.of(labels > 0),)


def test_an_example_knows_corrections_and_checked_areas_alone():
    made = (edit.delete(LABELS, [(20, 20)]),)
    settings = CorrectionSettings(corrections=made, checked=(Area(120, 80, 160, 120),))
    example = edit.example_of(as_image(PIXELS), edit.corrected(LABELS, made), settings)
    assert set(np.unique(LABELS[example.known])) == {0, 1, 12}
    assert example.known[20, 33] and not example.known[20, 45]
    assert edit.example_of(as_image(PIXELS), LABELS, CorrectionSettings()) is None
