"""`inspect` on stacks, and on planes that cannot be held."""

import json

import numpy as np
from instrument_files import write_zarr

from kernelscope.data import image
from kernelscope_app.cli.commands import inspect
from kernelscope_app.cli.main import main


def test_axes_steps_and_levels_of_a_stack_past_the_limit(tmp_path, capsys, monkeypatch):
    values = np.ones((2, 3, 40, 48), np.uint16)
    path = write_zarr(tmp_path / "a.zarr", values, "tzyx", scale=[30, 2, 0.5, 0.5])
    monkeypatch.setattr(image, "MAX_PIXELS", 1000)
    monkeypatch.setattr(inspect, "_SAMPLE_SIDE", 16)
    assert main(["inspect", str(path), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["axes"], facts["shape"], facts["width"]) == ("TZYX", [2, 3, 40, 48], 48)
    assert facts["spacing"] == {"z": 2, "y": 0.5, "x": 0.5, "unit": "µm"}
    assert (facts["time_step"], facts["levels"]) == (30, 2)
    assert "sampled" in [notice["code"] for notice in facts["notices"]]
