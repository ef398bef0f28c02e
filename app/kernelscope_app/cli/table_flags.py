"""The flags that give a table's columns their roles."""

import argparse
from typing import TypeVar

from kernelscope.core.settings import Settings
from kernelscope.data.tables.settings import ROLES
from kernelscope_app.cli.flags import comma_list, spec_from

S = TypeVar("S", bound=Settings)

_FLAGS = {
    "feature": "--features",
    "ignored": "--ignore",
    "id": "--id",
    "group": "--group",
    "label": "--label",
}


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
