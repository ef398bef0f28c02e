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
from kernelscope.segmentation.objects.volumes.lesson import VolumeLesson, column_counts

# A model corrects the bundled networks and reads the filters of its lessons. A change to any of
# them is a new version, and the old ones must stay for the files that were fitted on them.
# Version 2 adds the lesson for volumes, which a file of version 1 simply lacks.
_FORMAT = Format(
    kind="objects",
    version=2,
    title="object model",
    advice="Save one from the Objects workspace, or use 'kernelscope objects --save-model'.",
)
_VOLUME = "volume_"  # begins the names of that lesson's arrays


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
    in_depth = model.volume_lesson_
    metadata: dict[str, Any] = {
        "features": model.features,
        "seed": int(model.random_state),
        "channels": model.channel_names_,
        "colour": model.is_colour_,
        "held_out": model.held_out_._asdict() if model.held_out_ else None,
        **_facts(lesson),
    }
    arrays = _arrays(lesson, prefix="")
    if in_depth:
        metadata["volume"] = {**_facts(in_depth), "anisotropy": in_depth.anisotropy}
        arrays |= _arrays(in_depth, prefix=_VOLUME)
    if lesson.deep_weights is not None:
        arrays["deep_weights"] = lesson.deep_weights
    _FORMAT.write(Path(path), metadata, arrays)


def _facts(lesson: Lesson | VolumeLesson) -> dict[str, Any]:
    return {
        "familiar": lesson.is_familiar,
        "channel": lesson.channel,
        "inverted": lesson.is_inverted,
        "diameter": lesson.diameter,
        "trust": lesson.trust,
        "assembly": lesson.assembly._asdict(),
    }


def _arrays(lesson: Lesson | VolumeLesson, prefix: str) -> dict[str, Any]:
    return {
        f"{prefix}{name}_{index}": array
        for index, process in enumerate(lesson.processes)
        for name, array in process._asdict().items()
    }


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
        model.lesson_ = _lesson(metadata, stored, model)
        if "volume" in metadata:
            model.volume_lesson_ = _volume_lesson(metadata["volume"], stored, model)
        return model


def _lesson(facts: dict[str, Any], stored: Mapping[str, Any], model: ObjectModel) -> Lesson:
    columns = filter_columns(len(model.channel_names_), model.is_colour_)
    deep_weights = None
    if "deep_weights" in stored:
        deep_weights = finite(stored, "deep_weights", np.float32, DEEP.dimensions + 1, DEEP_COLUMNS)
        columns += DEEP_COLUMNS
    widths = [columns, columns + CONTEXT_COLUMNS]
    return Lesson(
        deep_weights=deep_weights,
        processes=_processes(facts, stored, widths, prefix=""),
        **_shared_fields(facts, model),
    )


def _volume_lesson(
    facts: dict[str, Any], stored: Mapping[str, Any], model: ObjectModel
) -> VolumeLesson:
    if not all(0 < facts[name] < np.inf for name in ("diameter", "anisotropy")):
        raise ValueError("its objects have no size")
    widths = column_counts(len(model.channel_names_))
    return VolumeLesson(
        anisotropy=float(facts["anisotropy"]),
        processes=_processes(facts, stored, widths, prefix=_VOLUME),
        **_shared_fields(facts, model),
    )


def _shared_fields(facts: dict[str, Any], model: ObjectModel) -> dict[str, Any]:
    numbers = dict(facts["assembly"])
    splitter = check_choice("splitter", numbers.pop("splitter"), SPLITTERS)
    channel = facts["channel"]
    if channel not in range(len(model.channel_names_)) and not (
        channel is None and model.is_colour_
    ):
        raise ValueError("its channel is not one of its own")
    return {
        "is_familiar": bool(facts["familiar"]),
        "channel": channel,
        "is_inverted": bool(facts["inverted"]),
        "diameter": float(facts["diameter"]),
        "trust": float(facts["trust"]),
        "assembly": Assembly(splitter, **{name: float(value) for name, value in numbers.items()}),
    }


def _processes(
    facts: dict[str, Any], stored: Mapping[str, Any], widths: list[int], prefix: str
) -> tuple[SparseRegressor, ...]:
    """`widths` are the columns of the first guess, and of the process that follows a guess."""
    if facts["familiar"]:
        widths = widths[1:] if facts["trust"] else []
    processes = []
    for index, columns in enumerate(widths):
        points = finite(stored, f"{prefix}points_{index}", np.float32, None, columns)
        process = SparseRegressor(
            centre=finite(stored, f"{prefix}centre_{index}", np.float32, columns),
            scale=finite(stored, f"{prefix}scale_{index}", np.float32, columns),
            points=points,
            weights=finite(stored, f"{prefix}weights_{index}", np.float32, len(points), 2),
        )
        processes.append(process)
    return tuple(processes)
