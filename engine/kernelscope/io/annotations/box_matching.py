"""Which image an entry of a box file is about. A name alone never outweighs a folder."""

import filecmp
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from kernelscope.core import progress
from kernelscope.core.notices import Notice, listed
from kernelscope.io.annotations.box_entries import Entry
from kernelscope.io.annotations.mask_names import folded
from kernelscope.io.paths import IMAGE_FOLDERS

BOX_FOLDERS = ("labels", "Annotations", "annotations")
# These say what a folder holds, and not which of several sets it is.
_GENERIC = {*map(folded, (*IMAGE_FOLDERS, *BOX_FOLDERS)), "image", "img", "imgs", "data", ".."}
_SUBSET = re.compile(r"(?:instances|person_keypoints|captions|stuff|panoptic)_(.+)")
_PROBLEMS = (
    Notice("warning", "missing-image", "Boxes were left out because their image is missing: {}."),
    Notice(
        "warning",
        "other-folder",
        "Boxes for an image of the same name in another folder were left out: {}. "
        "If the images were moved, give their folder its old name, or correct the paths.",
    ),
    Notice(
        "warning",
        "several-images",
        "Boxes were left out because a name stands for several images: {}. "
        "Use one folder at a time, or write the images' folders into the file.",
    ),
    Notice("warning", "other-pages", "Of boxes on several pages, only one page's are used: {}."),
    Notice("info", "annotated-twice", "Annotated more than once, so one annotation is used: {}."),
)


class _Fit(NamedTuple):
    """How well an entry fits an image. The larger fits better."""

    is_certain: bool  # the path leads to the image, or the file is where this image's belongs
    stated_folders: int  # that the two paths share at their ends
    stated_parts: int  # the same, with the file's name and generic folders
    source_folders: int  # that the image's path shares with that of the entry's file


def box_folders(folder: Path) -> list[Path]:
    """Where the files for a folder's images may lie."""
    found = [folder, *(folder / name for name in BOX_FOLDERS)]
    if folder.name in IMAGE_FOLDERS:
        found += [folder.parent, *(folder.parent / name for name in BOX_FOLDERS)]
    elif folder.parent.name in IMAGE_FOLDERS:  # images/train beside labels/train
        found += [folder.parent.parent / name / folder.name for name in BOX_FOLDERS]
    return found


def subset_of(file: Path) -> str:
    """The folder that a COCO file may be named after: `val` for `instances_val.json`."""
    match = _SUBSET.fullmatch(file.stem)
    return match[1] if match else file.stem


def is_there(stated: str | Path) -> bool:
    """A path in someone's file must not make us call on their server."""
    return not PureWindowsPath(stated).drive.startswith("\\\\") and os.path.exists(stated)


def match(
    entries: Iterable[Entry], images: Sequence[Path], notices: list[Notice], *, report_missing: bool
) -> dict[Path, Entry]:
    """The entry for each image that has one."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for image in dict.fromkeys(images):
        for name in {image.name, image.stem}:
            by_name[folded(name)].append(image)
    problems: dict[str, list[str]] = defaultdict(list)
    claims: dict[Path, list[tuple[_Fit, Entry]]] = defaultdict(list)
    strays = []
    for entry in entries:
        progress.checkpoint()
        namesakes = _namesakes(entry, by_name)
        fits = {image: fit for image in namesakes if (fit := _fit(entry, _absolute(image)))}
        best = _best_images(fits, entry)
        if not namesakes:
            problems["missing-image"] += [_shown(entry)] if report_missing else []
        elif not best:
            strays.append((entry, namesakes))
        elif len({_absolute(image).parent for image in best}) > 1:
            problems["several-images"].append(_shown(entry))
        else:
            claims[best[0]].append((fits[best[0]], entry))
    chosen = {image: _choose(image, rivals, problems) for image, rivals in claims.items()}
    matched = {image: entry for image, entry in chosen.items() if entry}
    problems["other-folder"] = [
        _shown(entry) for entry, namesakes in strays if any(n not in matched for n in namesakes)
    ]
    for notice in _PROBLEMS:
        if names := problems[notice.code]:
            notices.append(notice._replace(text=notice.text.format(listed(names))))
    return matched


def _shown(entry: Entry) -> str:
    return f"{entry.image or entry.source.stem} (in {entry.source.name})"


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _stated(entry: Entry) -> PureWindowsPath:
    return PureWindowsPath(entry.image)  # it splits at either kind of slash


def _namesakes(entry: Entry, by_name: dict[str, list[Path]]) -> list[Path]:
    """The stem of the entry's file comes first: files are renamed without being edited."""
    stated = _stated(entry)
    names = [entry.source.stem] if entry.own_file else []
    found = (by_name.get(folded(name)) for name in (*names, stated.name, stated.stem))
    namesakes = next(filter(None, found), [])
    # Our export numbers a file whose stem is taken, and that may be the stem of a third image.
    if entry.own_file and stated.root:
        named = by_name.get(folded(stated.name), [])
        return [image for image in named if _absolute(image) == Path(entry.image)] or namesakes
    return namesakes


def _best_images(fits: dict[Path, _Fit], entry: Entry) -> list[Path]:
    def rank(image: Path) -> tuple[_Fit, bool, int]:
        is_spelled_so = image.name == _stated(entry).name or image.stem == entry.source.stem
        # Of 1.png and a/1.png, the bare name means the first.
        folders = _absolute(image).parents
        above = sum(_absolute(other).parent in folders for other in fits)
        return fits[image], is_spelled_so, -above

    if len(fits) < 2:
        return list(fits)
    best_fit = max(fits.values())
    fits = {image: fit for image, fit in fits.items() if fit == best_fit}
    ranks = {image: rank(image) for image in fits}
    best = max(ranks.values())
    return [image for image in fits if ranks[image] == best]


def _choose(
    image: Path, claims: list[tuple[_Fit, Entry]], problems: dict[str, list[str]]
) -> Entry | None:
    def strength(claim: tuple[_Fit, Entry]) -> tuple[bool, bool, bool, _Fit, int]:
        fit, entry = claim
        shares_stem = folded(entry.source.stem) == folded(image.stem)
        return not entry.found, fit.is_certain, shares_stem, fit, -entry.page

    first, *others = sorted(claims, key=strength, reverse=True)
    entry = first[1]
    for claim in others:
        other = claim[1]
        is_same_file = other.source == entry.source
        if is_same_file and other.image != entry.image:
            if strength(claim) == strength(first):
                problems["several-images"].append(_shown(entry))
                return None
        elif is_same_file and other.page != entry.page:
            problems["other-pages"].append(f"{image.name} (page {entry.page})")
            break
        else:
            problems["annotated-twice"].append(f"{image.name} (from {entry.source.name})")
            break
    return entry


def _parts(path: str | Path) -> list[str]:
    """Folded, with a drive as its bare letter."""
    return [part.rstrip(":") for part in re.split(r"[\\/]", folded(str(path))) if part.strip(".")]


def _folders(path: str | Path) -> list[str]:
    return [part for part in _parts(path)[:-1] if part not in _GENERIC]


def _shared(first: Iterable[str], second: Iterable[str]) -> int:
    pairs = zip(first, second, strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _shared_ending(first: Sequence[str], second: Sequence[str]) -> int:
    return _shared(reversed(first), reversed(second))


@functools.lru_cache(maxsize=1024)
def _homes(folder: Path) -> frozenset[Path]:
    return frozenset(box_folders(folder))


def _fit(entry: Entry, image: Path) -> _Fit | None:
    """None if the entry is about another image of that name."""
    source = _absolute(entry.source)
    stated = entry.image.replace("\\", "/")
    is_at_home = entry.own_file and source.parent in _homes(image.parent)
    source_folders = _folders(source)
    if not entry.own_file and folded(subset_of(source)) == folded(image.parent.name):
        source_folders = _folders(image)
    fit = _Fit(
        is_certain=is_at_home or _absolute(source.parent / stated) == image,
        stated_folders=_shared_ending(_folders(stated), _folders(image)),
        stated_parts=_shared_ending(_parts(stated), _parts(image)),
        source_folders=_shared_ending(source_folders, _folders(image)),
    )
    if fit.is_certain:
        return fit
    if _folders(stated):
        within = len(_folders(image)) - _shared(_folders(image), source_folders)
        return fit if _folders_agree(stated, image, source, within=within) else None
    # A bare name means the image that lies with the file, if one does.
    name = image.name if entry.own_file else stated
    places = [source.parent, source.parent.parent / IMAGE_FOLDERS[0]]
    places += [image.parent.with_name(each) for each in _subset_names(source, image)]
    theirs = [place / name for place in places if is_there(place / name)]
    return fit if not theirs or any(_is_same(image, each) for each in theirs) else None


def _subset_names(source: Path, image: Path) -> list[str]:
    names = [source.parent.name, subset_of(source)] if image.parent.name else []
    return [name for name in names if name.strip(".")]


def _folders_agree(stated: str, image: Path, source: Path, *, within: int) -> bool:
    """Whether a path that names folders can be the image's, as it is or before a move.

    `within` counts the image's folders below the one that it shares with the entry's file.
    """
    shared = _shared_ending(_folders(stated), _folders(image))
    if shared == len(_folders(stated)):
        return True
    path = PureWindowsPath(stated)
    is_relative = not path.anchor and path.parts[0] != ".."
    places = [source.parent, *(image.parents if is_relative else [])]
    if is_there(stated) and _is_same(image, Path(stated)) and not is_relative:
        return True
    if is_relative and not shared:
        return False
    if theirs := [place / stated for place in places if is_there(place / stated)]:
        return any(_is_same(image, each) for each in theirs)
    # A data set's own folder may be renamed, but not those within it.
    return shared >= within or (shared > 0 and not is_relative)


def _is_same(image: Path, other: Path) -> bool:
    """A copy of an image has the same boxes."""
    with suppress(OSError):
        return image.samefile(other) or filecmp.cmp(image, other, shallow=False)
    return False
