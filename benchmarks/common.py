"""What the benchmarks share: the data folder, timing, and the table they print."""

import argparse
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Ends a script by printing its process's peak memory in GB.
PEAK_MEMORY = """
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9)
"""


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    arguments.add_argument("--data", type=Path, default=default, help="the benchmark data folder")
    return arguments


def scoring(data: Path) -> ModuleType:
    """The scoring module that comes with the data."""
    spec = importlib.util.spec_from_file_location("scores", data.parent / "tools" / "scores.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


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
        png = f"{path.stem}.png"
        sparse, detailed, truth = (
            np.atleast_3d(np.asarray(Image.open(data / "scribbles" / name / png)))[..., 0]
            for name in ("strokes", "strokes-detailed", "truth")
        )
        yield path, {"sparse": sparse, "detailed": detailed}, truth


def large_jpeg(data: Path, folder: Path) -> Path:
    """4000×3000: an enlarged photo, with grain so that it decodes no faster than a camera's."""
    photo = Image.open(next(bsds(data))[0]).resize((4000, 3000), Image.Resampling.BICUBIC)
    grain = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 3), dtype=np.int16)
    pixels = (np.asarray(photo) + grain).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(path := folder / "large.jpg", quality=92)
    return path


def seconds(work: Callable[..., object], *arguments: object, repeats: int = 1) -> float:
    """The median time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def row(what: str, measured: str, target: str = "", met: object = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {what} | {measured} | {target} | {verdict} |", flush=True)
