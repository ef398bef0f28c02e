"""Labelling, predicting and searching in Embed, as a user does."""

import shutil

import numpy as np
import pandas as pd
import pytest
from gestures import Key, cells_of, click_cell, drag, pause, press_key, type_over
from PySide6.QtWidgets import QApplication, QLineEdit
from scenes import nuclei_grid, save

KINDS = np.repeat(["a", "b", "c"], 20)


@pytest.fixture
def frame():
    centres = 8 * np.eye(4)[np.repeat([0, 1, 2], 20)]
    values = np.random.default_rng(0).normal(centres).round(3)
    ids = [f"{kind}{row:02}" for row, kind in enumerate(KINDS)]
    return pd.DataFrame(values).add_prefix("f").assign(id=ids)


@pytest.fixture
def show(user, tmp_path):
    def show_frame(frame, name="t.csv"):
        frame.to_csv(tmp_path / name, index=False)
        user.switch_to("Embed")
        user.open(tmp_path / name)

    return show_frame


def press(user, key):
    user.window.activateWindow()
    pause()
    press_key(QApplication.focusWidget() or user.window, key)
    user.settle()


def label(user, search, key):
    user.set("Find", search)
    press(user, key)


def classes(user):
    table = user.named("Classes")
    return list(zip(*(cells_of(table, column) for column in (1, 2, 3)), strict=True))


def rename(user, index, name):
    table = user.named("Classes")
    click_cell(table, index, 1)
    press_key(table, Key.Key_F2)
    editor = table.findChild(QLineEdit)
    type_over(editor, name)
    press_key(editor, Key.Key_Return)
    user.settle()


def selected(user):
    return user.window.front()._canvas.selection.tolist()


def test_a_few_keys_class_every_row_and_the_command_agrees(user, show, frame, exported, command):
    show(frame)
    label(user, "a0", Key.Key_1)
    assert user.texts_with("One class so far")
    assert all(notice.level == "info" for notice in user.notices)
    press(user, Key.Key_3)
    assert "Press 2" in user.status
    label(user, "b20", Key.Key_2)
    assert user.texts_with("Only one label for 'Class 2'")
    label(user, "b2", Key.Key_2)
    label(user, "c4", Key.Key_3)
    rename(user, 0, "zeta <b>")
    assert classes(user) == [
        ("zeta <b>", "10", "20"),
        ("Class 2", "10", "20"),
        ("Class 3", "10", "20"),
    ]
    assert user.texts_with("60 rows: 20 zeta <b>, 20 'Class 2', 20 'Class 3'")
    assert user.texts_with("Right on 100% of 30 held-out labels")
    assert user.field("Colour by").currentText() == "Predicted class"
    label(user, "a1", Key.Key_A)
    label(user, "c40", Key.Key_Delete)
    assert [count for _, count, _ in classes(user)] == ["20", "10", "9"]
    user.undo()
    user.settle()
    assert len(exported.table("Labels (CSV)…")) == 40
    shown = exported.table("Predictions (CSV)…")
    assert shown["predicted"].tolist() == np.repeat(["zeta <b>", "Class 2", "Class 3"], 20).tolist()
    words = user.copy_command()
    assert words[0] == "classify" and "--labels" in words
    status, records, _ = command(*words)
    assert status == 0, records
    pd.testing.assert_frame_equal(pd.read_csv(words[words.index("-o") + 1]), shown, atol=1e-3)


def test_ask_me_moves_on_and_a_project_keeps_the_answers(
    user, show, frame, exported, tmp_path, monkeypatch
):
    monkeypatch.setattr("kernelscope.workflows.rows.classify.QUESTION_COUNT", 6)
    show(frame)
    user.press("Add")
    user.press("Add")
    user.press("Ask Me")
    user.settle()
    asked = []
    for _ in range(8):  # more than one shelf holds
        (row,) = selected(user)
        asked.append(row)
        press(user, Key.Key_1 if row < 20 else Key.Key_2)
    assert len(set(asked)) == 8
    before = classes(user)
    assert [total for _, _, total in before] == ["20", "40"]
    user.choose("File", "Save Project")
    user.choose_file(tmp_path / "work.kscope")
    user.choose("File", "New Project")
    frame.sort_values("f3").to_csv(tmp_path / "t.csv", index=False)
    user.open(tmp_path / "work.kscope")
    assert classes(user) == before
    assert set(exported.table("Labels (CSV)…")["id"]) == set(frame["id"][asked])


def test_a_wrong_label_is_found_and_a_saved_classifier_applies(user, show, frame, exported):
    show(
        frame.assign(kind=np.where(np.arange(60) == 5, "c", KINDS)).rename(
            columns={"kind": "label"}
        )
    )
    user.press("Confusion matrix")
    user.settle()
    assert cells_of(user.named("Confusion matrix"), 0) == ["19", "", "1"]
    click_cell(user.named("Confusion matrix"), 2, 0)
    assert user.texts_with("Labelled c, predicted a")
    user.press("Check Labels")
    user.settle()
    assert selected(user) == [5]
    press(user, Key.Key_1)
    assert [count for _, count, _ in classes(user)] == ["20", "20", "20"]
    saved = exported.file("Classifier", "kinds.npz")
    user.tick("Use the table's own labels", False)
    user.settle()
    assert classes(user) == [("a", "1", "")]
    show(frame[10:], "new.csv")
    user.open(saved)
    assert classes(user) == [("a", "0", "10"), ("b", "0", "20"), ("c", "0", "20")]
    assert "--model" in user.copy_command()
    show(frame.drop(columns="f1"), "other.csv")
    user.open(saved)
    assert "other-features" in user.codes


def test_labels_redraw_the_map_and_leave_the_plain_one_alone(user, show, frame):
    show(frame)
    user.set("Iterations", 50)
    user.press("Embed")
    user.settle()
    plain = user.named("map").points
    user.press("Add")  # one that stays empty
    label(user, "a0", Key.Key_2)
    label(user, "b2", Key.Key_3)
    assert "out-of-date" not in user.codes
    user.press("Redraw by the Labels")
    user.settle()
    assert user.texts_with("Learned metric: keeps")
    label(user, "c4", Key.Key_1)
    assert user.texts_with("before your last changes") and "out-of-date" not in user.codes
    user.press("Plain")
    np.testing.assert_array_equal(user.named("map").points, plain)


def test_similar_rows_are_ranked_again_and_a_group_is_labelled(user, show, frame, exported):
    show(frame)
    label(user, "b25", Key.Key_F)
    first = exported.table("Ranking (CSV)…")["id"]
    assert set(first[:20].str[0]) == {"b"}
    label(user, first[20], Key.Key_U)
    assert exported.table("Ranking (CSV)…")["id"][20][0] != first[20][0]
    user.press("Groups")
    user.settle()
    assert user.field("Colour by").currentText() == "Groups of like rows"
    label(user, "c45", Key.Key_G)
    press(user, Key.Key_1)
    assert exported.table("Labels (CSV)…")["id"].tolist() == frame["id"][40:].tolist()


def test_objects_keep_their_labels_when_corrected_and_moved(user, exported, tmp_path):
    folder = tmp_path / "work" / "cells"
    (folder / "masks").mkdir(parents=True)
    for name, count in (("a.png", 8), ("b.png", 6)):
        pixels, objects = nuclei_grid(count, seed=count)
        pixels[(objects > 0) & (objects <= 4)] += 80
        save(folder / name, pixels)
        save(folder / "masks" / name, objects)
    user.window.dialogs.preferences.setValue("features/rows", "colour")
    user.switch_to("Objects")
    user.open(folder)
    user.choose("Model", "Measure")
    user.choose_file(folder / "masks")
    user.press("Sort into Kinds")
    user.settle()
    user.set("Iterations", 50)
    for row_id, key in {"a.png#1": "1", "b.png#1": "1", "a.png#6": "2", "b.png#5": "2"}.items():
        label(user, row_id, key)
    counts = exported.table("Count of each class")
    assert counts[["Class 1", "Class 2"]].to_numpy().tolist() == [[4, 4], [4, 2]]
    user.show("b.png", "Objects")
    user.press("Delete")
    drag(user.image, (20, 20))
    user.show("cells-objects", "Embed")
    assert [count for _, count, _ in classes(user)] == ["1", "2"]
    assert len(user.named("map").points) == 13
    user.undo()
    user.show("cells-objects", "Embed")
    before = exported.table("Labels (CSV)…")
    assert len(before) == 4
    user.choose("File", "Save Project")
    user.choose_file(folder.parent / "work.kscope")
    user.choose("File", "New Project")
    moved = folder.parent.rename(tmp_path / "moved")
    shutil.copytree(moved / "cells" / "masks", folder / "masks")  # a project keeps only its name
    user.open(moved / "work.kscope")
    pd.testing.assert_frame_equal(exported.table("Labels (CSV)…"), before)
