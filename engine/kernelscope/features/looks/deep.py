"""A look from DINOv2's tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.features import dinov2_weights
from kernelscope.features.dinov2 import transformer
from kernelscope.features.dinov2_network import PATCH
from kernelscope.features.looks.views import View

WIDTH = 3 * dinov2_weights.DIMENSIONS


def deep_looks(views: Sequence[View]) -> NDArray[np.float32]:
    network = transformer(dinov2_weights.checked(dinov2_weights.find_weights()))
    looks = np.empty((len(views), WIDTH), np.float32)

    def describe_stack(rows: slice) -> None:
        *_, last = network.layers(np.stack([view.rgb for view in views[rows]]))
        for look, view, tokens in zip(
            looks[rows], views[rows], network.normalised(last), strict=True
        ):
            grid = len(view.focus) // PATCH
            focus = view.focus.reshape(grid, PATCH, grid, PATCH).mean((1, 3)).ravel() + 1e-6
            look[:] = (
                np.hstack([tokens[0], focus @ tokens[1:] / focus.sum(), tokens[1:].std(0)]) / 50
            )

    with serial_blas():
        in_parallel(describe_stack, spans(len(views), 4))
    return looks
