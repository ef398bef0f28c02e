"""Quality, time and memory of segmentation, beside scikit-learn and scikit-image."""

import os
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
from kernelscope.features.dinov2_weights import find_weights
from kernelscope_resources import SAMPLES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import UNTIL_IDLE

PEAK = "import sys, kernelscope as ks\nks.segment(ks.read_image(sys.argv[1])).labels" + PEAK_MEMORY


def ours(path: Path, features: str = "colour") -> NDArray:
    return ks.segment(ks.read_image(path), features=features).labels


def deep(path: Path) -> NDArray:
    return ours(path, "deep")


def scikit_learn(path: Path) -> NDArray:
    """The grey grid graph of scikit-learn's own image example."""
    grey = np.asarray(Image.open(path).convert("L")) / 255
    graph = img_to_graph(grey)
    graph.data = np.exp(-graph.data / graph.data.std()) + 1e-6
    with warnings.catch_warnings(action="ignore"):
        labels = spectral_clustering(graph, n_clusters=8, eigen_solver="amg", random_state=0)
    return np.reshape(labels, grey.shape)


def first_launch(path: Path, home: str) -> None:
    """With an empty compile cache."""
    fresh = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), home)
    env = os.environ | fresh | {"QT_QPA_PLATFORM": "offscreen"}
    said = subprocess.check_output([sys.executable, "-c", UNTIL_IDLE, path], env=env, text=True)
    assert said.endswith("regions\n")


def quality(data: Path) -> None:
    score, photos = scoring(data).region_scores, list(bsds(data))
    methods = {
        "colour": ours,
        "deep": deep,
        "Felzenszwalb": lambda path: felzenszwalb(np.asarray(Image.open(path)), 600, 0.8, 1000),
    }
    for name, method in methods.items():
        scores = np.array([score(method(path), truths) for path, truths in photos])
        rand, variation, covering = scores.mean(0)
        measured = (
            f"{covering:.3f} (tuning half {scores[::2, 2].mean():.3f}, other half "
            f"{scores[1::2, 2].mean():.3f}); Rand {rand:.3f}, variation {variation:.2f}"
        )
        goal = {"colour": 0.55, "deep": 0.6}.get(name)
        row(f"Covering, {name}", measured, *((f"≥ {goal}", covering >= goal) if goal else ()))


def speed(data: Path) -> None:
    paths = [path for path, _ in bsds(data)][::5]
    scikit_learn(paths[0]), ours(paths[0]), deep(SAMPLES["Coffee"])
    mine, learned, peer = (
        float(np.median([seconds(method, path) for path in paths]))
        for method in (ours, deep, scikit_learn)
    )
    measured = f"{mine:.2f} s against {peer:.2f} s: {mine / peer:.2f}×"
    row("481×321 photo, file to labels", measured, "≤ 0.5×", mine <= peer / 2)
    measured = f"{learned:.2f} s: {learned / peer:.2f}×"
    row("The same with deep features", measured, "≤ 1×", learned <= peer)
    with tempfile.TemporaryDirectory() as folder:
        time = seconds(first_launch, paths[0], folder)
        measured = f"{time:.1f} s: {time / peer:.1f}×"
        row("First-ever launch of the window, to the regions", measured, "≤ 10×", time <= 10 * peer)
        large = large_jpeg(data, Path(folder))
        ours(large)
        time = seconds(ours, large, repeats=3)
        peak = float(subprocess.check_output([sys.executable, "-c", PEAK, large]))
    row("12-megapixel JPEG", f"{time:.2f} s: {time / peer:.2f}×", "≤ 3×", time <= 3 * peer)
    row("Its peak memory, whole process", f"{peak:.2f} GB", "≤ 1.2 GB", peak <= 1.2)


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    model = str(find_weights())
    with tempfile.TemporaryDirectory() as cache:  # so that no features are kept from before
        os.environ |= {"KERNELSCOPE_MODEL": model, "XDG_CACHE_HOME": cache}
        speed(folder)
        quality(folder)
