"""A batch of 500 photos on one core and on two, and its memory beside a batch of 50. Linux only."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from common import bsds, parser, row

POLL_SECONDS = 0.2


class Cost(NamedTuple):
    seconds: float
    peak_gb: float  # of all the batch's processes together


def run(photos: list[Path], count: int, cores: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}.jpg").symlink_to(photos[number % len(photos)].resolve())
        core_ids = sorted(os.sched_getaffinity(0))[:cores]
        call = ["taskset", "-c", ",".join(map(str, core_ids))]
        call += [sys.executable, "-m", "kernelscope_app", "segment", folder]
        call += ["-o", f"{folder}/out", "--table", f"{folder}/all.csv"]
        peak_bytes = 0
        started = time.perf_counter()
        batch = psutil.Popen(call, stdout=subprocess.DEVNULL)
        while batch.poll() is None:
            with contextlib.suppress(psutil.Error):  # a process may end while it is measured
                processes = [batch, *batch.children(recursive=True)]
                used_bytes = sum(process.memory_info().rss for process in processes)
                peak_bytes = max(peak_bytes, used_bytes)
            time.sleep(POLL_SECONDS)
        assert batch.returncode == 0
        return Cost(seconds=time.perf_counter() - started, peak_gb=peak_bytes / 1e9)


def main(data: Path) -> None:
    photos = [path for path, _ in bsds(data)]
    small = run(photos, count=50, cores=2)
    large = run(photos, count=500, cores=2)
    serial = run(photos, count=500, cores=1)
    speedup = serial.seconds / large.seconds
    row(
        "500 photos, two cores against one",
        f"{large.seconds:.0f} s against {serial.seconds:.0f} s: {speedup:.2f}×",
    )
    growth = large.peak_gb / small.peak_gb
    row(
        "Peak memory of all processes, 500 photos against 50",
        f"{large.peak_gb:.2f} GB against {small.peak_gb:.2f} GB: {growth:.2f}×",
    )


if __name__ == "__main__":
    main(parser(__doc__).parse_args().data)
