import os
import shutil
import subprocess
import sys

import pytest

from kernelscope_app.ui import launch

linux = pytest.mark.skipif(sys.platform != "linux", reason="X11 only")
SCREENLESS = {
    name: value
    for name, value in os.environ.items()
    if name not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "XDG_SESSION_TYPE")
}
FIRST_LAUNCH = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QLabel
from kernelscope_app.cli.main import main

def look():
    (window,) = [w for w in application.topLevelWidgets() if hasattr(w, "jobs")]
    said.update(label.text().split(":")[0] for label in window.monitor.findChildren(QLabel))
    if not window.jobs.busy:
        first_file = window.file_list.model().index(0, 0).data()
        print(application.platformName(), "Preparing" in said, first_file)
        window.close()
        application.quit()

application, said = QApplication([]), set()
timer = QTimer(interval=50, timeout=look)
timer.start()
sys.exit(main(sys.argv[1:]))
"""


@linux
def test_missing_libraries_are_named_with_their_packages(monkeypatch):
    monkeypatch.setattr(launch, "_loads", lambda name: "cursor" not in name and "EGL" not in name)
    assert "sudo apt install libegl1 libxcb-cursor0\n" in launch.why_no_window("")


@linux
def test_without_a_display_it_explains_instead_of_aborting():
    call = [sys.executable, "-m", "kernelscope_app"]
    run = subprocess.run(call, env=SCREENLESS, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1 and "cannot open its window" in run.stderr


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_first_launch_on_a_real_x_server_with_an_empty_compile_cache(photo, tmp_path):
    fresh = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "XDG_CONFIG_HOME": str(tmp_path)}
    call = ["xvfb-run", "-a", sys.executable, "-c", FIRST_LAUNCH, photo]
    run = subprocess.run(call, env=SCREENLESS | fresh, capture_output=True, text=True, timeout=180)
    assert (run.returncode, run.stdout) == (0, f"xcb True {photo.name}\n4 regions\n"), run.stderr
