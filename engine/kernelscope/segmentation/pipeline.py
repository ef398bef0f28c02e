"""The stages from an image to its superpixels, and from those to its merge tree."""

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import Notice, counted
from kernelscope.data.image import Image
from kernelscope.features.colour import pixel_features
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.features.levels import to_levels
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors
from kernelscope.segmentation.regions.full_size import full_size_labels
from kernelscope.segmentation.regions.graph import region_graph
from kernelscope.segmentation.regions.merging import merge_all, merge_problem, merge_weights
from kernelscope.segmentation.regions.spectral import spectrum
from kernelscope.segmentation.regions.tree import build_tree
from kernelscope.segmentation.result import RegionTree, Superpixels
from kernelscope.segmentation.settings import RegionSettings


@serial_blas()
def find_superpixels(image: Image, count: int, kind: str) -> Superpixels:
    """About `count` of them, described by this kind of features."""
    with progress.stage("Features") as describing:
        levels = to_levels(image)
        features = pixel_features(levels, image.valid, image.is_colour)
        height, width = features.valid.shape
        describing.detail = f"Colour and texture at {width:,} × {height:,}"
    with progress.stage("Regions") as grouping:
        graph = region_graph(features, count)
        grouping.detail = counted(len(graph.shares), "superpixel")
    stages = [describing, grouping]
    extractor = EXTRACTORS[kind]
    if extractor.is_learned:
        with progress.stage(f"{extractor.title} features") as extracting:
            grid = extractor.dense(image)
            assert grid is not None
            graph = graph.with_learned(grid)
        stages.append(extracting)
    with progress.stage("Full-size labels", f"{image.width:,} × {image.height:,}") as refining:
        ids, areas = full_size_labels(graph.labels, features.levels, levels, image.valid)
    return Superpixels(
        ids=ids,
        areas=areas,
        features=features,
        descriptors=SuperpixelDescriptors(graph, features.levels, image.is_colour, features.gain),
        timings={stage.name: stage.seconds for stage in (*stages, refining)},
    )


@serial_blas()
def find_regions(
    image: Image, settings: RegionSettings, superpixels: Superpixels | None = None
) -> RegionTree:
    if superpixels is None:
        superpixels = find_superpixels(image, settings.superpixels, settings.features)
    graph = superpixels.descriptors.graph
    with progress.stage("Spectral embedding") as solving:
        eigenpairs = spectrum(superpixels.features, graph, settings)
    with progress.stage("Merge tree", "Every number of regions at once") as merging:
        problem = merge_problem(graph, eigenpairs.embedding, eigenpairs.pieces)
        weights = merge_weights(EXTRACTORS[settings.features].is_learned)
        merges, costs = merge_all(problem, *weights)
        tree = build_tree(merges, costs, superpixels.areas)

    notices = list(image.notices)
    height, width = graph.labels.shape
    if eigenpairs.failure:
        text = f"The regions may be off: {eigenpairs.failure} Or loosen the tolerance."
        notices.append(Notice("warning", "not-converged", text))
    if settings.graph == "pixels" and (height, width) != (image.height, image.width):
        text = f"The pixel graph was built on a copy of {width:,} × {height:,} pixels."
        notices.append(Notice("info", "reduced", text))
    return RegionTree(
        tree=tree,
        superpixels=superpixels.ids,
        areas=superpixels.areas,
        eigenvalues=eigenpairs.values,
        eigenvectors=eigenpairs.vectors,
        pixel_eigenvectors=eigenpairs.by_pixel,
        method=eigenpairs.method,
        notices=tuple(notices),
        timings=superpixels.timings | {stage.name: stage.seconds for stage in (solving, merging)},
    )
