"""The settings file of a map, which the window writes and the command reads."""

from pathlib import Path
from typing import Any

from kernelscope.embedding.settings import DESCRIBED, EmbedSettings
from kernelscope.io.settings_file import read_settings
from kernelscope.workflows.learn import TableRequest

TABLE_NAMES = ("roles", "sheet", "header", "decimal", "scaling")


def read_embed_settings(path: Path) -> tuple[EmbedSettings, dict[str, Any]]:
    """The map's own settings, and the checked values that say how to read the table."""
    values = read_settings(path, "embed", (*DESCRIBED, *TABLE_NAMES))
    table_values = {name: values.pop(name) for name in TABLE_NAMES if name in values}
    TableRequest.from_values(table_values)
    return EmbedSettings(**values), table_values
