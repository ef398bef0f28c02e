"""Opening an image lazily. The content decides the format, not the name."""

import os
from pathlib import Path

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import UNNAMED, parse_axes
from kernelscope.data.source import ImageSource, Reader
from kernelscope.io.images import instruments
from kernelscope.io.images.addresses import refuse_remote
from kernelscope.io.images.dimensions import Renamed
from kernelscope.io.images.instruments.signatures import format_of
from kernelscope.io.images.parts import TIFF_STARTS, is_companion, is_zarr, zarr_folder
from kernelscope.io.images.parts import content_digest as content_digest
from kernelscope.io.libraries import failures_explained
from kernelscope.io.paths import first_bytes


def open_image(
    path: str | os.PathLike[str], axes: str | None = None, series: int = 0
) -> ImageSource:
    """Open an image, stack or slide without reading its pixels.

    Parameters
    ----------
    path : str or path-like
        A local file, or a folder that is one image: an OME-Zarr or a DICOM series. Any one file
        of an OME-TIFF in several opens them all.
    axes : str, optional
        What the pages of a stack are: "depth", "time", "pages" to keep them apart, or a letter
        for each axis in the file's order, such as "TZCYX". By default, what the file says.
    series : int, default 0
        Which of several images in the file, such as the fields of a plate, counted from 0.

    Returns
    -------
    ImageSource
        Its axes, shape and spacing, and the means to read planes, areas and volumes.

    Raises
    ------
    InputError
        If the file is missing, damaged, remote or not an image, or `axes` does not fit it.

    Examples
    --------
    >>> import numpy as np
    >>> import tifffile
    >>> import kernelscope as ks
    >>> metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    >>> stack = np.zeros((5, 40, 60), np.uint16)
    >>> tifffile.imwrite("stack.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    >>> source = ks.open_image("stack.tif")
    >>> source.axes, source.shape
    ('ZYX', (5, 40, 60))
    >>> source.spacing
    Spacing(z=2.0, y=0.5, x=0.5, unit='µm')
    """
    refuse_remote(os.fspath(path))
    if axes is not None:
        parse_axes(axes)
    path = zarr_folder(Path(path))
    reader = reader_of(path, axes)
    source = ImageSource(path, reader, series)
    unnamed = max(each.size(UNNAMED) for each in reader.layout.series)
    if unnamed > 1 and axes is None:
        text = (
            f"The file does not say what its {unnamed:,} pages are, so they are kept apart. "
            "If they are depth or time, say so: --axes depth, or --axes time."
        )
        source.notices += (Notice("info", "unnamed-axes", text),)
    return source


def reader_of(path: Path, axes: str | None = None) -> Reader:
    """A format's library is loaded only for a file of that format."""
    is_folder = os.path.isdir(path)
    start = b"" if is_folder else first_bytes(path)
    with failures_explained(path):
        if is_folder and is_zarr(path):
            from kernelscope.io.images.ome_zarr import ZarrReader

            return ZarrReader(path, axes)
        if start.startswith(TIFF_STARTS) or is_companion(path):
            from kernelscope.io.images.tiff.reader import TiffReader

            if format_of(path) is None:
                return TiffReader(_first_member(path) if is_companion(path) else path, axes)
        reader = instruments.reader_for(path, start)
        if reader is None and is_folder:
            raise InputError("folder", f"{path} is a folder. Choose a file in it.")
        if reader is None:
            from kernelscope.io.images.photos import PhotoReader

            reader = PhotoReader(path, start)
        return reader if axes is None else Renamed(path.name, reader, axes)


def _first_member(companion: Path) -> Path:
    from kernelscope.io.images.tiff.ome import file_set

    members = file_set(companion).partners
    present = [member for member in members if member.is_file()]
    if not present:
        lacking = members[0].name if members else "its TIFF files"
        text = f"{companion.name} only describes an image. Put {lacking} in the same folder."
        raise InputError("missing-partner", text)
    return present[0]
