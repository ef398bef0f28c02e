import numpy as np
import pytest

import kernelscope as ks
from kernelscope.data.boxes import Box, Example
from kernelscope.data.image import as_image
from kernelscope.localisation.framing import Framing, choose_framing
from kernelscope.localisation.lessons import lesson_of, with_turns


def boxed(size, **sides):
    """An image with one box of each class."""
    return Example("", size, [Box(0, 0, *side, name) for name, side in sides.items()], None)


def framing_of(*examples, scale="auto"):
    classes = sorted({box.label for example in examples for box in example.boxes})
    return choose_framing(examples, classes, scale)[0]


@pytest.mark.parametrize("side", [(25, 35), (80, 80), (150, 160)])
def test_small_things_keep_their_pixels(side):
    assert framing_of(boxed((400, 400), cell=side)).zoomed((4000, 3000)) == (4000, 3000)


@pytest.mark.parametrize("size", [(120, 90), (4000, 3000)])
def test_things_that_fill_a_photo_scale_with_it(size):
    framing = framing_of(boxed((640, 480), person=(110, 330)))
    assert np.prod(framing.zoomed(size)) == pytest.approx(240_000, rel=0.01)


def test_one_photo_of_a_distant_herd_does_not_decide():
    portrait = boxed((640, 480), animal=(400, 400))
    herd = portrait._replace(boxes=[Box(0, 0, 60, 60, "animal")] * 9)
    assert framing_of(portrait, portrait, herd).scale == "photo"


def test_the_setting_overrules_the_share():
    assert framing_of(boxed((200, 200), a=(150, 150)), scale="pixels").zoom_of((900, 900)) == 1
    small = framing_of(boxed((2000, 1500), a=(60, 60)), scale="photo")
    assert small.zoomed((2000, 1500)) == small.zoomed((4000, 3000))
    assert 40 < 60 * small.zoom_of((2000, 1500)) < 60


@pytest.mark.parametrize("side", [5, 9, 500, 2000])
def test_very_large_or_tiny_things_get_one_workable_zoom(side):
    framing = framing_of(boxed((6000, 6000), a=(side, side)))
    assert framing.zoom_of((100, 100)) == framing.zoom_of((6000, 6000))
    assert 16 < side * framing.zoom < 200


def test_the_smallest_class_is_not_shrunk_away():
    assert 24 * framing_of(boxed((4000, 4000), a=(900, 900), b=(24, 24))).zoom >= 16


def test_an_enlargement_past_the_limit_is_refused():
    image = as_image(np.broadcast_to(np.uint8(0), (5000, 5000)))
    with pytest.raises(ks.InputError, match="enlarged 4 times"):
        Framing("pixels", object_size=20, zoom=4).view(image)


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
def test_boxes_and_left_out_pixels_stay_on_their_places(zoom):
    pixels = np.zeros((40, 60, 4), np.uint8)
    pixels[4:20, 10:18] = 255
    example = Example("", (60, 40), [Box(10, 4, 18, 20, "a")], lambda: as_image(pixels))
    lesson = lesson_of(example, 0, ["a"], Framing("pixels", 20, zoom=zoom), channels=None)
    lessons = with_turns(lesson)
    assert len({each.corners.tobytes() for each in lessons}) == 4
    for each in lessons:
        rgb, valid, _ = each.view()
        assert valid.shape[::-1] == each.size
        for shown in (rgb[..., 0] > 127, valid):
            y, x = np.nonzero(shown)
            assert each.corners.tolist() == [[x.min(), y.min(), x.max() + 1, y.max() + 1]]


@pytest.mark.parametrize(
    ("labels", "stated", "classes", "expected"),
    [
        ("a", None, "ab", [True, False]),
        ("", None, "ab", [True, True]),
        ("b", None, "a", [True]),
        ("a", "b", "ab", [False, True]),
        ("a", "", "a", [False]),
    ],
)
def test_which_classes_an_image_is_complete_for(labels, stated, classes, expected):
    example = boxed((50, 50), **dict.fromkeys(labels, (9, 9)))
    example = example._replace(complete=None if stated is None else frozenset(stated))
    lesson = lesson_of(example, 0, list(classes), Framing("pixels", 20), channels=None)
    assert lesson.is_complete.tolist() == expected
