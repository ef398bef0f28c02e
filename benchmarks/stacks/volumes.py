"""Finding whole nuclei in volumes, beside Otsu's threshold and a watershed.

Objects pair above an IoU of one half, and F1 is pooled over volumes. The diameter that is given
for the confocal volumes, to the peer as well, is that of the example's outlines.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from common import parser, row, timed
from numpy.typing import NDArray
from scores import object_matches
from skimage.segmentation import clear_border
from watershed import in_volume

import kernelscope as ks
from kernelscope.data.axes import Spacing
from kernelscope.data.volume import Volume, as_volume
from stacks.ellipsoids import ellipsoids

PARTS = ("test", "halves", "ellipsoids")
OUTLINED_PLANES = 5
SEEDS = range(3)
# The diameter and the step in depth in pixels, and the noise as a share of the contrast.
SCENES = (
    (12, 1, 0.2),
    (16, 2, 0.3),
    (24, 3, 0.5),
    (14, 4, 0.3),
    (16, 2, 1.0),
)


class Outlined(NamedTuple):
    voxels: NDArray
    truth: NDArray
    spacing: tuple[float, float, float]

    def part(self, where: tuple[slice, ...]) -> "Outlined":
        return self._replace(voxels=self.voxels[where], truth=self.truth[where])


Finder = Callable[[Outlined], NDArray]


def read(image: Path, mask: Path) -> Outlined:
    volume = ks.open_image(image).read_volume()
    if volume.spacing is None or volume.spacing.z is None:
        raise SystemExit(f"{image} states no spacing.")
    spacing = (volume.spacing.z, volume.spacing.y, volume.spacing.x)
    return Outlined(volume.voxels[..., 0], tifffile.imread(mask).astype(np.int32), spacing)


def test_volumes(folder: Path) -> list[Outlined]:
    paths = sorted(folder.glob("images/*.tif"))
    return [read(path, folder / "truth" / f"{path.stem}.masks.tif") for path in paths]


def the_example(folder: Path) -> Outlined:
    (mask,) = folder.glob("examples/*.masks.tif")
    return read(mask.with_name(mask.name.replace(".masks", "")), mask)


def halves(example: Outlined) -> Iterator[tuple[Outlined, Outlined]]:
    """One to learn from and the other to score, cut along y and along x."""
    _, height, width = example.truth.shape
    for first, second in (
        (np.s_[:, : height // 2], np.s_[:, height // 2 :]),
        (np.s_[:, :, : width // 2], np.s_[:, :, width // 2 :]),
    ):
        yield example.part(first), example.part(second)
        yield example.part(second), example.part(first)


def on_a_few_planes(example: Outlined) -> Outlined:
    depths = np.linspace(0, len(example.truth), OUTLINED_PLANES + 2)[1:-1].astype(int)
    truth = np.zeros_like(example.truth)
    truth[depths] = example.truth[depths]
    return example._replace(truth=truth)


def diameter_of(truth: NDArray) -> float:
    """The median over the objects that no face cuts, each in the plane where it is widest."""
    whole = clear_border(truth)
    areas = np.max([np.bincount(each.ravel(), minlength=whole.max() + 1) for each in whole], 0)[1:]
    return float(2 * np.sqrt(np.median(areas[areas > 0]) / np.pi))


def calibrated(each: Outlined) -> Volume:
    z, y, x = each.spacing
    return replace(as_volume(each.voxels), spacing=Spacing(x=x, y=y, z=z, unit="µm"))


def untaught(diameter: float | None) -> Finder:
    return lambda each: ks.find_objects(calibrated(each), diameter=diameter).labels


def taught(example: Outlined) -> Finder:
    model = ks.ObjectModel().fit([calibrated(example)], [example.truth])
    return lambda each: ks.find_objects(calibrated(each), model).labels


def watershed(diameter: float) -> Finder:
    return lambda each: in_volume(each.voxels, diameter, each.spacing[0] / each.spacing[2])


def scored(trials: list[tuple[Finder, Outlined]]) -> str:
    """The F1, with the counts and the mean time."""
    results = [timed(find, each) for find, each in trials]
    matches = [
        object_matches(labels, each.truth)
        for (labels, _), (_, each) in zip(results, trials, strict=True)
    ]
    paired, found, true = np.sum(matches, axis=0)
    f1 = 2 * paired / (found + true)
    seconds = np.mean([seconds for _, seconds in results])
    return f"F1 {f1:.3f} ({found} found of {true}; {seconds:.1f} s)"


def confocal(
    title: str,
    splits: list[tuple[Outlined, Outlined]],
    diameter: float,
) -> None:
    """Each split is an example, and the volume that is scored."""
    ways: list[tuple[str, Callable[[Outlined], Finder]]] = [
        ("from one outlined volume", taught),
        (f"from {OUTLINED_PLANES} outlined planes", lambda it: taught(on_a_few_planes(it))),
        (f"from a diameter of {diameter:.0f}", lambda _: untaught(diameter)),
        ("from nothing", lambda _: untaught(None)),
        ("by Otsu and watershed", lambda _: watershed(diameter)),
    ]
    for way, finder_from in ways:
        text = scored([(finder_from(example), each) for example, each in splits])
        row(f"{title}, {way}", text)


def generated() -> None:
    for diameter, z_step, noise in SCENES:
        volumes = [
            Outlined(
                *ellipsoids(seed, diameter=diameter, z_step=z_step, noise=noise),
                spacing=(z_step, 1, 1),
            )
            for seed in SEEDS
        ]
        ours = scored([(untaught(diameter), each) for each in volumes])
        theirs = scored([(watershed(diameter), each) for each in volumes])
        what = f"Ellipsoids {diameter} pixels wide, planes {z_step} apart, noise {noise:.0%}"
        row(what, f"{ours}; Otsu and watershed {theirs}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=["test", "ellipsoids"],
        help="'halves' learns from half of the example and scores the rest; tune on that",
    )
    arguments = options.parse_args()
    folder = arguments.data / "volumes"
    example = the_example(folder)
    diameter = diameter_of(example.truth)
    if "test" in arguments.parts:
        splits = [(example, each) for each in test_volumes(folder)]
        confocal("Confocal nuclei", splits, diameter)
    if "halves" in arguments.parts:
        confocal("Halves of the example", list(halves(example)), diameter)
    if "ellipsoids" in arguments.parts:
        generated()


if __name__ == "__main__":
    main()
