import threading

import numpy as np
import pytest
import tifffile
from gestures import Key, colour_at, coloured_pixels, drag_across, pause, pixels_of, press_key
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication, QImage
from PySide6.QtWidgets import QLabel, QSlider
from scenes import halves, save

import kernelscope as ks
from kernelscope.core import progress


@pytest.fixture
def segmented(user, photo):
    user.open(photo)


def test_a_dropped_photo_is_segmented_and_monitored(user, segmented):
    assert QFontDatabase.families()
    assert user.file_states == ["4 regions"]
    assert user.texts_with("Lanczos", within=user.window.monitor)
    assert "Merge tree" in user.named("Stage times").times
    assert coloured_pixels(user.named("residuals")) > 1000


def test_views_and_opacity(user, segmented):
    seen = set()
    for mode in ("Overlay", "Borders", "Mean colours", "Eigenvectors"):
        user.press(mode)
        seen.add(pixels_of(user.image).tobytes())
    assert len(seen) == 4
    user.press("Mean colours")
    np.testing.assert_allclose(colour_at(user.image, 80, 10), (40, 170, 60), atol=2)
    user.press("Overlay")
    assert np.abs(colour_at(user.image, 10, 50) - (40, 60, 200)).max() > 30
    user.slide("Opacity", 0)
    np.testing.assert_allclose(colour_at(user.image, 10, 50), (40, 60, 200), atol=15)


def test_the_slider_needs_no_solve_and_a_drag_undoes_as_one(user, segmented):
    slider = user.named("Regions", QSlider)
    before = pixels_of(user.image)
    user.new_stages()
    drag_across(slider, *(QPoint(x, slider.height() // 2) for x in (14, 30, 60, 90)))
    assert not user.window.jobs.busy and not user.new_stages()
    assert int(user.file_states[0].removesuffix(" regions")) > 10
    assert (pixels_of(user.image) != before).any()
    user.undo()
    assert user.button("Automatic").isChecked()
    np.testing.assert_array_equal(pixels_of(user.image), before)


def test_hover_names_the_pixel_after_zoom_and_pan(user, segmented):
    before = user.image.box.viewRect()
    user.choose("View", "Zoom In")
    press_key(user.image, Key.Key_Right)
    after = user.image.box.viewRect()
    assert after.width() < before.width() and after.center().x() > before.center().x()
    status = user.status_at(70, 12)
    assert status.startswith("x 70, y 12") and status.endswith("900 pixels")


def test_export_and_exported_settings_reproduce_on_the_command_line(
    user, segmented, exported, command, photo, tmp_path
):
    user.set("Regions", 9)
    user.set("Colour width", 7)
    user.press("Export…")
    user.set("Into the folder", tmp_path / "window")
    user.tick("One mask per region")
    user.press("Export")
    user.settle()
    assert user.codes == ["exported"]
    assert len(list((tmp_path / "window" / f"{photo.stem}.masks").iterdir())) == 9
    settings = exported.settings_file()
    command("segment", photo, "-o", tmp_path, "--settings", settings, "--export", "all")
    for name in (photo.stem + end for end in (".labels.png", ".overlay.png", ".regions.csv")):
        assert (tmp_path / "window" / name).read_bytes() == (tmp_path / name).read_bytes()
    fresh = ks.segment(ks.read_image(photo), 9, colour_width=7)
    np.testing.assert_array_equal(exported.labels(), fresh.labels)


@pytest.fixture
def may_compute(monkeypatch):
    """While this event is cleared, a computation gets no further, but can be stopped."""
    event, checkpoint = threading.Event(), progress.checkpoint

    def wait_at_checkpoint():
        checkpoint()
        while not event.wait(0.005):
            checkpoint()

    event.set()
    monkeypatch.setattr(progress, "checkpoint", wait_at_checkpoint)
    return event


def test_stop_marks_the_result_out_of_date(user, segmented, may_compute):
    may_compute.clear()
    user.set("Seed", 3)
    user.wait_until(lambda: user.can_press("Stop"))
    user.press("Stop")
    user.settle()
    assert user.file_states == ["Out of date"] and user.codes == ["stopped"]
    may_compute.set()
    user.press("Segment")
    user.settle()
    assert user.file_states == ["4 regions"] and not user.notices


def test_a_bad_file_is_named_as_plain_text_and_the_others_go_on(user, photo, tmp_path):
    bad = tmp_path / "<b>bad.png"
    bad.write_text("no")
    user.open(photo, bad, save(tmp_path / "c.png", halves(0, 200)))
    assert user.file_states == ["4 regions", "Cannot be read", "2 regions"]
    (shown,) = user.visible(QLabel, within=user.window.notices)
    assert shown.text().startswith("<b>bad.png") and shown.textFormat() == Qt.TextFormat.PlainText


def test_pages_and_channels_can_be_picked(user, tmp_path):
    stack = np.array([[halves(0, 0), halves(0, 0)], [halves(0, 0), halves(0, 99)]])
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    user.open(tmp_path / "s.tif")
    assert user.file_states == ["1 region"]
    press_key(user.field("Depth"), Key.Key_Up)
    user.settle()
    assert user.file_states == ["2 regions"]
    user.tick(ks.read_image(tmp_path / "s.tif").channel_names[1], on=False)
    user.settle()
    assert user.file_states == ["1 region"]
    assert user.field("Depth").text() == "2 of 2"


def test_paste_and_samples(user, photo, tmp_path):
    user.press("Coins")
    QGuiApplication.clipboard().setImage(QImage(str(photo)))
    user.choose("Edit", "Paste")
    user.settle()
    assert user.file_states == ["25 regions", "4 regions"]
    assert user.title.startswith(user.file_names[1])
    (pasted,) = (tmp_path / "data").rglob(user.file_names[1])
    np.testing.assert_array_equal(ks.read_image(pasted).pixels, ks.read_image(photo).pixels)


def test_closing_in_mid_run_and_undoing_it(user, photo, may_compute):
    may_compute.clear()
    user.drop(photo)
    user.choose("File", "Close File")
    may_compute.set()
    user.settle()
    assert "Drop an image or a table here" in user.texts() and not user.file_names
    user.undo()
    user.settle()
    assert user.file_states == ["4 regions"]


def test_an_image_dropped_from_memory_comes_back(user, segmented, tmp_path, monkeypatch):
    user.keep_only_the_shown_image_in_memory(monkeypatch)
    before = pixels_of(user.image)
    user.open(save(tmp_path / "b.png", halves(0, 200)))
    assert user.file_states == ["4 regions", "2 regions"]
    user.new_stages()
    user.choose("View", "Previous File")
    user.settle()
    assert "Read" in user.new_stage_names()
    np.testing.assert_array_equal(pixels_of(user.image), before)


def test_dark_theme_and_saving_a_plot(user, segmented, tmp_path):
    user.choose("Theme", "Dark")
    pause(0.01)
    user.choose_in_context_menu(user.named("residuals"), "Save as Picture…")
    user.press("Save…")
    user.choose_file(tmp_path / "plot.png")
    assert np.median(pixels_of(user.window.monitor)) < 80
    assert np.median(ks.read_image(tmp_path / "plot.png").pixels) == 255  # figures are for paper


def test_two_methods_side_by_side(user, segmented):
    user.set("Graph", "Pixels")
    user.set("Method", "Separable")
    user.set("Beside it", "Dual trees")
    user.settle()
    captions = user.texts_with(": solved in")
    assert [caption.split(":")[0] for caption in captions] == ["Separable", "Dual trees"]
    assert user.texts_with("agree on 100.0%")
    user.press("Eigenvectors")
    user.choose("View", "Zoom In")
    left, right = user.all_named("Image")
    np.testing.assert_allclose(left.box.viewRange(), right.box.viewRange(), atol=0.3)
    np.testing.assert_allclose(colour_at(left, 30, 35), colour_at(right, 30, 35), atol=25)
    user.set("Beside it", "FGT")
    user.settle()
    assert "up to 3 dimensions" in user.notices[0].text
