"""What the commands print: results to standard output, progress and problems to standard error."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernelscope.batch.records import Record, recorded
from kernelscope.core.notices import InputError, Notice
from kernelscope.core.progress import Watcher
from kernelscope.io.images.parts import once_each
from kernelscope.workflows.segment_exports import images_in
from kernelscope_app.cli import interrupts

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Reported(Exception):
    """The command cannot go on, and has said why."""


class Reporter:
    def __init__(self, as_json: bool, inputs: int = 1) -> None:
        from tqdm import tqdm

        self._as_json = as_json
        self._announced: set[Notice] = set()
        self.bar = tqdm(
            total=inputs, bar_format=_BAR, leave=False, disable=None, file=sys.stderr, miniters=0
        )
        self._said: set[tuple[str | None, Notice]] = set()  # once for all planes of an image
        self.finished = 0
        self.status = 0

    @contextmanager
    def record(self, key: str, path: Path) -> Iterator[Record]:
        """Report on one input. If it fails, it is named and the command goes on."""
        with recorded(key, path, self.watcher(path.name)) as record:
            yield record
        self.report(record)

    def watcher(self, name: str) -> Watcher:
        return _BarWatcher(self, name)

    def report(self, *records: Record) -> None:
        """Those of one input, or of one plane of it."""
        if interrupts.was_pressed():
            raise KeyboardInterrupt
        for record in records:
            if not record.ok:
                self.status = 1
            for notice in record.notices:
                about = (record.fields.get("image"), notice)
                is_new = about not in self._said
                self._said.add(about)
                if (notice.level == "error" or not self._as_json) and (is_new or not about[0]):
                    self.say(f"{notice.level}: {record.named(notice).text}")
            if self._as_json:
                notices = [notice._asdict() for notice in record.notices]
                rest = {"ok": record.ok, "notices": notices, "timings": record.timings}
                self.say(json.dumps(record.fields | rest), sys.stdout)
            elif record.text:
                self.say(record.text, sys.stdout)
        self.finished += 1
        self.bar.update(self.finished - self.bar.n)

    @contextmanager
    def required(self, key: str, path: Path) -> Iterator[None]:
        """For an input that the rest needs: silent, unless it fails and ends the command."""
        try:
            yield
        except InputError as error:
            self.refuse(key, path, error)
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
                self.refuse("image", given, error)
        images = once_each(found.values())
        self.expect(len(images))
        return images

    def refuse(self, key: str, path: Path, error: InputError) -> None:
        self.expect(1)
        with self.record(key, path) as record:
            record.notices.append(error.notice)

    def expect(self, more_inputs: int) -> None:
        self.bar.total = (self.bar.total or 0) + more_inputs

    def announce(self, notice: Notice) -> None:
        if notice not in self._announced:
            self._announced.add(notice)
            self.say(notice.text)

    def finish(self) -> int:
        self.bar.close()
        return self.status

    def say(self, text: str, stream: Any = None) -> None:
        stream = stream or sys.stderr
        encoding = stream.encoding or "utf-8"
        self.bar.write(text.encode(encoding, "backslashreplace").decode(encoding), stream)
        stream.flush()


class _BarWatcher(Watcher):
    def __init__(self, reporter: Reporter, name: str) -> None:
        super().__init__()
        self._reporter = reporter
        self._name = name

    def on_step(self) -> None:
        if self.stages:
            self._reporter.bar.set_description(
                f"{self._name}: {self.stages[-1].name}", refresh=False
            )
            done = self._reporter.finished + (self.stages[-1].done or 0)
            self._reporter.bar.update(max(0, done - self._reporter.bar.n))

    def on_announcement(self, notice: Notice) -> None:
        self._reporter.announce(notice)
