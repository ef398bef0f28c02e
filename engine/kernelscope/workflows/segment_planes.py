"""Painted classes that start from several planes, since none has two classes by itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image
from kernelscope.workflows.segment import PaintedImage
from kernelscope.workflows.steps import step


@step("joined planes")
def _join_planes(planes: list[Image]) -> Image:
    if len({(plane.pixels.shape, plane.pixels.dtype) for plane in planes}) > 1:
        text = "The painted planes differ in size or type. Paint two classes on one of them."
        raise InputError("paint-more", text)
    valid = None
    if any(plane.valid is not None for plane in planes):
        whole = np.ones(planes[0].pixels.shape[:2], bool)
        valid = np.vstack([whole if plane.valid is None else plane.valid for plane in planes])
    return replace(planes[0], pixels=np.vstack([plane.pixels for plane in planes]), valid=valid)


@step("joined strokes")
def _join_strokes(image: Image, rasters: list[NDArray]) -> NDArray:
    """`image` comes first, so that planes which do not fit are refused."""
    return np.vstack(rasters)


def as_one(planes: Sequence[PaintedImage]) -> PaintedImage:
    """One painted image, with the planes below each other."""
    if len(planes) == 1:
        return planes[0]
    image = _join_planes.node(planes=[plane.image for plane in planes], variant="joined")
    strokes = _join_strokes.node(image=image, rasters=[plane.strokes for plane in planes])
    return planes[0]._replace(image=image, strokes=strokes)
