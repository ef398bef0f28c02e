"""What there is to say about one input. Plain data, so that it can cross processes and be kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelscope.core.failures import explain
from kernelscope.core.notices import Notice
from kernelscope.core.progress import Stopped, Watcher


@dataclass
class Record:
    name: str  # of the input, for messages
    fields: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    text: str = ""
    timings: dict[str, float] = field(default_factory=dict)
    table: dict[str, list] = field(default_factory=dict)  # its part of a batch's, by column
    stamps: list[list] = field(default_factory=list)  # of its outputs, when they were written

    @property
    def ok(self) -> bool:
        return all(notice.level != "error" for notice in self.notices)

    def named(self, notice: Notice) -> Notice:
        where = "" if self.name in notice.text else f"{self.name}: "
        return notice._replace(text=where + notice.text)


@contextmanager
def recorded(key: str, path: Path, watcher: Watcher) -> Iterator[Record]:
    """A failure inside becomes a notice, so that other inputs can go on."""
    record = Record(path.name, {key: str(path)})
    try:
        with watcher:
            yield record
    except Stopped:
        raise
    except Exception as error:
        record.notices.append(explain(error, path.name))
    record.timings = {name: round(seconds, 4) for name, seconds in watcher.timings.items()}
