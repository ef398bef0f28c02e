"""Tables of extreme values are worked on rightly, or refused in plain words."""

import numpy as np
import pandas as pd
import pytest

from kernelscope_app.cli.main import main

CLASSES = np.arange(30) % 3
ROWS = np.random.default_rng(0).normal(size=(30, 5)) + 8 * np.eye(5)[CLASSES]
LOWEST = -1.797e308  # marks a missing value in some programs
COMMANDS = {
    "embed": "embed t.csv -o out.csv --method eigenmaps",
    "classify": "classify t.csv -o out.csv",
    "similar": "similar t.csv --like 1 -o out.csv",
}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, rows):
    table = pd.DataFrame(rows, columns=list("abcde"))
    table.assign(label=np.array(list("pqr"))[CLASSES]).to_csv("t.csv", index=False)
    return main(command.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_units_change_no_result(name):
    results = []
    for units in (1, [1e200, 1e-200, 1e9, 1e-9, 1]):
        assert run(COMMANDS[name], ROWS * units) == 0
        results.append(pd.read_csv("out.csv").drop(columns=list("abcde"), errors="ignore"))
    pd.testing.assert_frame_equal(*results, atol=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("wild_rows", [[3], [3, 5, 9]])
def test_the_lowest_number_is_scaled_or_refused(wild_rows, capsys):
    rows = ROWS.copy()
    rows[wild_rows, 4] = LOWEST
    for command in [*COMMANDS.values(), "learn t.csv -o m.npz --method igml --splits 4"]:
        assert run(command, rows) == 0, command
    assert run("embed t.csv -o out.csv --scaling none", rows) == 1
    assert "Row 4 holds -1.797e+308" in capsys.readouterr().err
