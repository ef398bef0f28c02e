import csv

import pytest
from gestures import cells_of, coloured_pixels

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


def test_the_workspace_runs_on_an_open_image_and_exports(user, photo, tmp_path):
    user.drop(photo)
    user.switch_to("Lab")
    user.set("Points", "Open file")
    user.set("Width", 0.3)
    for method in ("FGT", "Dual trees", "Separable"):
        user.press(method)
    user.press("Run")
    user.settle()
    assert user.notices == []
    assert cells_of(user.named("results"), column=5)[1].startswith("separable product")
    curves = set(user.new_stages()[-1].curves)
    assert {"measured residual", "true residual", "bound on the gap", "sum tolerance"} <= curves
    plots = [user.named("time"), user.named("error"), *user.all_named("residuals")]
    assert len(plots) == 4  # with the monitor's
    assert all(coloured_pixels(plot) > 100 for plot in plots)
    user.press("Export…")
    user.press("Save…")
    user.choose_file(tmp_path / "run.csv")
    assert len(list(tmp_path.glob("run.*"))) == 5
    user.set("Tolerance", 1e-3)
    assert "out-of-date" in user.codes
