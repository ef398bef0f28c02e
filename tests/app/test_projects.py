import json
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from driver import Driver
from gestures import cells_of, click_cell, colour_at, coloured_pixels
from PySide6.QtGui import QGuiApplication
from scenes import quadrants, save, streets

import kernelscope as ks
from kernelscope_resources import SAMPLES

TESTS = Path(__file__).parents[1]
KEPT = TESTS / "formats" / "project-v1"
KEPT_LINKED = TESTS / "formats" / "project-v1-linked"
KEPT_2 = TESTS / "formats" / "project-v2"
# All that a run may do when its result is in the project.
STAGES_WITHOUT_A_SOLVE = {"Read", "Reading", "Locating", "Searching", "Export"}


def open_streets(user, folder):
    user.open(streets(folder, [0, 1]))
    user.set("Most points", 500)


def do_some_of_everything(user, folder):
    """After `open_streets`."""
    user.press("Train")
    user.settle()

    user.drop(save(folder / "quadrants.png", quadrants(noise=1)[0]))
    user.switch_to("Segment")
    user.settle()
    user.press("Brush")
    user.paint("Object", (55, 10), (80, 10))
    user.paint("Background", (10, 8), (10, 45), (80, 45))

    table = folder / "iris.csv"
    table.write_text("".join(SAMPLES["Iris"].read_text().splitlines(keepends=True)[::3]))
    user.open(table)
    user.switch_to("Learn")
    click_cell(user.named("Table"), 0)
    user.choose_in_popup("ignored")
    user.set("Method", "IGML")
    user.set("Splits", 2)
    user.settle()
    user.press("Learn")
    user.press("Sweep")
    user.switch_to("Embed")
    user.press("Embed")
    user.settle()


def results_of_everything(user, exported):
    def show(name, tab):
        user.show(name, tab)
        assert not {"out-of-date", "stopped"} & set(user.codes)

    results = {}
    show("0.png", "Locate")
    results["detector"] = exported.detector().head.posterior.weights
    results["found"] = exported.found_boxes()["0.png"]
    results["boxes"] = exported.drawn_boxes()["0.png"]
    show("0.png", "Segment")
    user.press("Move")
    user.set("Regions", 9)
    results["regions"] = exported.labels()
    user.undo()
    show("quadrants.png", "Segment")
    results["classes"] = exported.labels()
    results["strokes"] = exported.strokes()
    show("iris.csv", "Learn")
    results["metric"] = exported.transformed_rows()
    results["sweep"] = exported.table("Sweep (CSV)…")[["error", "spread"]].fillna(0).to_numpy()
    show("iris.csv", "Embed")
    results["map"] = exported.coordinates()
    return results


def save_as(user, path):
    user.choose("File", "Save Project As…")
    user.choose_file(path)


def assert_nothing_was_solved(user):
    assert set(user.new_stage_names()) <= STAGES_WITHOUT_A_SOLVE


def test_everything_comes_back_without_a_new_solve(user, exported, tmp_path):
    open_streets(user, tmp_path / "work")
    do_some_of_everything(user, tmp_path / "work")
    before = results_of_everything(user, exported)
    save_as(user, tmp_path / "work" / "p.kscope")
    assert not user.unsaved
    user.choose("File", "New Project")
    assert not user.file_names
    (tmp_path / "work").rename(tmp_path / "moved")
    user.new_stages()
    user.open(tmp_path / "moved" / "p.kscope")
    np.testing.assert_equal(results_of_everything(user, exported), before)
    assert_nothing_was_solved(user)
    assert not user.unsaved
    user.show("quadrants.png", "Segment")
    user.press("Brush")
    user.paint("Object", (50, 30), (85, 30))  # painting goes on where it left off
    user.settle()
    assert exported.labels()[27, 70] == 2 and user.unsaved


def test_version_1_opens_whole(user, exported):
    user.open(KEPT / "project.kscope")
    results = results_of_everything(user, exported)
    # Version 1 kept no check of its metric on held-out rows.
    assert set(user.new_stage_names()) <= {*STAGES_WITHOUT_A_SOLVE, "Check"}
    expected = np.load(KEPT / "expected.npz")
    for name in ("detector", "boxes", "regions", "classes", "strokes", "metric", "map"):
        np.testing.assert_allclose(results[name], expected[name], atol=1e-9, err_msg=name)
    np.testing.assert_allclose(results["found"], expected["found"], atol=0.01)  # exports round
    # The first split's errors were kept. Each of two values is spread / √2 from their mean.
    mean, spread = results["sweep"].T
    np.testing.assert_allclose(abs(expected["sweep"][:, 0] - mean), spread / 2**0.5, atol=1e-9)


def test_version_1_with_linked_tables_and_applied_models_opens_whole(user, exported, tmp_path):
    expected = np.load(KEPT_LINKED / "expected.npz")
    user.open(KEPT_LINKED / "project.kscope")
    assert user.tab == "Lab" and not user.notices
    assert cells_of(user.named("results")) == ["Direct"]
    assert coloured_pixels(user.named("time")) > 100
    user.press("Export…")
    user.press("Save…")
    user.choose_file(tmp_path / "lab.csv")
    assert pd.read_csv(tmp_path / "lab.csv")["points"].max() == 1000
    assert set(pd.read_csv(tmp_path / "lab.residuals.csv")["points"]) == {100}

    user.show("painted.png", "Segment")
    assert dict(zip(user.file_names, user.file_states, strict=True)) == {
        "painted.png": "2 classes",
        "applied.png": "1 object",
        "painted-examples.csv": "48 rows",
        "painted-regions.csv": "48 rows",
        "merged.png": "3 regions",
        "iris.csv": "30 rows",
    }
    assert exported.strokes()[5, 30] == 2
    user.show("applied.png", "Segment")
    np.testing.assert_array_equal(exported.labels(), expected["applied"])
    objects = ks.read_labels(exported.segment_file("Object image (TIFF)"))
    np.testing.assert_array_equal(objects, expected["applied"] == 2)
    user.show("merged.png", "Segment")
    np.testing.assert_array_equal(exported.labels(), expected["merged"])
    assert user.field("Beside it").currentText() == "Direct" and len(user.all_named("Image")) == 2

    user.show("painted.png", "Locate")
    assert user.texts_with("From figures.npz") and exported.detector().label == "figure"
    assert sum(state.endswith(" found") for state in user.file_states) == 3

    user.show("painted-regions.csv", "Embed")
    assert "out-of-date" not in user.codes
    np.testing.assert_allclose(exported.coordinates(), expected["regions_map"], atol=1e-9)
    middle, corner = (colour_at(user.image, *at).max() for at in ((40, 25), (2, 2)))
    user.press("Table")
    click_cell(user.named("Table"), 1)  # the region in the top left corner
    assert colour_at(user.image, 40, 25).max() < 0.8 * middle
    assert colour_at(user.image, 2, 2).max() >= corner

    user.show("painted-examples.csv", "Learn")
    assert user.texts_with("From strokes-metric.npz")
    (examples,) = (tmp_path / "data").rglob("painted-examples.csv")
    (metric,) = (tmp_path / "data").rglob("strokes-metric.npz")
    mapped = ks.load_metric(metric).transform(ks.read_table(examples))
    np.testing.assert_allclose(exported.transformed_rows(), mapped, atol=1e-9)

    user.show("iris.csv", "Embed")
    assert "out-of-date" in user.codes
    pair = np.hstack([expected["euclidean_map"], expected["learned_map"]])
    np.testing.assert_allclose(exported.coordinates(), pair, atol=1e-9)
    user.show("iris.csv", "Learn")
    assert user.texts_with("Learned: IGML") and len(exported.transformed_rows()) == 30
    user.switch_to("Compare")
    assert len(cells_of(user.named("comparison"))) == 7 and "out-of-date" not in user.codes

    assert not user.unsaved
    # A project does not keep the second method's regions, so merged.png has one new solve.
    stages = user.new_stage_names()
    assert stages.count("Spectral embedding") <= 1
    assert not {"Spread", "First spread", "Posterior mean", "Descent", "IGML", "Sums"} & set(stages)


def test_version_2_opens_whole(user, exported):
    user.open(KEPT_2 / "project.kscope")
    results = results_of_everything(user, exported)
    user.show("quadrants-regions.csv", "Embed")
    assert "out-of-date" not in user.codes and not user.unsaved
    results["regions_map"] = exported.coordinates()
    # A project does not keep superpixels' descriptors, so the table of regions has one new solve.
    stages = user.new_stage_names()
    assert stages.count("Spectral embedding") <= 1
    assert not {"Spread", "First spread", "Posterior mean", "Descent", "IGML"} & set(stages)
    for name, expected in np.load(KEPT_2 / "expected.npz").items():
        np.testing.assert_allclose(results[name], expected, atol=1e-9, err_msg=name)


@pytest.fixture
def saved(user, photo, tmp_path):
    user.open(photo)
    user.set("Regions", 3)
    save_as(user, tmp_path / "p.kscope")
    return tmp_path / "p.kscope"


def test_a_moved_and_renamed_source_is_found_again(user, photo, saved, tmp_path):
    user.choose("File", "New Project")
    deep = tmp_path / "far" / "away"
    deep.mkdir(parents=True)
    photo.rename(deep / "other name.png")
    user.new_stages()
    user.open(saved)
    assert user.codes == ["source-missing"]
    user.choose("File", "Save Project")  # loses nothing meanwhile
    user.settle()
    user.choose("File", "New Project")
    user.open(saved)
    user.press("Find…")
    user.choose_file(tmp_path / "far")
    assert user.file_names == ["other name.png"] and user.file_states == ["3 regions"]
    assert not user.notices and user.unsaved
    assert_nothing_was_solved(user)


def test_a_changed_source_is_named(user, exported, photo, saved):
    save(photo, quadrants()[0][::-1])
    user.open(saved)
    assert user.codes == ["source-changed"]
    np.testing.assert_array_equal(exported.labels(), ks.segment(ks.read_image(photo), 3).labels)


def test_closing_asks_only_about_unsaved_work(user, saved, open_window):
    user.set("Regions", 2)
    user.choose("File", "Quit")
    user.press("Cancel")
    assert user.window.isVisible()
    user.choose("File", "Quit")
    user.press("Save")
    user.settle()
    assert not user.window.isVisible()

    later = Driver(open_window())
    later.open(saved)
    assert later.file_states == ["2 regions"]
    later.choose("File", "Quit")
    assert not later.window.isVisible()


def test_truncated_and_newer_projects(user, saved, tmp_path):
    cut, newer = tmp_path / "cut.kscope", tmp_path / "newer.kscope"
    cut.write_bytes(saved.read_bytes()[:-300])
    with newer.open("wb") as file:
        np.savez(file, metadata=json.dumps({"format": "kernelscope-project", "version": 99}))
    for path, said in ((cut, "cut.kscope is damaged or truncated"), (newer, "Update Kernelscope")):
        user.open(path)
        assert said in user.notices[0].text and saved.name in user.title


def test_a_full_disk_leaves_the_old_file_whole(user, saved):
    before = saved.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    user.set("Regions", 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))  # writes fail midway
    try:
        user.choose("File", "Save Project")
        user.settle()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "unwritable" in user.codes and user.unsaved
    assert saved.read_bytes() == before and not list(saved.parent.glob(".*.part"))


KILLED_WHILE_SAVING = """
import os, signal, sys
from driver import Driver
from PySide6.QtWidgets import QApplication
from kernelscope_app.ui.assembly import build_window

application = QApplication([])
user = Driver(build_window())
user.window.show()
user.open(sys.argv[1])
user.set("Regions", 7)
user.autosave_now()
user.settle()
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
user.choose("File", "Save Project")
user.settle()
"""


def test_a_kill_in_mid_save_loses_neither_the_file_nor_the_work(user, saved):
    before = saved.read_bytes()
    call = [sys.executable, "-c", KILLED_WHILE_SAVING, saved]
    run = subprocess.run(call, cwd=TESTS, timeout=120)
    assert run.returncode == -signal.SIGKILL and saved.read_bytes() == before
    user.choose("File", "New Project")
    user.offer_recovery()
    user.press("Recover")
    user.settle()
    assert user.file_states == ["7 regions"]
    assert saved.name in user.title and user.unsaved


def test_a_living_windows_autosave_is_not_offered(user, saved, tmp_path):
    user.set("Regions", 2)
    user.autosave_now()
    user.settle()
    assert list((tmp_path / "data").rglob("*.kscope"))
    user.offer_recovery()
    assert not user.notices


def test_pasted_files_travel_inside(user, tmp_path):
    QGuiApplication.clipboard().setText("a,b\n1,2\n3,5\n")
    user.choose("Edit", "Paste")
    user.settle()
    save_as(user, tmp_path / "p.kscope")
    (pasted,) = (tmp_path / "data").rglob(user.file_names[0])
    shutil.rmtree(pasted.parent)
    user.open(tmp_path / "p.kscope")
    assert user.file_states == ["2 rows"]


def test_each_workspaces_copied_command_repeats_its_run(user, exported, command, tmp_path):
    def repeat(tab):
        user.switch_to(tab)
        status, records, said = command(*user.copy_command())
        assert status == 0, said
        return records[0]

    open_streets(user, tmp_path / "work")
    trained = ks.load_detector(repeat("Locate")["output"])  # without a detector, it trains one
    do_some_of_everything(user, tmp_path / "work")

    repeat("Embed")
    mapped = ks.read_table(tmp_path / "work" / "iris.map.csv").features[:, -2:]
    np.testing.assert_allclose(mapped, exported.coordinates(), atol=1e-4)
    assert repeat("Learn")["features"] == exported.metric().feature_names
    found = repeat("Locate")["objects"][0]["box"]
    np.testing.assert_allclose(found, exported.found_boxes()["0.png"][0], atol=0.01)
    np.testing.assert_allclose(  # rounding depends on the number of BLAS threads
        trained.head.posterior.weights, exported.detector().head.posterior.weights, atol=1e-5
    )

    user.switch_to("Lab")
    user.set("Up to", 1000)
    user.set("Solve on", 200)
    for method in ("FGT", "IFGT", "Dual trees"):
        user.tick(method, on=False)
    assert {row["method"] for row in repeat("Lab")["sums"]} == {"direct"}
