import csv

import numpy as np
import pytest
from gestures import choose_file, click, drop, pixels_of
from scenes import codes

QUICK = "--count", 3000, "--solver-points", 600


@pytest.mark.parametrize("solver", ["cg", "minres", "gmres", "lanczos", "arnoldi", "function"])
def test_the_command_measures_each_method_and_solver(command, solver, tmp_path):
    output = tmp_path / "lab.csv"
    status, (record,), _ = command("lab", *QUICK, "--solver", solver, "--width", 0.2, "-o", output)
    assert status == 0 and [solve["status"] for solve in record["solves"]] == ["converged"] * 3
    with output.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12 and all(float(row["error"]) <= float(row["promised"]) for row in rows)
    assert (tmp_path / "lab.residuals.csv").read_text().count("\n") > 10


def test_past_the_time_limit_the_direct_time_is_scaled_and_says_so(command):
    call = "--methods", "direct", "--count", 10**6, "--time-limit", 0.02, "--solver", "none"
    _, (record,), _ = command("lab", *call)
    assert [row["scaled"] for row in record["sums"]][::6] == [False, True]


def test_a_method_that_cannot_serve_is_named_and_the_others_go_on(command):
    _, (record,), _ = command("lab", *QUICK, "--dimensions", 20, "--solver", "none")
    assert {row["method"] for row in record["sums"]} == {"direct", "dual-tree"}
    assert "up to 3 dimensions" in record["notices"][0]["text"]


def test_the_workspace_runs_on_an_open_image_and_exports(window, photo, settle, tmp_path):
    drop(window, photo)
    window.tabs.setCurrentIndex(window.tabs.count() - 1)
    lab = window.workspace
    fields = lab.forms[0].fields
    for name, value in (("points", "file"), ("width", 0.3)):
        fields[name].setValue(value)
    for method in ("fgt", "dual-tree", "separable"):
        click(fields["methods"].boxes[method])
    click(lab.run_button)
    settle()
    assert window.notices.notices == []
    assert lab.view.table.item(1, 5).text().startswith("separable product")
    assert {"measured residual", "true residual", "bound on the gap", "sum tolerance"} <= set(
        window.jobs.jobs[-1].stages[-1].curves
    )
    for plot in lab.view.plots.values():
        assert (np.ptp(pixels_of(plot), axis=2) > 60).sum() > 100
    click(lab.export_button)
    choose_file(window, tmp_path / "run.csv")
    assert len(list(tmp_path.glob("run.*"))) == 5
    fields["tolerance"].setValue(1e-3)
    assert "out-of-date" in codes(window.notices.notices)
