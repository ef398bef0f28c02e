"""The layers that show a segmentation, in each mode."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.render.overlays import class_palette, palette
from kernelscope_app.state.operations.segment import SegmentState, ShownClasses
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.viewer.pixel_layers import (
    YELLOW,
    BoldOutlines,
    Doubt,
    Outlines,
    Strokes,
    Tints,
)
from kernelscope_app.ui.workspaces.segment.cut_out import CutOut
from kernelscope_app.ui.workspaces.segment.view_choice import Mode, ToolKind, ViewChoice

if TYPE_CHECKING:
    from kernelscope.segmentation.result import RegionTree

_DIVERGING = np.array([(5, 48, 97), (67, 147, 195), (247, 247, 247), (230, 120, 40), (110, 30, 0)])
_RAMP = np.column_stack([np.interp(np.linspace(0, 4, 256), range(5), c) for c in _DIVERGING.T])
_OBJECT_COLOURS = 12


def layers_for(
    state: SegmentState, regions: int | None, choice: ViewChoice, tool: ToolKind
) -> list[Layer]:
    """`regions` is the count at which to cut, which a comparison takes from the main result."""
    lookup = None
    if state.automatic and regions:
        lookup = state.automatic.lookup(regions).astype(np.uint16)
    painting = tool.edits_strokes or state.work.classes is not None
    is_picture = choice.mode in (Mode.MEAN_COLOURS, Mode.CUT_OUT)  # which lines would spoil
    layers: list[Layer] = []
    if choice.opacity == 0:
        pass
    elif state.matte:
        layers = [CutOut(state.matte, state.spec.cutting_out.crop_matte, choice.opacity)]
    elif state.classes:
        layers = _class_layers(state.classes, choice)
    elif painting and choice.mode is Mode.OVERLAY:
        pass  # until two classes are painted, regions' colours would pass for theirs
    elif state.regions and lookup is not None:
        layers = _region_layers(state.regions.regions, lookup, state.regions.colour_sums, choice)
    if tool.picks_regions and state.regions and lookup is not None:
        # Every line at which a click stops is drawn, whatever the view.
        if state.classes and (choice.opacity == 0 or is_picture):
            layers.append(Outlines(state.classes.outlined))
        layers.append(Outlines(state.regions.regions.superpixels, lookup, colour=YELLOW))
    if state.strokes and choice.opacity > 0 and not is_picture:
        layers.append(Strokes(state.strokes.raster, class_palette(state.styles)))
    return layers


def _mean_colours(sums: NDArray) -> NDArray:
    return sums[:, :3] / np.maximum(sums[:, 3:], 1)


def _region_layers(
    result: "RegionTree", lookup: NDArray, colour_sums: NDArray, choice: ViewChoice
) -> list[Layer]:
    superpixels = result.superpixels
    count = int(lookup.max())
    match choice.mode:
        case Mode.BORDERS:
            return [BoldOutlines(superpixels, lookup, colour=YELLOW, opacity=choice.opacity)]
        case Mode.MEAN_COLOURS:
            colours = _mean_colours(sums_by_label(lookup, colour_sums, count + 1))
            return [Tints(superpixels, colours[lookup], choice.opacity)]
        case Mode.EIGENVECTORS:
            vectors = result.pixel_eigenvectors
            if vectors is None:
                vectors = np.pad(result.eigenvectors, ((1, 0), (0, 0)))
            colours = _eigenvector_colours(vectors, choice.eigenvector)
            return [Tints(superpixels, colours, choice.opacity)]
    return [
        Tints(superpixels, palette(count)[lookup], choice.opacity),
        Outlines(superpixels, lookup),
    ]


def _class_layers(shown: ShownClasses, choice: ViewChoice) -> list[Layer]:
    labels = shown.classes.labels
    if choice.mode is Mode.MEAN_COLOURS:
        return [Tints(labels, _mean_colours(shown.colour_sums), choice.opacity)]
    colours = class_palette(shown.classes.classes.styles)
    if shown.objects is not None and shown.object_areas is not None:
        labels = shown.objects
        colours = np.resize(palette(_OBJECT_COLOURS)[1:], (len(shown.object_areas), 3))
    match choice.mode:
        case Mode.BORDERS:
            return [BoldOutlines(labels, colour=YELLOW, opacity=choice.opacity)]
        case Mode.UNCERTAINTY:
            return [Doubt(shown.doubt, choice.opacity), Outlines(labels)]
    return [Tints(labels, colours, choice.opacity), Outlines(labels)]


def _eigenvector_colours(vectors: NDArray, which: int) -> NDArray:
    """One eigenvector from blue through white to orange; for 0, the 2nd to 4th as RGB."""
    count = vectors.shape[-1]
    if which == 0:
        parts = [vectors[..., index % count].copy() for index in (1, 2, 3)]
        largest = np.maximum(np.maximum.reduce(np.abs(parts)), 1.0)
        return np.stack([127.5 + 127.5 * part / largest for part in parts], axis=-1)
    vector = vectors[..., min(which, count) - 1]
    sizes = np.abs(vector).ravel()
    sample = sizes[:: 1 + sizes.size // 5000]
    limit = max(np.quantile(sample, 0.98), 1e-3 * sizes.max(), 1e-30)
    return _RAMP.take((127.5 + 127.5 * np.clip(vector / limit, -1, 1)).astype(np.uint8), 0)
