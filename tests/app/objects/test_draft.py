import numpy as np
import pytest
from scenes import nuclei_grid

from kernelscope.data.objects import Area
from kernelscope.segmentation.objects import corrections
from kernelscope_app.state.draft import Draft


def random_correction(labels, random):
    points = random.uniform(-5, 165, (3, 2)).tolist()
    if random.random() < 0.15:
        x, y = random.integers(0, 100, 2).tolist()
        return corrections.keep(labels, Area(x, y, x + 50, y + 20))
    edit = random.choice(
        [corrections.delete, corrections.join, corrections.split, corrections.draw]
    )
    return edit(labels, points)


@pytest.mark.parametrize("seed", range(4))
def test_a_draft_equals_the_corrections_replayed_from_the_start(seed):
    random = np.random.default_rng(seed)
    found = nuclei_grid()[1].astype(np.int32)
    found.flags.writeable = False
    draft = Draft(found, ())
    made = []
    for _ in range(40):
        if made and random.random() < 0.35:
            del made[random.choice([-1, -1, random.integers(len(made))])]
        elif correction := random_correction(draft.labels, random):
            made.append(correction)
        draft.follow(made)
        np.testing.assert_array_equal(draft.labels, corrections.corrected(found, made))


def test_a_kept_area_changes_nothing_and_overrules_a_later_detection():
    seen = nuclei_grid(7)[1].astype(np.int32)
    kept = corrections.keep(seen, Area(0, 0, 160, 80))
    np.testing.assert_array_equal(corrections.corrected(seen, [kept]), seen)
    later = np.roll(nuclei_grid(12)[1].astype(np.int32), 2, axis=1)
    later[later == 2] = 0
    restored = corrections.corrected(later, [kept])
    missed = restored[20, 60]
    assert missed > 12
    np.testing.assert_array_equal(restored[:80], np.where(seen == 2, missed, seen)[:80])
    np.testing.assert_array_equal(restored[80:], later[80:])
