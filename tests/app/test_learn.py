import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gestures import LEFT, choose_file, click, drop, on_screen, pixels_of
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu
from scenes import codes

import kernelscope as ks
from kernelscope.metric_learning import evaluation
from kernelscope.metric_learning.learning import training_rows
from kernelscope.metric_learning.settings import LearnSettings
from kernelscope_resources import SAMPLES

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def frame():
    random, y = np.random.default_rng(0), np.arange(80) % 2
    columns = {
        "id": [f"{i:03}" for i in range(80)],
        "=signal": (y + random.normal(0, 0.15, 80)).round(3),
        "<b>noise": random.normal(0, 50, 80).round(3),
        "colour": random.choice(["red", "blue"], 80),
        "label": np.array(["=a", "<i>b"])[y],
    }
    made = pd.DataFrame(columns)
    made.loc[3, "<b>noise"], made.loc[5, "label"] = np.nan, None
    return made


@pytest.fixture
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("method", ["auto", "igml", "eigml", "sigml"])
def test_learn_then_transform_by_column_name(command, frame, table, tmp_path, method):
    metric, out, other = (tmp_path / name for name in ("m.npz", "out.csv", "other.csv"))
    status, (record,), _ = command("learn", table, "-o", metric, "--method", method)
    assert status == 0 and record["features"] == [
        "=signal",
        "<b>noise",
        "colour=blue",
        "colour=red",
    ]
    frame.assign(extra=1).iloc[:, ::-1].to_csv(other, index=False, sep=";", decimal=",")
    assert command("transform", metric, other, "-o", out)[0] == 0
    written = pd.read_csv(out, dtype={"id": str})
    assert written["id"].tolist() == frame["id"].tolist() and written["label"][0] == "'=a"
    expected = ks.load_metric(metric).transform(ks.read_table(table))
    np.testing.assert_allclose(written.filter(like="axis_"), expected, atol=1e-12)
    frame.drop(columns="=signal").to_csv(other, index=False)
    status, _, errors = command("transform", metric, other, "-o", out)
    assert status == 1 and "no column '=signal'" in errors


def test_three_lines_of_numpy_apply_a_metric(command, tmp_path):
    command("learn", SAMPLES["Iris"], "-o", tmp_path / "m.npz", "--dimensions", 2)
    table = ks.read_table(SAMPLES["Iris"])
    with np.load(tmp_path / "m.npz") as m:
        x = np.where(np.isnan(table.features), m["fill"], table.features)
        z = (x - m["offset"]) / m["scale"] @ m["components"].T
    np.testing.assert_allclose(z, ks.load_metric(tmp_path / "m.npz").transform(table), atol=1e-12)


@pytest.mark.parametrize(("name", "expected"), [("dense", [4, 0]), ("subspace", [3, 1, 0])])
def test_metrics_of_format_version_1_still_open(name, expected, tmp_path):
    (tmp_path / "t.csv").write_text("kind,size\nA,?\nb,2\n")
    metric = ks.load_metric(FORMATS / f"metric-{name}-v1.npz")
    np.testing.assert_allclose(metric.transform(ks.read_table(tmp_path / "t.csv"))[0], expected)


def test_foreign_truncated_and_newer_metrics_are_explained(table, tmp_path):
    whole = FORMATS / "metric-dense-v1.npz"
    (tmp_path / "cut.npz").write_bytes(whole.read_bytes()[:900])
    np.savez(
        tmp_path / "new.npz", metadata=json.dumps({"format": "kernelscope-metric", "version": 2})
    )
    for path, words in (
        (table, "not a Kernelscope"),
        (tmp_path / "cut.npz", "truncated"),
        (tmp_path / "new.npz", "Update"),
    ):
        with pytest.raises(ks.InputError, match=words):
            ks.load_metric(path)


def test_refusals_and_inspect(command, table, tmp_path):
    for flags, words in (
        (["--label", "lable"], "Is it 'label'"),
        (["--label", "<b>noise"], "continuous"),
        (["--ignore", "label"], "No column"),
    ):
        status, _, errors = command("learn", table, "-o", tmp_path / "m.npz", *flags)
        assert status == 1 and words in errors
    assert "would overwrite" in command("learn", table, "-o", table)[2]
    _, (record,), _ = command("inspect", table)
    assert [c["role"] for c in record["columns"]] == [
        "id",
        "feature",
        "feature",
        "feature",
        "label",
    ]
    assert (
        command("lab", table, "--methods", "direct", "--solver", "cg")[1][0]["sums"][-1]["points"]
        == 80
    )


def test_scaling_and_tuning_never_see_the_test_rows(table, monkeypatch):
    seen, fit = [], evaluation.Scaling.fit
    monkeypatch.setattr(
        evaluation.Scaling, "fit", lambda rows, kind: seen.append(len(rows)) or fit(rows, kind)
    )
    *_, scores = evaluation.compare(training_rows(ks.read_table(table)), LearnSettings(splits=5))
    assert sum(seen) == 4 * 79
    assert all(score.confusion.sum() == pytest.approx(79) for score in scores)


@pytest.fixture
def learn(window, table, settle):
    drop(window, table)
    settle()
    return window.workspace


def test_a_dropped_table_is_previewed_and_a_role_can_be_changed(window, learn, settle, qtbot):
    preview = learn.pages.table
    cell = preview.model().index(0, 0)
    assert cell.data().startswith("id") and "gaps" in codes(window.notices.notices)
    qtbot.mouseClick(preview.viewport(), LEFT, pos=preview.visualRect(cell).center())
    (menu := preview.findChild(QMenu)).actions()[0].trigger()
    menu.close()
    settle()
    assert learn.runs.current.table.feature_names[0] == "id"
    window.menus.undo.trigger()
    settle()
    assert preview.model().index(0, 0).data().startswith("id")


def test_selection_is_linked_and_a_click_lists_neighbours(learn, settle, qtbot):
    learn.side_panel.main.fields["method"].setValue("igml")
    click(learn.side_panel.learn_button)
    settle()
    before, after = learn.pages.map.scatters
    assert (np.ptp(pixels_of(after), axis=2) > 60).sum() > 200
    qtbot.mouseClick(before.viewport(), LEFT, pos=on_screen(before, *before.points[0]))
    settle()
    assert after.marked.tolist() == [0] and learn.pages.map.lists[1].item(0, 1).text() == "=a"
    qtbot.wait(20)
    (left, bottom), top = before.points.min(0) - 0.03, before.points[:, 1].max() + 0.03
    corners = [
        on_screen(before, *xy) for xy in ((left, bottom), (0, bottom), (0, top), (left, top))
    ]
    qtbot.mousePress(before.viewport(), LEFT, pos=corners[0])
    for corner in corners[1:]:
        qtbot.wait(20)
        qtbot.mouseMove(before.viewport(), corner)
    qtbot.mouseRelease(before.viewport(), LEFT, pos=corners[-1])
    assert after.marked.tolist() == np.flatnonzero(before.points[:, 0] < 0).tolist()
    learn.tabs.setCurrentWidget(learn.pages.metric)
    assert learn.pages.metric.weights.item(0, 0).text() == "=signal"


def test_compare_sweep_and_their_going_out_of_date(window, learn, settle):
    learn.side_panel.advanced.fields["splits"].setValue(2)
    click(learn.side_panel.compare_button)
    settle()
    assert (
        learn.pages.compare.table.rowCount() == 7 and len(learn.pages.compare.confusion.names) == 2
    )
    click(learn.side_panel.sweep_button)
    settle()
    assert (np.ptp(pixels_of(learn.pages.sweep.errors), axis=2) > 60).sum() > 100
    learn.side_panel.main.fields["scaling"].setValue("none")
    assert codes(window.notices.notices) == ["out-of-date"] and not learn.can_export()


def test_an_exported_metric_can_be_dropped_on_another_table(window, learn, settle, frame, tmp_path):
    click(learn.side_panel.learn_button)
    settle()
    for name, file in (("metric", "m.npz"), ("matrix", "m.csv"), ("rows", "rows.csv")):
        learn.exports[name].trigger()
        choose_file(window, tmp_path / file)
        settle()
    assert (tmp_path / "m.csv").read_text().startswith("column,'=signal,<b>noise")
    frame.drop(columns="label")[:9].to_csv(tmp_path / "new.csv", index=False)
    drop(window, tmp_path / "new.csv", tmp_path / "m.npz")
    settle()
    expected = pd.read_csv(tmp_path / "rows.csv").filter(like="axis_")[:9]
    np.testing.assert_allclose(
        learn.runs.current.runs["learn"].value.spaces[1], expected, atol=1e-12
    )


def test_the_workspace_follows_the_kind_of_file(window, learn, photo, settle):
    drop(window, photo)
    assert window.workspace.title == "Segment"
    window.step_file(1)
    assert window.workspace is learn
    settle()


def test_cells_pasted_from_a_spreadsheet_open_as_a_table(window, frame, settle):
    QGuiApplication.clipboard().setText(frame.to_csv(sep="\t", index=False))
    window.menus.paste.trigger()
    settle()
    assert len(window.workspace.runs.current.table) == 80


def test_too_few_rows_to_compare_is_explained(command, frame, tmp_path):
    frame[:2].to_csv(path := tmp_path / "t.csv", index=False)
    _, _, errors = command("learn", path, "-o", tmp_path / "m.npz", "--compare", tmp_path / "c.csv")
    assert "at least 5 labelled" in errors
