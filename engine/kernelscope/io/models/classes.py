"""Saved painted classes.

Version 2 adds the first image's exposure, learned features for pixels, and what further learning
needs. Each may be absent, so classes of version 1 are saved again with their results unchanged.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.checks import check_choice
from kernelscope.features.extractors import FOR_REGIONS
from kernelscope.io.archive import Format, finite
from kernelscope.io.models.factors import stored_subspace_factor
from kernelscope.segmentation.classes.exposure import Exposure
from kernelscope.segmentation.classes.model import (
    ClassStyle,
    PaintedClasses,
    Reference,
    SuperpixelModel,
)
from kernelscope.segmentation.classes.pixels import SAMPLED_PLANES, PixelModel, PixelSamples
from kernelscope.segmentation.classes.planes import LIGHTINGS
from kernelscope.segmentation.regions.descriptors import TEXTURE_COLUMNS

_FORMAT = Format(
    kind="classes",
    version=2,
    title="file of painted classes",
    advice="Export one from the Segment workspace, or use 'kernelscope segment --export classes'.",
)
_MOST_SMOOTHING = 8  # pixels


def save_classes(classes: PaintedClasses, path: str | os.PathLike[str]) -> None:
    """Save painted classes, so that they can be applied to other images.

    Parameters
    ----------
    classes : PaintedClasses
        The `classes` of a segmentation from strokes.
    path : str or path-like
        The ``.npz`` file to write. One that exists is replaced.

    Raises
    ------
    InputError
        If the file cannot be written.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> pixels = np.full((40, 60), 50, np.uint8)
    >>> pixels[:, 30:] = 200
    >>> strokes = np.zeros((40, 60), int)
    >>> strokes[5:35, 10] = 1
    >>> strokes[5:35, 50] = 2
    >>> ks.save_classes(ks.segment(pixels, strokes=strokes).classes, "sides.npz")
    >>> ks.load_classes("sides.npz").names
    {1: 'Class 1', 2: 'Class 2'}
    """
    model = classes.model
    reference = classes.reference
    metadata: dict[str, Any] = {
        "features": classes.features,
        "channels": classes.channels,
        "colour": reference.is_colour,
        "paintings": classes.paintings,
        "classes": [{"id": i, **style._asdict()} for i, style in classes.styles.items()],
    }
    arrays = {
        "intensity_range": reference.intensity_range,
        "examples": model.examples,
        "example_classes": model.classes,
    }
    if reference.exposure:
        arrays["exposure"] = np.array(reference.exposure)
    if model.deep_frame is not None:
        arrays["deep_frame"] = model.deep_frame
    if isinstance(model, PixelModel):
        metadata["pixels"] = {
            "lighting": model.lighting,
            "smoothing": model.smoothing,
            "texture": model.texture,
        }
        arrays["projection"] = model.projection
        arrays["prototypes"] = model.prototypes
        arrays["owners"] = model.owners
        if model.samples:
            arrays |= {f"sample_{name}": each for name, each in model.samples._asdict().items()}
    else:
        metadata["first_examples"] = model.first_examples
        arrays |= vars(model.metric)
    _FORMAT.write(Path(path), metadata, arrays)


def load_classes(path: str | os.PathLike[str]) -> PaintedClasses:
    """Load painted classes that the window, a command or `save_classes` saved.

    Parameters
    ----------
    path : str or path-like
        The classes' ``.npz`` file.

    Returns
    -------
    PaintedClasses
        For the `classes` argument of `segment`. It has the attributes `names` and `features`.

    Raises
    ------
    InputError
        If the file is missing, damaged, of another kind or from a newer version.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> pixels = np.full((40, 60), 50, np.uint8)
    >>> pixels[:, 30:] = 200
    >>> strokes = np.zeros((40, 60), int)
    >>> strokes[5:35, 10] = 1
    >>> strokes[5:35, 50] = 2
    >>> ks.save_classes(ks.segment(pixels, strokes=strokes).classes, "sides.npz")
    >>> mirrored = ks.segment(pixels[:, ::-1], classes=ks.load_classes("sides.npz"))
    >>> mirrored.labels[20, [10, 50]].tolist()
    [2, 1]
    """
    path = Path(path)
    with _FORMAT.read(path) as (metadata, stored):
        styles = {
            int(entry["id"]): ClassStyle(str(entry["name"]), entry["colour"])
            for entry in metadata["classes"]
        }
        channels = tuple(map(str, metadata["channels"]))
        intensity_range = finite(stored, "intensity_range", float, len(channels), 2)
        exposure = None
        if "exposure" in stored:
            shape = (len(Exposure._fields), len(channels))
            exposure = Exposure._make(finite(stored, "exposure", float, *shape))
        reference = Reference(
            features=check_choice("features", metadata["features"], FOR_REGIONS),
            channels=channels,
            is_colour=bool(metadata["colour"]),
            intensity_range=intensity_range,
            exposure=exposure,
            source=path.name,
        )
        model: SuperpixelModel | PixelModel
        if metadata.get("pixels"):
            model = _pixel_model(metadata, stored, reference)
        else:
            model = _superpixel_model(metadata, stored, reference)
        _check_consistent(styles, model.classes, intensity_range)
        paintings = tuple(map(str, metadata.get("paintings", ())))
        return PaintedClasses(styles=styles, reference=reference, model=model, paintings=paintings)


def _check_consistent(
    styles: Mapping[int, ClassStyle], example_classes: NDArray, intensity_range: NDArray
) -> None:
    ids_fit = all(0 < class_id < 2**16 for class_id in styles)
    colours_fit = all(re.fullmatch("#[0-9a-fA-F]{6}", style.colour) for style in styles.values())
    examples_fit = example_classes.min() >= 0 and example_classes.max() < len(styles)
    low, high = intensity_range.T
    if not (ids_fit and colours_fit and examples_fit and (low < high).all()):
        raise ValueError("its classes do not fit its examples")


def _deep_frame(stored: Mapping[str, Any], reference: Reference) -> NDArray:
    """Its first row is the mean, and the others are axes."""
    dimensions = FOR_REGIONS[reference.features].dimensions
    return finite(stored, "deep_frame", np.float32, None, dimensions)


def _pixel_samples(
    stored: Mapping[str, Any], *, channels: int, axes: int, class_count: int, paintings: int
) -> PixelSamples:
    values = finite(stored, "sample_values", np.float32, None, SAMPLED_PLANES, channels)
    learned = np.empty((len(values), 0), np.float32)
    if axes:
        learned = finite(stored, "sample_learned", np.float32, len(values), axes)
    classes = finite(stored, "sample_classes", np.intp, None)
    of_painting = finite(stored, "sample_paintings", np.intp, len(classes))
    classes_fit = np.array_equal(np.unique(classes), range(class_count))
    paintings_fit = np.array_equal(np.unique(of_painting), range(paintings))
    if not (classes_fit and paintings_fit and len(classes) <= len(values)):
        raise ValueError("its samples do not fit its classes")
    return PixelSamples(values=values, learned=learned, classes=classes, paintings=of_painting)


def _pixel_model(
    metadata: dict[str, Any], stored: Mapping[str, Any], reference: Reference
) -> PixelModel:
    options = metadata["pixels"]
    channels = len(reference.channels)
    classes = finite(stored, "example_classes", np.intp, None)
    texture = bool(options["texture"])
    frame = _deep_frame(stored, reference) if "deep_frame" in stored else None
    axes = 0 if frame is None else len(frame) - 1
    columns = (2 * channels if texture else channels) + axes
    examples = finite(stored, "examples", float, len(classes), columns)
    projection = finite(stored, "projection", float, None, columns)
    prototypes = finite(stored, "prototypes", float, None, len(projection))
    owners = finite(stored, "owners", np.intp, len(prototypes))
    if options["lighting"] not in LIGHTINGS:
        raise ValueError("its lighting is unknown")
    samples = None
    if paintings := len(metadata.get("paintings", ())):
        class_count = len(metadata["classes"])
        samples = _pixel_samples(
            stored, channels=channels, axes=axes, class_count=class_count, paintings=paintings
        )
    return PixelModel(
        lighting=options["lighting"],
        smoothing=float(np.clip(options["smoothing"], 0, _MOST_SMOOTHING)),
        texture=texture,
        projection=projection,
        prototypes=prototypes,
        owners=np.clip(owners, 0, classes.max()),
        examples=examples,
        classes=classes,
        deep_frame=frame,
        samples=samples,
    )


def _superpixel_model(
    metadata: dict[str, Any], stored: Mapping[str, Any], reference: Reference
) -> SuperpixelModel:
    classes = finite(stored, "example_classes", np.intp, None)
    columns = len(reference.channels) + TEXTURE_COLUMNS
    frame = None
    if FOR_REGIONS[reference.features].is_learned:
        frame = _deep_frame(stored, reference)
        columns += len(frame) - 1
    examples = finite(stored, "examples", float, len(classes), columns)
    metric = stored_subspace_factor(stored)
    if not np.isfinite(metric.apply(examples)).all():
        raise ValueError("it holds NaN or infinity")
    return SuperpixelModel(
        metric=metric,
        examples=examples,
        classes=classes,
        deep_frame=frame,
        first_examples=max(1, int(metadata.get("first_examples", len(classes)))),
    )
