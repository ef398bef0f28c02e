"""Saved detectors."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.core.notices import InputError
from kernelscope.features.extractors import FOR_POINTS
from kernelscope.features.points import Framing
from kernelscope.io.archive import Format, finite
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.parts import PARTS, Shapes

_FORMAT = Format(
    kind="detector",
    version=1,
    title="detector",
    advice="Save one from the Locate workspace or with 'kernelscope train'.",
)
_LARGEST_SIZE = 1e9


def save_detector(detector: Detector, path: Path) -> None:
    metadata = {
        "label": detector.label,
        "features": detector.features,
        "width": detector.width,
        "noise": detector.noise,
        "method": detector.method,
        "midpoint": detector.midpoint,
        "facts": detector.facts,
        "pixels": detector.framing.pixels,
        "object_size": detector.framing.object_size,
        "spacing": detector.shapes.spacing,
    }
    arrays = {
        "descriptors": detector.descriptors,
        "weights": detector.weights,
        "box_sizes": detector.shapes.sizes,
    }
    _FORMAT.write(path, metadata, arrays)


def load_detector(path: str | os.PathLike[str]) -> Detector:
    """Load a detector that the window or ``kernelscope train`` saved.

    Parameters
    ----------
    path : str or path-like
        The detector's ``.npz`` file.

    Returns
    -------
    Detector
        It has the attributes `label` and `features`, and the method `locate`.

    Raises
    ------
    InputError
        If the file is missing, damaged, of another kind or from a newer version.

    Examples
    --------
    Train on one picture of a ring, whose box is given in YOLO's format:

    >>> import subprocess, sys
    >>> from pathlib import Path
    >>> import numpy as np
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> y, x = np.indices((120, 160))
    >>> ring = np.where(abs(np.hypot(x - 80, y - 60) - 14) < 5, 220, 40).astype(np.uint8)
    >>> Path("rings").mkdir()
    >>> PIL.Image.fromarray(ring).save("rings/one.png")
    >>> _ = Path("rings/one.txt").write_text("0 0.5 0.5 0.25 0.33")
    >>> command = [sys.executable, "-m", "kernelscope_app", "train", "rings", "-o", "rings.npz"]
    >>> _ = subprocess.run(command, check=True, capture_output=True)

    Then find the ring after it has moved 30 pixels to the right:

    >>> detector = ks.load_detector("rings.npz")
    >>> best = detector.locate(np.roll(ring, 30, axis=1)).objects()[0]
    >>> [round(value, -1) for value in best["centre"]]
    [110.0, 60.0]
    """
    path = Path(path)
    with _FORMAT.read(path) as (metadata, stored):
        kind = metadata["features"]
        if kind not in FOR_POINTS:
            text = f"{path.name} uses the unknown features '{kind}'. Update Kernelscope."
            raise InputError("newer-format", text)
        descriptors = finite(stored, "descriptors", np.float16, None, FOR_POINTS[kind].dimensions)
        box_sizes = finite(stored, "box_sizes", float, None, 2)
        _checked_size(box_sizes.min())
        _checked_size(box_sizes.max())
        return Detector(
            label=str(metadata["label"]),
            features=kind,
            framing=Framing(
                pixels=int(_checked_size(metadata["pixels"])),
                object_size=_checked_size(metadata["object_size"]),
            ),
            shapes=Shapes(box_sizes, spacing=_checked_size(metadata["spacing"])),
            descriptors=descriptors,
            weights=finite(stored, "weights", np.float32, len(descriptors), PARTS),
            width=_checked_size(metadata["width"]),
            noise=_checked_size(metadata["noise"]),
            method=str(metadata["method"]),
            midpoint=_checked_size(metadata["midpoint"]),
            facts=dict(metadata["facts"]),
        )


def _checked_size(value: Any) -> float:
    size = float(value)
    if not 0 < size < _LARGEST_SIZE:
        raise ValueError("a size in it is out of range")
    return size
