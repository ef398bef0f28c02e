"""The ways to draw a segmentation over its image. No Qt."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.features.superpixels import sums_by_label
from kernelscope.segmentation.paint import border_mask, palette
from kernelscope_app.window.pyramid import Viewport
from kernelscope_app.workspaces.segment.products import Solved
from kernelscope_app.workspaces.segment.view_choice import ViewChoice

_DIVERGING = np.array([(5, 48, 97), (67, 147, 195), (247, 247, 247), (230, 120, 40), (110, 30, 0)])
_RAMP = np.column_stack([np.interp(np.linspace(0, 4, 256), range(5), c) for c in _DIVERGING.T])
_YELLOW = (255, 225, 40, 255)


class SegmentLayer:
    """Everything is a table over superpixels, so a new count costs one look-up per screen pixel."""

    def __init__(self, solved: Solved, regions: int, choice: ViewChoice) -> None:
        self._superpixels, self._choice = solved.result.superpixels, choice
        self._regions = solved.result.lookup(regions).astype(np.uint16)
        colours: NDArray
        if choice.mode == "Mean colours":
            sums = sums_by_label(self._regions, solved.colour_sums, regions + 1)
            colours = (sums[:, :3] / np.maximum(sums[:, 3:], 1))[self._regions]
        elif choice.mode == "Eigenvectors":
            vectors = solved.result.pixel_eigenvectors
            if vectors is None:
                vectors = np.pad(solved.result.eigenvectors, ((1, 0), (0, 0)))
            colours = _eigenvector_colours(vectors, choice.eigenvector)
        else:
            colours = palette(regions)[self._regions]
        rgbx = np.full((*colours.shape[:-1], 4), 255, np.uint8)
        rgbx[..., :3] = colours
        self._colours = rgbx.view(np.uint32)[..., 0]  # by superpixel, or by working pixel

    def __call__(self, plain: NDArray, view: Viewport) -> NDArray:
        mode, opacity = self._choice.mode, self._choice.opacity
        if opacity == 0:
            return plain
        ids = view.sample(self._superpixels)
        if mode == "Borders":
            border = border_mask(self._regions.take(ids), 2)
            layer = plain.copy()
            halo = cv2.dilate(border, np.ones((3, 3), np.uint8))
            cv2.subtract(plain, (70, 70, 70, 0), layer, halo)  # type: ignore[call-overload]
            _fill(layer, border, _YELLOW)
        else:
            if self._colours.ndim == 1:
                layer = self._colours.take(ids)
            else:
                layer = view.sample(
                    self._colours, np.divide(self._colours.shape, self._superpixels.shape)
                )
            layer = layer.view(np.uint8).reshape(plain.shape)
            if not ids.all():
                cv2.copyTo(plain, (ids == 0).view(np.uint8), layer)
        shown = cv2.addWeighted(plain, 1 - opacity, layer, opacity, 0)
        if mode == "Overlay":
            _fill(shown, border_mask(self._regions.take(ids)), (255, 255, 255, 255))
        return shown


def _fill(rgbx: NDArray, mask: NDArray, colour: tuple[int, ...]) -> None:
    rgbx.view(np.uint32)[..., 0][mask.view(bool)] = np.array(colour, np.uint8).view(np.uint32)[0]


def _eigenvector_colours(vectors: NDArray, which: int) -> NDArray:
    """One eigenvector from blue through white to orange; for 0, the 2nd to 4th as RGB."""
    count = vectors.shape[-1]
    if which == 0:
        parts = [vectors[..., index % count].copy() for index in (1, 2, 3)]
        largest = np.maximum(np.maximum.reduce(np.abs(parts)), 1.0)
        return np.stack([127.5 + 127.5 * part / largest for part in parts], axis=-1)
    vector = vectors[..., min(which, count) - 1]
    sizes = np.abs(vector).ravel()
    limit = max(np.quantile(sizes[:: 1 + sizes.size // 5000], 0.98), 1e-3 * sizes.max(), 1e-30)
    return _RAMP.take((127.5 + 127.5 * np.clip(vector / limit, -1, 1)).astype(np.uint8), 0)
