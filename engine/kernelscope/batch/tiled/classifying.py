"""Classifying every tile's pixels alike, with the exposure and background of the whole image."""

import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.batch.tiled.field import Field, Survey, samples
from kernelscope.batch.tiled.pieces import Piece, load_arrays, save_tile
from kernelscope.batch.tiled.run import Run, notices_of_reading
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import Notice
from kernelscope.data.image import Image
from kernelscope.data.tiles import Block
from kernelscope.measurement.regions import measure
from kernelscope.segmentation.classes.model import PaintedClasses, Reference
from kernelscope.segmentation.classes.pixels import PixelModel, classify_pixels
from kernelscope.segmentation.classes.planes import Planes
from kernelscope.segmentation.classes.touching import parted_at_necks
from kernelscope.segmentation.objects.components import class_id
from kernelscope.segmentation.settings import ObjectSettings
from kernelscope.workflows.segment import SegmentSpec

_HALO = 24  # pixels beyond a tile that the blurs need
_NECK_MARGIN = 128  # in which touching objects are seen before they are parted
_OVERVIEW_SIDE = 384  # at least; as many samples as the background of a whole image is made of


@dataclass(frozen=True, kw_only=True)
class Classifier:
    field: Field
    reference: Reference
    model: PixelModel
    ids: NDArray[np.uint16]  # of the model's classes
    intensity_range: NDArray
    background: NDArray[np.float32]  # of the whole image, on a coarse grid
    counted: int | None  # the class that is split into objects
    counting: ObjectSettings

    def block_of(self, core: Block) -> Block:
        """Where its objects are seen, so that they can be joined to those of the next tiles."""
        margin = _NECK_MARGIN if self.counting.split_touching else 1
        return core.grown(margin).cut_to(self.field.whole)

    def _background_at(self, block: Block, rows: slice) -> NDArray:
        values = self.background
        positions = (np.arange(rows.start, rows.stop) + block.y0, np.arange(block.x0, block.x1))
        for axis, pixels in enumerate(positions):
            last = values.shape[axis] - 1
            length = self.field.whole.shape[1 + axis]
            places = np.clip((pixels + 0.5) * (last + 1) / length - 0.5, 0, last)
            before = places.astype(np.intp)
            shares = np.expand_dims((places - before).astype(np.float32), (1 - axis, 2))
            lower = values.take(before, axis)
            values = lower + shares * (values.take(np.minimum(before + 1, last), axis) - lower)
        return values

    def _objects(self, classes: NDArray) -> NDArray:
        mask = classes == self.counted
        if self.counting.split_touching:
            return parted_at_necks(mask, self.counting.min_size)
        return cv2.connectedComponents(mask.view(np.uint8))[1]

    @serial_blas()
    def save(self, file: Path, core: Block) -> None:
        block = self.block_of(core)
        read = block.grown(_HALO).cut_to(self.field.whole)
        features = self.reference.features
        image = self.reference.with_same_channels(self.field.plane(read), features)
        classes = np.zeros(read.shape[1:], np.uint16)
        if image.valid is None or image.valid.any():
            seen = replace(image, fixed_range=self.intensity_range)
            background = partial(self._background_at, read)
            classes, _ = classify_pixels(seen, self.model, self.ids, features, background)
        if image.valid is not None:
            classes *= image.valid

        objects = np.zeros(block.shape[1:], np.int32)
        if self.counted is not None:
            objects = self._objects(classes[block.window_in(read)[1:]])
        in_core = core.window_in(read)[1:]
        own = Image(image.pixels[in_core], image.channel_names)
        save_tile(
            file,
            Piece.of(objects, block, reaching=core),
            classes=np.frombuffer(zlib.compress(classes[in_core].tobytes(), level=1), np.uint8),
            of_classes=_totals(own, classes[in_core], core),
            of_objects=_totals(own, objects[core.window_in(block)[1:]], core),
        )


# The columns of a tile's totals: the id, its box, and then values that add up over tiles.
ID = 0
BOX = slice(1, 5)  # x0, y0, x1, y1
SUMS = slice(5, None)  # the pixels, their x, their y, and each channel


def _totals(image: Image, labels: NDArray, core: Block) -> NDArray[np.float64]:
    """A row for each id, ascending."""
    if not labels.any():
        return np.zeros((0, SUMS.start + 3 + len(image.channel_names)))
    found = measure(image, labels)
    corner = np.array([core.x0, core.y0])
    means = np.column_stack([np.ones(len(found.ids)), found.centres + corner, found.means])
    boxes = found.boxes + np.tile(corner, 2)
    return np.column_stack([found.ids, boxes, means * found.areas[:, None]])


def load_classes_of(file: Path, core: Block) -> NDArray[np.uint16]:
    (packed,) = load_arrays(file, "classes")
    return np.frombuffer(zlib.decompress(packed.tobytes()), np.uint16).reshape(core.shape)


def _joined(rows: Sequence[Sequence[Image]]) -> Image:
    """Images side by side and one below the other."""
    parts = [
        [
            (
                each.pixels,
                np.ones(each.pixels.shape[:2], bool) if each.valid is None else each.valid,
            )
            for each in row
        ]
        for row in rows
    ]
    pixels, valid = (
        np.vstack([np.hstack([part[i] for part in row]) for row in parts]) for i in (0, 1)
    )
    return replace(rows[0][0], pixels=pixels, valid=valid)


def _overview(cores: list[Block], surveys: list[Survey]) -> Image:
    rows = itertools.groupby(zip(cores, surveys, strict=True), key=lambda pair: pair[0].y0)
    return _joined([[each.overview for _, each in row if each.overview] for _, row in rows])


def _montage(samples: list[Image]) -> Image:
    """The seams are left out, so that they do not pass for edges."""
    montage = _joined([[sample] for sample in samples])
    assert montage.valid is not None
    montage.valid[samples[0].height :: samples[0].height] = False
    return montage


class Classified(NamedTuple):
    classifier: Classifier
    cores: list[Block]
    names: dict[int, str]
    sample: Image  # for its channels and pixel size
    notices: list[Notice]


def classify(run: Run, saved: PaintedClasses, spec: SegmentSpec) -> Classified:
    assert isinstance(saved.model, PixelModel)
    field = run.field
    reference = saved.reference
    renamed = {number: name for number, name, _ in spec.painting.styles}
    names = {number: renamed.get(number, name) for number, name in saved.names.items()}
    asked = spec.counting.objects
    counted = None if asked is None else class_id(names, asked)
    matched = partial(reference.with_same_channels, features=spec.solve.features)
    corner = matched(field.plane(Block(0, 0, 0, 1, 1, 1)))

    cores = field.cores()
    stride = max(1, max(field.whole.shape) // _OVERVIEW_SIDE)
    surveys = run.surveys(overview_stride=stride)
    montage = matched(_montage(samples(run.field, surveys)))
    levels = reference.with_same_brightness(montage, spec.painting.match_brightness).intensity_range
    overview = replace(matched(_overview(cores, surveys)), fixed_range=levels)
    classifier = Classifier(
        field=field,
        reference=reference,
        model=saved.model,
        ids=np.array(list(names)[: saved.model.owners.max() + 1], np.uint16),
        intensity_range=levels,
        background=Planes(overview, reference.features, None).background(slice(0, overview.height)),
        counted=counted,
        counting=spec.counting,
    )
    run.fill("Classify pixels", classifier.save, cores)
    return Classified(classifier, cores, names, sample=corner, notices=notices_of_reading(surveys))
