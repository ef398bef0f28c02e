import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gestures import cells_of, click_cell, coloured_pixels, drag, pause
from PySide6.QtGui import QGuiApplication

import kernelscope as ks
from kernelscope.data.tables.preparation import Scaling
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
    seen, fit = [], Scaling.fit
    monkeypatch.setattr(
        Scaling, "fit", lambda rows, kind: seen.append(len(rows)) or fit(rows, kind)
    )
    *_, scores = evaluation.compare(training_rows(ks.read_table(table)), LearnSettings(splits=5))
    assert sum(seen) == 4 * 79
    assert all(score.confusion.sum() == pytest.approx(79) for score in scores)


@pytest.fixture
def in_learn(user, table):
    user.open(table)


def test_a_dropped_table_is_previewed_and_a_role_can_be_changed(user, in_learn, exported):
    preview = user.named("Table")
    assert cells_of(preview)[0].startswith("id") and "gaps" in user.codes
    click_cell(preview, 0)
    user.choose_in_popup("feature")
    user.settle()
    assert cells_of(preview)[0].startswith("feature")
    user.press("Learn")
    user.settle()
    assert exported.metric().feature_names[0] == "id"
    user.undo()
    user.settle()
    user.switch_to("Table")
    assert cells_of(preview)[0].startswith("id")


def test_selection_is_linked_and_a_click_lists_neighbours(user, in_learn):
    user.set("Method", "IGML")
    user.press("Learn")
    user.settle()
    before, after = user.named("before"), user.named("after")
    assert coloured_pixels(after) > 200
    drag(before, before.points[0])
    user.settle()
    assert after.marked.tolist() == [0]
    assert cells_of(user.named("neighbours-after"), column=1)[0] == "=a"
    pause(0.02)
    left, bottom = before.points.min(0) - 0.03
    top = before.points[:, 1].max() + 0.03
    drag(before, (left, bottom), (0, bottom), (0, top), (left, top), seconds_between=0.02)
    assert after.marked.tolist() == np.flatnonzero(before.points[:, 0] < 0).tolist()
    user.switch_to("Metric")
    assert cells_of(user.named("weights"))[0] == "=signal"


def test_compare_sweep_and_their_going_out_of_date(user, in_learn):
    user.set("Splits", 2)
    user.press("Compare")
    user.settle()
    assert len(cells_of(user.named("comparison"))) == 7
    assert len(user.named("confusion").names) == 2
    user.press("Sweep")
    user.settle()
    assert coloured_pixels(user.named("sweep-error")) > 100
    assert user.can_press("Export")
    user.set("Scaling", "None")
    assert user.codes == ["out-of-date"]
    assert not user.can_press("Export") and not user.can_choose("File", "Export…")


def test_an_exported_metric_can_be_dropped_on_another_table(
    user, in_learn, exported, frame, tmp_path
):
    user.press("Learn")
    user.settle()
    metric = exported.file("Metric, to apply later (.npz)…", "m.npz")
    matrix = exported.file("Metric with column names (CSV)…", "m.csv")
    rows = exported.transformed_rows()
    assert matrix.read_text().startswith("column,'=signal,<b>noise")
    frame.drop(columns="label")[:9].to_csv(tmp_path / "new.csv", index=False)
    user.open(tmp_path / "new.csv", metric)
    np.testing.assert_allclose(exported.transformed_rows(), rows[:9], atol=1e-12)


def test_the_workspace_follows_the_kind_of_file(user, in_learn, photo):
    user.drop(photo)
    assert user.tab == "Segment"
    user.choose("View", "Next File")
    assert user.tab == "Learn"
    user.settle()


def test_cells_pasted_from_a_spreadsheet_open_as_a_table(user, frame):
    QGuiApplication.clipboard().setText(frame.to_csv(sep="\t", index=False))
    user.choose("Edit", "Paste")
    user.settle()
    assert user.file_states == ["80 rows"]
    assert len(cells_of(user.named("Table"))) == 81  # with the row of roles


def test_too_few_rows_to_compare_is_explained(command, frame, tmp_path):
    frame[:2].to_csv(path := tmp_path / "t.csv", index=False)
    _, _, errors = command("learn", path, "-o", tmp_path / "m.npz", "--compare", tmp_path / "c.csv")
    assert "at least 5 labelled" in errors
