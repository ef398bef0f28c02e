"""Our Gaussian process on SIFT descriptors, beside scikit-learn's."""

from pathlib import Path

import numpy as np
from common import parser, row, seconds
from locating import examples
from numpy.typing import NDArray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import roc_auc_score

import kernelscope as ks
from kernelscope.data.boxes import contains
from kernelscope.features.points import whole_points
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.settings import TrainSettings
from kernelscope.localisation.training import train
from kernelscope.numerics.gaussian_process import local_deviations


def sift_sample(data: Path, part: str, detector: Detector, count: int) -> tuple[NDArray, NDArray]:
    """Random SIFT descriptors, and for each a 1 if it lies in a true box, or else a 0."""
    descriptors = []
    in_box = []
    for example in examples(data, part):
        view = detector.framing.view(example.read())
        points = whole_points(view.rgb, view.valid, "sift", detector.framing.object_size)
        places = points.places * np.divide(example.size, view.rgb.shape[1::-1])
        descriptors.append(points.descriptors)
        in_box.append(contains(example.corners(detector.label), places).any(1))
    rows = np.vstack(descriptors).astype(float)
    chosen = np.random.default_rng(0).permutation(len(rows))[:count]
    return rows[chosen], np.concatenate(in_box)[chosen].astype(float)


def regression(data: Path, detector: Detector) -> None:
    x, y = sift_sample(data, "train", detector, count=20_000)
    test_x, test_y = sift_sample(data, "test", detector, count=5000)
    width, noise = (detector.summary()[key] for key in ("width", "noise"))
    kernel = ks.Gaussian(width)
    ours = ks.GaussianProcess(kernel, noise)
    ours.fit(x[:3000], y[:3000])  # to warm up
    peer = GaussianProcessRegressor(RBF(width), alpha=noise, optimizer=None)
    our_time = seconds(ours.fit, x, y)
    peer_time = seconds(peer.fit, x, y - y.mean())
    speedup = peer_time / our_time
    row(
        "Fit on 20,000 points, against scikit-learn",
        f"{our_time:.1f} s against {peer_time:.0f} s: {speedup:.1f}×",
    )

    our_auc = roc_auc_score(test_y, ours.predict(test_x))
    peer_auc = roc_auc_score(test_y, peer.predict(test_x))
    row("Its AUC", f"{our_auc:.5f} against {peer_auc:.5f}")

    queries = test_x[:64]
    exact = peer.predict(queries, return_std=True)[1]
    error = np.abs(ours.predict(queries, return_std=True)[1] - exact).max()
    row("Its standard deviations, largest error", f"{error:.0e}")
    local = local_deviations(x, queries, kernel, noise)
    correlation = np.corrcoef(local, exact)[0, 1]
    measured = f"{np.median(local / exact):.2f}× the exact ones, correlation {correlation:.2f}"
    row("The uncertainty layer's", measured)


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    trained, _ = train(examples(data, "train"), label=None, settings=TrainSettings())
    regression(data, trained)
