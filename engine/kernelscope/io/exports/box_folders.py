"""Writing boxes as YOLO text or PASCAL VOC XML: a file for each image, in a folder or a .zip."""

import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from kernelscope.core.notices import InputError
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.box_files import FOUND_COMMENT, exported_archive_comment
from kernelscope.io.annotations.box_formats import VOC_DRAWN, VOC_FOUND, read_entries
from kernelscope.io.annotations.manifest import (
    MANIFEST,
    Listed,
    Manifest,
    fingerprint,
    manifest_bytes,
    read_manifest,
)
from kernelscope.io.annotations.yolo import CLASS_LIST, DATA_YAML, Legend, legend_near
from kernelscope.io.exports.boxes import Boxed, relative_names
from kernelscope.io.paths import output_stems, unreadable
from kernelscope.io.writing import replacing

Format = Literal["yolo", "voc"]
FORMATS: tuple[Format, ...] = ("yolo", "voc")

_SUFFIXES = {"yolo": ".txt", "voc": ".xml"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _File(NamedTuple):
    content: bytes
    listed: Listed


def write_box_folder(
    path: Path, format: Format, images: Sequence[Boxed], classes: Sequence[str]
) -> None:
    """A name that ends in .zip gives an archive. Nothing is written if anything would be lost."""
    paths = [image.path for image in images]
    if not is_archive(path):
        refuse_overwriting(path, format, paths)
    is_found = any(image.scores is not None for image in images)
    folders = {}
    for folder, indices in _layout(paths, format).items():
        members = {name: images[index] for name, index in indices.items()}
        if format == "voc":
            contents = {name: _voc(image) for name, image in members.items()}
        else:
            numbered = _numbered(path / folder, members, classes)
            contents = {name: _yolo(image, numbered) for name, image in members.items()}
            contents |= _class_lists(numbered, members.values() or images)
        folders[folder] = {
            name: _File(content, _listed(content, members.get(name), found=is_found))
            for name, content in contents.items()
        }
    if is_archive(path):
        _write_archive(path, folders, found=is_found)
        return
    for folder, files in folders.items():
        _write_files(path / folder, files)


def refuse_overwriting(path: Path, format: Format, images: Sequence[Path]) -> None:
    """Raise `InputError` if more would be lost than found boxes that nobody has edited."""
    if is_archive(path):
        if path.exists() and exported_archive_comment(path) != FOUND_COMMENT:
            raise _in_the_way(path, "would be overwritten")
        return
    for subfolder, names in _layout(images, format).items():
        folder = path / subfolder
        manifest = read_manifest(folder)
        lists = [CLASS_LIST, DATA_YAML] if format == "yolo" else []
        for name in (*names, *lists):
            if os.path.lexists(folder / name) and not _is_replaceable(folder / name, manifest):
                raise _in_the_way(folder / name, "would be overwritten")
        if format == "yolo" and (other := _other_yolo_file(folder, manifest)):
            raise _in_the_way(other, "would have its classes renamed")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def _in_the_way(file: Path, fate: str) -> InputError:
    text = f"{file} {fate}, and may be someone's own work. Choose another place."
    return InputError("overwrites-annotations", text)


def _is_replaceable(file: Path, manifest: Manifest) -> bool:
    listed = manifest.get(file.name)
    if listed is None or not listed.found:
        return False
    try:
        return listed.is_unchanged(file.read_bytes())
    except OSError as error:
        raise unreadable(file, error) from error


def _other_yolo_file(folder: Path, manifest: Manifest) -> Path | None:
    """One with boxes that no export wrote, to which a new list of classes would apply too."""
    if CLASS_LIST in manifest:  # the numbers that it gave are kept
        return None
    for file in sorted(folder.glob("*.txt")):
        try:
            content = read_entries(file, Legend())
        except InputError:
            continue
        if content and any(entry.boxes for entry in content.entries):
            return file
    return None


def _layout(images: Sequence[Path], format: Format) -> dict[Path, dict[str, int]]:
    """For each subfolder, the names of its files, each with the index of its image.

    The images' folders are mirrored only if their names would otherwise clash.
    """
    relative = [Path(name) for name in relative_names(images)]
    stems = {image.stem.casefold() for image in relative}
    stems_in_folders = {(image.parent, image.stem.casefold()) for image in relative}
    is_flat = len(stems) == len(stems_in_folders)
    by_folder: dict[Path, list[int]] = {Path(): []}  # the top has YOLO's lists in any case
    for index, image in enumerate(relative):
        by_folder.setdefault(Path() if is_flat else image.parent, []).append(index)
    reserved = [Path(CLASS_LIST)] if format == "yolo" else []
    layout = {}
    for folder, indices in by_folder.items():
        members = [relative[index] for index in indices]
        own_stems = output_stems([*reserved, *members])[len(reserved) :]
        names = [f"{stem}{_SUFFIXES[format]}" for stem in own_stems]
        layout[folder] = dict(zip(names, indices, strict=True))
    return layout


def _numbered(folder: Path, replaced: Iterable[str], classes: Sequence[str]) -> Sequence[str]:
    """The classes in YOLO's order. Files that stay in the folder keep their numbers' meaning."""
    if not os.path.exists(folder / CLASS_LIST):
        return classes
    if {file.name for file in folder.glob("*.txt")} <= {CLASS_LIST, *replaced}:
        return classes
    earlier = list(legend_near(folder).names.values())
    return [*earlier, *(name for name in classes if _one_line(name) not in earlier)]


def _listed(content: bytes, image: Boxed | None, *, found: bool) -> Listed:
    if image is None:
        return Listed(fingerprint(content), found=found)
    return Listed(
        fingerprint(content),
        image=Path(os.path.abspath(image.path)).as_posix(),
        found=found,
        complete=None if image.complete is None else sorted(image.complete),
    )


def _write_files(folder: Path, files: dict[str, _File]) -> None:
    """Old files go first, and the manifest comes next, so found boxes never lack their mark."""
    manifest = {**read_manifest(folder), **{name: file.listed for name, file in files.items()}}
    try:
        for name in files:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        text = f"{folder} could not be written ({error.strerror}). Choose another place."
        raise InputError("unwritable", text) from error
    with replacing(folder / MANIFEST) as target:
        target.write(manifest_bytes(manifest))
    for name in sorted(files, key=lambda name: name != CLASS_LIST):
        with replacing(folder / name) as target:
            target.write(files[name].content)


def _write_archive(path: Path, folders: dict[Path, dict[str, _File]], *, found: bool) -> None:
    with replacing(path) as target, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = FOUND_COMMENT if found else b""
        for folder, files in folders.items():
            manifest = manifest_bytes({name: file.listed for name, file in files.items()})
            archive.writestr((folder / MANIFEST).as_posix(), manifest)
            for name, file in files.items():
                archive.writestr((folder / name).as_posix(), file.content)


def _one_line(name: str) -> str:
    return " ".join(name.splitlines()).strip()


def _class_lists(classes: Sequence[str], images: Iterable[Boxed]) -> dict[str, bytes]:
    """For Darknet and labelImg, and for Ultralytics."""
    import yaml

    names = [_one_line(name) for name in classes]
    folders = list(dict.fromkeys(os.path.dirname(os.path.abspath(each.path)) for each in images))
    data = {"train": folders, "val": list(folders), "nc": len(names), "names": names}
    return {
        CLASS_LIST: "".join(f"{name}\n" for name in names).encode(errors="replace"),
        DATA_YAML: yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode(),
    }


def _yolo(image: Boxed, classes: Sequence[str]) -> bytes:
    """Without scores, since trainers refuse a sixth column. YOLO has no difficult boxes."""
    numbers = {_one_line(name): number for number, name in enumerate(classes)}
    width, height = image.size
    lines = []
    for box in image.boxes:
        if box.difficult or (inside := box.within(width, height)) is None:
            continue
        x0, y0, x1, y1 = inside[:4]
        shares = (
            (x0 + x1) / 2 / width,
            (y0 + y1) / 2 / height,
            (x1 - x0) / width,
            (y1 - y0) / height,
        )
        cells = [str(numbers[_one_line(box.label)]), *(f"{share:.8f}" for share in shares)]
        lines.append(" ".join(cells) + "\n")
    return "".join(lines).encode()


def _voc_corners(box: Box, width: int, height: int) -> dict[str, int]:
    """The first and the last pixel in the box, counted from 1."""
    xmin = min(max(round(box.x0), 0) + 1, width)
    ymin = min(max(round(box.y0), 0) + 1, height)
    xmax = max(min(round(box.x1), width), xmin)
    ymax = max(min(round(box.y1), height), ymin)
    return {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = _NOT_IN_XML.sub("\ufffd", str(value))


def _voc(image: Boxed) -> bytes:
    width, height = image.size
    root = ElementTree.Element("annotation")
    _add(root, folder=Path(os.path.abspath(image.path)).parent.name, filename=image.path.name)
    mark = VOC_DRAWN if image.scores is None else VOC_FOUND
    _add(ElementTree.SubElement(root, "source"), database="Unknown", annotation=mark)
    _add(ElementTree.SubElement(root, "size"), width=width, height=height, depth=3)
    _add(root, segmented=0)
    for index, box in enumerate(image.boxes):
        item = ElementTree.SubElement(root, "object")
        _add(item, name=box.label, pose="Unspecified", truncated=0, difficult=int(box.difficult))
        _add(ElementTree.SubElement(item, "bndbox"), **_voc_corners(box, width, height))
        if image.scores is not None:
            _add(item, score=image.scores[index])
    ElementTree.indent(root)
    return f"{ElementTree.tostring(root, encoding='unicode')}\n".encode()
