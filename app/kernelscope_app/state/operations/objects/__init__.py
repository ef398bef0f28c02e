"""Objects in the window: each image's nodes, the model in use, and what it is taught."""

from kernelscope_app.state.operations.objects.headers import header_node, header_of
from kernelscope_app.state.operations.objects.models import (
    Teaching,
    all_work,
    kept_nodes,
    model_in_use,
    model_node,
    teaching,
    training,
)
from kernelscope_app.state.operations.objects.shown import ShownObjects, Tally
from kernelscope_app.state.operations.objects.work import (
    MASK_LOOKUP,
    ObjectsWork,
    edits_of,
    failure_of,
    free_stale_labels,
    mark,
    of_kind,
    section_of,
    takes_boxes,
    tally_of,
    work_on,
)

__all__ = [
    "MASK_LOOKUP",
    "ObjectsWork",
    "ShownObjects",
    "Tally",
    "Teaching",
    "all_work",
    "edits_of",
    "failure_of",
    "free_stale_labels",
    "header_node",
    "header_of",
    "kept_nodes",
    "mark",
    "model_in_use",
    "model_node",
    "of_kind",
    "section_of",
    "takes_boxes",
    "tally_of",
    "teaching",
    "training",
    "work_on",
]
