"""The flags that say how to read a table."""

import argparse
from collections.abc import Collection, Mapping
from typing import Any

from kernelscope.data.tables.settings import READING, ROLES
from kernelscope.workflows.learn import NAMES, TableRequest
from kernelscope_app.cli.options import comma_list

_FLAGS = {
    "feature": "--features",
    "ignored": "--ignore",
    "id": "--id",
    "group": "--group",
    "label": "--label",
}


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a table")
    for role, flag in _FLAGS.items():
        single = role in ("label", "group")
        group.add_argument(
            flag,
            dest=f"role_{role}",
            action="extend",
            type=(lambda name: [name]) if single else comma_list(),
            metavar="COLUMN" if single else "COLUMNS",
            help=f"{ROLES[role]} (default: guessed)",
        )
    for name, about in READING.items():
        options = list(getattr(about, "options", ()))
        group.add_argument(
            f"--{name}", choices=options, default=argparse.SUPPRESS, help=about.explanation
        )
    group.add_argument(
        "--sheet", metavar="NAME", default=argparse.SUPPRESS, help="of an Excel file"
    )


def table_request(
    options: argparse.Namespace,
    stored: Mapping[str, Any] | None = None,
    names: Collection[str] = NAMES,
) -> TableRequest:
    """Stored values, overridden by the flags in `names` that were given."""
    values = dict(stored or {})
    roles = dict(values.get("roles", {}))
    for role in _FLAGS:
        for name in getattr(options, f"role_{role}") or ():
            roles.pop(name, None)  # so that it is applied last
            roles[name] = role
    given = {name: value for name, value in vars(options).items() if name in names}
    return TableRequest.from_values(values | given | {"roles": roles})
