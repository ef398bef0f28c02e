"""The work done on the compute thread, and what it hands to the window. No Qt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.core.notices import Notice
from kernelscope.data.strokes import Stroke, rasterise
from kernelscope.io import packing
from kernelscope.io.exports.segmentation import Exportable
from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.segmentation.regions.tree import MergeTree
from kernelscope.segmentation.result import Segmentation
from kernelscope.workflows.segment import SegmentRequest
from kernelscope_app.state.loading import Loaded

_ARRAYS = ("eigenvalues", "superpixels", "areas", "eigenvectors", "pixel_eigenvectors")


@dataclass(frozen=True, eq=False)
class Solved:
    """The automatic segmentation."""

    result: Segmentation
    colour_sums: NDArray  # for each superpixel id: red, green, blue and count, from a sample

    @cached_property
    def packed(self) -> bytes:
        result, tree = self.result, self.result.tree
        facts = {name: getattr(result, name) for name in ("method", "notices", "timings")}
        arrays = {name: getattr(result, name) for name in _ARRAYS}
        facts["suggested"] = tree.suggested
        return packing.pack(facts, finest=tree.finest, parents=tree.parents, **arrays)


@dataclass(frozen=True, eq=False)
class Painted:
    """The strokes, and the classes that came of them if they were enough."""

    strokes: Sequence[Stroke]
    raster: NDArray[np.uint16] | None
    finished: Exportable | None = None
    advice: Notice | None = None
    colour_sums: NDArray = field(default_factory=lambda: np.empty((0, 4)))  # for each class id
    doubt: NDArray[np.uint8] | None = None
    object_areas: NDArray | None = None

    @cached_property
    def packed(self) -> bytes:
        found = self.finished.result.painted if self.finished else None
        assert found
        classes = np.frombuffer(packing.as_file(ks.save_classes, found.classes), np.uint8)
        facts = {"notices": found.notices}
        return packing.pack(facts, labels=found.labels, doubt=self.doubt, classes=classes)


def _colour_sums(loaded: Loaded, labels: NDArray, count: int) -> NDArray:
    stride = max(1, round((labels.size / 100_000) ** 0.5))
    ids, rgb = labels[::stride, ::stride], loaded.pyramid.levels[0][::stride, ::stride]
    return sums_by_label(ids, np.dstack([rgb, np.ones(ids.shape, np.uint8)]), count + 1)


def solve(loaded: Loaded, recipe: SegmentRequest, stored: bytes | None = None) -> Solved:
    result = _unpacked(stored) if stored else None
    if result is None or result.superpixels.shape != loaded.image.pixels.shape[:2]:
        result = recipe.segment(loaded.image)
    return Solved(result, _colour_sums(loaded, result.superpixels, len(result.areas)))


def _unpacked(stored: bytes) -> Segmentation:
    """Without its scene, which painting needs and a new solve gives."""
    facts, arrays = packing.unpack(stored)
    tree = MergeTree(arrays["finest"], arrays["parents"], facts["suggested"])
    fields: dict[str, Any] = {name: arrays.get(name) for name in _ARRAYS} | {"descriptors": None}
    return Segmentation(
        tree.suggested, method=facts["method"], notices=facts["notices"], timings=facts["timings"],
        tree=tree, **fields,
    )  # fmt: skip


def paint(
    loaded: Loaded,
    automatic: Segmentation,
    request: SegmentRequest,
    strokes: Sequence[Stroke],
    stored: bytes | None = None,
) -> Painted:
    image = loaded.image
    raster = rasterise(strokes, image.pixels.shape) if strokes else None
    try:
        finished = _restored(stored, loaded, automatic, raster) if stored else None
        finished = finished or replace(request, objects=None).finish(
            image, automatic, raster, loaded.classes
        )
    except ks.InputError as error:
        if error.notice.code != "paint-more":
            raise
        return Painted(strokes, raster, advice=error.notice._replace(level="info"))
    found = finished.result.painted
    assert found
    areas, names = None, found.classes.names
    if request.objects in names or request.objects in names.values():
        assert request.objects is not None
        objects = finished.result.objects(request.objects, request.min_size)
        finished, areas = replace(finished, objects=objects), np.bincount(objects.ravel())
    sums = _colour_sums(loaded, found.labels, max(names))
    return Painted(strokes, raster, finished, None, sums, found.doubt(), areas)


def _restored(
    stored: bytes, loaded: Loaded, automatic: Segmentation, raster: Any
) -> Exportable | None:
    from kernelscope.segmentation.classes.labelling import Labelling

    facts, arrays = packing.unpack(stored)
    if arrays["labels"].shape != automatic.superpixels.shape:  # the file changed before the save
        return None
    classes = packing.from_file(ks.load_classes, arrays["classes"].tobytes())
    found = Labelling(arrays["labels"], arrays["doubt"].view, classes, facts["notices"])
    every = (*automatic.notices, *found.notices)
    result = replace(automatic, regions=len(classes.styles), notices=every, painted=found)
    return Exportable(loaded.image, result, raster)


def warm_up() -> None:
    """Touch what a first photo needs."""
    ks.read_image  # noqa: B018  imports the readers
    ks.segment(np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8))
