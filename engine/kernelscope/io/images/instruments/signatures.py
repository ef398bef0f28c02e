"""Telling the instruments' formats apart by their first bytes."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.io.libraries import failures_explained

GZIP_START = b"\x1f\x8b"
_HEADER_BYTES = 352
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_MRC_SUFFIXES = (".mrc", ".mrcs")
_MARKS = {
    "Czi": rb"ZISRAWFILE",
    "Nd2": rb"\xda\xce\xbe\x0a",
    "Lif": rb"\x70\0\0\0....\x2a",
    "Dicom": rb".{128}DICM",
    "Nifti": rb"(\x5c\x01\0\0|\0\0\x01\x5c).{340}n\+1\0|....n\+2\0",
    "Mrc": rb".{208}MAP[ \0][\x44\x11\0]",
    "Heic": rb"....ftyp(he[ivx][cxms]|mif1.{4,20}hei[cx])",
    # Containers only: FFmpeg would follow a playlist to other files and to addresses.
    "Video": (
        rb"\0...(ftyp(?!avi[fs]|mif1|msf1|crx )|moov)|\0\0\0\x08wide|[\0-\x08]...mdat"
        rb"|RIFF....AVI |\x1a\x45\xdf\xa3"
    ),
}
# What comes with a DICOM series, and does not make its folder a collection of images.
_COMPANION_SUFFIXES = ("", ".txt", ".md", ".xml", ".json", ".csv", ".pdf", ".ini", ".db", ".kscope")


def read_header(path: Path) -> bytes:
    """The first bytes, unpacked if they are gzipped. Empty if there are none to be had."""
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
            if not header.startswith(GZIP_START):
                return header
            file.seek(0)
            return gzip.GzipFile(fileobj=file).read(_HEADER_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(GZIP_START)) == GZIP_START


def format_of(path: Path) -> str | None:
    """The name of the adapter for a file, or None."""
    header = read_header(path)
    suffix = path.suffix.lower()
    kind = next((kind for kind, mark in _MARKS.items() if re.match(mark, header, re.DOTALL)), None)
    if kind == "Dicom" and suffix in (".tif", ".tiff"):
        return None  # a slide may be both at once
    if kind is not None:
        return kind if kind in ("Nifti", "Mrc") or not is_gzipped(path) else None
    # Older files have no mark of their own.
    if suffix in _DICOM_SUFFIXES and header.startswith((b"\x02\0", b"\x08\0")):
        return "Dicom"
    if suffix == ".nd2" and header[4:8] == b"jP  ":
        return "Nd2"
    if suffix in _MRC_SUFFIXES and header[2:4] == b"\0\0":
        return "Mrc"
    if path.name.lower().endswith(".nii.gz") and not header:
        return "Nifti"  # damaged, as its reader will say
    return None


def _visible_files(folder: Path) -> Iterator[Path]:
    files = (file for file in folder.iterdir() if not file.name.startswith("."))
    return (file for file in files if file.name.upper() != "DICOMDIR" and file.is_file())


def _is_dicom(file: Path) -> bool:
    return file.suffix.lower() in _DICOM_SUFFIXES or format_of(file) == "Dicom"


def dicom_files(folder: Path) -> list[Path]:
    return sorted(filter(_is_dicom, _visible_files(folder)))


def holds_only_dicom(folder: Path) -> bool:
    """Whether it holds DICOM files, and no other file that could be an image."""
    try:
        files = _visible_files(folder)
        others = (file for file in files if file.suffix.lower() not in _COMPANION_SUFFIXES)
        return all(map(_is_dicom, others)) and any(map(_is_dicom, _visible_files(folder)))
    except OSError:
        return False


def is_dicom_series(folder: Path) -> bool:
    """Not so a folder of unrelated pictures, such as X-rays, in which no two share a series."""
    if not holds_only_dicom(folder):
        return False
    seen = set()
    for file in filter(_is_dicom, _visible_files(folder)):
        try:
            with failures_explained(file):
                import pydicom

                header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
                series = header.get("SeriesInstanceUID")
        except InputError:
            return True  # opening it will say what is wrong
        if series in seen:
            return True
        seen.add(series)
    return False
