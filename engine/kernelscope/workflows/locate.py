"""Training a detector, as the window and the command both ask for it."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from kernelscope.core.notices import InputError
from kernelscope.io.settings_file import read_settings
from kernelscope.localisation.settings import THRESHOLD, TrainSettings

_SETTINGS = tuple(item.name for item in fields(TrainSettings))
NAMES = ("label", "threshold", *_SETTINGS)


def train_settings(values: dict[str, Any]) -> TrainSettings:
    return TrainSettings(**{name: values[name] for name in _SETTINGS if name in values})


def read_train_settings(path: Path) -> dict[str, Any]:
    values = read_settings(path, "train", NAMES)
    train_settings(values)
    THRESHOLD.checked("threshold", values.get("threshold", 0))
    if not isinstance(values.get("label"), str | None):
        raise InputError("bad-setting", f"label must be a class's name, not {values['label']!r}.")
    return values
