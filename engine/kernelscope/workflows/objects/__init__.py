"""Finding, correcting and measuring the objects of an image, and learning them from examples.

    image -> detection -> corrected labels -> analysis

A correction changes only the nodes after the detection.

Corrections belong to one image. `plan` takes them from `ObjectsSpec.corrections`, so that spec is
one image's. A batch and a command take a `BatchSpec`, which `for_batch` makes: there each image's
corrections are a `CorrectedImage`, with its file's path and digest, and reach no other image. For
a copied command, `command_line.flags(COMMAND, for_batch(...), folder)` puts them in `--settings`.
"""

from kernelscope.workflows.objects.arrays import FoundObjects, find_objects
from kernelscope.workflows.objects.learning import Lesson, Trained, load_model, model_from
from kernelscope.workflows.objects.planning import (
    ObjectsPlan,
    input_of,
    is_volume,
    notices_of,
    plan,
)
from kernelscope.workflows.objects.spec import COMMAND, BatchSpec, Labels, ObjectsSpec, for_batch

__all__ = [
    "COMMAND",
    "BatchSpec",
    "FoundObjects",
    "Labels",
    "Lesson",
    "ObjectsPlan",
    "ObjectsSpec",
    "Trained",
    "find_objects",
    "for_batch",
    "input_of",
    "is_volume",
    "load_model",
    "model_from",
    "notices_of",
    "plan",
]
