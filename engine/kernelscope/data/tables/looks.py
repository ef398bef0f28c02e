"""The columns that describe a picture's look. They count as one feature, not as hundreds."""

import re

LOOKS = {"colour": "Colour and texture", "deep": "Deep"}

_NAME = re.compile(rf"look_({'|'.join(LOOKS)})_\d+")


def look_names(kind: str, count: int) -> list[str]:
    return [f"look_{kind}_{number}" for number in range(1, count + 1)]


def look_of(column_name: str) -> str | None:
    """The kind of description that a column belongs to, if to any."""
    match = _NAME.fullmatch(column_name)
    return match[1] if match else None
