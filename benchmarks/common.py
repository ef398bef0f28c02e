"""What the benchmarks share: the data folder, timing, and the table they print."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Result = TypeVar("Result")

# Ends a script by printing its process's peak memory in GB.
_PRINT_PEAK_MEMORY = """
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9)
"""


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    arguments.add_argument("--data", type=Path, default=default, help="the benchmark data folder")
    return arguments


def bsds(data: Path) -> Iterator[tuple[Path, NDArray]]:
    """Each photo with its segmentations (people, H, W). Even positions are the tuning half."""
    paths = sorted((data / "bsds" / "images").glob("*.jpg"))
    if not paths:
        raise SystemExit(f"No photos in {data / 'bsds' / 'images'}. Name the folder with --data.")
    for path in paths:
        yield path, np.load(data / "bsds" / "truth" / f"{path.stem}.npz")["labels"]


def scribbles(data: Path) -> Iterator[tuple[Path, dict[str, NDArray], NDArray]]:
    """Each photo with its strokes by kind, and its mask. Even positions are the tuning half."""
    for path in sorted((data / "scribbles" / "images").iterdir()):
        name = f"{path.stem}.png"
        strokes = {
            "sparse": _first_channel(data / "scribbles" / "strokes" / name),
            "detailed": _first_channel(data / "scribbles" / "strokes-detailed" / name),
        }
        yield path, strokes, _first_channel(data / "scribbles" / "truth" / name)


def _first_channel(path: Path) -> NDArray:
    return np.atleast_3d(np.asarray(Image.open(path)))[..., 0]


def large_jpeg(data: Path, folder: Path) -> Path:
    """4000×3000: an enlarged photo, with grain so that it decodes no faster than a camera's."""
    photo = Image.open(next(bsds(data))[0]).resize((4000, 3000), Image.Resampling.BICUBIC)
    grain = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 3), dtype=np.int16)
    pixels = (np.asarray(photo) + grain).clip(0, 255).astype(np.uint8)
    path = folder / "large.jpg"
    Image.fromarray(pixels).save(path, quality=92)
    return path


def seconds(work: Callable[..., object], *arguments: object, repeats: int = 1) -> float:
    """The median time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def timed(work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    """The result of one call, and the seconds it took."""
    started = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - started


def peak_memory(script: str, *arguments: str | Path) -> float:
    """Run Python source in a process of its own, and give its peak memory in GB. Linux only."""
    printed = subprocess.check_output(
        [sys.executable, "-c", script + _PRINT_PEAK_MEMORY, *arguments]
    )
    return float(printed.split()[-1])


def row(what: str, measured: str) -> None:
    """Print a line of a Markdown table."""
    print(f"| {what} | {measured} |", flush=True)
