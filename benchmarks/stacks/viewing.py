"""A 1-gigapixel OME-Zarr in the window: its first view, and panning. Needs a display.

Each file is dropped on a new window in a process of its own, once that has finished starting, and
is timed until the viewer has painted its pixels. Panning drags the view at several zooms, and a
stall is the longest gap between the ticks of a 2 ms timer. The store's chunks are hard links to
one file for each level, so they are all decoded, but come from the disk's cache.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import bsds, parser, row

sys.path.append(str(Path(__file__).parents[2] / "tests"))

REPEATS = 3
ZOOMS = (1, 4, 4, 4)  # one after the other, from the whole image to about actual size
MOVES = 80  # at each zoom, 16 ms apart
MOVE_PIXELS = 40


def first_view_seconds(user: Any, path: Path) -> float:
    from gestures import pause, pixels_of

    started = time.perf_counter()
    user.drop(path)
    while True:
        pause(0.002)
        viewer = user.window.front().viewer()
        # A large image is black until its first tile has been read.
        if viewer.picture and getattr(viewer.picture, "reads", 1):
            pixels = pixels_of(viewer)
            y, x = pixels.shape[0] // 2, pixels.shape[1] // 2
            if np.ptp(pixels[y - 20 : y + 20, x - 20 : x + 20, 0]):
                return time.perf_counter() - started


def longest_stall(viewer: Any) -> float:
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    ticks = [time.perf_counter()]
    loop = QEventLoop()
    moves = iter(range(MOVES * len(ZOOMS)))

    def move() -> None:
        number = next(moves, None)
        if number is None:
            loop.quit()
        elif number % MOVES == 0:
            viewer.zoom(ZOOMS[number // MOVES])
        else:
            angle = 2 * np.pi * number / MOVES
            # The circle is small while the image is, so that it stays in view.
            reach = min(
                MOVE_PIXELS * viewer.box.viewPixelSize()[0], viewer.picture.width / MOVES / 1.5
            )
            viewer.box.translateBy(x=reach * np.cos(angle), y=reach * np.sin(angle))

    clock = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    clock.timeout.connect(lambda: ticks.append(time.perf_counter()))
    hand = QTimer(interval=16)
    hand.timeout.connect(move)
    clock.start()
    hand.start()
    loop.exec()
    return float(np.diff(ticks).max())


def probe(path: Path, pans: bool) -> None:
    from driver import Driver
    from gestures import pause
    from PySide6.QtWidgets import QApplication

    from kernelscope_app.ui.assembly import build_window

    application = QApplication([])
    window = build_window()
    window.resize(1280, 720)
    window.show()
    application.processEvents()
    user = Driver(window)
    pause(0.2)
    user.settle()
    figures = {"first": first_view_seconds(user, path)}
    if pans:
        figures["stall"] = longest_stall(user.image)
        figures["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    window.close_without_asking()
    print(json.dumps(figures))


def measure(path: Path, pans: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        call = [sys.executable, __file__, "--probe", str(path), *(["--pans"] if pans else [])]
        fresh = {"XDG_CONFIG_HOME": home, "XDG_DATA_HOME": home}
        return json.loads(subprocess.check_output(call, env=os.environ | fresh, timeout=120))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--side", type=int, default=32_000, help="of the image, in pixels")
    arguments.add_argument("--probe", type=Path, help="(internal) an image to open")
    arguments.add_argument("--pans", action="store_true", help="(internal)")
    options = arguments.parse_args()
    if options.probe:
        probe(options.probe, options.pans)
        return
    from stacks.generated import tiled_zarr  # it loads zarr, which a probe must do for itself

    photo = next(bsds(options.data))[0]
    small = statistics.median(measure(photo, pans=False)["first"] for _ in range(REPEATS))
    row("First view of a small photo", f"{small * 1000:.0f} ms")
    size = f"{options.side**2 / 1e6:,.0f} megapixels"
    with tempfile.TemporaryDirectory() as folder:
        for kind, pyramid in (("with a pyramid", True), ("with no pyramid", False)):
            path = Path(folder, f"{kind}.ome.zarr")
            tiled_zarr(path, options.side, options.side, options.data, pyramid=pyramid)
            runs = [measure(path, pans=repeat == 0) for repeat in range(REPEATS)]
            first = statistics.median(run["first"] for run in runs)
            what = f"First {'view' if pyramid else 'tile'} of {size}, {kind}"
            row(what, f"{first * 1000:.0f} ms: {first / small:.1f}× the photo's")
            row(f"Longest stall in panning, {kind}", f"{runs[0]['stall'] * 1000:.0f} ms")
            row(f"The window's peak memory, {kind}", f"{runs[0]['memory']:.2f} GB")


if __name__ == "__main__":
    main()
