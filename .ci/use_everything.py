"""Run the window and every command of an installed Kernelscope. See check-install."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

import kernelscope
from kernelscope_resources import ICON, SAMPLES


def block_caches(package: Path) -> None:
    """A file in the place of each cache folder stops even root from writing there."""
    for folder in {path.parent for path in package.rglob("*.py")}:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()


def write_volume(path: Path) -> Path:
    """Two balls. Finding them takes the bundled network for volumes."""
    z, y, x = np.mgrid[:16, :40, :80]
    balls = np.hypot(2 * (z - 8), np.hypot(x % 40 - 20, y - 20)) < 10
    voxels = np.random.default_rng(0).normal(20 + 100 * balls, 5).astype(np.float32)
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 1}
    tifffile.imwrite(path, voxels, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def run_commands(work: Path) -> int:
    """Run each command, and return how many calls there were."""
    from scenes import streets

    from kernelscope_app.cli.main import COMMANDS

    photo = SAMPLES["Coins"]
    table = SAMPLES["Iris"]
    folder = streets(work / "streets", [0, 1])
    calls: list[list] = [
        ["segment", photo, "-o", "out"],
        ["objects", SAMPLES["Nuclei"], "-o", "out", "--export", "all"],
        ["objects", write_volume(work / "stack.tif"), "-o", "3d", "--export", "all"],
        ["inspect", "3d/stack.objects.ome.zarr"],
        ["train", folder, "-o", "detector.npz", "--all-classes"],
        ["locate", "detector.npz", folder, "--counts", "n.csv", "--yolo", "yolo", "--voc", "voc"],
        ["learn", table, "-o", "metric.npz", "--method", "igml"],
        ["transform", "metric.npz", table, "-o", "rows.csv"],
        ["embed", table, "-o", "map.csv", "--method", "eigenmaps", "--plot", "map.pdf"],
        ["describe", "out", "-o", "nuclei.parquet", "--describe", "colour"],
        ["classify", table, "-o", "classes.csv", "--save-model", "classifier.npz"],
        ["similar", table, "--like", "1", "-o", "similar.csv"],
        ["inspect", photo],
        ["lab", "--count", "1000", "--methods", "direct", "--solver-points", "500"],
        ["model"],
        ["samples", "tour"],
        ["desktop"],
    ]
    assert {call[0] for call in calls} >= set(COMMANDS)
    program = Path(sys.executable).with_name("kernelscope")
    env = os.environ | {"XDG_DATA_HOME": str(work), "NUMBA_CACHE_DIR": str(work / "numba")}
    for call in [["--version"], *calls]:
        subprocess.run([program, *call], cwd=work, env=env, check=True, stdout=subprocess.DEVNULL)
    return len(calls)


def run_window_unable_to_write(work: Path) -> None:
    """Segment a photo in the window, with no home folder and no place for compiled code."""
    from scenes import UNTIL_IDLE

    package = Path(kernelscope.__file__).parent
    block_caches(package)
    plain_file = work / "plain-file"  # no folder can be made under it
    plain_file.touch()
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_"))
    }
    env |= {"HOME": str(plain_file / "home"), "QT_QPA_PLATFORM": "offscreen"}
    call = [sys.executable, "-c", UNTIL_IDLE, SAMPLES["Coins"]]
    run = subprocess.run(call, cwd=work, env=env, capture_output=True, text=True, timeout=180)
    for blocker in package.rglob("__pycache__"):
        blocker.unlink()
    assert run.returncode == 0, run
    assert run.stdout.endswith(" regions\n"), run


def main(tests: str, work: Path) -> None:
    sys.path.append(tests)  # for `scenes`
    assert Path(kernelscope.__file__).is_relative_to(sys.prefix)
    assert ICON.exists()
    assert all(path.exists() for path in SAMPLES.values())
    command_count = run_commands(work)
    run_window_unable_to_write(work)
    print(f"The installed package ran its window and {command_count} commands.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        main(sys.argv[1], Path(home))
