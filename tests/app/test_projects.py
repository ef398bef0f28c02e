import resource
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gestures import choose_file, click, drag, drop, switch_to
from PySide6.QtWidgets import QApplication, QMessageBox, QPushButton
from scenes import codes, quadrants, save, streets

import kernelscope as ks
from kernelscope_app.state import project as files
from kernelscope_resources import SAMPLES

KEPT = Path(__file__).parents[1] / "formats" / "project-v1"


def do_some_of_everything(window, settle, folder):
    drop(window, streets(folder, [0, 1]))
    settle()
    window.workspace.side_panel.edited.emit({"most_points": 500}, "")
    window.workspace.run()
    settle()
    drop(window, save(folder / "quadrants.png", quadrants(noise=1)[0]))
    segment = switch_to(window, "Segment")
    settle()
    click(segment.tools.buttons["Brush"])
    drag(segment.view, (55, 10), (80, 10))
    segment.side_panel.classes.list.setCurrentRow(0)
    drag(segment.view, (10, 8), (10, 45), (80, 45))
    (table := folder / "iris.csv").write_text("".join(SAMPLES["Iris"].open().readlines()[::3]))
    drop(window, table)
    settle()
    learn = switch_to(window, "Learn")
    learn.runs.set_roles({learn.runs.current.table.feature_names[0]: "ignored"})
    learn.side_panel.edited.emit({"method": "igml", "splits": 2}, "")
    settle()
    learn.run()
    click(learn.side_panel.sweep_button)
    switch_to(window, "Embed").run()
    settle()


def seen_in(window, settle):
    """Every result, as the workspaces hold them."""
    seen, (first, _, photo, table) = {}, window.document.files
    for title, file in (("Locate", first), ("Segment", photo), ("Learn", table), ("Embed", table)):
        window.document.select(file.id)
        seen[title] = switch_to(window, title)
        settle()
        assert not {"out-of-date", "stopped"} & set(codes(window.notices.notices))
    runs, segment = seen["Learn"].runs.current.runs, seen["Segment"].runs.entries
    return {
        "detector": seen["Locate"].runs.detector.weights,
        "found": seen["Locate"].runs.entries[first.id].finding.corners,
        "boxes": [box[:4] for box in seen["Locate"].boxes.marks[first.id].boxes],
        "regions": segment[first.id].automatic.cut(9),
        "classes": segment[photo.id].finished.labels,
        "strokes": segment[photo.id].painted.raster,
        "metric": runs["learn"].value.spaces[1],
        "sweep": [score.errors[:1] or [0] for score in runs["sweep"].value[0]],
        "map": seen["Embed"].current.panes[0].points,
    }


def save_as(window, settle, path):
    window.menus.save_as.trigger()
    choose_file(window, path)
    settle()


def press(parent, text):
    QApplication.processEvents()
    (found,) = (b for b in parent.findChildren(QPushButton) if b.isVisible() and text in b.text())
    click(found)


def test_everything_comes_back_without_a_new_solve(window, settle, tmp_path, monkeypatch):
    do_some_of_everything(window, settle, tmp_path / "work")
    before = seen_in(window, settle)
    save_as(window, settle, tmp_path / "work" / "p.kscope")
    assert not window.projects.unsaved
    window.projects.new()
    assert not window.document.files
    (tmp_path / "work").rename(tmp_path / "moved")
    monkeypatch.setattr(ks, "segment", None, raising=False)
    drop(window, tmp_path / "moved" / "p.kscope")
    settle()
    np.testing.assert_equal(seen_in(window, settle), before)
    assert not window.projects.unsaved
    monkeypatch.undo()
    segment = switch_to(window, "Segment")
    window.document.select(window.document.files[2].id)
    segment.side_panel.classes.list.setCurrentRow(1)
    drag(segment.view, (50, 30), (85, 30))  # painting goes on where it left off
    settle()
    assert segment.runs.current.finished.labels[27, 70] == 2 and window.projects.unsaved


def test_version_1_opens_whole(window, settle):
    drop(window, KEPT / "project.kscope")
    settle()
    for name, value in seen_in(window, settle).items():
        np.testing.assert_allclose(value, np.load(KEPT / "expected.npz")[name], atol=1e-9)


@pytest.fixture
def saved(window, photo, settle, tmp_path):
    drop(window, photo)
    settle()
    window.workspace.side_panel.count.setValue(3)
    save_as(window, settle, path := tmp_path / "p.kscope")
    return path


def test_a_moved_and_renamed_source_is_found_again(window, photo, saved, settle, tmp_path):
    window.projects.new()
    (deep := tmp_path / "far" / "away").mkdir(parents=True)
    photo.rename(deep / "other name.png")
    drop(window, saved)
    settle()
    assert codes(window.notices.notices) == ["source-missing"]
    window.menus.save.trigger()  # loses nothing meanwhile
    settle()
    assert len(files.read_project(saved).results) == 1
    press(window.notices, "Find")
    choose_file(window, tmp_path / "far")
    settle()
    assert window.file_list.item(0).text() == "other name.png\n3 regions"
    assert not window.notices.notices and window.projects.unsaved


def test_a_changed_source_is_named(window, photo, saved, settle):
    save(photo, quadrants()[0][::-1])
    drop(window, saved)
    settle()
    assert codes(window.notices.notices) == ["source-changed"]
    assert window.workspace.runs.current.automatic.labels[10, 10] != 0


def test_closing_asks_only_about_unsaved_work(window, saved, settle):
    window.workspace.side_panel.count.setValue(2)
    window.close()
    press(window.findChild(QMessageBox), "Cancel")
    assert window.isVisible()
    window.close()
    press(next(filter(QMessageBox.isVisible, window.findChildren(QMessageBox))), "Save")
    settle()
    assert not window.isVisible()
    assert files.read_project(saved).document["settings"][0]["values"]["regions"] == 2


def test_truncated_and_newer_projects(window, saved, settle, tmp_path):
    (cut := tmp_path / "cut.kscope").write_bytes(saved.read_bytes()[:-300])
    files._FORMAT._replace(version=2).write(newer := tmp_path / "newer.kscope", {}, {})
    for path, said in ((cut, "cut.kscope is damaged or truncated"), (newer, "Update Kernelscope")):
        drop(window, path)
        settle()
        assert said in window.notices.notices[0].text and window.projects.path == saved


def test_a_full_disk_leaves_the_old_file_whole(window, saved, settle):
    before, limits = saved.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    window.workspace.side_panel.count.setValue(2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))  # writes fail midway
    try:
        window.menus.save.trigger()
        settle()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "unwritable" in codes(window.notices.notices) and window.projects.unsaved
    assert saved.read_bytes() == before and not list(saved.parent.glob(".*.part"))


KILLED_WHILE_SAVING = """
import os, signal, sys
from pathlib import Path
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from kernelscope_app.ui.assembly import build_window

def step():
    if not window.jobs.busy:
        steps.pop(0)()

def save_and_die():
    os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
    window.projects.save()

application, window = QApplication([]), build_window()
window.show()
window.opener.open_paths([Path(sys.argv[1])])
steps = [lambda: window.workspace.side_panel.count.setValue(7), window.projects.autosave]
steps.append(save_and_die)
timer = QTimer(interval=50, timeout=step)
timer.start()
application.exec()
"""


def test_a_kill_in_mid_save_loses_neither_the_file_nor_the_work(window, saved, settle):
    before = saved.read_bytes()
    run = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, saved], timeout=120)
    assert run.returncode == -signal.SIGKILL and saved.read_bytes() == before
    window.projects.new()
    window.projects.offer_recovery()  # as a launch does
    press(window.notices, "Recover")
    settle()
    assert window.workspace.runs.current.regions == 7
    assert window.projects.path == saved and window.projects.unsaved


def test_a_living_windows_autosave_is_not_offered(window, saved, settle):
    window.workspace.side_panel.count.setValue(2)
    window.projects.autosave()
    settle()
    assert window.projects._autosave.path.exists()
    window.projects.offer_recovery()
    assert not window.notices.notices


def test_pasted_files_travel_inside(window, settle, tmp_path):
    from PySide6.QtGui import QGuiApplication

    QGuiApplication.clipboard().setText("a,b\n1,2\n3,5\n")
    window.menus.paste.trigger()
    settle()
    save_as(window, settle, path := tmp_path / "p.kscope")
    shutil.rmtree(window.document.current.path.parent)
    drop(window, path)
    settle()
    assert window.file_list.item(0).text().endswith("2 rows")


def test_each_workspaces_copied_command_repeats_its_run(window, settle, command, tmp_path):
    def repeat(title):
        workspace = switch_to(window, title)
        window.menus.command.trigger()
        settle()
        status, records, said = command(*shlex.split(QApplication.clipboard().text())[1:])
        assert status == 0, said
        return workspace, records[0]

    do_some_of_everything(window, settle, tmp_path / "work")
    seen = seen_in(window, settle)
    repeat("Embed")
    mapped = ks.read_table(tmp_path / "work" / "iris.map.csv").features[:, -2:]
    np.testing.assert_allclose(mapped, seen["map"], atol=1e-4)
    learn, record = repeat("Learn")
    assert record["features"] == learn.runs.current.runs["learn"].value.metric.feature_names
    locate, record = repeat("Locate")
    np.testing.assert_allclose(record["objects"][0]["box"], seen["found"][0], atol=0.01)
    locate.runs.use(None, "", None)  # without a detector, it is the command that trains one
    np.testing.assert_array_equal(
        ks.load_detector(repeat("Locate")[1]["output"]).weights, seen["detector"]
    )
    switch_to(window, "Lab")._edit({"count": 1000, "methods": ["direct"], "solver_points": 200}, "")
    assert {row["method"] for row in repeat("Lab")[1]["sums"]} == {"direct"}
