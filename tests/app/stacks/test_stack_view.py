import numpy as np
import pytest
import tifffile
import zarr
from gestures import LEFT, Key, colour_at, drag, on_screen, pixels_of, press_key
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QSlider

from kernelscope_app.state import results
from kernelscope_app.state.operations import pictures
from kernelscope_app.ui.viewer.stack_view import StackView


@pytest.fixture
def user(user, photo):
    """In Locate, which draws nothing over an image and runs nothing unasked."""
    user.drop(photo)
    user.switch_to("Locate")
    return user


def seen(user):
    user.settle()
    (view,) = user.visible(StackView)
    user.wait_until(lambda: pixels_of(view) is not None and not view.busy)
    return view


def grey_at(user, x, y):
    return int(colour_at(user.image, x + 0.5, y + 0.5)[0])


def write_store(path, pixels):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    group.create_array("0", shape=pixels.shape, dtype=pixels.dtype, chunks=(512, 512))[...] = pixels
    axes = [{"name": name, "type": "space"} for name in "yx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [{"path": "0"}]}]
    return path


def test_a_stack_is_seen_from_all_sides(user, tmp_path):
    seen(user)
    assert not user.all_named("Depth") and not user.buttons("Side views")
    stack = np.zeros((2, 6, 40, 60), np.uint16)
    stack[:, 0, 5:15, 5:15] = 250
    stack[:, 4, 20:30, 40:50] = 1000
    metadata = {"axes": "TZYX", "spacing": 2.0, "unit": "um", "finterval": 30}
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    user.open(tmp_path / "s.tif")
    seen(user)
    assert user.texts_with("6 planes in depth, 2 ")
    # The levels are the stack's, so the dim plane is not stretched.
    assert grey_at(user, 10, 10) == pytest.approx(64, abs=1)

    press_key(user.image, Key.Key_PageDown)
    assert user.image.picture is not None  # though the new plane cannot have been read yet
    press_key(user.image, Key.Key_Period)
    seen(user)
    assert user.image.picture.image.page == 8
    assert "30 s" in user.texts() and grey_at(user, 10, 10) == 0

    user.tick("Side views")
    seen(user)
    QTest.mouseClick(user.image.viewport(), LEFT, pos=on_screen(user.image, 45, 25))
    seen(user)
    below = user.named("XZ")
    rows, columns = np.nonzero(pixels_of(below)[..., :3].min(axis=2)[:, 40:] == 255)
    # The block is 10 pixels of 0.5 µm wide, and one plane of 2 µm deep.
    assert (np.ptp(columns) + 1) / (np.ptp(rows) + 1) == pytest.approx(2.5, rel=0.1)
    QTest.mouseClick(below, LEFT, pos=below.to_screen.map(QPointF(45.5, 4.5)).toPoint())
    assert user.named("Depth", QSlider).value() == 5

    user.tick("Side views", on=False)
    user.tick("Maximum projection")
    seen(user)
    assert [grey_at(user, 10, 10), grey_at(user, 45, 25)] == pytest.approx([64, 255], abs=1)
    contents = user.window.document.contents
    drag(user.image, (5, 5), (30, 30))
    assert user.window.document.contents is contents
    user.tick("Maximum projection", on=False)
    seen(user)
    drag(user.image, (5, 5), (30, 30))
    assert user.window.document.contents is not contents


def test_unnamed_pages_are_asked_about(user, tmp_path):
    tifffile.imwrite(tmp_path / "q.tif", np.zeros((6, 20, 30), np.uint8))
    user.open(tmp_path / "q.tif")
    assert user.texts_with("Are these pages depth or time?") and not user.buttons("Side views")
    (notice,) = (notice for notice in user.notices if notice.code == "unnamed-axes")
    assert "--axes" not in notice.text
    user.set("Page", 3)
    user.press("Depth")
    seen(user)
    assert user.named("Depth", QSlider).value() == 3 and user.texts_with("no step given")
    assert not user.texts_with("Are these pages depth or time?")
    user.set("Pages are", "Time")
    seen(user)
    assert user.all_named("Time", QSlider) and not user.buttons("Side views")


def test_a_large_store_is_drawn_unhashed(user, tmp_path, monkeypatch):
    seen(user)
    hashed = []
    monkeypatch.setattr(results, "content_of", hashed.append)
    monkeypatch.setattr(pictures, "_TILED_FROM_PIXELS", 10_000)
    pixels = np.zeros((900, 1500), np.uint8)
    pixels[:, 1200:] = 200
    user.open(write_store(tmp_path / "big.zarr", pixels))
    user.wait_until(lambda: seen(user) and user.image.picture.width == 1500)
    user.wait_until(lambda: seen(user) and grey_at(user, 1400, 500) == 200)
    assert grey_at(user, 1100, 500) == 0
    assert tmp_path / "big.zarr" not in hashed


@pytest.mark.parametrize("in_tiles", [False, True])
def test_a_missing_chunk_is_named(user, tmp_path, monkeypatch, in_tiles):
    if in_tiles:
        monkeypatch.setattr(pictures, "_TILED_FROM_PIXELS", 10_000)
    store = write_store(tmp_path / "lost.zarr", np.full((600, 600), 9, np.uint8))
    (store / "0" / "1.1").unlink()
    user.open(store)
    user.wait_until(lambda: seen(user) and user.texts_with("lost.zarr lacks the chunk 0/1.1"))
