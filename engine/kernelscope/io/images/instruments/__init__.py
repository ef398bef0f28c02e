"""Adapters for what microscopes, scanners and cameras write."""

from pathlib import Path
from typing import Any

SUFFIXES = (
    *(".czi", ".nd2", ".lif"),
    *(".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".mrc", ".mrcs", ".map"),
    *(".heic", ".heif"),
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
)


def reader_for(path: Path, start: bytes) -> Any:
    return None


def is_dicom_folder(folder: Path) -> bool:
    return False
