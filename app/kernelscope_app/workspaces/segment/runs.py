"""Keeps a segmentation up to date for every open image. No Qt."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from kernelscope.notices import Notice
from kernelscope_app.document.document import Document, OpenFile
from kernelscope_app.segment_request import SegmentRequest
from kernelscope_app.window.jobs import Job, JobRunner

if TYPE_CHECKING:
    from kernelscope_app.window.loading import Loaded
    from kernelscope_app.workspaces.segment.products import Solved

MEMORY_BUDGET = 1_500_000_000


@dataclass
class Entry:
    """What is known about one open image."""

    file: OpenFile
    values: Mapping[str, Any] | None = None  # the document's settings when last seen
    request: SegmentRequest = field(default_factory=SegmentRequest)
    attempted: SegmentRequest | None = None  # the recipe of the latest run
    job: Job | None = None
    error: Notice | None = None
    loaded: "Loaded | None" = None
    solved: "Solved | None" = None
    # These outlive the two above when memory is short.
    thumbnail: NDArray | None = None
    counts: tuple[int, int] | None = None  # suggested, most
    seen: float = 0.0

    @property
    def regions(self) -> int | None:
        if self.counts is None:
            return None
        return min(self.request.settings.regions or self.counts[0], self.counts[1])

    @property
    def up_to_date(self) -> bool:
        return self.solved is not None and self.solved.recipe == self.request.recipe


class SegmentRuns:
    def __init__(
        self,
        name: str,
        values_of: Callable[[OpenFile], Mapping[str, Any] | None],
        document: Document,
        jobs: JobRunner,
        on_change: Callable[[], None],
        on_error: Callable[[Entry], None],
    ) -> None:
        """`values_of` gives a file's settings, or None if it is not to be segmented."""
        self._name, self._values_of, self._document, self._jobs = name, values_of, document, jobs
        self._on_change, self._on_error = on_change, on_error
        self.entries: dict[int, Entry] = {}

    @property
    def current(self) -> Entry | None:
        file = self._document.current
        return self.entries.get(file.id) if file else None

    def sync(self, paused: bool) -> None:
        """Start whatever the document now calls for, the shown image first."""
        files = {
            file.id: file for file in self._document.files if self._values_of(file) is not None
        }
        for closed in self.entries.keys() - files.keys():
            self._jobs.cancel((self._name, closed))
        self.entries = {key: self.entries.get(key) or Entry(file) for key, file in files.items()}
        shown = self.current
        if paused:
            for entry in self.entries.values():
                if entry.job:
                    self._jobs.cancel(entry.job.key)
                    entry.job = entry.values = entry.attempted = None
            return
        for entry in sorted(self.entries.values(), key=lambda entry: entry is not shown):
            values = self._values_of(entry.file) or {}
            if values != entry.values:
                entry.values, entry.request = values, SegmentRequest.from_values(values)
                if entry.attempted != entry.request.recipe:
                    self.start(entry)
            if entry.job:
                entry.job.interactive = entry is shown
        if shown:
            shown.seen = time.monotonic()
            if shown.counts and not shown.loaded and not shown.job:
                self.start(shown)

    def start(self, entry: Entry, read_again: bool = False) -> None:
        path, recipe = entry.file.path, entry.request.recipe
        reusable = entry.loaded and entry.loaded.reading == recipe.reading and not read_again
        loaded = entry.loaded if reusable else None

        def work(job: Job) -> "Solved":
            from kernelscope_app.window.loading import load
            from kernelscope_app.workspaces.segment import products

            ready = loaded or load(path, recipe.reading)
            job.publish(ready)
            return products.solve(ready, recipe)

        entry.attempted = recipe
        if not entry.loaded:
            entry.counts = None
        entry.job = self._jobs.submit(
            Job(
                (self._name, entry.file.id),
                path.name,
                work,
                on_partial=lambda ready: self._on_loaded(entry, ready),
                on_end=lambda job, solved: self._on_end(entry, job, solved),
                interactive=entry is self.current,
            )
        )

    def _on_loaded(self, entry: Entry, loaded: "Loaded") -> None:
        if loaded is not entry.loaded:
            entry.loaded, entry.thumbnail = loaded, loaded.pyramid.thumbnail
            entry.solved = entry.counts = None
            self._on_change()

    def _on_end(self, entry: Entry, job: Job, solved: "Solved | None") -> None:
        entry.job, entry.error = None, job.error
        if solved:
            entry.solved = solved
            entry.counts = solved.result.tree.suggested, solved.result.max_regions
        self._free_memory()
        if job.error:
            self._on_error(entry)
        self._on_change()

    def _free_memory(self) -> None:
        """Drop the images seen longest ago. Runs are repeatable, so nothing is lost."""
        held = 0
        for entry in sorted(self.entries.values(), key=lambda entry: -entry.seen):
            held += entry.loaded.nbytes if entry.loaded else 0
            if held > MEMORY_BUDGET and entry is not self.current and not entry.job:
                entry.loaded = entry.solved = None
