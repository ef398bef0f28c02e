"""True boxes as their VOC files state them, and the score of found ones."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from scores import average_precision

LEAST_SCORE = 0.2
_SIDES = ("xmin", "ymin", "xmax", "ymax")

Objects = list[dict[str, Any]]  # as `Finding.objects` gives them


def photos(folder: Path) -> list[Path]:
    if paths := sorted(folder.glob("*.jpg")):
        return paths
    raise SystemExit(f"No photos in {folder}. Name the data folder with --data.")


def copied(paths: Iterable[Path], folder: Path) -> Path:
    """A new folder with these photos and their boxes."""
    folder.mkdir()
    for path in paths:
        shutil.copyfile(path, folder / path.name)
        shutil.copyfile(path.with_suffix(".xml"), folder / f"{path.stem}.xml")
    return folder


def true_boxes(photo: Path, label: str) -> NDArray:
    things = ElementTree.parse(photo.with_suffix(".xml")).iter("object")
    rows = [
        [float(thing.findtext(f"bndbox/{side}", "")) for side in _SIDES]
        for thing in things
        if thing.findtext("name") == label
    ]
    return np.reshape(rows, (-1, 4))


def precision_of(found: dict[Path, Objects], label: str) -> float:
    """Average precision of one class.

    An object without a class, as commit 6c6fd70 gives them, is taken to be of this one.
    """
    boxes = []
    for objects in found.values():
        own = [each for each in objects if each.get("class", label) == label]
        boxes.append(np.reshape([[*each["box"], each["score"]] for each in own], (-1, 5)))
    truths = [true_boxes(photo, label) for photo in found]
    return average_precision(boxes, truths)
