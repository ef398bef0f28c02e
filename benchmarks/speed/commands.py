"""Commands as whole processes: one against a scikit-image script, and two at once."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import bsds, parser, row, seconds
from sklearn.datasets import load_digits

Command = list[str | Path]

KERNELSCOPE = Path(sys.executable).with_name("kernelscope")
FELZENSZWALB = """
import sys
import numpy as np
from PIL import Image
from skimage.segmentation import felzenszwalb
felzenszwalb(np.asarray(Image.open(sys.argv[1])), scale=600, sigma=0.8, min_size=1000)
"""


def at_once(*commands: Command) -> None:
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    statuses = [process.wait() for process in processes]
    assert not any(statuses)


def in_turn(*commands: Command) -> None:
    for command in commands:
        at_once(command)


def medians(first: Callable[[], None], second: Callable[[], None], runs: int) -> list[float]:
    """The two alternate, so that a change in the machine's load falls on both."""
    times = [(seconds(first), seconds(second)) for _ in range(runs)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def one_photo(photo: Path, folder: Path) -> None:
    ours: Command = [KERNELSCOPE, "segment", photo, "-o", folder]
    peer: Command = [sys.executable, "-c", FELZENSZWALB, photo]
    at_once(ours, peer)  # to warm up
    our_time, peer_time = medians(lambda: at_once(ours), lambda: at_once(peer), runs=7)
    row(
        "`kernelscope segment` on a photo, against a Felzenszwalb script",
        f"{our_time:.2f} s against {peer_time:.2f} s: {our_time / peer_time:.2f}× its time",
    )


def two_at_once(name: str, command: Command, outputs: list[Path], runs: int) -> None:
    pair: list[Command] = [[KERNELSCOPE, *command, "-o", output] for output in outputs]
    at_once(pair[0])  # to warm up
    together, apart = medians(lambda: at_once(*pair), lambda: in_turn(*pair), runs=runs)
    row(
        f"Two of {name} at once, against one after the other",
        f"{together:.1f} s against {apart:.1f} s: {together / apart:.2f}× the time",
    )


def main(data: Path, folder: Path, runs: int) -> None:
    # Both sides keep their bytecode, as installed packages do.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    photo, _ = next(bsds(data))
    one_photo(photo, folder / "photo")

    digits = folder / "digits.csv"
    load_digits(as_frame=True).frame.to_csv(digits, index=False)
    field = min((data / "nuclei" / "crowded" / "images").iterdir())
    cases: list[tuple[str, Command, str]] = [
        ("`segment`", ["segment", photo], ""),
        ("`segment --graph pixels`", ["segment", photo, "--graph", "pixels"], ""),
        ("`objects`", ["objects", field], ""),
        ("`learn`", ["learn", digits, "--label", "target", "--method", "sigml"], ".npz"),
        ("`embed`", ["embed", digits, "--label", "target"], ".csv"),
    ]
    for name, command, suffix in cases:
        outputs = [folder / f"{command[0]}-{copy}{suffix}" for copy in (1, 2)]
        two_at_once(name, command, outputs, runs)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--runs", type=int, default=1, help="of each pair of commands")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.data, Path(scratch), options.runs)
