"""Average precision and counts of deep detectors, on four kinds of object.

Each detector is `train_detector(folder, features="deep")` on a set's training images, with no other
setting, and is scored on its test images at an IoU of 0.5 over scores of 0.2 or more. The five
pedestrian photos are the first by name. The mosaic repeats the smallest test image of blood.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import parser, row, timed

import kernelscope as ks
from boxes.scoring import LEAST_SCORE, Objects, copied, photos, precision_of, true_boxes
from kernelscope.localisation.detector import Detector

BLOOD_GOALS = {"RBC": 0.90, "WBC": 0.95, "Platelet": 0.70}
DEFAULT_THRESHOLD = 0.5
MOST_COUNT_ERROR = 0.1
FEW_PHOTOS = 5
MOSAIC_SIDE = 4


def quality(
    title: str, train: Path, test: Path, goals: dict[str, float], data: Path
) -> tuple[Detector, dict[Path, Objects]]:
    detector = ks.train_detector(train, features="deep")
    found = {
        photo: detector.locate(ks.read_image(photo)).objects(LEAST_SCORE) for photo in photos(test)
    }
    for label, goal in goals.items():
        score = precision_of(found, label, data)
        row(f"{title}: {label}, average precision", f"{score:.3f}")
    return detector, found


def count_row(title: str, found: dict[Path, Objects], labels: list[str], *, has_goal: bool) -> None:
    count = sum(
        each["class"] in labels and each["score"] >= DEFAULT_THRESHOLD
        for objects in found.values()
        for each in objects
    )
    true = sum(len(true_boxes(photo, label)) for photo in found for label in labels)
    if has_goal:
        is_near = abs(count - true) <= MOST_COUNT_ERROR * true
        row(title, f"{count} of {true}")
    else:
        row(title, f"{count} of {true}")


def mosaic(detector: Detector, folder: Path) -> None:
    tile = min((ks.read_image(photo).pixels for photo in photos(folder)), key=np.size)
    expected = MOSAIC_SIDE**2 * len(detector.locate(tile).objects())
    pixels = np.tile(tile, (MOSAIC_SIDE, MOSAIC_SIDE, 1))
    finding, taken = timed(detector.locate, pixels)
    count = len(finding.objects())
    row(
        f"A 4×4 mosaic of blood, {pixels.shape[1]}×{pixels.shape[0]}, against 16 times its tile",
        f"{count} against {expected}, in {taken:.0f} s",
    )


def blood(data: Path) -> None:
    folder = data / "boxes" / "blood"
    detector, found = quality("Blood", folder / "train", folder / "test", BLOOD_GOALS, data)
    count_row("Blood: count of red cells", found, ["RBC"], has_goal=True)
    count_row("Blood: count of all", found, list(BLOOD_GOALS), has_goal=True)
    mosaic(detector, folder / "test")


def one_class(title: str, train: Path, test: Path, label: str, goal: float, data: Path) -> None:
    _, found = quality(title, train, test, {label: goal}, data)
    count_row(f"{title}: count", found, [label], has_goal=False)


def cars(data: Path) -> None:
    folder = data / "boxes" / "cars"
    one_class("Cars", folder / "train", folder / "test", "vehicle", goal=0.70, data=data)


def kangaroos(data: Path) -> None:
    folder = data / "boxes" / "kangaroos"
    one_class("Kangaroos", folder / "train", folder / "test", "kangaroo", goal=0.55, data=data)


def pedestrians(data: Path) -> None:
    train = data / "objects" / "train"
    with tempfile.TemporaryDirectory() as temporary:
        few = copied(photos(train)[:FEW_PHOTOS], Path(temporary, "few"))
        for folder, goal in ((train, 0.94), (few, 0.85)):
            title = f"Pedestrians from {len(photos(folder))} images"
            one_class(title, folder, data / "objects" / "test", "person", goal=goal, data=data)


def main() -> None:
    parts = {part.__name__: part for part in (blood, cars, kangaroos, pedestrians)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    for name in options.only:
        parts[name](options.data)


if __name__ == "__main__":
    main()
