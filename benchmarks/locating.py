"""Quality, time and memory of detectors of pedestrians."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from common import bsds, parser, peak_memory, row, seconds, timed

import kernelscope as ks
from kernelscope.data.boxes import Example
from kernelscope.io.annotations.examples import read_examples
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.evaluation import evaluate
from kernelscope.localisation.settings import DEFAULT_THRESHOLD, TrainSettings
from kernelscope.localisation.training import train

# Model-labelled from the photos: those that show people, or statues of them.
WITH_PEOPLE = {
    *("21077", "65033", "89072", "101085", "119082", "145086", "156065"),
    *("216081", "220075", "271035", "299086", "302008", "376043"),
}
COMMAND_SCRIPT = "import sys\nfrom kernelscope_app.cli.main import main\nmain(sys.argv[1:])\n"

FEW_IMAGES = 3
SCORE_TITLES = {
    "auc": "point AUC",
    "hit_rate": "best box's centre in a true box",
    "centroid_hit_rate": "centroid in a true box",
    "box_hit_rate": "best box at IoU ≥ 0.5",
    "average_precision": "average precision",
}


def examples(data: Path, part: str) -> list[Example]:
    by_path, _ = read_examples(data / "objects" / part)
    return list(by_path.values())


def trained(data: Path, features: str, path: Path) -> Detector:
    """Train by the command, in a process of its own, and report its peak memory."""
    words = ["train", str(data / "objects" / "train"), "-o", str(path), "--features", features]
    peak_gb, taken = timed(peak_memory, COMMAND_SCRIPT, *words)
    detector = ks.load_detector(path)
    summary = detector.summary()
    what = f"{features}: training on {summary['points']:,} points"
    measured = f"{peak_gb:.2f} GB, {taken:.0f} s, {summary['iterations']} CG steps"
    row(what, measured)
    return detector


def title(detector: Detector) -> str:
    return f"{detector.features}, {detector.facts['images']} images"


def quality(data: Path, detector: Detector) -> None:
    pairs = [(example, detector.locate(example.read())) for example in examples(data, "test")]
    scores = evaluate(pairs, detector.label).summary(DEFAULT_THRESHOLD)
    for key, what in SCORE_TITLES.items():
        score = scores[key]
        row(f"{title(detector)}: {what}", f"{score:.3f}")


def false_boxes(data: Path, detector: Detector) -> None:
    photos = [path for path, _ in bsds(data) if path.stem not in WITH_PEOPLE]
    mean = np.mean([len(detector.locate(ks.read_image(path)).objects()) for path in photos])
    what = f"{title(detector)}: false boxes on {len(photos)} photos without people"
    measured = f"{mean:.2f} each"
    row(what, measured)


def locating_time(data: Path, detector: Detector) -> None:
    images = [example.read() for example in examples(data, "test")]
    greys = [cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY) for image in images]
    sift = cv2.SIFT.create()
    our_time = float(np.median([seconds(detector.locate, image) for image in images]))
    peer_time = float(np.median([seconds(sift.detectAndCompute, grey, None) for grey in greys]))
    ratio = our_time / peer_time
    row(
        "Locating, against OpenCV's SIFT alone",
        f"{our_time:.3f} s against {peer_time:.3f} s: {ratio:.1f}×",
    )


def sift_detector(data: Path, folder: Path) -> None:
    detector = trained(data, "sift", folder / "sift.npz")
    quality(data, detector)
    false_boxes(data, detector)
    locating_time(data, detector)


def deep_detectors(data: Path, folder: Path) -> None:
    few = examples(data, "train")[:FEW_IMAGES]
    detector, _ = train(few, label=None, settings=TrainSettings(features="deep"))
    quality(data, detector)
    false_boxes(data, detector)

    detector = trained(data, "deep", folder / "deep.npz")
    quality(data, detector)
    false_boxes(data, detector)


def main(data: Path, parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if "sift" in parts:
            sift_detector(data, Path(folder))
        if "deep" in parts:
            deep_detectors(data, Path(folder))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["sift", "deep"])
    options = arguments.parse_args()
    main(options.data, [options.only] if options.only else ["sift", "deep"])
