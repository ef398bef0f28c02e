import numpy as np
import pytest
import tifffile
from gestures import (
    LEFT,
    Key,
    click_cell,
    colour_at,
    double_click,
    drag_across,
    on_screen,
    pixels_of,
    press_key,
)
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from scenes import halves, save

from kernelscope_app.ui.viewer.scale_bar import round_length

LEFT_HALF, RIGHT_HALF = (10, 10), (40, 25)


def two_channels(path, brightest=1000):
    """The first channel is bright on the left, and the second on the right."""
    pixels = halves((brightest, 0), (0, brightest), np.uint16).transpose(2, 0, 1)
    metadata = {"axes": "CYX", "unit": "um"}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def shown(user, point):
    return colour_at(user.image, *point).tolist()


@pytest.fixture
def viewing(user, tmp_path):
    """In Locate, which draws nothing over a new image, with the panel open."""
    user.switch_to("Locate")
    user.open(two_channels(tmp_path / "first.tif"))
    user.press("Contrast")
    return user


def test_a_channel_is_recoloured_dimmed_hidden_and_reset(viewing):
    user = viewing
    assert (shown(user, LEFT_HALF), shown(user, RIGHT_HALF)) == ([0, 255, 0], [255, 0, 255])
    user.choose("Colour", "Cyan")
    user.set("White", 5000)
    assert (shown(user, LEFT_HALF), shown(user, RIGHT_HALF)) == ([0, 51, 51], [255, 0, 255])
    user.press("Auto")
    assert shown(user, LEFT_HALF) == [0, 255, 255]

    channels = user.named("Shown channels")
    click_cell(channels, 1)
    press_key(channels, Key.Key_Space)
    assert shown(user, RIGHT_HALF) == [0, 0, 0]
    second = channels.visualRect(channels.currentIndex()).center()
    QTest.mouseClick(channels.viewport(), LEFT, pos=second)
    double_click(channels.viewport(), second)
    assert (shown(user, LEFT_HALF), shown(user, RIGHT_HALF)) == ([0, 0, 0], [255, 0, 255])

    assert user.buttons("Contrast: adjusted")
    click_cell(channels, 2)
    user.press("Reset")
    assert shown(user, LEFT_HALF) == [0, 255, 0]
    assert not user.buttons("Contrast: adjusted")
    press_key(channels, Key.Key_Escape)
    assert not user.all_named("Shown channels")
    user.choose("View", "Contrast and Colour")
    assert user.all_named("Shown channels")


def test_the_levels_are_dragged_and_never_cross(viewing):
    bar = viewing.named("Levels")
    black, white = viewing.field("Black"), viewing.field("White")
    place = bar.mapToGlobal(QPoint())
    drag_across(bar, QPoint(bar.width() - 5, 30), QPoint(bar.width() // 2, 30))
    assert bar.mapToGlobal(QPoint()) == place
    assert (black.value(), white.value()) == (0, pytest.approx(500, abs=10))
    drag_across(bar, QPoint(5, 30), QPoint(bar.width() + 50, 30))
    assert black.value() == white.value() - 1
    viewing.set("Black", 2000)
    assert white.value() > black.value() == 2000
    viewing.set("White", 10)
    assert black.value() < white.value() == 10


def test_what_was_set_carries_to_like_images_and_the_rest_follows_each_image(viewing, tmp_path):
    user = viewing
    user.set("White", 5000)
    user.open(two_channels(tmp_path / "second.tif", brightest=2000))
    user.show("second.tif", "Locate")
    assert (shown(user, LEFT_HALF), shown(user, RIGHT_HALF)) == ([0, 102, 0], [255, 0, 255])
    user.open(save(tmp_path / "grey.png", halves(50, 200)))
    user.show("grey.png", "Locate")
    assert shown(user, LEFT_HALF) == [50, 50, 50]
    assert not user.buttons("Contrast: adjusted")
    assert not user.all_named("Shown channels")


def test_another_tab_shows_the_same_and_nothing_runs_again(viewing):
    user = viewing
    user.show("first.tif", "Segment")
    assert not user.all_named("Levels")
    green_before = shown(user, LEFT_HALF)[1]
    command = user.copy_command()
    user.switch_to("Locate")
    user.settle()
    user.new_stages()
    user.set("White", 60_000)
    user.show("first.tif", "Segment")
    assert shown(user, LEFT_HALF)[1] < green_before - 50
    assert user.buttons("Contrast: adjusted")
    assert user.new_stages() == []
    assert user.copy_command() == command


def test_the_scale_bar_is_as_long_as_it_says(viewing):
    view = viewing.image
    screen_per_micrometre = (on_screen(view, 60, 0) - on_screen(view, 0, 0)).x() / 30
    length, _ = round_length(130 / screen_per_micrometre)

    def longest_white_row():
        return (pixels_of(view.viewport()) == 255).all(axis=2).sum(axis=1).max()

    assert longest_white_row() == pytest.approx(length * screen_per_micrometre, abs=1)
    viewing.choose_in_context_menu(view, "Scale Bar")
    assert longest_white_row() == 0


@pytest.mark.parametrize(
    ("longest", "length", "text"),
    [(7.3, 5, "5 µm"), (0.3, 0.2, "200 nm"), (1000, 1000, "1 mm"), (19.9, 10, "10 µm")],
)
def test_a_scale_bar_has_a_round_length(longest, length, text):
    assert round_length(longest) == (pytest.approx(length), text)
