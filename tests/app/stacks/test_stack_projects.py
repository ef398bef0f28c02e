import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from gestures import drag

from kernelscope_app.state import sources

KEPT = Path(__file__).parents[2] / "formats" / "project-v4"


@pytest.fixture
def store(tmp_path):
    """An OME-Zarr of two frames."""
    return shutil.copytree(KEPT / "frames.zarr", tmp_path / "in" / "frames.zarr")


def test_version_4_opens_whole(user, exported):
    expected = np.load(KEPT / "expected.npz")
    user.open(KEPT / "project.kscope")
    assert user.file_states == ["2 nuclei, corrected", "3 nuclei (frame 1 of 2)"]
    assert user.field("Depth").value() == 5 and not user.unsaved and not user.notices

    user.switch_to("Segment")
    user.settle()
    assert user.texts_with("Strokes on other planes teach the classes too: depth 2.")
    np.testing.assert_array_equal(exported.strokes(), expected["strokes"])
    np.testing.assert_array_equal(exported.labels(), expected["classes"])
    assert "Spread" not in user.new_stage_names()

    user.show("frames.zarr", "Locate")
    assert "Boxes or verdicts are on other planes: time 2." in [each.text for each in user.notices]

    user.show("stack.tif", "Objects")
    folder = exported.object_folder()
    labels = tifffile.imread(folder / "stack.objects.tif")
    np.testing.assert_array_equal(labels, expected["objects"])
    volumes = pd.read_csv(folder / "all-objects.csv")["volume_um3"].dropna()
    np.testing.assert_allclose(volumes, expected["volumes"])


def test_a_store_is_one_image_whose_corrections_reach_the_command(user, command, store, tmp_path):
    user.switch_to("Objects")
    user.choose("File", "Open…")
    user.choose_file(store / "zarr.json")
    user.press("Delete")
    drag(user.image, (54, 14))
    user.settle()
    assert user.file_states == ["2 nuclei, corrected (frame 1 of 2)"]
    command(*user.copy_command())
    assert pd.read_csv(tmp_path / "in" / "results" / "counts.csv")["count"][0] == 2

    user.switch_to("Embed")
    user.open(store)  # any other folder would become a table here
    assert user.file_names == ["frames.zarr"]


def test_a_store_is_known_by_its_chunks_and_found_when_renamed(store, tmp_path):
    marks = [sources.quick_mark(store), sources.content_of(store)]
    moved = store.rename(tmp_path / "in" / "other.zarr")
    for mark in marks:
        assert sources.search({store: mark}, tmp_path) == {store: moved}
    folder_before = sources.content_of(moved.parent)
    zarr.open_array(moved / "0", mode="r+")[1, 0, 0] = 1
    assert not sources.matches(moved, marks[1])
    assert sources.content_of(moved.parent) != folder_before
