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

BLOOD_CLASSES = ["RBC", "WBC", "Platelet"]
DEFAULT_THRESHOLD = 0.5
FEW_PHOTOS = 5
MOSAIC_SIDE = 4


def quality(
    title: str, train: Path, test: Path, labels: list[str]
) -> tuple[Detector, dict[Path, Objects]]:
    detector = ks.train_detector(train, features="deep")
    found = {
        photo: detector.locate(ks.read_image(photo)).objects(LEAST_SCORE) for photo in photos(test)
    }
    for label in labels:
        score = precision_of(found, label)
        row(f"{title}: {label}, average precision", f"{score:.3f}")
    return detector, found


def count_row(title: str, found: dict[Path, Objects], labels: list[str]) -> None:
    count = sum(
        each["class"] in labels and each["score"] >= DEFAULT_THRESHOLD
        for objects in found.values()
        for each in objects
    )
    true = sum(len(true_boxes(photo, label)) for photo in found for label in labels)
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
    detector, found = quality("Blood", folder / "train", folder / "test", BLOOD_CLASSES)
    count_row("Blood: count of red cells", found, ["RBC"])
    count_row("Blood: count of all", found, BLOOD_CLASSES)
    mosaic(detector, folder / "test")


def one_class(title: str, train: Path, test: Path, label: str) -> None:
    _, found = quality(title, train, test, [label])
    count_row(f"{title}: count", found, [label])


def cars(data: Path) -> None:
    folder = data / "boxes" / "cars"
    one_class("Cars", folder / "train", folder / "test", "vehicle")


def kangaroos(data: Path) -> None:
    folder = data / "boxes" / "kangaroos"
    one_class("Kangaroos", folder / "train", folder / "test", "kangaroo")


def pedestrians(data: Path) -> None:
    train = data / "objects" / "train"
    with tempfile.TemporaryDirectory() as temporary:
        few = copied(photos(train)[:FEW_PHOTOS], Path(temporary, "few"))
        for folder in (train, few):
            title = f"Pedestrians from {len(photos(folder))} images"
            one_class(title, folder, data / "objects" / "test", "person")


def main() -> None:
    parts = {part.__name__: part for part in (blood, cars, kangaroos, pedestrians)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    for name in options.only:
        parts[name](options.data)


if __name__ == "__main__":
    main()
