"""Finding objects in five looks of micrograph, beside Otsu's threshold and a watershed."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from common import parser, row, seconds, timed
from numpy.typing import NDArray
from scores import Matches, object_matches
from skimage.measure import regionprops_table
from watershed import in_plane

import kernelscope as ks

LOOKS = ("crowded", "mixed", "histology", "tissue", "phase")
FLUORESCENT = ("crowded", "mixed")
NOT_NUCLEI = ("phase",)  # the untaught network is not meant for these
FIELD_SHAPE = (520, 696)
PROPERTIES = (
    *("label", "centroid", "bbox", "area", "perimeter", "axis_major_length", "axis_minor_length"),
    *("feret_diameter_max", "eccentricity", "solidity"),
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
)

Finder = Callable[[NDArray], NDArray]


class Outlined(NamedTuple):
    pixels: NDArray
    truth: NDArray


def read(image: Path, mask: Path) -> Outlined:
    return Outlined(ks.read_image(image).pixels.squeeze(), ks.read_labels(mask).astype(np.int32))


def test_images(folder: Path) -> list[Outlined]:
    paths = sorted(folder.glob("images/*"))
    return [read(path, folder / "truth" / f"{path.stem}.masks.png") for path in paths]


def examples(folder: Path) -> list[Outlined]:
    masks = sorted(folder.glob("examples/*.masks.png"))
    return [read(mask.with_name(mask.name.replace(".masks", "")), mask) for mask in masks]


def finder(model: ks.ObjectModel | None = None) -> Finder:
    return lambda pixels: ks.find_objects(pixels, model).labels


def tallies(find: Finder, images: list[Outlined]) -> list[Matches]:
    return [object_matches(find(each.pixels), each.truth) for each in images]


def pooled_f1(counts: list[Matches]) -> float:
    paired, found, true = np.sum(counts, axis=0)
    return 2 * paired / (found + true)


def f1(find: Finder, images: list[Outlined]) -> float:
    return pooled_f1(tallies(find, images))


def zoomed(each: Outlined, zoom: float) -> Outlined:
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    pixels = cv2.resize(each.pixels, None, fx=zoom, fy=zoom, interpolation=method)
    truth = cv2.resize(each.truth, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Outlined(pixels, truth)


def dimmed(each: Outlined) -> Outlined:
    return each._replace(pixels=np.round(each.pixels / 3).astype(each.pixels.dtype))


def taught(given: list[Outlined], features: str) -> ks.ObjectModel:
    return ks.ObjectModel(features).fit(*zip(*given, strict=True))


def quality(folder: Path, peer: Finder) -> None:
    look = folder.name
    images = test_images(folder)
    counts = tallies(finder(), images)
    untaught = pooled_f1(counts)
    measured = f"{untaught:.3f} against {f1(peer, images):.3f}"
    row(f"{look}: no examples", measured)
    if look in FLUORESCENT:
        error = statistics.fmean(abs(each.found - each.true) / each.true for each in counts)
        row(f"{look}: mean error of the count", f"{error:.1%}")
    if look not in NOT_NUCLEI:
        changed = [
            f1(finder(), [zoomed(each, 0.5) for each in images]),
            f1(finder(), [zoomed(each, 2) for each in images]),
            f1(finder(), [dimmed(each) for each in images]),
        ]
        row(
            f"{look}: half the size, twice, a third as bright",
            ", ".join(f"{score:.3f}" for score in changed),
        )
    for features in ("colour", "deep"):
        model = taught(examples(folder), features)
        score = f1(finder(model), images)
        assert model.held_out_
        row(
            f"{look}: three examples, {features}",
            f"{score:.3f} (held out: {model.held_out_.f1:.2f})",
        )


def speed(data: Path, peer: Finder) -> None:
    fields = [
        each.pixels
        for look in ("crowded", "mixed")
        for each in test_images(data / look)
        if each.pixels.shape == FIELD_SHAPE
    ]
    finder()(fields[0])  # compiles
    pairs = [
        (seconds(finder(), each, repeats=3), seconds(peer, each, repeats=3)) for each in fields
    ]
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    measured = f"{ours:.3f} s against {theirs:.3f} s: {ours / theirs:.1f}×"
    row(f"A 520×696 field, median of {len(fields)}", measured)
    for features in ("colour", "deep"):
        times = {}
        for look in LOOKS:
            given = examples(data / look)
            taught(given, features)  # as before a correction, which changes no deep feature
            _, times[look] = timed(taught, given, features)
        slowest = max(times, key=times.__getitem__)
        ratio = times[slowest] / theirs
        measured = f"{min(times.values()):.1f} to {times[slowest]:.1f} s ({slowest}): {ratio:.0f}×"
        row(f"Retraining on three examples, {features}", measured)


def measuring(images: list[Outlined]) -> None:
    ours = sum(seconds(ks.measure, truth, pixels, repeats=3) for pixels, truth in images)
    theirs = sum(
        seconds(regionprops_table, truth, pixels, PROPERTIES, repeats=3) for pixels, truth in images
    )
    measured = f"{ours:.2f} s against {theirs:.2f} s for `regionprops_table`"
    row(f"Measuring {len(images)} crowded fields", measured)


def main() -> None:
    data = parser(__doc__).parse_args().data
    speed(data / "nuclei", in_plane)
    measuring(test_images(data / "nuclei" / "crowded"))
    for look in LOOKS:
        quality(data / "nuclei" / look, in_plane)


if __name__ == "__main__":
    main()
