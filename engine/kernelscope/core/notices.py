"""Problems as values: shown inline by the window, printed by the commands."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Notice(NamedTuple):
    """Something the user should know: what was found, and what was or should be done."""

    level: Literal["info", "warning", "error"]
    code: str
    text: str


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the way out."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(code, text)
        self.notice = Notice("error", code, text)

    def __str__(self) -> str:
        return self.notice.text


def counted(count: int, noun: str) -> str:
    """'1 page', '1,200 pages'."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun[-1] in "sx" else "s")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few, each in quotes."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
