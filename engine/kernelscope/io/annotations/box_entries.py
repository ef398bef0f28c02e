"""What every reader of boxes hands over, and the parts that they all make it of."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.data.boxes import Box

NORMALISED = (1.0, 1.0)  # an entry's size, where its coordinates are fractions of the image
# What using a value of the wrong kind raises.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
_MOST_SHOWN = 4  # faults


class Entry(NamedTuple):
    """What one file says about one image."""

    source: Path
    image: str  # as the file names it; may be empty
    size: tuple[float, float] | None  # that the coordinates refer to
    boxes: list[Box]
    own_file: bool = True  # the file is about this image alone, so the two may share a stem
    found: bool = False  # by a detector, and not drawn
    complete: frozenset[str] | None = None  # as `Example.complete`
    page: int = 1


@dataclass
class BoxFile:
    entries: list[Entry] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each part that was left out, and why
    _faulty: set[int] = field(default_factory=set)  # the entries that lost a part, by identity

    @contextmanager
    def part(self, name: str, of: Entry | None = None) -> Iterator[None]:
        """A fault within costs only this part of the file."""
        try:
            yield
        except MALFORMED as error:
            self.faults.append(f"{name}: {cause_of(error)}")
            self._faulty.add(id(of))

    @property
    def listed_faults(self) -> str:
        more = len(self.faults) - _MOST_SHOWN
        return "; ".join(self.faults[:_MOST_SHOWN]) + (f"; and {more:,} more" if more > 0 else "")

    @property
    def usable(self) -> list[Entry]:
        """An image that lost all of its boxes must not pass for one without objects."""
        return [entry for entry in self.entries if entry.boxes or id(entry) not in self._faulty]


def cause_of(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{error} is missing"
    if isinstance(error, TypeError | AttributeError | IndexError):
        return "a value is not of the kind that the format has there"
    return str(error)


def number(value: Any) -> float:
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"{str(value)[:40]!r} is not a number")
    return result


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """None where it is not known: some tools write 0, or nothing."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) > 1 else None


def class_name(label: Any) -> str:
    name = "" if label is None else str(label).strip(" \t\r\n\0")
    # JSON can spell half of a character, which no file or terminal takes.
    return name.encode(errors="replace").decode() or "object"


def bounding_box(
    xs: Iterable[Any], ys: Iterable[Any], label: Any, *, difficult: bool = False
) -> Box:
    x = [number(each) for each in xs]
    y = [number(each) for each in ys]
    if not (x and y):
        raise ValueError("it has no points")
    name = class_name(label)
    return Box(x0=min(x), y0=min(y), x1=max(x), y1=max(y), label=name, difficult=difficult)


def rotated(box: Box, degrees: float) -> Box:
    """The bounds of a box that is turned about its centre."""
    if degrees % 180 == 0:
        return box
    cosine = abs(math.cos(math.radians(degrees)))
    sine = abs(math.sin(math.radians(degrees)))
    width, height = box.x1 - box.x0, box.y1 - box.y0
    x, y = box.x0 + width / 2, box.y0 + height / 2
    across = (width * cosine + height * sine) / 2
    down = (width * sine + height * cosine) / 2
    xs, ys = [x - across, x + across], [y - down, y + down]
    return bounding_box(xs, ys, box.label, difficult=box.difficult)
