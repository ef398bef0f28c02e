"""Outlines from an ImageJ `.roi` file, or from a zip of them as the ROI Manager saves."""

import logging
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from kernelscope.core import progress
from kernelscope.core.notices import InputError
from kernelscope.io.annotations.polygons import Drawing, Outline
from kernelscope.io.paths import first_bytes

_ROI_START = b"Iout"
STARTS = (_ROI_START, b"PK\x03\x04", b"PK\x05\x06")

# The steps of a composite's path, as in Java's PathIterator.
MOVE, LINE, QUADRATIC, CUBIC, CLOSE = range(5)
_POINTS_OF_STEP = {MOVE: 1, LINE: 1, QUADRATIC: 2, CUBIC: 3, CLOSE: 0}

_POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_LARGEST_CONTENT = 1_000_000_000  # bytes, unpacked
_POINTS_PER_CURVE = 32

# Without a handler, its remarks on a damaged ROI would be printed beside our own.
logging.getLogger("roifile").addHandler(logging.NullHandler())


def read_rois(path: Path) -> Drawing:
    drawing = Drawing()
    for name, content in _members(path):
        progress.checkpoint()
        try:
            roi = ImagejRoi.frombytes(content)
            if rings := _rings(roi):
                drawing.objects.append(Outline.of(roi.name or name, rings))
                plane = (roi.z_position or roi.position, roi.t_position)
                if any(plane):
                    drawing.planes.add(plane)
            else:
                drawing.without_area += 1
        except (ValueError, TypeError, LookupError, OverflowError, struct.error):
            drawing.damaged.append(name)
    return drawing


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the bytes of each ROI."""
    is_single = first_bytes(path).startswith(_ROI_START)
    try:
        if is_single:
            yield path.stem, path.read_bytes()
            return
        with zipfile.ZipFile(path) as archive:
            names = {entry: PureWindowsPath(entry.filename) for entry in archive.infolist()}
            visible = [entry for entry, name in names.items() if not name.name.startswith(".")]
            rois = [entry for entry in visible if names[entry].suffix.lower() == ".roi"]
            if visible and not rois:
                raise zipfile.BadZipFile("it holds no .roi file")
            if sum(entry.file_size for entry in rois) > _LARGEST_CONTENT:
                raise zipfile.BadZipFile(f"it unpacks to over {_LARGEST_CONTENT // 10**9} GB")
            for entry in rois:
                yield names[entry].stem, archive.read(entry)
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        text = (
            f"{path.name} cannot be read as ImageJ ROIs ({error}). "
            "Save them again from the ROI Manager."
        )
        raise InputError("bad-mask", text) from error


def _rings(roi: ImagejRoi) -> list[NDArray]:
    """None for what encloses nothing."""
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return []
    if roi.multi_coordinates is not None:
        return _path_rings(roi.multi_coordinates.tolist())
    if roi.roitype in _POLYGONS:
        points = np.asarray(roi.coordinates(), np.float64)
        return [_spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points]
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return []
    # ImageJ measures these within their whole-pixel bounds, even if they were drawn more finely.
    corner = np.array([roi.left, roi.top], np.float64)
    sides = np.array([roi.right, roi.bottom]) - corner
    if roi.roitype == ROI_TYPE.OVAL:
        return [_rounded_box(corner, sides, radii=sides / 2)]
    return [_rounded_box(corner, sides, radii=np.minimum(roi.rounded_rect_arc_size, sides) / 2)]


def _rounded_box(corner: NDArray, sides: NDArray, radii: NDArray) -> NDArray:
    points_per_arc = 1 + 4 * int(np.ceil(radii.max()))
    arcs = []
    for quarter, place in enumerate([(1, 1), (0, 1), (0, 0), (1, 0)]):
        centre = corner + radii + place * (sides - 2 * radii)
        angles = np.linspace(quarter, quarter + 1, points_per_arc) * np.pi / 2
        arcs.append(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    return np.concatenate(arcs)


def _spline(knots: NDArray) -> NDArray:
    """ImageJ stores only the knots of a fitted spline, and spaces them by the root of distance."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([knots, knots[:1]])
    steps = np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1))
    times = np.concatenate([[0], np.cumsum(np.maximum(steps, 1e-3))])
    curve = CubicSpline(times, closed, bc_type="periodic")
    return np.asarray(curve(np.linspace(0, times[-1], _POINTS_PER_CURVE * len(knots))))


def _path_rings(path: list[float]) -> list[NDArray]:
    """roifile's own reading of a composite's path stops at curves, which ovals leave in it."""
    rings: list[list] = []
    position = 0
    while position < len(path):
        step = int(path[position])
        end = position + 1 + 2 * _POINTS_OF_STEP[step]
        points = list(zip(path[position + 1 : end : 2], path[position + 2 : end : 2], strict=True))
        position = end
        if step == MOVE:
            rings.append(points)
        elif step == LINE:
            rings[-1] += points
        elif step != CLOSE:
            rings[-1] += _bezier([rings[-1][-1], *points]).tolist()
    return [np.array(ring) for ring in rings]


def _bezier(controls: list) -> NDArray:
    """By de Casteljau's repeated interpolation."""
    times = np.linspace(0, 1, _POINTS_PER_CURVE)[:, None]
    points = np.array(controls)[:, None, :]
    while len(points) > 1:
        points = points[:-1] * (1 - times) + points[1:] * times
    return np.asarray(points[0])
