"""Problems as values: shown inline by the window, printed by the commands."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Notice(NamedTuple):
    """Something the user should know: what was found, and what was or should be done.

    Parameters
    ----------
    level : {"info", "warning", "error"}
        How much it matters. A result lists the first two in its `notices`.
    code : str
        A short, stable name for the kind of problem. Programs should match this, not the text.
    text : str
        The message for people.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> np.save("rows.npy", [[0.5, 1.5], [np.nan, 2.5], [1.5, 0.5]])
    >>> notice = ks.read_table("rows.npy").notices[0]
    >>> notice.level, notice.code
    ('warning', 'gaps')
    """

    level: Literal["info", "warning", "error"]
    code: str
    text: str


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the way out.

    Parameters
    ----------
    code : str
        A short, stable name for the kind of problem.
    text : str
        The message for people.

    Attributes
    ----------
    notice : Notice
        The code and the text, at the level "error".

    Examples
    --------
    >>> import kernelscope as ks
    >>> try:
    ...     ks.read_image("absent.png")
    ... except ks.InputError as error:
    ...     print(f"{error.notice.code}: {error}")
    missing: absent.png does not exist. Check its name.
    """

    def __init__(self, code: str, text: str) -> None:
        super().__init__(code, text)
        self.notice = Notice("error", code, text)

    def __str__(self) -> str:
        return self.notice.text


def counted(count: int, noun: str) -> str:
    """'1 page', '1,200 pages'."""
    if count != 1:
        noun += "es" if noun[-1] in "sx" else "s"
    return f"{count:,} {noun}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s"
    if seconds < 6000:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first `most` names, each in quotes, and a count of the rest."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown
