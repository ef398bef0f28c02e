"""Soft cut-outs of generated composites beside pymatting's, and the memory at 12 megapixels."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pymatting
from common import bsds, parser, peak_memory, row, timed
from numpy.typing import NDArray
from PIL import Image

import kernelscope as ks
from kernelscope.segmentation.matte.alpha import solve_alpha
from kernelscope.segmentation.matte.band import band_around
from mattes.composites import Composite, composite

_SIZE = (800, 600)
_WIDTHS = (6, 12, 20)
_LOOSE = {"rtol": 1e-4}  # where our CG stops; pymatting's default is 1e-7
_COMMAND = """
import sys
from kernelscope_app.cli.main import main
assert not main(sys.argv[1:])
"""


def _our_alpha(rgb: NDArray, mask: NDArray, width: int) -> NDArray:
    return solve_alpha(rgb, mask, band_around(mask, width), width)


def _errors(truth: Composite, band: NDArray, alpha: NDArray, colours: NDArray) -> list[float]:
    """In the band: alpha's mean absolute and squared error, and that of the colours shown."""
    wrong = (alpha - truth.alpha)[band]
    colour_errors = np.abs(colours - truth.foreground / 255).mean(axis=2)[band]
    shown = (alpha * truth.alpha)[band]
    return [np.abs(wrong).mean(), np.square(wrong).mean(), np.average(colour_errors, weights=shown)]


def _compare(truth: Composite, width: int) -> list[list[float]]:
    """For us and for pymatting: the errors, then the seconds for alpha and for the whole."""
    mask = truth.alpha > 0.5
    band = band_around(mask, width)
    _, alpha_seconds = timed(_our_alpha, truth.rgb, mask, width)
    rgba, whole_seconds = timed(lambda: ks.cut_out(truth.rgb, mask, matte_width=width))
    errors = _errors(truth, band, alpha=rgba[..., 3] / 255, colours=rgba[..., :3] / 255)
    ours = [*errors, alpha_seconds, whole_seconds]

    image = truth.rgb / 255
    alpha, alpha_seconds = timed(pymatting.estimate_alpha_cf, image, np.where(band, 0.5, mask))
    colours, colour_seconds = timed(pymatting.estimate_foreground_ml, image, alpha)
    theirs = [*_errors(truth, band, alpha, colours), alpha_seconds, alpha_seconds + colour_seconds]
    hard = [*_errors(truth, band, alpha=mask, colours=image), 0, 0]
    trimap = np.where(band, 0.5, mask)
    alpha, seconds = timed(lambda: pymatting.estimate_alpha_cf(image, trimap, cg_kwargs=_LOOSE))
    loose = [*_errors(truth, band, alpha, colours), seconds, seconds + colour_seconds]
    return [ours, theirs, hard, loose]


def _composites(photos: list[NDArray], kind: str, count: int) -> Iterator[tuple[Composite, int]]:
    for index in range(count):
        width = _WIDTHS[index % len(_WIDTHS)]
        front, back = photos[2 * index], photos[2 * index + 1]
        yield composite(front, back, kind=kind, size=_SIZE, softness=width, seed=100 + index), width


def _beside_pymatting(photos: list[NDArray], kind: str, count: int) -> None:
    results = [_compare(truth, width) for truth, width in _composites(photos, kind, count)]
    ours, theirs, hard, loose = np.mean(results, axis=0)
    errors = ("alpha's mean error", "alpha's mean squared error", "the colours' mean error")
    for index, name in enumerate(errors):
        figures = f"{ours[index]:.4f}; pymatting {theirs[index]:.4f}; hard mask {hard[index]:.4f}"
        row(f"{kind.title()}: {name}", figures)
    for index, name in enumerate(("alpha", "alpha and colours"), start=len(errors)):
        ratio = theirs[index] / ours[index]
        figures = f"{ours[index]:.3f} s; pymatting {theirs[index]:.2f} s ({ratio:.1f}×)"
        figures += f", or at our tolerance {loose[index]:.2f} s ({loose[index] / ours[index]:.1f}×)"
        row(f"{kind.title()}: time for {name}", figures)


def _large_photo(photos: list[NDArray]) -> None:
    truth = composite(photos[0], photos[1], kind="fur", size=(4000, 3000), softness=24, seed=100)
    strokes = np.zeros(truth.alpha.shape, np.uint8)
    on_lines = np.arange(len(strokes))[:, None] % 200 < 10
    strokes[on_lines & (truth.alpha == 0)] = 1
    strokes[on_lines & (truth.alpha > 0.999)] = 2
    with tempfile.TemporaryDirectory() as name:
        photo, painted = Path(name, "photo.jpg"), Path(name, "strokes.png")
        Image.fromarray(truth.rgb).save(photo, quality=95)
        Image.fromarray(strokes).save(painted)
        words = ("segment", photo, "--strokes", painted, "-o", name, "--export", "matte")
        memory, seconds = timed(peak_memory, _COMMAND, *words)
    row("`segment --export matte` on 12 megapixels", f"{seconds:.1f} s, {memory:.2f} GB")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--count", type=int, default=6, help="composites of each kind, up to 12")
    options = arguments.parse_args()
    held_out = list(bsds(options.data))[1::2]
    photos = [np.asarray(Image.open(path)) for path, _ in held_out]
    _compare(*next(_composites(photos, "fur", count=1)))  # both compile on their first call
    for kind in ("blur", "fur"):
        _beside_pymatting(photos, kind, options.count)
    _large_photo(photos)


if __name__ == "__main__":
    main()
