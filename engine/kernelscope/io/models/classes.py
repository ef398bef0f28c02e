"""Saved painted classes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.core.checks import check_choice
from kernelscope.features.extractors import FOR_REGIONS
from kernelscope.io.archive import Format, finite
from kernelscope.metric_learning.factor import SubspaceFactor
from kernelscope.segmentation.classes.model import ClassStyle, PaintedClasses, SuperpixelModel
from kernelscope.segmentation.classes.pixels import LIGHTINGS, PixelModel

_FORMAT = Format(
    "classes",
    1,
    "file of painted classes",
    "Export one from the Segment workspace, or use 'kernelscope segment --export classes'.",
)


def save_classes(classes: PaintedClasses, path: str | os.PathLike[str]) -> None:
    model = classes.model
    metadata: dict[str, Any] = {
        "features": classes.features,
        "channels": classes.channels,
        "colour": classes.is_colour,
        "classes": [{"id": i, **style._asdict()} for i, style in classes.styles.items()],
    }
    arrays = {"intensity_range": classes.intensity_range, "examples": model.examples}
    arrays["example_classes"] = model.classes
    if isinstance(model, PixelModel):
        metadata["pixels"] = {n: getattr(model, n) for n in ("lighting", "smoothing", "texture")}
        arrays |= {n: getattr(model, n) for n in ("projection", "prototypes", "owners")}
    else:
        arrays |= vars(model.metric)
        arrays |= {} if model.deep_frame is None else {"deep_frame": model.deep_frame}
    _FORMAT.write(Path(path), metadata, arrays)


def load_classes(path: str | os.PathLike[str]) -> PaintedClasses:
    """Classes saved by the window, a command or `save_classes`. Raises `InputError`."""
    with _FORMAT.read(path := Path(path)) as (metadata, stored):
        styles = {
            int(c["id"]): ClassStyle(str(c["name"]), c["colour"]) for c in metadata["classes"]
        }
        channels = tuple(map(str, metadata["channels"]))
        ranges = finite(stored, "intensity_range", float, len(channels), 2)
        model = _model(metadata, stored, len(channels))
        if not (
            all(
                0 < i < 2**16 and re.fullmatch("#[0-9a-fA-F]{6}", s.colour)
                for i, s in styles.items()
            )
            and 0 <= model.classes.min() <= model.classes.max() < len(styles)
            and (ranges[:, 0] < ranges[:, 1]).all()
        ):
            raise ValueError("its classes do not fit its examples")
        features = check_choice("features", metadata["features"], FOR_REGIONS)
        is_colour = metadata["colour"]
        return PaintedClasses(features, styles, channels, bool(is_colour), ranges, model, path.name)


def _model(
    metadata: dict[str, Any], stored: Mapping[str, Any], channels: int
) -> SuperpixelModel | PixelModel:
    classes = finite(stored, "example_classes", np.intp, None)
    if pixels := metadata.get("pixels"):
        texture, smoothing = bool(pixels["texture"]), float(np.clip(pixels["smoothing"], 0, 8))
        examples = finite(stored, "examples", float, len(classes), channels * (1 + texture))
        projection = finite(stored, "projection", float, None, examples.shape[1])
        prototypes = finite(stored, "prototypes", float, None, len(projection))
        owners = np.clip(finite(stored, "owners", np.intp, len(prototypes)), 0, classes.max())
        lighting = LIGHTINGS[LIGHTINGS.index(pixels["lighting"])]
        fitted = projection, prototypes, owners, examples, classes
        return PixelModel(lighting, smoothing, texture, *fitted)
    extractor = FOR_REGIONS[check_choice("features", metadata["features"], FOR_REGIONS)]
    frame = None
    if extractor.is_learned:
        frame = finite(stored, "deep_frame", np.float32, None, extractor.dimensions)
    columns = channels + 2 + (0 if frame is None else len(frame) - 1)
    examples = finite(stored, "examples", float, len(classes), columns)
    metric = SubspaceFactor(*(stored[n].astype(float) for n in ("weights", "basis", "factor")))
    if not np.isfinite(metric.apply(examples)).all():
        raise ValueError("it holds NaN or infinity")
    return SuperpixelModel(metric, examples, classes, frame)
