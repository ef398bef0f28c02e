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
    table_file: str | None = None  # a CSV with its part instead, if that is too long to hold
    # The files without which a rerun must redo it, if those are not its outputs.
    kept: list[str] | None = None
    content: str | None = None  # the digest of a batch's item, as it was read
    result: Any = None  # for the caller, if it asked for one; a rerun cannot replay it

    @property
    def errors(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.level == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def named(self, notice: Notice) -> Notice:
        if self.name in notice.text:
            return notice
        return notice._replace(text=f"{self.name}: {notice.text}")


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
