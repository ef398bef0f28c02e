"""Only local files are opened, whoever gives the name."""

import re

from kernelscope.core.notices import InputError

# A `Path` keeps one slash of the two, and on Windows turns it round.
_SCHEME = re.compile(r"(https?|s?ftps?|s3a?|gs|gcs|az|abfss?|hdfs|smb|rtsp|rtmp):[/\\]", re.I)


def is_remote(name: str) -> bool:
    return "://" in name or bool(_SCHEME.match(name))


def refuse_remote(name: str) -> None:
    if is_remote(name):
        text = f"{name} is a remote address, and those are never opened. Download it first."
        raise InputError("remote", text)


def check_reference(owner: str, reference: str) -> None:
    """A name within an image's metadata must lie in or below the image's own folder."""
    parts = re.split(r"[/\\]", reference)
    if is_remote(reference) or not parts[0] or ":" in parts[0] or ".." in parts:
        raise InputError(
            "remote",
            f"{owner} refers to {reference!r}, which lies outside its folder and is never opened. "
            "Export the image again with all its parts.",
        )
