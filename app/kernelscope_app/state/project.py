"""Projects: the document, its results and its models in one file. Sources stay where they are."""

import functools
import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.core import progress
from kernelscope.core.folders import is_made, made_folder
from kernelscope.core.notices import Notice, listed
from kernelscope.io.archive import Format
from kernelscope.io.writing import replacing
from kernelscope_resources import SAMPLES

_FORMAT = Format("project", 1, "project", "Save one with File > Save Project.")
_ATTACHED = ("classes", "metric", "parts")  # settings that name a file
_SAMPLED = 1 << 20


@dataclass
class Project:
    document: dict[str, Any]  # as `Document.to_json` gives it
    results: dict[str, bytes]  # named workspace/file id/what
    workspace: str = ""
    origin: str = ""  # of an autosave: the project that it belongs to
    missing: dict[int, str] = field(default_factory=dict)  # fingerprints of sources not found
    notices: list[Notice] = field(default_factory=list)


def owner(result_name: str) -> int:
    return int(result_name.split("/")[1])


def fingerprint(path: Path) -> str:
    """The size, and a hash of both ends. Empty if it cannot be read."""
    with suppress(OSError):
        return _fingerprint(path, (facts := path.stat()).st_size, facts.st_mtime_ns)
    return ""


@functools.lru_cache(maxsize=10_000)
def _fingerprint(path: Path, size: int, _modified: int) -> str:
    with path.open("rb") as file:
        start = file.read(_SAMPLED)
        file.seek(max(len(start), size - _SAMPLED))
        return f"{size}-{hashlib.sha256(start + file.read()).hexdigest()[:32]}"


def _named_files(document: Mapping[str, Any]) -> Iterable[tuple[dict, str]]:
    for entry in document["settings"]:
        values = entry["values"]
        yield from ((values, key) for key in _ATTACHED if os.path.isabs(values.get(key) or ""))


def write_project(path: Path, project: Project) -> None:
    """Files that Kernelscope made itself, like pasted images, and applied models go inside."""
    files, blobs = [], dict(project.results)
    attached = [Path(values[key]) for values, key in _named_files(project.document)]
    for file in project.document["files"]:
        source, relative = Path(file["path"]), file["path"]
        with suppress(ValueError):  # another drive
            relative = Path(os.path.relpath(source, path.parent)).as_posix()
        mark = project.missing.get(file["id"]) or fingerprint(source)
        files.append(file | {"relative": relative, "fingerprint": mark})
        attached += [source] * is_made(source)
    for source in attached:
        with suppress(OSError):
            blobs[f"attached:{source}"] = source.read_bytes()
    metadata: dict[str, Any] = {"workspace": project.workspace, "origin": project.origin}
    metadata |= {"document": project.document | {"files": files}, "blobs": list(blobs)}
    arrays = {f"blob_{i}": np.frombuffer(blob, np.uint8) for i, blob in enumerate(blobs.values())}
    _FORMAT.write(path, metadata, arrays)


def read_project(path: Path) -> Project:
    with _FORMAT.read(path) as (metadata, stored):
        blobs = {name: stored[f"blob_{i}"].tobytes() for i, name in enumerate(metadata["blobs"])}
        results = {name: blob for name, blob in blobs.items() if not name.startswith("attached:")}
        project = Project(metadata["document"], results, metadata["workspace"], metadata["origin"])

        def unpacked(name: str) -> str:
            blob = blobs.get(f"attached:{name}")
            return name if blob is None else str(_unpack(name, blob))

        for values, key in _named_files(project.document):
            values[key] = unpacked(values[key])
        for file in project.document["files"]:
            file["path"] = unpacked(file["path"])
        _find_sources(project, path.absolute().parent)
        return project


def _unpack(name: str, blob: bytes) -> Path:
    with suppress(OSError):
        if Path(name).stat().st_size == len(blob) and Path(name).read_bytes() == blob:
            return Path(name)
    plain = name.replace("\\", "/").rpartition("/")[2]
    path = made_folder(hashlib.sha256(blob).hexdigest()[:16]) / plain
    with replacing(path) as file:
        file.write(blob)
    return path


def _find_sources(project: Project, folder: Path) -> None:
    """Beside the project first, since it may have been copied together with its sources."""
    changed = {}
    for file in project.document["files"]:
        progress.checkpoint()
        known = [Path(os.path.normpath(folder / file["relative"])), Path(file["path"])]
        name = known[0].name
        guesses = [*known, folder / name, *(path for path in SAMPLES.values() if path.name == name)]
        if found := next((p for p in guesses if fingerprint(p) == file["fingerprint"] != ""), None):
            file["path"] = str(found)
        elif found := next(filter(os.path.isfile, known), None):
            file["path"], changed[file["id"]] = str(found), name
        else:
            project.missing[int(file["id"])] = str(file["fingerprint"])
    project.results = {n: blob for n, blob in project.results.items() if owner(n) not in changed}
    if changed:
        text = f"Changed since the project was saved: {listed([*changed.values()])}."
        advice = "Check their strokes and boxes; their results are made anew."
        project.notices.append(Notice("warning", "source-changed", f"{text} {advice}"))


def search(project: Project, folder: Path) -> int:
    """Look in and below a folder for the missing sources, by content, and count those found."""
    sizes, before = {mark.split("-")[0] for mark in project.missing.values()}, len(project.missing)
    files = {file["id"]: file for file in project.document["files"]}
    with progress.stage("Searching", str(folder)):
        for root, _, names in os.walk(folder):
            progress.checkpoint()
            for path in (Path(root, name) for name in names):
                with suppress(OSError):
                    mark = fingerprint(path) if str(path.stat().st_size) in sizes else None
                    matches = [key for key, wanted in project.missing.items() if wanted == mark]
                    namesakes = [k for k in matches if Path(files[k]["path"]).name == path.name]
                    for key in (namesakes or matches)[:1]:
                        files[key]["path"] = str(path)
                        del project.missing[key]
            if not project.missing:
                break
    return before - len(project.missing)
