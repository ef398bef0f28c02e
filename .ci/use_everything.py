"""Run the window and every command of an installed Kernelscope. See check-install."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import kernelscope
from kernelscope_resources import ICON, SAMPLES


def block_caches(package: Path) -> None:
    """A file in the place of each cache folder stops even root from writing there."""
    for folder in {path.parent for path in package.rglob("*.py")}:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()


def main(tests: str, work: Path) -> None:
    sys.path.append(tests)
    from scenes import UNTIL_IDLE, streets

    from kernelscope_app.cli.main import COMMANDS

    assert Path(kernelscope.__file__).is_relative_to(sys.prefix) and ICON.exists()
    assert all(path.exists() for path in SAMPLES.values())
    photo, table, folder = SAMPLES["Coins"], SAMPLES["Iris"], streets(work / "streets", [0, 1])
    calls: list[list] = [
        ["--version"],
        ["segment", photo, "-o", "out"],
        ["train", folder, "-o", "detector.npz"],
        ["locate", "detector.npz", folder],
        ["learn", table, "-o", "metric.npz", "--method", "igml"],
        ["transform", "metric.npz", table, "-o", "rows.csv"],
        ["embed", table, "-o", "map.csv", "--method", "eigenmaps"],
        ["inspect", photo],
        ["lab", "--count", "1000", "--methods", "direct", "--solver-points", "500"],
        ["model"],
        ["desktop"],
    ]
    assert {call[0] for call in calls} >= set(COMMANDS)
    env = os.environ | {"XDG_DATA_HOME": str(work), "NUMBA_CACHE_DIR": str(work / "numba")}
    for call in calls:
        program = Path(sys.executable).with_name("kernelscope")
        subprocess.run([program, *call], cwd=work, env=env, check=True, stdout=subprocess.DEVNULL)
    block_caches(package := Path(kernelscope.__file__).parent)
    (wall := work / "wall").touch()
    env = {name: value for name, value in env.items() if not name.startswith(("XDG_", "NUMBA_"))}
    env |= {"HOME": str(wall / "home"), "QT_QPA_PLATFORM": "offscreen"}
    call = [sys.executable, "-c", UNTIL_IDLE, photo]
    run = subprocess.run(call, cwd=work, env=env, capture_output=True, text=True, timeout=180)
    for blocker in package.rglob("__pycache__"):
        blocker.unlink()
    assert run.returncode == 0 and run.stdout.endswith(" regions\n"), run
    print(f"The installed package ran its window and {len(calls) - 1} commands.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        main(sys.argv[1], Path(home))
