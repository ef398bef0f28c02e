"""Quality, time and memory of the detector, and of its Gaussian process beside scikit-learn's."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from common import PEAK_MEMORY, bsds, parser, row, seconds
from numpy.typing import NDArray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import roc_auc_score

import kernelscope as ks
from kernelscope.data.boxes import Example, contains
from kernelscope.features.points import feature_points
from kernelscope.io.annotations.examples import read_examples
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.evaluation import evaluate
from kernelscope.localisation.settings import DEFAULT_THRESHOLD, TrainSettings
from kernelscope.localisation.training import train
from kernelscope.numerics.gaussian_process import local_deviations

# Model-labelled from the photos: those that show people, or statues of them.
WITH_PEOPLE = {
    *("21077", "65033", "89072", "101085", "119082", "145086", "156065"),
    *("216081", "220075", "271035", "299086", "302008", "376043"),
}
TRAIN = "import sys\nfrom kernelscope_app.cli.main import main\nmain(sys.argv[1:])\n" + PEAK_MEMORY


def examples(data: Path, part: str) -> list[Example]:
    return list(read_examples(data / "objects" / part)[0].values())


def trained(data: Path, features: str, path: Path) -> Detector:
    """By the command, in a process of its own, for its peak memory."""
    words = ["train", str(data / "objects" / "train"), "-o", str(path), "--features", features]
    started = time.perf_counter()
    peak = float(subprocess.check_output([sys.executable, "-c", TRAIN, *words]).split()[-1])
    took, detector = time.perf_counter() - started, ks.load_detector(path)
    measured = f"{peak:.2f} GB, {took:.0f} s, {detector.facts['iterations']} CG steps"
    target = ("≤ 1 GB", peak <= 1) if features == "sift" else ()
    row(f"{features}: training on {len(detector.weights):,} points", measured, *target)
    return detector


def quality(data: Path, detector: Detector) -> None:
    name = f"{detector.features}, {detector.facts['images']} images"
    pairs = [(example, detector.locate(example.read())) for example in examples(data, "test")]
    found = evaluate(pairs, detector.label).summary(DEFAULT_THRESHOLD)
    photos = [path for path, _ in bsds(data) if path.stem not in WITH_PEOPLE]
    found["false"] = np.mean([len(detector.locate(ks.read_image(p)).objects()) for p in photos])
    sift, full = detector.features == "sift", detector.facts["images"] > 3
    for key, what, goal in (
        ("auc", "point AUC", 0.67 * sift),
        ("hit_rate", "best box's centre in a true box", 0.9 * sift),
        ("centroid_hit_rate", "centroid in a true box", 0),
        ("box_hit_rate", "best box at IoU ≥ 0.5", 0.85 * (not sift)),
        ("average_precision", "average precision", 0.7 * (full and not sift)),
    ):
        target = (f"≥ {goal:g}", found[key] >= goal) if goal else ()
        row(f"{name}: {what}", f"{found[key]:.3f}", *target)
    goal = 0.5 if sift else 0.1
    target = (f"≤ {goal:g}", found["false"] <= goal) if full else ()
    row(
        f"{name}: false boxes on {len(photos)} photos without people",
        f"{found['false']:.2f} each",
        *target,
    )


def locating_time(data: Path, detector: Detector) -> None:
    images, sift = [example.read() for example in examples(data, "test")], cv2.SIFT.create()
    greys = [cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY) for image in images]
    ours = float(np.median([seconds(detector.locate, image) for image in images]))
    peer = float(np.median([seconds(sift.detectAndCompute, grey, None) for grey in greys]))
    measured = f"{ours:.3f} s against {peer:.3f} s: {ours / peer:.1f}×"
    row("Locating, against OpenCV's SIFT alone", measured, "≤ 10×", ours <= 10 * peer)


def _points(data: Path, part: str, detector: Detector) -> tuple[NDArray, NDArray]:
    found = [(e, feature_points(e.read(), "sift", detector.framing)) for e in examples(data, part)]
    inside = [contains(e.corners(detector.label), points.places).any(1) for e, points in found]
    rows = np.vstack([points.descriptors for _, points in found]).astype(float)
    chosen = np.random.default_rng(0).permutation(len(rows))[:20_000]
    return rows[chosen], np.concatenate(inside)[chosen].astype(float)


def regression(data: Path, detector: Detector) -> None:
    (x, y), (tests, truth) = (_points(data, part, detector) for part in ("train", "test"))
    tests, truth, kernel = tests[:5000], truth[:5000], ks.Gaussian(detector.width)
    ours = ks.GaussianProcess(kernel, detector.noise).fit(x[:3000], y[:3000])
    peer = GaussianProcessRegressor(RBF(detector.width), alpha=detector.noise, optimizer=None)
    mine, theirs = seconds(ours.fit, x, y), seconds(peer.fit, x, y - y.mean())
    measured = f"{mine:.1f} s against {theirs:.0f} s: {theirs / mine:.1f}×"
    row("Fit on 20,000 points, against scikit-learn", measured, "≥ 8×", theirs >= 8 * mine)
    a, b = (roc_auc_score(truth, model.predict(tests)) for model in (ours, peer))
    row("Its AUC", f"{a:.5f} against {b:.5f}", "within 0.002", abs(a - b) <= 0.002)
    few = tests[:64]
    exact = peer.predict(few, return_std=True)[1]
    error = np.abs(ours.predict(few, return_std=True)[1] - exact).max()
    local = local_deviations(x, few, kernel, detector.noise)
    row("Its standard deviations, largest error", f"{error:.0e}")
    measured = f"{np.median(local / exact):.2f}× the exact ones, correlation "
    row("The uncertainty layer's", measured + f"{np.corrcoef(local, exact)[0, 1]:.2f}")


def main(data: Path, parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if "sift" in parts:
            quality(data, detector := trained(data, "sift", Path(folder, "sift.npz")))
            locating_time(data, detector)
            regression(data, detector)
        if "deep" in parts:
            quality(data, train(examples(data, "train")[:3], None, TrainSettings("deep"))[0])
            quality(data, trained(data, "deep", Path(folder, "deep.npz")))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["sift", "deep"])
    options = arguments.parse_args()
    main(options.data, [options.only] if options.only else ["sift", "deep"])
