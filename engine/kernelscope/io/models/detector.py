"""Saved detectors."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelscope.core.notices import InputError
from kernelscope.features.extractors import DEEP, FOR_POINTS
from kernelscope.io.archive import Format
from kernelscope.localisation.channels import Channels
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.framing import Framing
from kernelscope.localisation.heads import Head
from kernelscope.localisation.settings import PHOTO, PIXELS
from kernelscope.localisation.version_1 import ShrinkingFraming, Version1Detector

_FORMAT = Format(
    kind="detector",
    version=2,
    title="detector",
    advice="Save one from the Locate workspace or with 'kernelscope train'.",
)
_LARGEST_SIZE = 1e9


def save_detector(detector: Detector, path: str | os.PathLike[str]) -> None:
    """Save a detector for `load_detector`, ``kernelscope locate`` and the window.

    Parameters
    ----------
    detector : Detector
        From `train_detector` or `load_detector`.
    path : str or path-like
        The ``.npz`` file to write or replace.

    Raises
    ------
    InputError
        If `detector` is no detector, or the file cannot be written.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> y, x = np.indices((80, 100))
    >>> ring = np.where(abs(np.hypot(x - 50, y - 40) - 10) < 4, 220, 40).astype(np.uint8)
    >>> Path("rings").mkdir()
    >>> PIL.Image.fromarray(ring).save("rings/one.png")
    >>> _ = Path("rings/classes.txt").write_text("ring")
    >>> _ = Path("rings/one.txt").write_text("0 0.5 0.5 0.3 0.375")
    >>> ks.save_detector(ks.train_detector("rings", features="sift"), "rings.npz")
    >>> ks.load_detector("rings.npz").classes
    ('ring',)
    """
    if not isinstance(detector, Detector):
        text = f"Give a detector and then a path, not a {type(detector).__name__} first."
        raise InputError("not-a-detector", text)
    if isinstance(detector, Version1Detector):
        _FORMAT._replace(version=1).write(Path(path), detector.metadata, detector.arrays)
        return
    head, arrays = detector.head.stored()
    metadata = {
        "classes": detector.classes,
        "features": detector.features,
        "framing": dataclasses.asdict(detector.framing),
        "channels": detector.channels and detector.channels._asdict(),
        "facts": detector.facts,
        "head": head,
    }
    _FORMAT.write(Path(path), metadata, arrays)


def load_detector(path: str | os.PathLike[str]) -> Detector:
    """Load a detector that `save_detector`, ``kernelscope train`` or the window saved.

    Parameters
    ----------
    path : str or path-like
        The detector's ``.npz`` file.

    Returns
    -------
    Detector
        It has the attributes `classes`, `label` and `features`, and the method `locate`.

    Raises
    ------
    InputError
        If the file is missing, damaged, of another kind or from a newer version.

    Examples
    --------
    Train on one picture of a ring, whose box is given in YOLO's format:

    >>> from pathlib import Path
    >>> import numpy as np
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> y, x = np.indices((120, 160))
    >>> ring = np.where(abs(np.hypot(x - 80, y - 60) - 14) < 5, 220, 40).astype(np.uint8)
    >>> Path("rings").mkdir()
    >>> PIL.Image.fromarray(ring).save("rings/one.png")
    >>> _ = Path("rings/one.txt").write_text("0 0.5 0.5 0.25 0.33")
    >>> ks.save_detector(ks.train_detector("rings", features="sift"), "rings.npz")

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
        arrays = {name: stored[name] for name in stored if name != "metadata"}
        if metadata["version"] == 1:
            return _from_version_1(metadata, arrays)
        classes = _names(metadata["classes"])
        head = _head(kind, metadata["head"], arrays)
        if not len(head.midpoints) == len(classes) == len(set(classes)):
            raise ValueError("its classes do not agree")
        return Detector(
            classes=classes,
            features=kind,
            framing=_framing(metadata["framing"]),
            head=head,
            facts=dict(metadata["facts"]),
            channels=_channels(metadata["channels"]),
        )


def _from_version_1(metadata: dict[str, Any], arrays: dict[str, Any]) -> Detector:
    from kernelscope.localisation.parts.head import PartsHead

    return Version1Detector(
        classes=(str(metadata["label"]),),
        features=metadata["features"],
        framing=ShrinkingFraming(
            PHOTO,
            object_size=_checked_size(metadata["object_size"]),
            pixels=int(_checked_size(metadata["pixels"])),
            box_sizes=arrays["box_sizes"],
        ),
        head=PartsHead.from_version_1(metadata, arrays),
        facts=dict(metadata["facts"]),
        metadata=metadata,
        arrays=arrays,
    )


def _head(features: str, metadata: dict[str, Any], arrays: dict[str, Any]) -> Head:
    if features == DEEP.id:
        from kernelscope.localisation.centres.head import CentreHead

        return CentreHead.from_stored(metadata, arrays)
    from kernelscope.localisation.parts.head import PartsHead

    return PartsHead.from_stored(metadata, arrays)


def _framing(stored: Mapping[str, Any]) -> Framing:
    if stored["scale"] not in (PIXELS, PHOTO):
        raise ValueError("its scale is unknown")
    return Framing(
        stored["scale"],
        object_size=_checked_size(stored["object_size"]),
        zoom=_checked_size(stored["zoom"]),
        pixels=int(_checked_size(stored["pixels"])),
        largest_example=int(_checked_size(stored["largest_example"])),
    )


def _channels(stored: Mapping[str, Any] | None) -> Channels | None:
    if stored is None:
        return None
    channels = Channels(_names(stored["names"]), available=_names(stored["available"]))
    if not set(channels.names) <= set(channels.available):
        raise ValueError("its channels do not agree")
    return channels


def _names(stored: Any) -> tuple[str, ...]:
    if not (stored and isinstance(stored, list) and all(isinstance(each, str) for each in stored)):
        raise ValueError("a list of names in it is not as it should be")
    return tuple(stored)


def _checked_size(value: Any) -> float:
    size = float(value)
    if not 0 < size < _LARGEST_SIZE:
        raise ValueError("a size in it is out of range")
    return size
