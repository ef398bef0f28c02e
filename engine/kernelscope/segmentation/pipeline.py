"""The stages of a segmentation, in order."""

from dataclasses import replace

from numpy.typing import ArrayLike

from kernelscope import progress
from kernelscope.features.colour import pixel_features
from kernelscope.features.levels import to_levels
from kernelscope.image import Image, as_image
from kernelscope.native import serial_blas
from kernelscope.notices import Notice, counted
from kernelscope.segmentation.full_size import full_size_labels
from kernelscope.segmentation.merging import merge_all, merge_problem
from kernelscope.segmentation.regions import region_graph
from kernelscope.segmentation.result import Segmentation
from kernelscope.segmentation.settings import SegmentSettings
from kernelscope.segmentation.spectral import spectrum
from kernelscope.segmentation.tree import build_tree


def segment(
    image: Image | ArrayLike, regions: int | None = None, **settings: float | str
) -> Segmentation:
    """Split an image into regions.

    `image` comes from `read_image`, or is an array: (H, W) grey, (H, W, 3) RGB, uint8
    (H, W, 4) RGBA, or (H, W, channels). Without `regions`, the count is chosen from the image.
    `settings` are those of the window's Advanced panel, as listed in docs/python.md.
    """
    chosen = replace(SegmentSettings(regions), **settings)  # type: ignore[arg-type]
    with serial_blas():
        return _run_stages(as_image(image), chosen)


def _run_stages(image: Image, settings: SegmentSettings) -> Segmentation:
    with progress.stage("Features") as describing:
        levels = to_levels(image)
        features = pixel_features(levels, image.valid, image.is_colour)
        height, width = features.valid.shape
        describing.detail = f"Colour and texture at {width:,} × {height:,}"
    with progress.stage("Regions") as grouping:
        graph = region_graph(features, settings.superpixels_needed)
        grouping.detail = counted(len(graph.shares), "superpixel")
    with progress.stage("Spectral embedding") as solving:
        found = spectrum(features, graph, settings)
    with progress.stage("Merge tree", "Every number of regions at once") as merging:
        merges, costs = merge_all(merge_problem(graph, found.embedding, found.pieces))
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
    stages = describing, grouping, solving, merging, refining
    timings = {stage.name: stage.seconds for stage in stages}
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
    )
