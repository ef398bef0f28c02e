import json
from dataclasses import replace

import pytest
from scenes import quadrants, save

from kernelscope.embedding import table_map
from kernelscope_app.cli.main import main


@pytest.fixture(autouse=True)
def short_maps(request, monkeypatch):
    """Most tests need a map but not a good one, and pictures are mapped unasked."""
    if request.node.get_closest_marker("whole_maps"):
        return
    estimator_for = table_map._estimator_for

    def short(settings):
        return estimator_for(replace(settings, iterations=settings.iterations or 30))

    monkeypatch.setattr(table_map, "_estimator_for", short)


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
def open_window(qtbot, tmp_path, monkeypatch):
    """Opens a window, with preferences and a data folder that belong to this test."""
    from PySide6.QtCore import QSettings

    from kernelscope_app.ui.assembly import build_window

    def open_one():
        preferences = QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat)
        window = build_window(preferences)
        opened.append(window)  # qtbot refers to it only weakly
        qtbot.addWidget(window, before_close_func=lambda w: w.close_without_asking())
        window.resize(1280, 720)
        with qtbot.waitExposed(window):
            window.show()
        return window

    opened = []
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return open_one


@pytest.fixture
def window(open_window):
    return open_window()


@pytest.fixture
def user(window):
    from driver import Driver

    return Driver(window)


@pytest.fixture
def exported(user, tmp_path):
    from exported import Exported

    return Exported(user, tmp_path)


@pytest.fixture
def settle(user):
    return user.settle
