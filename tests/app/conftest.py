import json

import pytest
from scenes import quadrants, save

from kernelscope_app.cli.main import main


@pytest.fixture
def photo(tmp_path):
    return save(tmp_path / "phötö 1.png", quadrants(noise=4)[0])


@pytest.fixture
def command(capsys):
    """Run a command with --json; gives its exit status, its records and its standard error."""

    def run(*words):
        status = main([*map(str, words), "--json"])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.fixture
def window(qtbot, tmp_path, monkeypatch):
    from PySide6.QtCore import QSettings

    from kernelscope_app.ui.assembly import build_window

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    window = build_window(QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat))
    qtbot.addWidget(window, before_close_func=lambda w: w.close_without_asking())
    window.resize(1280, 720)
    with qtbot.waitExposed(window):
        window.show()
    return window


@pytest.fixture
def settle(qtbot, window):
    def wait():
        qtbot.waitUntil(lambda: not window.jobs.busy, timeout=120_000)

    return wait
