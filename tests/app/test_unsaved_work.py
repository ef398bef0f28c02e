import os
import threading
import time

import pytest
import tifffile
from gestures import cells_of
from PySide6.QtGui import QGuiApplication
from scenes import quadrants, save

from kernelscope.core.folders import made_folder
from kernelscope.io.images import opening
from kernelscope_app.state.project_file import read_project, write_project
from kernelscope_resources import SAMPLES


@pytest.fixture
def edited(user, photo):
    user.open(photo)
    user.set("Regions", 3)
    user.settle()


@pytest.fixture
def project(user, edited, tmp_path):
    user.choose("File", "Save Project")
    user.choose_file(tmp_path / "p.kscope")
    return tmp_path / "p.kscope"


def paste(user, text):
    QGuiApplication.clipboard().setText(text)
    user.choose("Edit", "Paste")
    user.settle()


def test_autosave_goes_on_after_a_failure(user, edited, tmp_path):
    obstacle = tmp_path / "data" / "Kernelscope" / "autosave"
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    if obstacle.exists():  # the timer was first
        obstacle.rename(tmp_path / "earlier")
        user.set("Regions", 2)
    obstacle.touch()
    user.autosave_now()
    user.settle()
    assert user.codes == ["no-autosave"]
    obstacle.unlink()
    user.autosave_now()
    user.settle()
    assert not user.notices
    (autosave,) = obstacle.glob("*.kscope")
    assert read_project(autosave).contents.sections


def test_closing_asks_only_about_files_with_unsaved_work(user, edited, photo, tmp_path):
    user.open(save(tmp_path / "other.png", quadrants()[0]))
    user.choose("File", "Close All")
    user.press("Cancel")
    user.choose("File", "Close File")
    assert user.file_names == [photo.name]
    user.choose("File", "Close File")
    user.press("Save")
    user.choose_file(tmp_path / "p.kscope")
    assert not user.file_names
    assert user.title == "Kernelscope"  # so no later save empties the project
    assert read_project(tmp_path / "p.kscope").contents.sources == [photo]


def test_undo_brings_back_a_closed_tables_map(user, tmp_path):
    table = tmp_path / "iris.csv"
    table.write_text("".join(SAMPLES["Iris"].read_text().splitlines(keepends=True)[::3]))
    user.open(table)
    user.switch_to("Embed")
    user.press("Embed")
    user.settle()
    points = user.named("map").points.tolist()
    user.choose("File", "Close All")
    user.press("Discard")
    user.undo()
    user.settle()
    assert user.named("map").points.tolist() == points
    assert user.unsaved


def test_a_new_project_lists_no_old_runs(user, edited):
    assert cells_of(user.named("Runs"))
    user.choose("File", "New Project")
    user.press("Discard")
    user.settle()
    user.tick("Details")
    assert not cells_of(user.named("Runs"))


def test_saving_before_opening_the_same_project_keeps_what_was_saved(user, project):
    user.set("Regions", 2)
    user.open(project)
    user.press("Save")
    user.settle()
    assert user.file_states == ["2 regions"] and not user.unsaved


def test_a_slow_save_does_not_tie_a_new_project_to_its_file(user, project, monkeypatch):
    may_write = threading.Event()

    def write_late(*arguments):
        may_write.wait(10)
        write_project(*arguments)

    monkeypatch.setattr("kernelscope_app.ui.shell.projects.write_project", write_late)
    user.choose("File", "Save Project")
    user.choose("File", "New Project")
    may_write.set()
    user.settle()
    assert user.title == "Kernelscope"


def test_pasted_paths_are_files_unless_they_start_rows_of_cells(user, tmp_path):
    paths = [save(tmp_path / f"a,{number}.png", quadrants()[0]) for number in (1, 2)]
    paste(user, "".join(f"{path}\n" for path in paths))
    assert user.file_names == ["a,1.png", "a,2.png"]
    paste(user, f"file\tarea\n{paths[0]}\t3\n{paths[1]}\t5\n")
    assert user.file_states[2:] == ["2 rows"]


def test_made_files_are_cleared_when_long_unused(user):
    paste(user, "a,b\n1,2\n3,5\n")
    (pasted,) = made_folder("recent").parent.rglob("pasted-*")
    old = [made_folder("unused") / "a.png", made_folder("with a project") / "p.kscope", pasted]
    long_ago = time.time() - 40 * 86_400
    for file in old:
        file.touch()
        for path in (file, file.parent):
            os.utime(path, (long_ago, long_ago))
    user.clear_made_files()
    user.settle()
    assert [file.exists() for file in old] == [False, True, True]
    assert (pasted.parents[1] / "recent").exists()


@pytest.mark.parametrize("tab", ["Segment", "Objects"])
def test_stop_reaches_files_whose_headers_are_unread(user, tab, tmp_path, monkeypatch):
    may_open = threading.Event()
    open_image = opening.open_image

    def open_late(*arguments, **named):
        may_open.wait(10)
        return open_image(*arguments, **named)

    monkeypatch.setattr(opening, "open_image", open_late)
    paths = [tmp_path / f"{number}.tif" for number in range(3)]
    for path in paths:
        tifffile.imwrite(path, quadrants()[0])
    user.drop(*paths)
    user.switch_to(tab)
    user.choose("Run", "Stop")
    may_open.set()
    user.settle()
    assert user.file_states == ["Stopped"] * 3
    user.choose("Run", "Run Again")
    user.settle()
    assert user.file_states[0] != "Stopped"
