"""The stages that lead from an image to its merge tree."""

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
from kernelscope.segmentation.result import Segmentation
from kernelscope.segmentation.settings import RegionSettings


@serial_blas()
def find_regions(image: Image, settings: RegionSettings) -> Segmentation:
    """At the number of regions that the image suggests."""
    with progress.stage("Features") as describing:
        levels = to_levels(image)
        features = pixel_features(levels, image.valid, image.is_colour)
        height, width = features.valid.shape
        describing.detail = f"Colour and texture at {width:,} × {height:,}"
    with progress.stage("Regions") as grouping:
        graph = region_graph(features, settings.superpixels)
        grouping.detail = counted(len(graph.shares), "superpixel")
    stages = [describing, grouping]
    extractor = EXTRACTORS[settings.features]
    if extractor.is_learned:
        with progress.stage(f"{extractor.title} features") as extracting:
            grid = extractor.dense(image)
            assert grid is not None
            graph = graph.with_learned(grid)
        stages.append(extracting)
    with progress.stage("Spectral embedding") as solving:
        eigenpairs = spectrum(features, graph, settings)
    with progress.stage("Merge tree", "Every number of regions at once") as merging:
        problem = merge_problem(graph, eigenpairs.embedding, eigenpairs.pieces)
        merges, costs = merge_all(problem, *merge_weights(extractor.is_learned))
    with progress.stage("Full-size labels", f"{image.width:,} × {image.height:,}") as refining:
        superpixels, areas = full_size_labels(graph.labels, features.levels, levels, image.valid)
        tree = build_tree(merges, costs, areas)
    stages += [solving, merging, refining]

    notices = list(image.notices)
    if eigenpairs.failure:
        text = f"The regions may be off: {eigenpairs.failure} Or loosen the tolerance."
        notices.append(Notice("warning", "not-converged", text))
    if settings.graph == "pixels" and (height, width) != (image.height, image.width):
        text = f"The pixel graph was built on a copy of {width:,} × {height:,} pixels."
        notices.append(Notice("info", "reduced", text))
    return Segmentation(
        regions=min(tree.suggested, tree.most),
        eigenvalues=eigenpairs.values,
        method=eigenpairs.method,
        notices=tuple(notices),
        timings={stage.name: stage.seconds for stage in stages},
        superpixels=superpixels,
        areas=areas,
        tree=tree,
        eigenvectors=eigenpairs.vectors,
        pixel_eigenvectors=eigenpairs.by_pixel,
        descriptors=SuperpixelDescriptors(graph, features.levels, image.is_colour, features.gain),
    )
