"""The stages of a segmentation, in order."""

from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.image import Image, as_image
from kernelscope.features.colour import pixel_features
from kernelscope.features.dinov2 import patch_features
from kernelscope.features.levels import to_levels, to_rgb
from kernelscope.segmentation.classes.model import ClassStyle, PaintedClasses
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors
from kernelscope.segmentation.regions.full_size import full_size_labels
from kernelscope.segmentation.regions.graph import region_graph
from kernelscope.segmentation.regions.merging import merge_all, merge_problem, merge_weights
from kernelscope.segmentation.regions.spectral import spectrum
from kernelscope.segmentation.regions.tree import build_tree
from kernelscope.segmentation.result import Segmentation
from kernelscope.segmentation.settings import SegmentSettings


def segment(
    image: Image | ArrayLike,
    regions: int | None = None,
    *,
    strokes: ArrayLike | None = None,
    classes: PaintedClasses | None = None,
    **settings: float | str,
) -> Segmentation:
    """Split an image into regions, or into painted classes.

    `image` comes from `read_image`, or is an array: (H, W) grey, (H, W, 3) RGB, uint8
    (H, W, 4) RGBA, or (H, W, channels). Without `regions`, the count is chosen from the image.
    `strokes` is (H, W): 0 where unmarked, or a class id. `classes` were painted on another image.
    `settings` are those of the window's side panel, as listed in docs/python.md.
    """
    if not isinstance(classes, PaintedClasses | None):
        text = (
            f"classes must come from load_classes or a result, not be a {type(classes).__name__}."
        )
        raise InputError("other-features", text)
    start = SegmentSettings(regions, features=classes.features if classes else "colour")
    chosen, image = replace(start, **settings), as_image(image)  # type: ignore[arg-type]
    image = classes.fitted_to(image, chosen.features) if classes else image
    if strokes is not None:
        from kernelscope.segmentation.classes.labelling import checked_strokes

        strokes = checked_strokes(strokes, image)
    with serial_blas():
        result = _run_stages(image, chosen)
    plain = strokes is None and classes is None
    return result if plain else with_classes(image, result, strokes, classes, chosen)


def with_classes(
    image: Image,
    automatic: Segmentation,
    strokes: ArrayLike | None,
    classes: PaintedClasses | None,
    settings: SegmentSettings,
    styles: Mapping[int, ClassStyle] | None = None,
) -> Segmentation:
    """The quick last part of `segment`, which the window repeats after each stroke."""
    from kernelscope.segmentation.classes.labelling import checked_strokes, label

    painted = None if strokes is None else checked_strokes(strokes, image)
    found = label(image, automatic, painted, classes, settings, styles)
    notices = (*automatic.notices, *found.notices)
    return replace(automatic, regions=len(found.classes.styles), notices=notices, painted=found)


def _run_stages(image: Image, settings: SegmentSettings) -> Segmentation:
    with progress.stage("Features") as describing:
        levels = to_levels(image)
        features = pixel_features(levels, image.valid, image.is_colour)
        height, width = features.valid.shape
        describing.detail = f"Colour and texture at {width:,} × {height:,}"
    with progress.stage("Regions") as grouping:
        graph = region_graph(features, settings.superpixels_needed)
        grouping.detail = counted(len(graph.shares), "superpixel")
    stages = [describing, grouping]
    if deep := settings.features == "deep":
        with progress.stage("Deep features") as learning:
            graph = graph.with_deep(patch_features(to_rgb(image)))
        stages.append(learning)
    with progress.stage("Spectral embedding") as solving:
        found = spectrum(features, graph, settings)
    with progress.stage("Merge tree", "Every number of regions at once") as merging:
        problem = merge_problem(graph, found.embedding, found.pieces)
        merges, costs = merge_all(problem, *merge_weights(deep))
    with progress.stage("Full-size labels", f"{image.width:,} × {image.height:,}") as refining:
        superpixels, areas = full_size_labels(graph.labels, features.levels, levels, image.valid)
        tree = build_tree(merges, costs, areas)

    notices = list(image.notices)
    regions = min(settings.regions or tree.suggested, tree.most)
    notices += tree.shortfall(settings.regions)
    if found.failure:
        text = f"The regions may be off: {found.failure} Or loosen the tolerance."
        notices.append(Notice("warning", "not-converged", text))
    if settings.graph == "pixels" and (height, width) != (image.height, image.width):
        text = f"The pixel graph was built on a copy of {width:,} × {height:,} pixels."
        notices.append(Notice("info", "reduced", text))
    timings = {stage.name: stage.seconds for stage in (*stages, solving, merging, refining)}
    return Segmentation(
        regions=regions,
        eigenvalues=found.values,
        method=found.method,
        notices=tuple(notices),
        timings=timings,
        superpixels=superpixels,
        areas=areas,
        tree=tree,
        eigenvectors=found.vectors,
        pixel_eigenvectors=found.by_pixel,
        descriptors=SuperpixelDescriptors(graph, features.levels, image.is_colour, features.gain),
    )
