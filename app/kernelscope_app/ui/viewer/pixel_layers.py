"""Layers of pixels. Labels are coloured through tables, so a frame costs a look-up per pixel."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.render.overlays import border_mask
from kernelscope_app.ui.viewer.layer import Frame, Layer

Colour = tuple[int, int, int]
YELLOW = (255, 225, 40)
WHITE = (255, 255, 255)
_BLACK = (20, 20, 20)
_HALO = (70, 70, 70, 0)  # how much darker the image is beside a bold outline


def _packed(colours: NDArray) -> NDArray[np.uint32]:
    """Each RGB colour as one number, with the bytes of an RGBX pixel."""
    rgbx = np.full((*colours.shape[:-1], 4), 255, np.uint8)
    rgbx[..., :3] = colours
    return rgbx.view(np.uint32)[..., 0]


def _unpacked(packed: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return packed.view(np.uint8).reshape(*packed.shape, 4)


def _fill(rgbx: NDArray, mask: NDArray, colour: Colour) -> None:
    rgbx.view(np.uint32)[..., 0][mask.view(bool)] = _packed(np.array(colour))


def _mix(shown: NDArray, tints: NDArray, opacity: float) -> NDArray:
    return cv2.addWeighted(shown, 1 - opacity, tints, opacity, 0)


def _inferno(levels: NDArray[np.uint8]) -> NDArray:
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGBA)


class Tints(Layer):
    """Colours over all pixels whose label is not 0: one for each label, or a coarse grid."""

    def __init__(self, labels: NDArray, colours: NDArray, opacity: float) -> None:
        self._labels = labels
        self._colours = _packed(colours)
        self._opacity = opacity

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        labels = frame.sample(self._labels)
        if self._colours.ndim == 1:
            tints = _unpacked(self._colours.take(labels))
        else:
            scale = np.divide(self._colours.shape, self._labels.shape)
            tints = _unpacked(frame.view.sample(self._colours, scale))
        if not labels.all():
            cv2.copyTo(shown, (labels == 0).view(np.uint8), tints)
        return _mix(shown, tints, self._opacity)


@dataclass(eq=False)
class Outlines(Layer):
    """The borders between labels, or between the groups that `lookup` puts them in."""

    labels: NDArray
    lookup: NDArray | None = None
    colour: Colour = WHITE

    def _groups(self, frame: Frame) -> NDArray:
        labels = frame.sample(self.labels)
        return labels if self.lookup is None else self.lookup.take(labels)

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        _fill(shown, border_mask(self._groups(frame)), self.colour)
        return shown


@dataclass(eq=False)
class BoldOutlines(Outlines):
    """With a dark halo, so that they show on any image."""

    opacity: float = 1.0

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        border = border_mask(self._groups(frame), thickness=2)
        halo = cv2.dilate(border, np.ones((3, 3), np.uint8))
        outlined = shown.copy()
        cv2.subtract(shown, _HALO, outlined, halo)  # type: ignore[call-overload]
        _fill(outlined, border, self.colour)
        return _mix(shown, outlined, self.opacity)


@dataclass(eq=False)
class Doubt(Layer):
    levels: NDArray[np.uint8]
    opacity: float

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        roots = np.sqrt(255 * np.arange(256)).astype(np.uint8)  # so that slight doubt shows too
        colours = _packed(_inferno(roots[None])[0, :, :3])
        return _mix(shown, _unpacked(colours.take(frame.sample(self.levels))), self.opacity)


@dataclass(eq=False)
class Strokes(Layer):
    raster: NDArray
    colours: NDArray  # for each class id

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        classes = frame.sample(self.raster)
        paint = _unpacked(_packed(self.colours).take(classes, mode="clip"))
        cv2.copyTo(_mix(frame.plain, paint, 0.75), (classes > 0).view(np.uint8), shown)
        _fill(shown, border_mask(classes), _BLACK)
        return shown


class Heat(Layer):
    """A coarse map of values from 0 to 1, from dark to bright, over an image of `size`."""

    def __init__(self, values: NDArray, size: tuple[int, int], stretch: bool = False) -> None:
        """With `stretch`, the colours span the map's own range."""
        low, high = np.quantile(values, [0.02, 0.98]) if stretch else (0, 1)
        shares = np.clip((values - low) / max(high - low, 0.02), 0, 1)
        self._colours = _inferno((255 * shares).astype(np.uint8))
        self._scale = np.divide(values.shape[::-1], size)

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        return _mix(shown, frame.view.interpolate(self._colours, self._scale), 0.6)


@dataclass(eq=False)
class Spotlight(Layer):
    """Dims all but some labels."""

    labels: NDArray
    ids: NDArray

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        lit = np.isin(frame.sample(self.labels), self.ids, kind="table")
        shown = np.where(lit[..., None], shown, shown // 4)
        shown[..., 3] = 255
        _fill(shown, border_mask(lit), YELLOW)
        return shown
