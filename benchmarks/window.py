"""Start-up time and responsiveness of the window. Needs a display, such as xvfb-run's."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import bsds, large_jpeg, parser, row, seconds

sys.path.append(str(Path(__file__).parents[1] / "tests"))

# Both stop the clock at their first paint.
EXIT_WHEN_PAINTED = """
import os, sys
from PySide6.QtCore import QEvent, QObject, QTimer
class Exit(QObject):
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, lambda: os._exit(0))
        return False
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget
def show(window, show=QMainWindow.show):
    for widget in window.findChildren(QWidget):
        widget.installEventFilter(Exit(window))
    show(window)
QMainWindow.show = show
"""
BARE = """
import pyqtgraph
application, window = QApplication([]), QMainWindow()
window.setCentralWidget(pyqtgraph.PlotWidget())
window.show()
application.exec()
"""
OURS = "from kernelscope_app.cli.main import main; main([])"


def start_up() -> None:
    def start(script: str) -> None:
        subprocess.run([sys.executable, "-c", EXIT_WHEN_PAINTED + script], check=True, timeout=60)

    mine, bare = np.median(
        [[seconds(start, s) for s in (OURS, BARE)] for _ in range(8)][1:], axis=0
    )
    measured = f"{mine:.2f} s against {bare:.2f} s: {mine / bare:.2f}×"
    row("Window shown, warm start", measured)


def longest_stall(window: Any, action: Callable[[], object]) -> float:
    """The longest gap between the ticks of a 2 ms timer, until the jobs are done."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    ticks = [time.perf_counter()]
    loop = QEventLoop()

    def tick() -> None:
        ticks.append(time.perf_counter())
        if len(ticks) > 50 and not window.jobs.busy:
            QTimer.singleShot(50, loop.quit)

    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    QTimer.singleShot(0, action)
    loop.exec()
    timer.stop()
    return float(np.diff(ticks).max())


def responsiveness(paths: list[Path], label: str) -> None:
    from driver import Driver
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication, QSlider

    from kernelscope_app.ui.assembly import build_window

    application = QApplication([])
    window = build_window()
    window.show()
    application.processEvents()
    user = Driver(window)
    stall = max(longest_stall(window, functools.partial(user.drop, path)) for path in paths)
    row(f"Longest stall, {label}", f"{stall * 1000:.0f} ms")
    slider = user.named("Regions", QSlider)

    def move(key: Qt.Key) -> None:
        QTest.keyClick(slider, key)
        application.processEvents()  # paints

    if label == "warm":
        keys = [Qt.Key.Key_Home] + [Qt.Key.Key_Right] * (slider.maximum() - 1)
        moves = [seconds(move, key) for key in keys]
        measured = f"median {np.median(moves) * 1000:.0f} ms, longest {max(moves) * 1000:.0f} ms"
        row("Slider move, 12 megapixels, painted", measured)
    window.close_without_asking()


def stopping(photo: Path, folder: Path) -> None:
    from driver import Driver
    from PySide6.QtWidgets import QApplication

    from kernelscope_app.ui.assembly import build_window

    folder.mkdir()
    for number in range(1000):
        shutil.copy(photo, folder / f"{number}.jpg")
    window = build_window()
    window.show()
    QApplication.processEvents()
    user = Driver(window)
    user.drop(folder)
    user.wait_until(lambda: user.texts_with("(99"))  # the first few are done
    stall = longest_stall(window, window.monitor.stop_button.click)
    row("Longest stall, stopping 1,000 files", f"{stall * 1000:.0f} ms")
    window.close_without_asking()


def panning() -> None:
    from PySide6.QtWidgets import QApplication

    from kernelscope_app.ui.tables.scatter import Scatter

    application = QApplication([])
    random = np.random.default_rng(0)
    view = Scatter("map")
    view.resize(1000, 680)
    view.show()
    view.show_points(random.standard_normal((100_000, 2)), random.integers(256, size=(100_000, 3)))

    def pan() -> None:
        view.box.translateBy(x=0.01)
        application.processEvents()
        view.viewport().repaint()  # whatever the event loop has already drawn

    rate = 1 / seconds(pan, repeats=60)
    row("Panning 100,000 points", f"{rate:.0f} frames a second")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--probe", nargs="+", help="(internal) a label, then images")
    options = arguments.parse_args()
    if options.probe:
        responsiveness([Path(name) for name in options.probe[1:]], options.probe[0])
        sys.exit()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        start_up()
        images = [next(bsds(options.data))[0], large_jpeg(options.data, Path(folder))]
        for label, extra in (("warm", {}), ("while compiling", {"NUMBA_CACHE_DIR": folder})):
            call = [sys.executable, __file__, "--probe", label, *map(str, images)]
            subprocess.run(call, env=os.environ | extra, check=True)
        panning()
        stopping(images[0], Path(folder, "many"))
