"""100 megapixels of real nuclei in the window: time, memory and corrections. Needs a display."""

import itertools
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from common import parser, row

import kernelscope as ks

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SIDE = 10_000


def write_field(data: Path, path: Path) -> None:
    """The most crowded example, mirrored over and over."""
    masks = (data / "nuclei" / "crowded" / "examples").glob("*.masks.png")
    fullest = max(masks, key=lambda mask: len(np.unique(ks.read_labels(mask))))
    crop = ks.read_image(fullest.with_name(fullest.name.replace(".masks", ""))).pixels[..., 0]
    margins = [(0, SIDE - length) for length in crop.shape]
    tifffile.imwrite(path, np.pad(crop, margins, mode="symmetric"))


def wait(window: Any) -> None:
    from gestures import pause

    pause(0.2)
    while window.jobs.busy:
        pause(0.2)


def correction_seconds(user: Any) -> list[float]:
    """From the start of a gesture to a repainted view, for those that changed the picture."""
    from gestures import drag, pause, pixels_of

    times = []
    user.image.actual_size()
    user.image.box.setRange(xRange=(5000, 5400), yRange=(5000, 5300))
    pause(0.5)
    for tool, y in zip(itertools.cycle(("Split", "Join", "Delete")), range(5020, 5280, 22)):
        user.press(tool)
        before = pixels_of(user.image)
        started = time.perf_counter()
        drag(user.image, (5100, y), (5200, y))
        after = pixels_of(user.image)
        if (before != after).any():
            times.append(time.perf_counter() - started)
        pause(0.7)  # the last correction is still being measured
    return times


def main() -> None:
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = os.environ["XDG_CONFIG_HOME"] = folder
        from driver import Driver
        from gestures import drop
        from PySide6.QtWidgets import QApplication

        from kernelscope_app.ui.assembly import build_window

        path = Path(folder) / "large.tif"
        write_field(data, path)
        application = QApplication([])
        window = build_window()
        window.resize(1280, 720)
        window.show()
        user = Driver(window)
        user.switch_to("Objects")
        started = time.perf_counter()
        drop(window, path)
        wait(window)
        took = time.perf_counter() - started
        row("100 megapixels, found and measured", f"{user.file_states[0]} in {took:.0f} s")

        times = correction_seconds(user)
        measured = (
            f"median {statistics.median(times) * 1000:.0f} ms, most {max(times) * 1000:.0f} ms"
        )
        row(f"A correction shows, of {len(times)}", measured)
        wait(window)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        row("Peak memory of the window", f"{peak:.2f} GB")
        window.close_without_asking()
        application.quit()


if __name__ == "__main__":
    main()
