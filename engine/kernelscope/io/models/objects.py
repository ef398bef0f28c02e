"""Saved object models."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.core.checks import check_choice
from kernelscope.core.notices import InputError
from kernelscope.features.extractors import DEEP, FOR_REGIONS
from kernelscope.io.archive import Format, finite
from kernelscope.numerics.sparse_gp import SparseRegressor
from kernelscope.segmentation.objects.assembly import SPLITTERS, Assembly
from kernelscope.segmentation.objects.learning.descriptors import CONTEXT_COLUMNS, filter_columns
from kernelscope.segmentation.objects.learning.lesson import DEEP_COLUMNS, Lesson
from kernelscope.segmentation.objects.learning.teaching import HeldOut
from kernelscope.segmentation.objects.model import ObjectModel

# A model corrects the bundled network and reads the filters of `descriptors`. A change to
# either is a new version, and the old ones must stay for the files that were fitted on them.
_FORMAT = Format(
    kind="objects",
    version=1,
    title="object model",
    advice="Save one from the Objects workspace, or use 'kernelscope objects --save-model'.",
)


def save_model(model: ObjectModel, path: str | os.PathLike[str]) -> None:
    """Save a fitted object model, for the window, `objects --model` or `load_model`.

    Parameters
    ----------
    model : ObjectModel
        After its `fit`.
    path : str or path-like
        The ``.npz`` file to write. One that exists is replaced.

    Raises
    ------
    InputError
        If the model is not fitted, or the file cannot be written.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> y, x = np.indices((64, 64))
    >>> discs = np.hypot(y % 32 - 16, x % 32 - 16) < 10
    >>> ks.save_model(ks.ObjectModel().fit([discs], [discs]), "discs.npz")
    """
    if not isinstance(model, ObjectModel) or not hasattr(model, "lesson_"):
        raise InputError("not-fitted", "Only an ObjectModel can be saved, after its fit.")
    lesson = model.lesson_
    metadata = {
        "features": model.features,
        "seed": int(model.random_state),
        "channels": model.channel_names_,
        "colour": model.is_colour_,
        "held_out": model.held_out_._asdict() if model.held_out_ else None,
        "familiar": lesson.is_familiar,
        "channel": lesson.channel,
        "inverted": lesson.is_inverted,
        "diameter": lesson.diameter,
        "trust": lesson.trust,
        "assembly": lesson.assembly._asdict(),
    }
    arrays = {
        f"{name}_{index}": array
        for index, process in enumerate(lesson.processes)
        for name, array in process._asdict().items()
    }
    if lesson.deep_weights is not None:
        arrays["deep_weights"] = lesson.deep_weights
    _FORMAT.write(Path(path), metadata, arrays)


def load_model(path: str | os.PathLike[str]) -> ObjectModel:
    """Load an object model that the window, a command or `save_model` saved.

    Parameters
    ----------
    path : str or path-like
        The model's ``.npz`` file.

    Returns
    -------
    ObjectModel
        Fitted, for `find_objects`.

    Raises
    ------
    InputError
        If the file is missing, damaged, of another kind or from a newer version.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> y, x = np.indices((64, 64))
    >>> discs = np.hypot(y % 32 - 16, x % 32 - 16) < 10
    >>> ks.save_model(ks.ObjectModel().fit([discs], [discs]), "discs.npz")
    >>> round(ks.load_model("discs.npz").diameter_)
    20
    """
    path = Path(path)
    with _FORMAT.read(path) as (metadata, stored):
        features = check_choice("features", metadata["features"], FOR_REGIONS)
        model = ObjectModel(features, random_state=int(metadata["seed"]))
        model.source = path.name
        model.channel_names_ = tuple(map(str, metadata["channels"]))
        model.is_colour_ = bool(metadata["colour"])
        model.held_out_ = HeldOut(**metadata["held_out"]) if metadata["held_out"] else None
        model.lesson_ = _lesson(metadata, stored, len(model.channel_names_), model.is_colour_)
        return model


def _lesson(
    metadata: dict[str, Any], stored: Mapping[str, Any], channels: int, is_colour: bool
) -> Lesson:
    columns = filter_columns(channels, is_colour)
    deep_weights = None
    if "deep_weights" in stored:
        deep_weights = finite(stored, "deep_weights", np.float32, DEEP.dimensions + 1, DEEP_COLUMNS)
        columns += DEEP_COLUMNS
    widths = [columns, columns + CONTEXT_COLUMNS]
    if metadata["familiar"]:
        widths = widths[1:] if metadata["trust"] else []
    numbers = dict(metadata["assembly"])
    splitter = check_choice("splitter", numbers.pop("splitter"), SPLITTERS)
    channel = metadata["channel"]
    if channel not in (*range(channels), None) or (channel is None and not is_colour):
        raise ValueError("its channel is not one of its own")
    return Lesson(
        is_familiar=bool(metadata["familiar"]),
        channel=channel,
        is_inverted=bool(metadata["inverted"]),
        diameter=float(metadata["diameter"]),
        deep_weights=deep_weights,
        processes=tuple(_process(stored, index, width) for index, width in enumerate(widths)),
        trust=float(metadata["trust"]),
        assembly=Assembly(splitter, **{name: float(value) for name, value in numbers.items()}),
    )


def _process(stored: Mapping[str, Any], index: int, columns: int) -> SparseRegressor:
    points = finite(stored, f"points_{index}", np.float32, None, columns)
    return SparseRegressor(
        centre=finite(stored, f"centre_{index}", np.float32, columns),
        scale=finite(stored, f"scale_{index}", np.float32, columns),
        points=points,
        weights=finite(stored, f"weights_{index}", np.float32, len(points), 2),
    )
