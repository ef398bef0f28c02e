"""The ways to draw a segmentation over its image. No Qt."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.render.overlays import border_mask, class_palette, palette
from kernelscope.render.pyramid import Viewport
from kernelscope_app.ui.workspaces.segment.runs import Entry
from kernelscope_app.ui.workspaces.segment.view_choice import ViewChoice

_DIVERGING = np.array([(5, 48, 97), (67, 147, 195), (247, 247, 247), (230, 120, 40), (110, 30, 0)])
_RAMP = np.column_stack([np.interp(np.linspace(0, 4, 256), range(5), c) for c in _DIVERGING.T])
_ROOTS = np.sqrt(255 * np.arange(256)).astype(np.uint8)  # so that slight doubt shows too
_INFERNO = cv2.applyColorMap(_ROOTS[None], cv2.COLORMAP_INFERNO)[0, :, ::-1]
_YELLOW, _WHITE, _BLACK = (255, 225, 40, 255), (255, 255, 255, 255), (20, 20, 20, 255)


def _packed(colours: NDArray) -> NDArray[np.uint32]:
    rgbx = np.full((*colours.shape[:-1], 4), 255, np.uint8)
    rgbx[..., :3] = colours
    return rgbx.view(np.uint32)[..., 0]


def _means(sums: NDArray) -> NDArray:
    return sums[:, :3] / np.maximum(sums[:, 3:], 1)


class SegmentLayer:
    """Everything is a table over ids, so a new count costs one look-up per screen pixel."""

    def __init__(self, entry: Entry, regions: int, choice: ViewChoice) -> None:
        automatic = entry.automatic
        assert entry.solved and automatic
        self._choice, self._result, self._painted = choice, automatic, entry.painted
        self._lookup = automatic.lookup(regions).astype(np.uint16)
        self._ids: NDArray = automatic.superpixels
        self._owners: NDArray | None = self._lookup
        self._brushes = _packed(class_palette(entry.styles))
        colours: NDArray
        if entry.painted and (done := entry.finished) and done.result.painted:
            self._ids, self._owners, colours = done.result.painted.labels, None, done.colours
            if choice.mode == "Mean colours":
                colours = _means(entry.painted.colour_sums)
            elif done.objects is not None and entry.painted.object_areas is not None:
                count = len(entry.painted.object_areas)
                self._ids, colours = done.objects, np.resize(palette(12)[1:], (count, 3))
        elif choice.mode == "Mean colours":
            sums = sums_by_label(self._lookup, entry.solved.colour_sums, regions + 1)
            colours = _means(sums)[self._lookup]
        elif choice.mode == "Eigenvectors":
            vectors = automatic.pixel_eigenvectors
            if vectors is None:
                vectors = np.pad(automatic.eigenvectors, ((1, 0), (0, 0)))
            colours = _eigenvector_colours(vectors, choice.eigenvector)
        else:
            colours = palette(regions)[self._lookup]
        self._colours = _packed(colours)  # by id, or by working pixel

    def __call__(self, plain: NDArray, view: Viewport) -> NDArray:
        mode, opacity = self._choice.mode, self._choice.opacity
        if opacity == 0:
            return plain
        ids = view.sample(self._ids)
        owners = ids if self._owners is None else self._owners.take(ids)
        # Until two classes are painted, regions' colours would pass for theirs.
        plainly = self._choice.painting and self._owners is not None and mode == "Overlay"
        if mode == "Borders":
            border, layer = border_mask(owners, 2), plain.copy()
            halo = cv2.dilate(border, np.ones((3, 3), np.uint8))
            cv2.subtract(plain, (70, 70, 70, 0), layer, halo)  # type: ignore[call-overload]
            _fill(layer, border, _YELLOW)
        else:
            layer = plain if plainly else self._tints(plain, view, ids)
        shown = cv2.addWeighted(plain, 1 - opacity, layer, opacity, 0)
        if self._choice.picking:
            regions = self._lookup.take(view.sample(self._result.superpixels))
            _fill(shown, border_mask(regions), _YELLOW)
        if mode in ("Overlay", "Uncertainty") and not plainly:
            _fill(shown, border_mask(owners), _WHITE)
        if self._painted and self._painted.raster is not None and mode != "Mean colours":
            marks = view.sample(self._painted.raster)
            brushed = self._brushes.take(marks, mode="clip").view(np.uint8).reshape(plain.shape)
            cv2.copyTo(
                cv2.addWeighted(plain, 0.25, brushed, 0.75, 0), (marks > 0).view(np.uint8), shown
            )
            _fill(shown, border_mask(marks), _BLACK)
        return shown

    def _tints(self, plain: NDArray, view: Viewport, ids: NDArray) -> NDArray:
        doubt = self._painted.doubt if self._painted else None
        if self._choice.mode == "Uncertainty" and doubt is not None:
            return _packed(_INFERNO).take(view.sample(doubt)).view(np.uint8).reshape(plain.shape)
        if self._colours.ndim == 1:
            tints = self._colours.take(ids)
        else:
            tints = view.sample(self._colours, np.divide(self._colours.shape, self._ids.shape))
        layer = tints.view(np.uint8).reshape(plain.shape)
        if not ids.all():
            cv2.copyTo(plain, (ids == 0).view(np.uint8), layer)
        return layer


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
