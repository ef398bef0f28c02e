"""Training times, beside those of commit 6c6fd70.

Each side runs `kernelscope train` inside one process of its own, after a run that loads and
compiles the code. For retraining, that first run also caches the features: today's code is given
the boxes less one, and the older code the very boxes that it is then timed on.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from common import parser, row

from boxes.scoring import LEAST_SCORE, Objects, copied, photos, precision_of

ROOT = Path(__file__).resolve().parents[2]
OLD_COMMIT = "6c6fd70"
SOURCES = ("engine", "app", "resources")
BLOOD_CLASSES = ("RBC", "WBC", "Platelet")
WARM_UP_PHOTOS = 3
QUICKLY = ["--most-points", "500", "--width", "0.5", "--noise", "1"]  # of the same features

# Runs under either commit, so it uses only what both offer.
WORKER = """
import json, sys, time
import kernelscope as ks
from kernelscope_app.cli.main import main

job = json.load(sys.stdin)

def train(commands):
    started = time.perf_counter()
    for words in commands:
        if main(["train", *words, "-o", job["detector"]]):
            sys.exit("Training failed.")
    return time.perf_counter() - started

train(job["warm_up"])
seconds = train(job["timed"])
detector = ks.load_detector(job["detector"])
found = [detector.locate(ks.read_image(path)).objects(job["least"]) for path in job["photos"]]
print(json.dumps([seconds, found]))
"""

Words = list[str | Path]


class Run(NamedTuple):
    seconds: float
    found: dict[Path, Objects]


def old_code(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", OLD_COMMIT, *SOURCES], cwd=ROOT)
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def run(code: Path, warm_up: list[Words], timed: list[Words], searched: list[Path]) -> Run:
    paths = os.pathsep.join(str(code / name) for name in SOURCES)
    with tempfile.TemporaryDirectory() as folder:
        job = {
            "warm_up": warm_up,
            "timed": timed,
            "detector": Path(folder, "detector.npz"),
            "photos": searched,
            "least": LEAST_SCORE,
        }
        done = subprocess.run(
            [sys.executable, "-c", WORKER],
            input=json.dumps(job, default=str),
            env=os.environ | {"PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, found = json.loads(done.stdout.splitlines()[-1])
    return Run(seconds, dict(zip(searched, found, strict=True)))


def speed_row(what: str, ours: Run, theirs: Run) -> None:
    speedup = theirs.seconds / ours.seconds
    measured = f"{ours.seconds:.1f} s against {theirs.seconds:.1f} s: {speedup:.1f}×"
    row(what, measured)


def remove_first_box(annotation: Path) -> None:
    tree = ElementTree.parse(annotation)
    tree.getroot().remove(tree.findall("object")[0])
    tree.write(annotation)


def retraining(data: Path, old: Path, temporary: Path) -> None:
    folder = data / "boxes" / "blood" / "train"
    uncorrected = copied(photos(folder), temporary / "uncorrected")
    remove_first_box(photos(uncorrected)[0].with_suffix(".xml"))
    all_classes = ["--features", "deep", "--all-classes"]
    ours = run(ROOT, [[uncorrected, *all_classes]], [[folder, *all_classes]], searched=[])
    each: list[Words] = [[folder, "--features", "deep", "--label", name] for name in BLOOD_CLASSES]
    theirs = run(old, [[*words, *QUICKLY] for words in each], each, searched=[])
    speed_row("Retraining on blood after a correction, all classes", ours, theirs)


def sift(data: Path, old: Path, temporary: Path) -> None:
    folder = data / "objects" / "train"
    few = copied(photos(folder)[:WARM_UP_PHOTOS], temporary / "few")
    tests = photos(data / "objects" / "test")
    ours, theirs = (run(code, [[few]], [[folder]], searched=tests) for code in (ROOT, old))
    what = f"Training on {len(photos(folder))} pedestrian photos, SIFT"
    speed_row(what, ours, theirs)
    our_score, their_score = (precision_of(each.found, "person") for each in (ours, theirs))
    row("Its average precision", f"{our_score:.3f} against {their_score:.3f}")


def main() -> None:
    parts = {part.__name__: part for part in (retraining, sift)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        old = old_code(Path(temporary, "old"))
        for name in options.only:
            parts[name](options.data, old, Path(temporary))


if __name__ == "__main__":
    main()
