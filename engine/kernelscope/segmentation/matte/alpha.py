"""Alpha in the band, by preconditioned CG on the matting Laplacian."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import counted
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import finish
from kernelscope.segmentation.matte.laplacian import matting_laplacian
from kernelscope.segmentation.matte.pieces import Piece

_EPSILON = 1e-7
_TOLERANCE = 1e-4
_MOST_UNKNOWN = 1_000_000  # in one piece, at about 350 bytes each
_OVERLAP = 3  # in widths of the band


def solve_alpha(
    rgb: NDArray[np.uint8], mask: NDArray[np.bool_], band: NDArray[np.bool_], width: int
) -> NDArray[np.uint8]:
    """From 0 to 255. Outside the band, which reaches `width` from the border, it is the mask."""
    alpha = mask.astype(np.uint8) * np.uint8(255)
    if min(mask.shape) < 3:  # no window fits
        return alpha
    pieces = list(_pieces(band, Piece(0, 0, *band.shape)))
    for number, piece in enumerate(pieces, start=1):
        around = piece.grown(_OVERLAP * width, band.shape)
        unknown = band[around.slices]
        detail = f"CG on {counted(int(unknown.sum()), 'pixel')} along the border"
        if len(pieces) > 1:
            detail += f", part {number} of {len(pieces)}"
        with progress.stage("Matte"):
            progress.describe(detail, _TOLERANCE)
            solved = alpha[around.slices].copy()
            solved[unknown] = _solve(rgb[around.slices], mask[around.slices], unknown, width)
        alpha[piece.slices] = solved[piece.within(around)]
    return alpha


def _pieces(band: NDArray[np.bool_], piece: Piece) -> Iterator[Piece]:
    """Halved until each fits in memory."""
    unknown = np.count_nonzero(band[piece.slices])
    if unknown > _MOST_UNKNOWN:
        for half in piece.halves():
            yield from _pieces(band, half)
    elif unknown:
        yield piece


def _solve(rgb: NDArray, mask: NDArray, unknown: NDArray, width: int) -> NDArray:
    laplacian = matting_laplacian(rgb, mask, unknown, epsilon=_EPSILON)
    ramp = cv2.blur(mask.astype(np.uint8) * np.uint8(255), (width | 1, width | 1))
    with serial_blas():
        steps = cg(
            laplacian.operator(),
            laplacian.right_side,
            preconditioner=laplacian.preconditioner(),
            start=ramp[unknown] / 255,
            tolerance=_TOLERANCE,
        )
        return np.rint(255 * finish(steps).solution.clip(0, 1))
