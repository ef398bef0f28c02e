"""Reading boxes and training a detector from Python, as ``kernelscope train`` does."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelscope.core.notices import InputError
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.examples import read_examples
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.settings import TrainSettings
from kernelscope.workflows import locate
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.segment_exports import OUTPUT_ENDINGS
from kernelscope.workflows.steps import Evaluator

_Folder = str | os.PathLike[str]


def train_detector(
    folder: _Folder | Sequence[_Folder],
    *more_folders: _Folder,
    features: str = "deep",
    label: str | None = None,
    scale: str = "auto",
    turns: bool = False,
    page: int = 1,
    channels: Sequence[int | str] | None = None,
    seed: int = 0,
) -> Detector:
    """Train a detector for every class that has boxes in a folder of images.

    An image teaches what is background only for the classes that it has boxes of, unless its
    annotation says for which it is fully boxed.

    Parameters
    ----------
    folder : str, path-like or a sequence of them
        Images, with their boxes as PASCAL VOC, COCO, YOLO or labelme files.
    more_folders : str or path-like
        Further such folders.
    features : {"deep", "sift"}, default "deep"
        What describes a place. Deep features need far fewer examples, and the downloaded model.
    label : str, optional
        Find only this class. Images without its boxes are then background.
    scale : {"auto", "pixels", "photo"}, default "auto"
        Whether, in a larger image, objects keep their size in pixels or grow with the photo. On
        auto, those that span over half of their image grow with it.
    turns : bool, default False
        Also learn from each image at every quarter turn, for things with no upright.
    page : int, default 1
        Which page of each file, counted from 1.
    channels : sequence of int or str, optional
        The channels to learn from, by name or by number from 1. The detector then picks them from
        the images that it searches. By default all are used.
    seed : int, default 0
        The same seed gives the same detector.

    Returns
    -------
    Detector
        It has the attributes `classes`, `features` and `notices`, and the method `locate`.

    Raises
    ------
    InputError
        If there are no usable boxes, a setting is out of range, or the model is missing.

    See Also
    --------
    save_detector, load_detector

    Examples
    --------
    Learn from one picture of a ring and a cross, whose boxes are given in YOLO's format:

    >>> from pathlib import Path
    >>> import numpy as np
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> y, x = np.indices((100, 200))
    >>> ring = abs(np.hypot(x - 50, y - 50) - 14) < 5
    >>> across, down = abs(x - 150), abs(y - 50)
    >>> cross = (np.minimum(across, down) < 5) & (np.maximum(across, down) < 19)
    >>> picture = np.where(ring | cross, 220, 40).astype(np.uint8)
    >>> Path("shapes").mkdir()
    >>> PIL.Image.fromarray(picture).save("shapes/one.png")
    >>> _ = Path("shapes/classes.txt").write_text("ring\\ncross")
    >>> _ = Path("shapes/one.txt").write_text("0 0.25 0.5 0.2 0.4\\n1 0.75 0.5 0.2 0.4")
    >>> detector = ks.train_detector("shapes", features="sift")
    >>> detector.classes
    ('ring', 'cross')

    A larger image holds more of them:

    >>> found = detector.locate(np.vstack([picture, picture])).objects()
    >>> sorted(each["class"] for each in found)
    ['cross', 'cross', 'ring', 'ring']
    """
    folders = _as_paths(folder, *more_folders)
    spec = locate.TrainSpec(
        label=label,
        all_classes=label is None,
        training=TrainSettings(features=features, scale=scale, turns=turns, seed=seed),
        reading=ImageReading().with_values({"page": page, "channels": channels}),
    )
    examples, notices = read_examples(*folders, ignored_endings=OUTPUT_ENDINGS)
    trained = Evaluator()(locate.detector_from(locate.annotations_of(examples), spec))
    return replace(trained.detector, notices=(*notices, *trained.notices))


def read_boxes(
    *folders: _Folder | Sequence[_Folder], boxes: _Folder | Sequence[_Folder] = ()
) -> dict[Path, list[dict[str, Any]]]:
    """Read the boxes of the annotated images in folders, as training would.

    Parameters
    ----------
    folders : str or path-like
        Images with their boxes as PASCAL VOC, COCO, YOLO or labelme files, or the root of such a
        data set.
    boxes : str, path-like or a sequence of them, optional
        Files or folders to read in place of those around the images. Boxes that a detector found
        are read only from these.

    Returns
    -------
    dict
        For the path of each annotated image, a list of dicts. Each has a `class`, and a `box` as
        [x0, y0, x1, y1] along the pixel edges of the upright image. A crowd or a difficult
        object also has `difficult`, which is True. An image that holds no object has an empty list.

    Raises
    ------
    InputError
        If a path is missing, or no image has a box.

    Warns
    -----
    UserWarning
        If boxes are left out, clipped or scaled.

    See Also
    --------
    train_detector

    Examples
    --------
    >>> from pathlib import Path
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> Path("pets").mkdir()
    >>> PIL.Image.new("RGB", (200, 100)).save("pets/one.png")
    >>> _ = Path("pets/classes.txt").write_text("cat")
    >>> _ = Path("pets/one.txt").write_text("0 0.25 0.5 0.2 0.4")
    >>> ks.read_boxes("pets")[Path("pets/one.png")]
    [{'class': 'cat', 'box': [30.0, 30.0, 70.0, 70.0]}]
    """
    sources = [] if boxes in ((), []) else _as_paths(boxes)
    examples, notices = read_examples(
        *_as_paths(*folders), sources=sources, ignored_endings=OUTPUT_ENDINGS
    )
    for notice in notices:
        if notice.level != "info":
            warnings.warn(notice.text, stacklevel=2)
    return {path: list(map(_as_dict, example.boxes)) for path, example in examples.items()}


def _as_dict(box: Box) -> dict[str, Any]:
    item = {"class": box.label, "box": list(box[:4])}
    return item | {"difficult": True} if box.difficult else item


def _as_paths(*given: Any) -> list[Path]:
    paths = [
        path for each in given for path in (each if isinstance(each, list | tuple) else [each])
    ]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("bad-examples", "Give the path of a folder of images with boxes.")
    return list(map(Path, paths))
