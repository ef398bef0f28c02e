"""What the commands on a SOURCE share: its flags, and the checks that come before the work."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kernelscope.core.notices import InputError, Notice
from kernelscope.core.settings import Settings
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.settings import ROLES
from kernelscope.io.paths import COUNT_TABLE, IMAGE_SUFFIXES, OBJECT_TABLE
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
from kernelscope.workflows.rows.sources import holds_objects
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.cli.flags import comma_list, spec_from

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

S = TypeVar("S", bound=Settings)

_FLAGS = {
    "feature": "--features",
    "ignored": "--ignore",
    "id": "--id",
    "group": "--group",
    "label": "--label",
}


_NOT_CSV = (".parquet", ".xlsx", ".xls", ".json", ".npz", ".npy")


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        type=Path,
        metavar="SOURCE",
        help="a table, a folder of images with its subfolders, or a folder that 'objects' wrote",
    )


def add_role_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the roles of a table's columns")
    for role, flag in _FLAGS.items():
        single = role in ("label", "group")
        group.add_argument(
            flag,
            dest=f"role_{role}",
            action="append" if single else "extend",
            type=str if single else comma_list,
            metavar="COLUMN" if single else "COLUMNS",
            help=f"{ROLES[role]} (default: guessed)",
        )


def table_spec_from(options: argparse.Namespace, spec: type[S], command: str = "") -> S:
    """As `spec_from`, with the flags' roles over those of the settings file."""
    chosen = spec_from(options, spec, command)
    roles = chosen.values()["roles"]
    for role in _FLAGS:
        for name in getattr(options, f"role_{role}") or ():
            roles.pop(name, None)  # so that it is applied last
            roles[name] = role
    return chosen.with_values({"roles": roles})


def described_for(columns: Sequence[str], spec: TableSpec, model: Path) -> TableSpec:
    """With pictures described as they were for a saved model, which has these columns."""
    needed = next(filter(None, map(look_of, columns)), None)
    asked = spec.describing.describe
    if needed and asked and asked != needed:
        text = (
            f"{model.name} was made for other features: the {needed} description of pictures, "
            f"not the {asked} one. Leave out --describe, or make a new one with it."
        )
        raise InputError("other-features", text)
    return spec.with_values({"describe": needed}) if needed else spec


def feature_notices(table: "Table") -> list[Notice]:
    """Those of the table, but for one that speaks of maps and metrics."""
    return [notice for notice in table.notices if notice.code != "unlabelled-rows"]


def check_csv_name(path: Path) -> None:
    if path.suffix.lower() in _NOT_CSV:
        raise InputError("bad-name", f"{path.name} would hold CSV text. End its name in .csv.")


def refuse_pictures_of(table: "Table", outputs: Iterable[Path]) -> None:
    """The images behind its rows are inputs too, and may lie anywhere."""
    if table.origins is not None:
        refuse_inputs(outputs, {plane.source for plane in table.origins.planes})


def check_outputs(
    options: argparse.Namespace,
    spec: TableSpec,
    files: Sequence[Path],
    *,
    folders: Sequence[Path] = (),
    inputs: Iterable[Path | None] = (),
) -> None:
    """Raise `InputError` for an output that cannot be written, or that would replace an input."""
    source = options.table
    settings = getattr(options, "settings", None)
    read = [source, settings, spec.describing.metadata, *inputs]
    folder = source.parent if source.name == OBJECT_TABLE else source
    if holds_objects(folder):
        read += [folder / OBJECT_TABLE, folder / COUNT_TABLE]
    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    read += [path for path in pictures if path.resolve().is_relative_to(source.resolve())]
    refuse_inputs(files, map(Path, filter(None, read)))
    refuse_unwritable(files, folders)
