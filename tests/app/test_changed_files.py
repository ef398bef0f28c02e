"""Files that change behind the window's back, and windows that share a project."""

import os

import numpy as np
import pytest
import tifffile
from driver import Driver
from scenes import halves, quadrants, save, streets

from kernelscope.core import progress
from kernelscope.core.digests import file_digest
from kernelscope_app.ui.shell.main_window import MainWindow
from kernelscope_resources import SAMPLES


def save_as(user, path):
    user.choose("File", "Save Project As…")
    user.choose_file(path)


def reopen(user, path):
    user.choose("File", "New Project")
    user.open(path)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "iris.csv"
    path.write_text("".join(SAMPLES["Iris"].read_text().splitlines(keepends=True)[::3]))
    return path


def sort_rows(table):
    header, *rows = table.read_text().splitlines(keepends=True)
    table.write_text("".join([header, *sorted(rows)]))


def test_an_image_overwritten_while_open_is_segmented_anew(user, exported, tmp_path):
    photo = save(tmp_path / "a.png", quadrants()[0])
    user.open(photo)
    save(photo, halves((0, 0, 0), (255, 255, 255), shape=(60, 90)))
    save_as(user, tmp_path / "p.kscope")
    reopen(user, tmp_path / "p.kscope")
    assert "source-changed" in user.codes
    assert exported.labels().max() == 2


def test_an_edit_in_the_middle_of_a_large_tiff_is_seen(user, tmp_path):
    path = tmp_path / "large.tif"
    pixels = halves(1000, 3000, np.uint16, shape=(1500, 1500))
    tifffile.imwrite(path, pixels)
    user.open(path)
    save_as(user, tmp_path / "p.kscope")
    before = path.stat()
    pixels[750, 10] = 3000
    tifffile.imwrite(path, pixels)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    reopen(user, tmp_path / "p.kscope")
    assert "source-changed" in user.codes


def test_a_table_sorted_while_open_does_not_get_its_old_map(user, table, tmp_path):
    user.open(table)
    user.switch_to("Embed")
    user.press("Embed")
    user.settle()
    assert user.can_choose("Export", "Coordinates")
    sort_rows(table)
    save_as(user, tmp_path / "p.kscope")
    reopen(user, tmp_path / "p.kscope")
    assert "source-changed" in user.codes
    assert not user.can_choose("Export", "Coordinates")


def test_a_table_that_is_evicted_comes_back_with_its_map_unless_it_changed(
    user, exported, table, photo, tmp_path, monkeypatch
):
    user.keep_only_the_shown_image_in_memory(monkeypatch)
    user.open(table)
    user.switch_to("Embed")
    user.press("Embed")
    user.settle()
    before = exported.coordinates()
    user.open(photo)
    user.new_stages()
    user.show(table.name, "Embed")
    assert "Read" in user.new_stage_names()
    np.testing.assert_array_equal(exported.coordinates(), before)
    user.show(photo.name, "Segment")
    sort_rows(table)
    user.show(table.name, "Embed")
    assert "out-of-date" in user.codes and not user.can_choose("Export", "Coordinates")


def test_a_detector_is_stale_but_kept_when_a_training_image_changes(user, exported, tmp_path):
    user.open(streets(tmp_path / "streets", [0, 1]))
    user.set("Most points", 500)
    user.press("Train")
    user.settle()
    save_as(user, tmp_path / "p.kscope")
    save(tmp_path / "streets" / "1.png", quadrants(shape=(120, 200))[0])
    reopen(user, tmp_path / "p.kscope")
    assert {"source-changed", "out-of-date"} <= set(user.codes)
    assert exported.detector().label == "figure"


def test_a_save_never_erases_another_windows_work(user, open_window, photo, tmp_path):
    project = tmp_path / "p.kscope"
    user.open(photo)
    save_as(user, project)
    other = Driver(open_window())
    other.open(project)
    other.set("Regions", 2)
    other.choose("File", "Save Project")
    other.settle()
    theirs = file_digest(project)

    user.set("Regions", 3)
    user.choose("File", "Save Project")
    user.settle()
    assert "project-changed" in user.codes and user.unsaved
    assert file_digest(project) == theirs
    user.press("Save As…")
    user.choose_file(tmp_path / "mine.kscope")
    assert not user.unsaved and "project-changed" not in user.codes
    assert file_digest(project) == theirs

    save_as(other, tmp_path / "third.kscope")
    user.open(tmp_path / "third.kscope")
    other.set("Regions", 4)
    other.choose("File", "Save Project")
    other.settle()
    user.choose("File", "Save Project")
    user.settle()
    user.press("Replace Theirs")
    user.settle()
    reopen(other, tmp_path / "third.kscope")
    assert other.file_states == ["2 regions"]


def test_stopping_many_queued_files_refreshes_the_window_a_few_times(user, tmp_path, monkeypatch):
    def endless(*_):
        while True:
            progress.checkpoint()

    user.settle()  # the warm-up segments too, and Stop does not end it
    monkeypatch.setattr("kernelscope.segmentation.pipeline.find_regions", endless)
    for number in range(200):
        save(tmp_path / f"{number}.png", halves(20, 200))
    user.drop(tmp_path)
    refreshes = []
    refresh = MainWindow.refresh
    monkeypatch.setattr(MainWindow, "refresh", lambda self: refreshes.append(refresh(self)))
    user.press("Stop")
    user.settle()
    assert set(user.file_states) == {"Stopped"}
    assert 1 <= len(refreshes) <= 30  # not one for each; headers still arrive in batches


def test_labs_copied_command_keeps_the_tables_roles(user, table, command):
    from gestures import cells_of, click_cell

    user.open(table)
    click_cell(user.named("Table"), 0)
    user.choose_in_popup("ignored")
    user.switch_to("Lab")
    user.set("Points", "Open file")
    user.set("Solver", "None")
    user.press("Run")
    user.settle()
    assert "FGT" in cells_of(user.named("results"))  # it runs in three dimensions, but not in four
    _, (record,), _ = command(*user.copy_command())
    assert "fgt" in {row["method"] for row in record["sums"]}
    _, (unaware,), _ = command("lab", table, "--solver", "none")
    assert "fgt" not in {row["method"] for row in unaware["sums"]}


def test_a_table_of_regions_follows_later_strokes_and_needs_no_file(user, photo, command, tmp_path):
    user.open(photo)
    user.choose("More", "Send the Regions to Embed")
    user.settle()
    assert user.texts_with("Region&nbsp;4") and not list((tmp_path / "data").rglob("*.csv"))
    user.show(photo.name, "Segment")
    user.press("Brush")
    user.paint("Object", (55, 10), (80, 10))
    user.paint("Background", (10, 8), (10, 45), (80, 45))
    user.show("phötö 1-regions.csv", "Embed")
    assert "out-of-date" not in user.codes  # rows with pictures are mapped anew unasked
    assert user.texts_with("Background")
    assert command(*user.copy_command())[0] == 0
