"""DICOM, through pydicom: a file, or a folder of them. Values are rescaled, as to Hounsfield."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import pixels, uid

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.axes import TIME, Layout, Position, Series
from kernelscope.io.images.instruments import dicom_codecs
from kernelscope.io.images.instruments.adapter import PlaneAdapter, series_of, spacing_of
from kernelscope.io.images.instruments.dicom_frames import Frame, Stack, frame_count, stacks_of
from kernelscope.io.images.instruments.signatures import dicom_files
from kernelscope.io.libraries import damaged, failures_explained

_PALETTE = "PALETTE COLOR"

dicom_codecs.register()


class DicomReader(PlaneAdapter):
    format = "DICOM"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        stacks = list(stacks_of(self._frames_in(dicom_files(path) if path.is_dir() else [path])))
        self.layout = Layout(tuple(map(_series, stacks)))
        self._frames = [frame for stack in stacks for frame in stack.frames]
        self.notices += [notice for stack in stacks for notice in stack.notices]
        if len(stacks) > 1:
            names = [f"{each.name} ({counted(each.pages, 'page')})" for each in self.layout.series]
            text = f"{path.name} holds {len(stacks)} series, which are kept apart: {listed(names)}."
            self.notices.append(Notice("warning", "mixed-series", text))
        if any(frame.get("PhotometricInterpretation") == "MONOCHROME1" for frame in self._frames):
            text = "Values are kept as stored, so this is the negative of what DICOM viewers show."
            self.notices.append(Notice("info", "inverted", text))

    def _frames_in(self, files: list[Path]) -> list[Frame]:
        frames = []
        left_out = []
        for file in files:
            progress.checkpoint()
            with failures_explained(file):
                header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
                if "Rows" not in header or "BitsAllocated" not in header:
                    left_out.append(file.name)
                    continue
                if frame_count(header) > file.stat().st_size:
                    raise damaged(file, f"it states {frame_count(header):,} frames")
                frames += [Frame(file, header, index) for index in range(frame_count(header))]
        if not frames:
            text = (
                f"{self.path.name} holds no DICOM image: it is a report, a plan or an index, or it "
                "is truncated. Choose the folder with the slices, or copy it again."
            )
            raise InputError("not-an-image", text)
        if left_out:
            text = f"Left out, as they hold no image or are truncated: {listed(left_out)}."
            self.notices.append(Notice("warning", "files-left-out", text))
        return frames

    def _read_plane(self, position: Position) -> NDArray:
        frame = self._frames[self.layout.page_at(position) - 1]
        with failures_explained(frame.file):
            values = _stored_values(frame)
            if frame.get("PhotometricInterpretation") == _PALETTE:
                return pixels.apply_color_lut(values, frame.header)[..., :3]
            if frame.get("ModalityLUTSequence"):
                return pixels.apply_modality_lut(values, frame.header)
        slope, intercept = frame.rescaling
        return values if (slope, intercept) == (1, 0) else values * slope + intercept


def _stored_values(frame: Frame) -> NDArray:
    """Colours come as red, green and blue."""
    syntax = frame.header.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if not _is_decodable(syntax):
        text = (
            f"{frame.file.name} is compressed as {syntax.name}, which cannot be decoded. "
            "Export it without compression."
        )
        raise InputError("unknown-compression", text)
    is_seekable = frame.header.preamble and syntax != uid.DeflatedExplicitVRLittleEndian
    if frame_count(frame.header) > 1 and is_seekable:
        return pixels.pixel_array(frame.file, index=frame.index)
    # Read whole, pydicom also copes with a file that states one encoding and uses another.
    whole = pydicom.dcmread(frame.file, force=True)
    whole.file_meta.TransferSyntaxUID = syntax
    return pixels.pixel_array(whole, index=frame.index)


def _is_decodable(syntax: uid.UID) -> bool:
    try:
        return pixels.get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _dtype(frames: list[Frame]) -> Any:
    header = frames[0].header
    if header.PhotometricInterpretation == _PALETTE:
        return f"u{header.RedPaletteColorLookupTableDescriptor[2] // 8}"
    if header.get("ModalityLUTSequence"):
        return np.uint16
    if "PixelRepresentation" not in header:  # a parametric map
        return np.float64
    rescalings = np.array([frame.rescaling for frame in frames])
    if (rescalings != (1, 0)).any():
        is_whole = header.BitsAllocated <= 16 and (rescalings % 1 == 0).all()
        return np.float32 if is_whole else np.float64
    kind = "i" if header.PixelRepresentation else "u"
    return f"{kind}{max(1, header.BitsAllocated // 8)}"


def _series(stack: Stack) -> Series:
    first = stack.frames[0]
    header = first.header
    sides = first.get("PixelSpacing", "PixelMeasuresSequence") or first.get("ImagerPixelSpacing")
    y, x = sides or (None, None)
    period_ms = first.get("FrameTime") or first.get("TemporalResolution")
    is_timed = period_ms and stack.page_sizes.get(TIME, 1) > 1
    is_palette = header.PhotometricInterpretation == _PALETTE
    words = (first.get("SeriesNumber"), first.get("SeriesDescription") or first.get("Modality"))
    return series_of(
        height=header.Rows,
        width=header.Columns,
        dtype=_dtype(stack.frames),
        page_sizes=stack.page_sizes,
        samples=3 if is_palette else header.get("SamplesPerPixel", 1),
        spacing=spacing_of(stack.z_step, y, x, "mm"),
        time_step=float(period_ms) / 1000 if is_timed else None,
        name=" ".join(str(word) for word in words if word is not None),
    )
