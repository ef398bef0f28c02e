"""Quality, time and memory of segmentation, beside scikit-learn and scikit-image."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import bsds, large_jpeg, parser, peak_memory, row, seconds
from numpy.typing import NDArray
from PIL import Image
from scores import region_scores
from skimage.segmentation import felzenszwalb
from sklearn.cluster import spectral_clustering
from sklearn.feature_extraction.image import img_to_graph

import kernelscope as ks
from kernelscope.features.dinov2_weights import find_weights
from kernelscope_resources import SAMPLES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import UNTIL_IDLE

SEGMENT_SCRIPT = "import sys, kernelscope as ks\nks.segment(ks.read_image(sys.argv[1])).labels"


def ours(path: Path, features: str = "colour") -> NDArray:
    return ks.segment(ks.read_image(path), features=features).labels


def deep(path: Path) -> NDArray:
    return ours(path, features="deep")


def scikit_learn(path: Path) -> NDArray:
    """The grey grid graph of scikit-learn's own image example."""
    grey = np.asarray(Image.open(path).convert("L")) / 255
    graph = img_to_graph(grey)
    graph.data = np.exp(-graph.data / graph.data.std()) + 1e-6
    with warnings.catch_warnings(action="ignore"):
        labels = spectral_clustering(graph, n_clusters=8, eigen_solver="amg", random_state=0)
    return np.reshape(labels, grey.shape)


def scikit_image(path: Path) -> NDArray:
    return felzenszwalb(np.asarray(Image.open(path)), scale=600, sigma=0.8, min_size=1000)


def first_launch(path: Path, home: str) -> None:
    """Open a photo in the window, with an empty compile cache, and wait for its regions."""
    fresh = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), home)
    env = os.environ | fresh | {"QT_QPA_PLATFORM": "offscreen"}
    printed = subprocess.check_output([sys.executable, "-c", UNTIL_IDLE, path], env=env, text=True)
    assert printed.endswith("regions\n")


def quality(data: Path) -> None:
    photos = list(bsds(data))
    methods: dict[str, Callable[[Path], NDArray]] = {
        "colour": ours,
        "deep": deep,
        "Felzenszwalb": scikit_image,
    }
    for name, method in methods.items():
        scores = [region_scores(method(path), truths) for path, truths in photos]
        rand, variation, covering = np.mean(scores, axis=0)
        tuning_half = np.mean([score.covering for score in scores[::2]])
        other_half = np.mean([score.covering for score in scores[1::2]])
        measured = (
            f"{covering:.3f} (tuning half {tuning_half:.3f}, other half {other_half:.3f}); "
            f"Rand {rand:.3f}, variation {variation:.2f}"
        )
        row(f"Covering, {name}", measured)


def median_seconds(method: Callable[[Path], NDArray], paths: list[Path]) -> float:
    return float(np.median([seconds(method, path) for path in paths]))


def photo_speed(paths: list[Path]) -> float:
    """Return scikit-learn's time for a photo, which the other times are set against."""
    # Warm up. The deep features get another photo, since they are cached.
    scikit_learn(paths[0])
    ours(paths[0])
    deep(SAMPLES["Coffee"])
    colour_time = median_seconds(ours, paths)
    deep_time = median_seconds(deep, paths)
    peer_time = median_seconds(scikit_learn, paths)
    row(
        "481×321 photo, file to labels",
        f"{colour_time:.2f} s against {peer_time:.2f} s: {colour_time / peer_time:.2f}×",
    )
    row("The same with deep features", f"{deep_time:.2f} s: {deep_time / peer_time:.2f}×")
    return peer_time


def launch_speed(path: Path, folder: str, peer_time: float) -> None:
    taken = seconds(first_launch, path, folder)
    row(
        "First-ever launch of the window, to the regions",
        f"{taken:.1f} s: {taken / peer_time:.1f}×",
    )


def large_photo_cost(path: Path, peer_time: float) -> None:
    ours(path)  # to warm up
    taken = seconds(ours, path, repeats=3)
    peak_gb = peak_memory(SEGMENT_SCRIPT, path)
    row("12-megapixel JPEG", f"{taken:.2f} s: {taken / peer_time:.2f}×")
    row("Its peak memory, whole process", f"{peak_gb:.2f} GB")


def speed(data: Path) -> None:
    paths = [path for path, _ in bsds(data)][::5]
    peer_time = photo_speed(paths)
    with tempfile.TemporaryDirectory() as folder:
        launch_speed(paths[0], folder, peer_time)
        large_photo_cost(large_jpeg(data, Path(folder)), peer_time)


def main(data: Path) -> None:
    model = str(find_weights())
    with tempfile.TemporaryDirectory() as cache:  # so that no features are kept from before
        os.environ.update(KERNELSCOPE_MODEL=model, XDG_CACHE_HOME=cache)
        speed(data)
        quality(data)


if __name__ == "__main__":
    main(parser(__doc__).parse_args().data)
