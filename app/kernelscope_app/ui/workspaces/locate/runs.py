"""The detector, and what it finds in every open image. No Qt."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.boxes import Example
from kernelscope.localisation.settings import TrainSettings
from kernelscope_app.state.document import Document, OpenFile
from kernelscope_app.state.jobs import Job, JobRunner, State

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector, Finding
    from kernelscope.localisation.evaluation import Evaluation
    from kernelscope_app.state.loading import Loaded

TRAINING, _SHOWN, _OTHERS, _SCORING = (("Locate", n) for n in ("train", "shown", "all", "score"))


@dataclass
class Entry:
    file: OpenFile
    thumbnail: NDArray | None = None
    error: Notice | None = None
    finding: "Finding | None" = None
    uncertainty: NDArray | None = None
    loaded: "Loaded | None" = None  # only while it is shown


class LocateRuns:
    def __init__(self, document: Document, jobs: JobRunner, on_change: Callable[[], None]) -> None:
        self._document, self._jobs, self._on_change = document, jobs, on_change
        self.entries: dict[int, Entry] = {}
        self.detector: Detector | None = None
        self.source = ""  # the file that the detector came from, if any
        self.trained_on: str | None = None  # a fingerprint of its boxes and settings
        self.notices: list[Notice] = []
        self.evaluation: Evaluation | None = None
        self.training: Job | None = None
        self.sweep: Job | None = None
        self.trainings = 0
        self.restored: dict[int, Finding] = {}  # for the entries that the next `sync` makes
        self._asked: dict[Hashable, object] = {}

    @property
    def current(self) -> Entry | None:
        file = self._document.current
        return self.entries.get(file.id) if file else None

    @property
    def busy(self) -> bool:
        return bool(self.training and self.training.active)

    def sync(self) -> None:
        files = [file for file in self._document.files if file.kind == "image"]
        self.entries = {file.id: self.entries.get(file.id) or Entry(file) for file in files}
        for entry in self.entries.values():
            entry.finding = self.restored.pop(entry.file.id, entry.finding)
            if entry is not self.current:
                entry.loaded = None
        if not (self.current and (self.current.loaded or self.current.error)):
            self._asked.pop(_SHOWN, None)  # it was dropped while another file was shown
        if not self.entries:
            self._jobs.cancel(_OTHERS)
            self._asked.clear()

    def _is_new(self, key: Hashable, inputs: object) -> bool:
        """So that a run that was stopped, or failed, is not started again unasked."""
        before, self._asked[key] = self._asked.get(key), inputs
        return before != inputs

    def catch_up(self, uncertainty: bool, tests: dict[int, Example]) -> None:
        """Start what is missing: the shown image, then the test images, then the rest."""
        detector, shown = self.detector, self.current
        if shown and self._is_new(_SHOWN, (shown.file, detector, uncertainty)):
            self._start_shown(shown, uncertainty)
        if not self.busy and self._is_new(_OTHERS, (tuple(self.entries), detector)):
            self._start_sweep(sorted(self.entries.values(), key=lambda e: e.file.id not in tests))
        pairs = [(example, self.entries[key].finding) for key, example in tests.items()]
        complete = all(self.entries[key].finding or self.entries[key].error for key in tests)
        ready = [(example, finding) for example, finding in pairs if finding and complete]
        if self._is_new(_SCORING, [(example.boxes, finding) for example, finding in ready]):
            self._start_scoring(ready)

    def _start_shown(self, entry: Entry, uncertainty: bool) -> None:
        detector, loaded, path = self.detector, entry.loaded, entry.file.path
        locate, doubt = entry.finding is None, uncertainty and entry.uncertainty is None

        def work(job: Job) -> None:
            from kernelscope_app.state.loading import load

            ready = loaded or load(ks.read_image(path))
            job.publish((entry, {"loaded": ready, "thumbnail": ready.pyramid.thumbnail}))
            if detector and locate:
                job.publish((entry, {"finding": detector.locate(ready.image)}))
            if detector and doubt:
                job.publish((entry, {"uncertainty": detector.uncertainty(ready.image)}))

        def on_end(job: Job, _: object) -> None:
            self._arrived((entry, {"error": job.error}))

        listed = detector is not None and (locate or doubt)
        job = Job(
            _SHOWN, path.name, work, on_partial=self._arrived, on_end=on_end,
            interactive=True, listed=listed,
        )  # fmt: skip
        self._jobs.submit(job)

    def _start_sweep(self, entries: list[Entry]) -> None:
        detector = self.detector

        def needed(entry: Entry) -> bool:
            return not entry.error and (
                entry.thumbnail is None or bool(detector and not entry.finding)
            )

        def work(job: Job) -> None:
            with progress.stage("Locating" if detector else "Reading"):
                for index, entry in enumerate(entries):
                    progress.advance(index / len(entries), "Images")
                    if needed(entry):
                        job.publish(
                            (entry, _look_at(entry.file.path, None if entry.finding else detector))
                        )

        self._jobs.cancel(_OTHERS)
        self.sweep = None
        if entries := [entry for entry in entries if needed(entry)]:
            job = Job(
                _OTHERS, f"Locate in {counted(len(entries), 'image')}", work,
                on_partial=self._arrived, on_end=lambda *_: self._on_change(),
                listed=detector is not None,
            )  # fmt: skip
            self.sweep = self._jobs.submit(job)

    def _start_scoring(self, pairs: list[tuple[Example, "Finding"]]) -> None:
        self._jobs.cancel(_SCORING)
        if not (pairs and (detector := self.detector)):
            self.evaluation = None
            return

        def work(_job: Job) -> "Evaluation":
            from kernelscope.localisation.evaluation import evaluate

            return evaluate(pairs, detector.label)

        def on_end(_job: Job, evaluation: "Evaluation | None") -> None:
            self.evaluation = evaluation
            self._on_change()

        self._jobs.submit(
            Job(_SCORING, "evaluation", work, on_end=on_end, interactive=True, listed=False)
        )

    def _arrived(self, news: tuple[Entry, dict[str, Any]]) -> None:
        entry, fields = news
        vars(entry).update(fields)
        if entry is not self.current:
            entry.loaded = None
        self._on_change()

    def retry(self) -> None:
        self._asked.clear()
        for entry in self.entries.values():
            entry.error = None

    @property
    def interrupted(self) -> bool:
        stopped = self.sweep is not None and self.sweep.state is State.STOPPED
        return stopped and bool(self.detector) and not self.busy

    def train(
        self, examples: list[Example], label: str | None, settings: TrainSettings, fingerprint: str
    ) -> None:
        def work(_job: Job) -> tuple["Detector", list[Notice]]:
            from kernelscope.localisation.training import train

            return train(examples, label, settings)

        self._obtain(f"Train '{label}'" if label else "Train", work, "", fingerprint)

    def load(self, path: Path) -> None:
        self._obtain(path.name, lambda _: (ks.load_detector(path), []), path.name, None)

    def _obtain(self, title: str, work: Callable, source: str, fingerprint: str | None) -> None:
        def on_end(_job: Job, result: "tuple[Detector, list[Notice]] | None") -> None:
            if result:
                self.use(result[0], source, fingerprint)
                self.notices, self.trainings = result[1], self.trainings + bool(fingerprint)
            self._on_change()

        self._jobs.cancel(_OTHERS)
        self._asked.pop(_OTHERS, None)
        self.training = self._jobs.submit(Job(TRAINING, title, work, on_end=on_end))
        self._on_change()

    def use(self, detector: "Detector | None", source: str, trained_on: str | None) -> None:
        for key in (TRAINING, _SHOWN, _OTHERS, _SCORING):
            self._jobs.cancel(key)
        self.detector, self.source, self.trained_on = detector, source, trained_on
        self.notices, self.evaluation, self.restored = [], None, {}
        for entry in self.entries.values():
            entry.finding = entry.uncertainty = None
        self.retry()


def _look_at(path: Path, detector: "Detector | None") -> dict[str, Any]:
    from kernelscope_app.state.loading import load

    try:
        with progress.unlisted():
            loaded = load(ks.read_image(path))
            found = {"finding": detector.locate(loaded.image)} if detector else {}
            return found | {"thumbnail": loaded.pyramid.thumbnail}
    except InputError as error:
        return {"error": error.notice}
