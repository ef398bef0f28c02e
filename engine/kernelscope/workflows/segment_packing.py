"""Regions and painted classes, as a project keeps them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernelscope.io import packing
from kernelscope.workflows.steps import Codec

if TYPE_CHECKING:
    from kernelscope.segmentation.result import ClassMap, RegionTree


def _pack_regions(result: RegionTree) -> bytes:
    facts = {
        "method": result.method,
        "notices": result.notices,
        "timings": result.timings,
        "suggested": result.tree.suggested,
    }
    return packing.pack(
        facts,
        finest=result.tree.finest,
        parents=result.tree.parents,
        eigenvalues=result.eigenvalues,
        superpixels=result.superpixels,
        areas=result.areas,
        eigenvectors=result.eigenvectors,
        pixel_eigenvectors=result.pixel_eigenvectors,
    )


def _unpack_regions(packed: bytes) -> RegionTree:
    from kernelscope.segmentation.regions.tree import MergeTree
    from kernelscope.segmentation.result import RegionTree

    facts, arrays = packing.unpack(packed)
    return RegionTree(
        method=facts["method"],
        notices=facts["notices"],
        timings=facts["timings"],
        tree=MergeTree(arrays["finest"], arrays["parents"], facts["suggested"]),
        eigenvalues=arrays["eigenvalues"],
        superpixels=arrays["superpixels"],
        areas=arrays["areas"],
        eigenvectors=arrays["eigenvectors"],
        pixel_eigenvectors=arrays.get("pixel_eigenvectors"),
    )


def _pack_classes(found: ClassMap) -> bytes:
    from kernelscope.io.models.classes import save_classes

    classes = found.classes if found.has_strokes else found.classes.only_to_apply()
    return packing.pack(
        {"notices": found.notices},
        labels=found.labels,
        doubt=found.doubt(),
        classes=packing.model_as_array(save_classes, classes),
    )


def _unpack_classes(packed: bytes) -> ClassMap:
    from kernelscope.io.models.classes import load_classes
    from kernelscope.segmentation.result import ClassMap

    facts, arrays = packing.unpack(packed)
    return ClassMap(
        labels=arrays["labels"],
        doubt=arrays["doubt"].view,
        classes=packing.model_from_array(load_classes, arrays["classes"]),
        notices=facts["notices"],
    )


REGIONS = Codec(_pack_regions, _unpack_regions)
CLASSES = Codec(_pack_classes, _unpack_classes)
