"""How a table is read and scaled. Importing this loads no parser."""

from pathlib import Path
from typing import Any

from kernelscope.core.setting_kinds import Choice, File, Text, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.tables.looks import LOOKS

MAX_CELLS = 200_000_000
ROLES = {
    "feature": "Measured and compared",
    "label": "The class of each row",
    "id": "Names the row; kept in exports",
    "group": "Rows of one group stay on one side of a split",
    "ignored": "Left out",
}
HEADERS = {"auto": "Guess", "yes": "Yes", "no": "No"}
DECIMALS = {"auto": "Guess", "point": "Point", "comma": "Comma"}
READING = "reading"  # a group of the side panel


class TableReading(Settings):
    header: str = setting(
        "auto",
        Choice(HEADERS),
        title="Header",
        help="Whether the first row names the columns.",
        group=READING,
    )
    decimal: str = setting(
        "auto",
        Choice(DECIMALS),
        title="Decimals",
        help="The mark between a number's whole part and its fraction.",
        group=READING,
    )
    sheet: str | None = setting(
        None,
        Text(),
        title="Sheet",
        help="Of an Excel file; auto is the first visible one with data.",
        group=READING,
    )
    keep_na: bool = setting(
        False,
        Toggle(),
        title="Keep NA",
        help="In a column of text, take NA, null and the like for values, and not for gaps.",
        group=READING,
    )


class Describing(Settings):
    describe: str | None = setting(
        None,
        Choice(LOOKS),
        title="Describe",
        help="How a picture's look becomes features. By default deep, if the model is here.",
        group=OWN_CONTROL,
    )
    metadata: Path | None = setting(
        None,
        File(),
        title="Metadata",
        help="A sheet with a column of file names. Its other columns join each picture's rows.",
        group=OWN_CONTROL,
    )


def scaling_setting(group: str) -> Any:
    return setting(
        "range",
        Choice({"range": "To −1 … 1", "standard": "Mean 0, spread 1", "none": "None"}),
        title="Scaling",
        help="How the columns are brought to a like size before distances are taken.",
        group=group,
    )
