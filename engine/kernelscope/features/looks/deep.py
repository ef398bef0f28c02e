"""A look from DINOv2's tokens, in three blocks: the gist, the variety and the subject.

The constants were tuned on every other picture of two sorted sets (white blood cells and solar
cells), with crops of photos as a check.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import THREADS, in_parallel, serial_blas, spans
from kernelscope.features import dinov2_weights
from kernelscope.features.dinov2 import stack_transformer
from kernelscope.features.dinov2_network import PATCH, Transformer
from kernelscope.features.looks import colour
from kernelscope.features.looks.views import View, centre_weights, cover_weights, resized

WIDTH = 3 * dinov2_weights.DIMENSIONS + colour.TONE_WIDTH

_SECOND_SIDE = 84  # pixels
_SUBJECT_LAYERS = (6, 8, 10)  # these know more of shape and texture than the last
_CENTRE_WIDTH = 0.1  # of Gaussians over a picture, as shares of its side
_SURROUND_WIDTH = 0.22
# Of gist, variety and subject. The rows of a collection then lie about 1 from their mean.
_PICTURE_WEIGHTS = np.array([[0.5], [1.2], [1.0]], np.float32) / 30
_PART_WEIGHTS = np.array([[0.7], [0.5], [1.0]], np.float32) / 30
_TONE_WEIGHT = 0.5
_USUAL_PROMINENCE = 0.3  # of one cell in the middle of a plain background
_STACK = 6  # pictures that go through the network together


def deep_looks(views: Sequence[View]) -> NDArray[np.float32]:
    """The views are all of whole pictures, or all of parts."""
    network = stack_transformer(dinov2_weights.checked(dinov2_weights.find_weights()))
    looks = np.empty((len(views), WIDTH), np.float32)
    stacks = spans(len(views), min(_STACK, len(views) // THREADS))

    def describe_stack(rows: slice) -> None:
        stack = views[rows]
        blocks = (
            _of_pictures(network, stack) if stack[0].cover is None else _of_parts(network, stack)
        )
        for look, own_blocks, view in zip(looks[rows], blocks, stack, strict=True):
            look[:] = np.concatenate([*own_blocks, _TONE_WEIGHT * colour.tone(view)])

    with serial_blas():
        in_parallel(describe_stack, stacks)
    return looks


def _of_pictures(network: Transformer, views: Sequence[View]) -> NDArray[np.float32]:
    """Two sizes are averaged, one upside down, so it matters less how patches cut a picture."""
    upright = [resized(view.rgb, _SECOND_SIDE) for view in views]
    turned = [view.rgb[::-1, ::-1] for view in views]
    sizes = [
        [
            (last[0], _variety(last[1:]), _central_subject(middle[1:]))
            for middle, last in _tokens(network, pictures)
        ]
        for pictures in (upright, turned)
    ]
    return np.mean(sizes, axis=0) * _PICTURE_WEIGHTS


def _of_parts(network: Transformer, views: Sequence[View]) -> NDArray[np.float32]:
    blocks = []
    for view, (middle, last) in zip(views, _tokens(network, [v.rgb for v in views]), strict=True):
        assert view.cover is not None
        own_patches = cover_weights(view.cover, len(view.cover) // PATCH)
        blocks.append((last[0], _variety(last[1:]), own_patches @ middle[1:]))
    return np.array(blocks) * _PART_WEIGHTS


def _tokens(network: Transformer, pictures: list[NDArray]) -> list[tuple[NDArray, NDArray]]:
    """For each picture, the mean of `_SUBJECT_LAYERS` and the last layer."""
    layers = list(network.layers(np.stack(pictures)))
    middle = np.mean([network.normalised(layers[number - 1]) for number in _SUBJECT_LAYERS], axis=0)
    return list(zip(middle, network.normalised(layers[-1]), strict=True))


def _variety(patches: NDArray) -> NDArray:
    """Each feature's range. Unlike a mean, it shows a small flaw wherever that lies.

    Half of it is taken without the outer patches, whose extremes often come from the frame.
    """
    side = round(len(patches) ** 0.5)
    inner = patches.reshape(side, side, -1)[1:-1, 1:-1]
    return (np.ptp(patches, axis=0) + np.ptp(inner, axis=(0, 1))) / 2


def _central_subject(patches: NDArray) -> NDArray:
    """The centre less its surround, which cancels what they share, such as a stain.

    It counts by how far the centre stands out, since in an even texture it is only noise.
    """
    side = round(len(patches) ** 0.5)
    centre = centre_weights(side, _CENTRE_WIDTH) @ patches
    surround = centre_weights(side, _SURROUND_WIDTH) @ patches
    prominence = np.linalg.norm(surround - patches.mean(0)) / np.linalg.norm(patches.std(0))
    return (centre - surround) * (prominence / _USUAL_PROMINENCE)
