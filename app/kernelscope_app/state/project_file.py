"""Projects: the document, its results and its models in one file. Sources stay where they are."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kernelscope.core import progress
from kernelscope.core.folders import is_made, made_folder
from kernelscope.core.notices import Notice, listed
from kernelscope.io.archive import Format
from kernelscope.io.writing import replacing
from kernelscope_app.state import migrations, sources
from kernelscope_app.state.document import NO_ITEM, Contents, Derivation, Item, Kind
from kernelscope_app.state.sections import SECTIONS
from kernelscope_resources import SAMPLES

FORMAT = Format(
    kind="project",
    version=migrations.VERSION,
    title="project",
    advice="Save one with File > Save Project.",
)


class KeptResult(NamedTuple):
    packed: bytes
    fresh: bool


class Home(NamedTuple):
    """The file that some work belongs to, and its digest when it was last read or written."""

    path: Path
    content: str | None


@dataclass(frozen=True, kw_only=True)
class Project:
    contents: Contents = field(default_factory=Contents)
    current_id: int = NO_ITEM
    workspace: str = ""
    results: dict[str, KeptResult] = field(default_factory=dict)  # as workspace/item id/what
    marks: dict[Path, str] = field(default_factory=dict)  # of the files behind those
    behind: frozenset[Path] = frozenset()  # further files to know again, such as masks
    origin: Home | None = None  # of an autosave: the project that it belongs to
    # Found out on reading:
    missing: frozenset[Path] = frozenset()
    changed: frozenset[Path] = frozenset()

    @property
    def notices(self) -> list[Notice]:
        names = [path.name for path in self.contents.sources if path in self.changed]
        text = (
            f"Changed since the project's results were made: {listed(names)}. "
            "Check what you marked there; their results are made anew."
        )
        return [Notice("warning", "source-changed", text)] if names else []

    def moved(self, new_paths: dict[Path, Path]) -> "Project":
        """With some files in other places, where they are as they were unless `changed`."""
        marks = {new_paths.get(path, path): mark for path, mark in self.marks.items()}
        changed = frozenset(new_paths.get(path, path) for path in self.changed)
        for path in set(new_paths.values()) - changed:
            # Results are tied to a file's whole content, which a quick mark does not give.
            if self.results and sources.is_quick(marks[path]):
                marks[path] = sources.content_of(path) or marks[path]
        return replace(
            self,
            contents=self.contents.moved(new_paths),
            marks=marks,
            missing=self.missing.difference(new_paths),
            changed=changed,
        )


def _relative(source: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(source, folder)).as_posix()
    except ValueError:  # on another drive
        return str(source)


def write_project(path: Path, project: Project) -> None:
    """Files that Kernelscope made itself, like pasted images, and applied models go inside."""
    contents = project.contents
    blobs = {name: kept.packed for name, kept in project.results.items()}
    for file in {*contents.attachments(), *filter(is_made, contents.sources)}:
        with suppress(OSError):
            blobs[f"attached:{file}"] = file.read_bytes()
    metadata = {
        "workspace": project.workspace,
        "origin": project.origin and [str(project.origin.path), project.origin.content],
        "current": project.current_id,
        "items": [vars(item) | {"path": str(item.path)} for item in contents.items],
        "sections": [
            {"item": item_id, "section": section_id, "values": settings.changed_values()}
            for (item_id, section_id), settings in contents.sections.items()
        ],
        "files": [
            {
                "path": str(file),
                "relative": _relative(file, path.parent),
                "mark": project.marks.get(file) or sources.quick_mark(file),
            }
            for file in dict.fromkeys(
                [*contents.sources, *contents.attachments(), *sorted(project.behind)]
            )
        ],
        "blobs": list(blobs),
        "stale": [name for name, kept in project.results.items() if not kept.fresh],
    }
    arrays = {f"blob_{i}": np.frombuffer(blob, np.uint8) for i, blob in enumerate(blobs.values())}
    FORMAT.write(path, metadata, arrays)


def read_project(path: Path) -> Project:
    with FORMAT.read(path) as (metadata, stored):
        blobs = {name: stored[f"blob_{i}"].tobytes() for i, name in enumerate(metadata["blobs"])}
        migrations.migrate(metadata, blobs)
        origin = metadata["origin"]
        project = Project(
            contents=_contents(metadata),
            current_id=metadata["current"],
            workspace=metadata["workspace"],
            results={
                name: KeptResult(blob, fresh=name not in metadata["stale"])
                for name, blob in blobs.items()
                if not name.startswith("attached:")
            },
            marks={Path(file["path"]): file["mark"] for file in metadata["files"]},
            origin=Home(Path(origin[0]), origin[1]) if origin else None,
        )
        return _find_files(project, metadata["files"], blobs, folder=path.absolute().parent)


def _contents(metadata: dict[str, Any]) -> Contents:
    items = [
        Item(
            id=int(item["id"]),
            path=Path(item["path"]),
            kind=Kind(item["kind"]),
            made_of=item["made_of"],
            derivation=Derivation(item["derivation"]) if item["derivation"] else None,
        )
        for item in metadata["items"]
    ]
    sections = {
        (each["item"], each["section"]): SECTIONS[each["section"]].default.with_values(
            each["values"]
        )
        for each in metadata["sections"]
    }
    return Contents(tuple(items), sections)


def _unpack_attached(name: str, content: bytes) -> Path:
    """The file where it was, if it is still the same there; otherwise a new copy."""
    with suppress(OSError):
        if Path(name).stat().st_size == len(content) and Path(name).read_bytes() == content:
            return Path(name)
    file_name = name.replace("\\", "/").rpartition("/")[2]
    path = made_folder(hashlib.sha256(content).hexdigest()[:16]) / file_name
    with replacing(path) as file:
        file.write(content)
    return path


def _find_files(
    project: Project, files: list[dict[str, str]], blobs: dict[str, bytes], folder: Path
) -> Project:
    """Beside the project first, since it may have been copied together with its sources."""
    new_paths = {}
    changed = set()
    for file in files:
        progress.checkpoint()
        old_path = Path(file["path"])
        mark = file["mark"]
        if (attached := blobs.get(f"attached:{file['path']}")) is not None:
            places = guesses = [_unpack_attached(file["path"], attached)]
        else:
            places = [Path(os.path.normpath(folder / file["relative"])), old_path]
            samples = [sample for sample in SAMPLES.values() if sample.name == places[0].name]
            guesses = [*places, folder / places[0].name, *samples]
        if same := next((each for each in guesses if sources.matches(each, mark)), None):
            new_paths[old_path] = same
        elif other := next((each for each in places if sources.could_be(each, mark)), None):
            new_paths[old_path] = other
            changed.add(old_path)
    everything = frozenset(project.marks)
    return replace(project, missing=everything, changed=frozenset(changed)).moved(new_paths)
