"""Layers of pixels. Labels are coloured through tables, so a frame costs a look-up per pixel."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.render.outlines import Colour, outline_mask, rim_mask
from kernelscope.render.overlays import border_mask, palette
from kernelscope_app.ui.viewer.layer import Frame, Layer

YELLOW = (255, 225, 40)
WHITE = (255, 255, 255)
_BLACK = (20, 20, 20)
_HALO = (70, 70, 70, 0)  # how much darker the image is beside a bold outline
_BOLD_BELOW_STEP = 0.4  # past a zoom of 2.5, objects' outlines are two pixels wide
_FAINT_OPACITY = 0.7
_FILL_COLOURS = 61  # a prime, so that objects in a regular grid do not repeat them in step


def packed(colours: NDArray) -> NDArray[np.uint32]:
    """Each RGB colour as one number, with the bytes of an RGBX pixel."""
    rgbx = np.full((*colours.shape[:-1], 4), 255, np.uint8)
    rgbx[..., :3] = colours
    return rgbx.view(np.uint32)[..., 0]


def unpacked(colours: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return colours.view(np.uint8).reshape(*colours.shape, 4)


def fill(rgbx: NDArray, mask: NDArray, colour: Colour) -> None:
    np.copyto(rgbx.view(np.uint32)[..., 0], packed(np.array(colour)), where=mask.view(bool))


def mix(shown: NDArray, tints: NDArray, opacity: float) -> NDArray:
    return cv2.addWeighted(shown, 1 - opacity, tints, opacity, 0)


def _inferno(levels: NDArray[np.uint8]) -> NDArray:
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGBA)


class Tints(Layer):
    """Colours over all pixels whose label is not 0: one for each label, or a coarse grid."""

    def __init__(self, labels: NDArray, colours: NDArray, opacity: float) -> None:
        self._labels = labels
        self._colours = packed(colours)
        self._opacity = opacity

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        labels = frame.sample(self._labels)
        if self._colours.ndim == 1:
            tints = unpacked(self._colours.take(labels))
        else:
            scale = np.divide(self._colours.shape, self._labels.shape)
            tints = unpacked(frame.view.sample(self._colours, scale))
        if not labels.all():
            cv2.copyTo(shown, (labels == 0).view(np.uint8), tints)
        return mix(shown, tints, self._opacity)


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
        fill(shown, border_mask(self._groups(frame)), self.colour)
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
        fill(outlined, border, self.colour)
        return mix(shown, outlined, self.opacity)


@dataclass(eq=False)
class Doubt(Layer):
    levels: NDArray[np.uint8]
    opacity: float

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        roots = np.sqrt(255 * np.arange(256)).astype(np.uint8)  # so that slight doubt shows too
        colours = packed(_inferno(roots[None])[0, :, :3])
        return mix(shown, unpacked(colours.take(frame.sample(self.levels))), self.opacity)


@dataclass(eq=False)
class Strokes(Layer):
    raster: NDArray
    colours: NDArray  # for each class id

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        classes = frame.sample(self.raster)
        paint = unpacked(packed(self.colours).take(classes, mode="clip"))
        cv2.copyTo(mix(frame.plain, paint, 0.75), (classes > 0).view(np.uint8), shown)
        fill(shown, border_mask(classes), _BLACK)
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
        return mix(shown, frame.view.interpolate(self._colours, self._scale), 0.6)


def _outline_thickness(frame: Frame) -> int:
    return 2 if frame.view.step < _BOLD_BELOW_STEP else 1


@dataclass(eq=False)
class ObjectOutlines(Layer):
    """A line just inside each object, at the screen's resolution."""

    labels: NDArray
    colour: Colour
    faint: bool = False  # thin and translucent

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        labels = frame.sample(self.labels)
        edges = outline_mask(labels, 1 if self.faint else _outline_thickness(frame))
        outlined = shown.copy()
        if not self.faint:
            rim = rim_mask(labels, edges).view(np.uint8)
            cv2.subtract(shown, _HALO, outlined, rim)  # type: ignore[call-overload]
        fill(outlined, edges, self.colour)
        # From afar an object is all outline, which must not hide the image.
        edge_share = np.count_nonzero(edges) / (np.count_nonzero(labels) or 1)
        opacity = float(np.interp(edge_share, (0.4, 0.9), (1.0, 0.45)))
        return mix(shown, outlined, _FAINT_OPACITY * opacity if self.faint else opacity)


@dataclass(eq=False)
class ObjectFills(Layer):
    """A colour over each object. The colours repeat, so the ids may be of any size."""

    labels: NDArray
    opacity: float

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        labels = frame.sample(self.labels)
        colours = packed(palette(_FILL_COLOURS)[1:])
        tints = unpacked(colours.take(labels % _FILL_COLOURS))
        cv2.copyTo(mix(shown, tints, self.opacity), (labels != 0).view(np.uint8), shown)
        return shown


@dataclass(eq=False)
class LitObjects(Layer):
    """Some objects, tinted and boldly outlined."""

    labels: NDArray
    ids: NDArray
    colour: Colour
    opacity: float  # of the tint

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        labels = frame.sample(self.labels)
        lit = np.isin(labels, self.ids) if len(self.ids) != 1 else labels == self.ids[0]
        x, y, width, height = cv2.boundingRect(lit.view(np.uint8))
        if width == 0:
            return shown
        around = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
        lit = lit[around]
        tinted = shown[around].copy()
        fill(tinted, lit, self.colour)
        tinted = mix(shown[around], tinted, self.opacity)
        edges = outline_mask(labels[around] * lit, _outline_thickness(frame) + 1)
        fill(tinted, edges, self.colour)
        shown[around] = tinted
        return shown
