"""Quality, time and memory of segmentation, beside scikit-learn and scikit-image."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import PEAK_MEMORY, bsds, large_jpeg, parser, row, scoring, seconds
from numpy.typing import NDArray
from PIL import Image
from skimage.segmentation import felzenszwalb
from sklearn.cluster import spectral_clustering
from sklearn.feature_extraction.image import img_to_graph

import kernelscope as ks

PEAK = "import sys, kernelscope as ks\nks.segment(ks.read_image(sys.argv[1])).labels" + PEAK_MEMORY


def ours(path: Path) -> NDArray:
    return ks.segment(ks.read_image(path)).labels


def scikit_learn(path: Path) -> NDArray:
    """The grey grid graph of scikit-learn's own image example."""
    grey = np.asarray(Image.open(path).convert("L")) / 255
    graph = img_to_graph(grey)
    graph.data = np.exp(-graph.data / graph.data.std()) + 1e-6
    with warnings.catch_warnings(action="ignore"):
        labels = spectral_clustering(graph, n_clusters=8, eigen_solver="amg", random_state=0)
    return np.reshape(labels, grey.shape)


def quality(data: Path) -> None:
    score, photos = scoring(data).region_scores, list(bsds(data))
    methods = {
        "Kernelscope": ours,
        "Felzenszwalb": lambda path: felzenszwalb(np.asarray(Image.open(path)), 600, 0.8, 1000),
    }
    for name, method in methods.items():
        scores = np.array([score(method(path), truths) for path, truths in photos])
        rand, variation, covering = scores.mean(0)
        measured = (
            f"{covering:.3f} (tuning half {scores[::2, 2].mean():.3f}, other half "
            f"{scores[1::2, 2].mean():.3f}); Rand {rand:.3f}, variation {variation:.2f}"
        )
        target = ("≥ 0.51", covering >= 0.51) if method is ours else ("", None)
        row(f"Covering, {name}", measured, *target)


def speed(data: Path) -> None:
    paths = [path for path, _ in bsds(data)][::5]
    scikit_learn(paths[0]), ours(paths[0])
    mine, peer = (
        float(np.median([seconds(method, path) for path in paths]))
        for method in (ours, scikit_learn)
    )
    measured = f"{mine:.2f} s against {peer:.2f} s: {mine / peer:.2f}×"
    row("481×321 photo, file to labels", measured, "≤ 0.5×", mine <= peer / 2)
    with tempfile.TemporaryDirectory() as folder:
        large = large_jpeg(data, Path(folder))
        ours(large)
        time = seconds(ours, large, repeats=3)
        peak = float(subprocess.check_output([sys.executable, "-c", PEAK, large]))
    row("12-megapixel JPEG", f"{time:.2f} s: {time / peer:.2f}×", "≤ 3×", time <= 3 * peer)
    row("Its peak memory, whole process", f"{peak:.2f} GB", "≤ 1.2 GB", peak <= 1.2)


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    quality(folder)
    speed(folder)
