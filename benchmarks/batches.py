"""A batch of 500 photos on one core and on two, and its memory beside a batch of 50. Linux only."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from common import bsds, parser, row


def run(photos: list[Path], count: int, cores: int) -> tuple[float, float]:
    """Seconds, and the peak of all its processes' memory together, in GB."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}.jpg").symlink_to(photos[number % len(photos)].resolve())
        pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
        call = [sys.executable, "-m", "kernelscope_app", "segment", folder, "-o", f"{folder}/out"]
        started, peak = time.perf_counter(), 0
        batch = psutil.Popen(
            [*pinned, *call, "--table", f"{folder}/all.csv"], stdout=subprocess.DEVNULL
        )
        while batch.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [batch, *batch.children(True)]))
            time.sleep(0.2)
        assert batch.returncode == 0
        return time.perf_counter() - started, peak / 1e9


if __name__ == "__main__":
    paths = [path for path, _ in bsds(parser(__doc__).parse_args().data)]
    (_, few), (two, many), (one, _) = (run(paths, *case) for case in ((50, 2), (500, 2), (500, 1)))
    measured = f"{two:.0f} s against {one:.0f} s: {one / two:.2f}×"
    row("500 photos, two cores against one", measured, "≥ 1.6×", one >= 1.6 * two)
    measured = f"{many:.2f} GB against {few:.2f} GB: {many / few:.2f}×"
    row(
        "Peak memory of all processes, 500 photos against 50", measured, "≤ 1.2×", many <= 1.2 * few
    )
