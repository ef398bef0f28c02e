"""Saved detectors."""

import os
from pathlib import Path

import numpy as np

from kernelscope.core.notices import InputError
from kernelscope.features.extractors import FOR_POINTS
from kernelscope.features.points import Framing
from kernelscope.io.archive import Format, finite
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.parts import PARTS, Shapes

_FORMAT = Format(
    "detector", 1, "detector", "Save one from the Locate workspace or with 'kernelscope train'."
)
_PLAIN = ("label", "features", "width", "noise", "method", "midpoint", "facts")


def save_detector(detector: Detector, path: Path) -> None:
    metadata = {name: getattr(detector, name) for name in _PLAIN}
    metadata |= detector.framing._asdict() | {"spacing": detector.shapes.spacing}
    arrays = {"descriptors": detector.descriptors, "weights": detector.weights}
    _FORMAT.write(path, metadata, arrays | {"box_sizes": detector.shapes.sizes})


def load_detector(path: str | os.PathLike[str]) -> Detector:
    """A detector saved by the window or by `kernelscope train`. Raises `InputError`."""
    with _FORMAT.read(path := Path(path)) as (metadata, stored):
        if (kind := metadata["features"]) not in FOR_POINTS:
            text = f"{path.name} uses the unknown features '{kind}'. Update Kernelscope."
            raise InputError("newer-format", text)
        descriptors = finite(stored, "descriptors", np.float16, None, FOR_POINTS[kind].dimensions)
        sizes = finite(stored, "box_sizes", float, None, 2)
        names = "pixels", "object_size", "spacing", "width", "noise", "midpoint"
        numbers = [float(metadata[name]) for name in names]
        if not all(0 < number < 1e9 for number in (*numbers, sizes.min(), sizes.max())):
            raise ValueError("a size in it is out of range")
        pixels, object_size, spacing, width, noise, midpoint = numbers
        return Detector(
            str(metadata["label"]),
            kind,
            Framing(int(pixels), object_size),
            Shapes(sizes, spacing),
            descriptors,
            finite(stored, "weights", np.float32, len(descriptors), PARTS),
            width,
            noise,
            str(metadata["method"]),
            midpoint,
            dict(metadata["facts"]),
        )
