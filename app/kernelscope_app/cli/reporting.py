"""What the commands print: results to standard output, progress and problems to standard error."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelscope.files.finding import images_in
from kernelscope.notices import InputError, Notice
from kernelscope.progress import Watcher
from kernelscope_app.failures import explain

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


class Reported(Exception):
    """The command cannot go on, and has said why."""


@dataclass
class Record:
    """What a command has to say about one input."""

    fields: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    text: str = ""


class Reporter:
    def __init__(self, as_json: bool, inputs: int = 1) -> None:
        from tqdm import tqdm

        self._as_json = as_json
        self._announced: set[Notice] = set()
        self.bar = tqdm(
            total=inputs, bar_format=_BAR, leave=False, disable=None, file=sys.stderr, miniters=0
        )
        self.finished = 0
        self.status = 0

    @contextmanager
    def record(self, key: str, path: Path) -> Iterator[Record]:
        """Report on one input. If it fails, it is named and the command goes on."""
        record, watcher = Record({key: str(path)}), _BarWatcher(self, path.name)
        try:
            with watcher:
                yield record
        except Exception as error:
            record.notices.append(explain(error, path.name))
        failed = any(notice.level == "error" for notice in record.notices)
        self.status |= failed
        for notice in record.notices:
            if notice.level == "error" or not self._as_json:
                where = "" if path.name in notice.text else f"{path.name}: "
                self._say(f"{notice.level}: {where}{notice.text}", sys.stderr)
        if self._as_json:
            notices = [notice._asdict() for notice in record.notices]
            timings = {name: round(seconds, 4) for name, seconds in watcher.timings.items()}
            line = record.fields | {"ok": not failed, "notices": notices, "timings": timings}
            self._say(json.dumps(line), sys.stdout)
        elif record.text:
            self._say(record.text, sys.stdout)
        self.finished += 1
        self.bar.update(self.finished - self.bar.n)

    @contextmanager
    def required(self, key: str, path: Path) -> Iterator[None]:
        """For an input that the rest needs: silent, unless it fails and ends the command."""
        try:
            yield
        except InputError as error:
            self._refuse(key, path, error)
            self.finish()
            raise Reported from error

    def find_images(self, inputs: Sequence[Path]) -> list[Path]:
        """Each image once. Folders without any are reported."""
        found: dict[str, Path] = {}
        for given in inputs:
            try:
                for path in images_in(given):
                    found.setdefault(os.path.abspath(path), path)
            except InputError as error:
                self._refuse("image", given, error)
        self.expect(len(found))
        return list(found.values())

    def _refuse(self, key: str, path: Path, error: InputError) -> None:
        self.expect(1)
        with self.record(key, path) as record:
            record.notices.append(error.notice)

    def expect(self, more_inputs: int) -> None:
        self.bar.total = (self.bar.total or 0) + more_inputs

    def announce(self, notice: Notice) -> None:
        if notice not in self._announced:
            self._announced.add(notice)
            self._say(notice.text, sys.stderr)

    def finish(self) -> int:
        self.bar.close()
        return int(self.status)

    def _say(self, text: str, stream: Any) -> None:
        encoding = stream.encoding or "utf-8"
        self.bar.write(text.encode(encoding, "backslashreplace").decode(encoding), stream)
        stream.flush()


class _BarWatcher(Watcher):
    def __init__(self, reporter: Reporter, name: str) -> None:
        super().__init__()
        self._reporter, self._name = reporter, name

    def on_step(self) -> None:
        if self.stages:
            self._reporter.bar.set_description(f"{self._name}: {self.stages[-1].name}", False)
            done = self._reporter.finished + (self.stages[-1].done or 0)
            self._reporter.bar.update(max(0, done - self._reporter.bar.n))

    def on_announcement(self, notice: Notice) -> None:
        self._reporter.announce(notice)
