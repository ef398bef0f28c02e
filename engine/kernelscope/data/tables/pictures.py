"""Tables whose rows are pictures, or parts of them: their columns, and which are features."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.column import Column, text_column
from kernelscope.data.tables.looks import look_names
from kernelscope.data.tables.origins import COORDINATES, Origins, Plane
from kernelscope.data.tables.table import Table

ID = "id"
LABEL = "label"
IMAGE = "image"
FOLDER = "folder"
PATH = "path"
PAGE = "page"
TOP_PAGE = "top_page"  # of the volume that an object lies in
AXES = "axes"
OBJECT = "object"
BOX = ("x0", "y0", "x1", "y1")
OF_THE_PLACE = (OBJECT, *COORDINATES, "touches_border")  # and not of what a part is like

_OF_A_CHANNEL = re.compile(r"(cell_|ring_)?(mean|std|min|max|sum)_.+")
_OF_THE_SHAPE = re.compile(
    r".+_(px|px2|um|um2|um3)|circularity|sphericity|eccentricity|solidity|neighbours"
    r"|(cell_|ring_)?spots"
)
_MOST_REASONS = 3  # given in full, of the images that were left out


@dataclass(frozen=True, eq=False)
class PlaneRows:
    """The objects, boxes or regions of one plane or volume. There may be none."""

    origins: Origins
    mark: int | None  # the frame or page that its ids name; None if the file has no other
    measured: pd.DataFrame
    look: str | None  # the kind of description
    looks: NDArray[np.float32] | None
    labels: Sequence[str] | None = None
    notes: dict[str, NDArray] = field(default_factory=dict)  # further columns, never features
    notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return len(self.origins.plane_of_row)


def look_columns(kind: str, blocks: Sequence[NDArray]) -> list[Column]:
    """From one block of rows after the other. Each column lies in one piece of memory."""
    looks = np.empty((sum(map(len, blocks)), blocks[0].shape[1]), np.float32, order="F")
    np.concatenate(blocks, out=looks)
    names = look_names(kind, looks.shape[1])
    return [Column(name, cells) for name, cells in zip(names, looks.T, strict=True)]


def origin_columns(origins: Origins) -> list[Column]:
    """What a file must hold for its rows to be found in their images again."""
    paths = np.array([str(plane.source.absolute()) for plane in origins.planes], object)
    pages = np.array([plane.page for plane in origins.planes])
    columns = [Column(PATH, paths[origins.plane_of_row]), Column(PAGE, pages[origins.plane_of_row])]
    if any(plane.axes for plane in origins.planes):
        axes = (origins.planes[plane].axes or "" for plane in origins.plane_of_row.tolist())
        columns.insert(0, text_column(AXES, axes))  # what follows the path is read as features
    if origins.numbers is not None:
        columns.append(Column(OBJECT, origins.numbers.astype(np.int64)))
    if origins.boxes is not None:
        columns += map(Column, BOX, origins.boxes.T.astype(np.int64))
    return columns


def assembled(
    path: Path,
    by_role: Sequence[tuple[str, Sequence[Column]]],
    origins: Origins,
    format: str,
    notices: Sequence[Notice],
) -> Table:
    return Table(
        columns=tuple(column for _, columns in by_role for column in columns),
        column_roles=tuple(role for role, columns in by_role for _ in columns),
        path=path,
        format=format,
        reading_notices=tuple(dict.fromkeys(notices)),
        origins=origins,
    )


def left_out_notices(failures: Sequence[tuple[Plane, Notice]]) -> list[Notice]:
    """For each image that was left out, its name and why. All are named; a few say why."""
    notices = [
        Notice("warning", "left-out", f"Left out '{plane.name}': {why.text}")
        for plane, why in failures[:_MOST_REASONS]
    ]
    if others := [plane.name for plane, _ in failures[_MOST_REASONS:]]:
        text = f"Also left out, since they cannot be used: {listed(others, most=100)}."
        notices.append(Notice("warning", "left-out", text))
    return notices


def table_of_planes(
    path: Path,
    planes: Sequence[PlaneRows],
    *,
    failures: Sequence[tuple[Plane, Notice]] = (),
    notices: Sequence[Notice] = (),
    format: str = "made from images",
) -> Table:
    """A row for each part of each plane."""
    filled = [plane for plane in planes if len(plane)]
    if not filled and failures:
        reasons = " ".join(notice.text for notice in left_out_notices(failures))
        raise InputError(failures[0][1].code, f"{path.name} has no rows. {reasons}")
    if not filled:
        text = f"{path.name} has no rows, since nothing was found in its images. Find some first."
        raise InputError("no-objects", text)
    look = filled[0].look
    if any(plane.look != look for plane in filled):
        text = "The images were described in different ways. Choose colour or deep for all."
        raise InputError("mixed-looks", text)

    origins = Origins.joined([plane.origins for plane in planes])
    names = np.array([plane.name for plane in origins.planes], object)
    named = [("id", [text_column(ID, _ids(planes))])]
    if any(plane.labels is not None for plane in filled):
        labels = (text for plane in filled for text in _labels(plane))
        named.append(("label", [text_column(LABEL, labels)]))
    named.append(("group", [Column(IMAGE, names[origins.plane_of_row])]))

    ignored = []
    folders = np.array([folder_of(name) for name in names], object)
    if folders.any():
        ignored.append(Column(FOLDER, folders[origins.plane_of_row]))
    notes = pd.concat([pd.DataFrame(each.notes, index=range(len(each))) for each in filled])
    ignored += [Column(str(name), cells.to_numpy()) for name, cells in notes.items()]
    frame = pd.concat([plane.measured for plane in filled], ignore_index=True)
    features, others, remarks = sort_measurements(frame, origins.plane_of_row)
    ignored += [column for column in others if column.name not in (PAGE, OBJECT, *BOX)]
    if look:
        features += look_columns(look, [each.looks for each in filled if each.looks is not None])
    of_planes = [notice for plane in planes for notice in plane.notices]
    table = assembled(
        path,
        [*named, ("ignored", [*ignored, *origin_columns(origins)]), ("feature", features)],
        origins,
        format=format,
        notices=[*left_out_notices(failures), *notices, *of_planes, *remarks],
    )
    return replace(table, left_out=tuple(failures))


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def distinct_names(names: Sequence[str], paths: Sequence[Path]) -> list[str]:
    """Files that share a name get as many of their folders before it as tell them apart."""
    distinct = list(names)
    while True:
        owners = Counter(name for name, _ in set(zip(distinct, paths, strict=True)))
        longer = [
            _with_folder(name, path) if owners[name] > 1 else name
            for name, path in zip(distinct, paths, strict=True)
        ]
        if longer == distinct:
            return distinct
        distinct = longer


def _with_folder(name: str, path: Path) -> str:
    return "/".join(path.parts[1:][-len(PurePosixPath(name).parts) - 1 :])


def _labels(plane: PlaneRows) -> Sequence[str]:
    return [""] * len(plane) if plane.labels is None else plane.labels


def _ids(planes: Sequence[PlaneRows]) -> list[str]:
    ids = []
    for rows in planes:
        plane = rows.origins.planes[0]
        stem = plane.name if rows.mark is None else f"{plane.name}#{rows.mark}"
        assert rows.origins.numbers is not None
        ids += [f"{stem}#{number}" for number in rows.origins.numbers.tolist()]
    return ids


def sort_measurements(
    frame: pd.DataFrame, plane_of_row: NDArray
) -> tuple[list[Column], list[Column], list[Notice]]:
    """The columns that are features, and the others. A feature means the same in every image."""
    columns = {str(name): cells.to_numpy(np.float64) for name, cells in frame.items()}
    unused = set(OF_THE_PLACE)
    notices = []
    in_micrometres = [
        name
        for name in columns
        if name.endswith(("_um", "_um2", "_um3")) and not _is_of_channel(name)
    ]
    if any(np.isnan(columns.get(name, 0)).any() for name in ("volume_px", "volume_um3")):
        shapes = filter(_OF_THE_SHAPE.fullmatch, columns)
        lacking = [name for name in shapes if np.isnan(columns[name]).any()]
        unused.update(lacking)
        text = (
            "Only some images are volumes, or only some volumes state their spacing, so these are "
            f"no features: {listed(lacking)}."
        )
        notices.append(Notice("warning", "mixed-units", text))
    elif "area_um2" in columns and np.isnan(columns["area_um2"]).any():
        _fill_in_pixels(columns, in_micrometres)
        unused.update(in_micrometres)
        text = (
            "Only some images state a pixel size, so sizes are compared in pixels. "
            "If their magnifications differ, measure each with its pixel size."
        )
        notices.append(Notice("warning", "mixed-units", text))
    else:  # an area or a volume is given in both units, and must not count twice
        unused.update(map(_name_in_pixels, in_micrometres))

    plane_count = len(np.unique(plane_of_row))
    partial = [
        name
        for name, values in columns.items()
        if _is_of_channel(name) and len(np.unique(plane_of_row[~np.isnan(values)])) < plane_count
    ]
    if partial:
        text = f"The images differ in their channels, so these are no features: {listed(partial)}."
        notices.append(Notice("warning", "mixed-channels", text))
    unused.update(partial)
    features = [Column(name, cells) for name, cells in columns.items() if name not in unused]
    others = [Column(name, cells) for name, cells in columns.items() if name in unused]
    return features, others, notices


def is_measurement(name: str) -> bool:
    """Whether `objects` writes a column of this name, as against one added by hand."""
    return name in OF_THE_PLACE or _is_of_channel(name) or bool(_OF_THE_SHAPE.fullmatch(name))


def free_name(name: str) -> str:
    """For a column added by hand, a name that no column of ours has."""
    is_taken = name in (ID, LABEL, FOLDER, PATH) or is_measurement(name)
    return f"{name} (table)" if is_taken else name


def _is_of_channel(name: str) -> bool:
    return bool(_OF_A_CHANNEL.fullmatch(name))


def _name_in_pixels(name: str) -> str:
    return name.rpartition("_")[0] + "_px"


def _fill_in_pixels(columns: dict[str, NDArray], in_micrometres: Sequence[str]) -> None:
    """An image with a pixel size has its lengths in µm alone, but its areas in both units."""
    pixel_size = np.sqrt(columns["area_um2"] / columns["area_px"])
    for name in in_micrometres:
        if name.endswith("_um"):
            in_pixels = _name_in_pixels(name)
            converted = columns[name] / pixel_size
            columns[in_pixels] = np.where(np.isnan(pixel_size), columns[in_pixels], converted)
