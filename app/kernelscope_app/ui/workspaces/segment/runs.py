"""Keeps a segmentation up to date for every open image. No Qt."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.core.notices import Notice
from kernelscope.segmentation.classes.model import ClassStyle
from kernelscope.workflows.segment import SegmentRequest
from kernelscope_app.state.document import Document, OpenFile
from kernelscope_app.state.jobs import Job, JobRunner

if TYPE_CHECKING:
    from kernelscope.io.exports.segmentation import Exportable
    from kernelscope_app.state.loading import Loaded
    from kernelscope_app.ui.workspaces.segment.products import Painted, Solved

MEMORY_BUDGET = 1_500_000_000


@dataclass
class Entry:
    """What is known about one open image."""

    file: OpenFile
    values: Mapping[str, Any] | None = None  # the document's settings when last seen
    request: SegmentRequest = field(default_factory=SegmentRequest)
    strokes: Sequence[Mapping[str, Any]] = ()
    classes: Path | None = None  # painted on another image
    inputs: dict[str, object] = field(default_factory=dict)  # of the regions, and of any classes
    attempted: object = None  # the inputs of the latest run
    job: Job | None = None
    error: Notice | None = None
    loaded: "Loaded | None" = None
    solved: "Solved | None" = None
    painted: "Painted | None" = None
    made_from: dict[str, object] = field(default_factory=dict)  # the inputs of those two
    # These outlive the results when memory is short.
    stored: dict[str, tuple[object, bytes]] = field(default_factory=dict)  # with their inputs
    thumbnail: NDArray | None = None
    counts: tuple[int, int] | None = None  # suggested, most
    seen: float = 0.0

    @property
    def regions(self) -> int | None:
        if self.counts is None:
            return None
        return min(self.request.settings.regions or self.counts[0], self.counts[1])

    def take(self, values: Mapping[str, Any]) -> None:
        self.values, self.request = values, (request := SegmentRequest.from_values(values))
        self.strokes = values.get("strokes", ())
        self.classes = Path(values["classes"]) if values.get("classes") else None
        self.inputs = {"regions": (request.recipe, self.classes)}
        if self.strokes or self.classes:
            painting = replace(request, joins=(), settings=replace(request.settings, regions=None))
            self.inputs["classes"] = self.inputs["regions"], painting, self.strokes
        else:
            self.painted = None
            self.made_from.pop("classes", None)

    @property
    def up_to_date(self) -> bool:
        return self.solved is not None and self.made_from == self.inputs

    @property
    def styles(self) -> dict[int, ClassStyle]:
        """Those of applied classes, with the user's own over them."""
        saved = self.loaded.classes.styles if self.loaded and self.loaded.classes else {}
        return saved | self.request.class_styles

    @property
    def finished(self) -> "Exportable | None":
        """The painted classes."""
        return self.painted.finished if self.painted else None

    @property
    def automatic(self) -> "ks.Segmentation | None":
        """At the chosen count, with the regions that were merged by hand."""
        if not (self.solved and self.regions):
            return None
        return replace(self.solved.result, regions=self.regions, joins=self.request.joins)

    def results(self) -> dict[str, Callable[[], bytes]]:
        """Those that fit the settings, for a project."""
        inputs = self.inputs
        held = {"regions": self.solved, "classes": self.finished and self.painted}
        kept = {
            name: blob.__bytes__ for name, (i, blob) in self.stored.items() if i == inputs.get(name)
        }
        return kept | {
            name: lambda result=result: result.packed
            for name, result in held.items()
            if result and self.made_from.get(name) == inputs.get(name)
        }

    def work(self, publish: Callable[[tuple], object], read_again: bool = False) -> "Entry":
        """Bring a copy up to date, reusing what still fits, and publish each part as it comes."""
        from kernelscope_app.state.loading import load
        from kernelscope_app.ui.workspaces.segment import products

        inputs, request = self.inputs, self.request
        stored = {
            n: blob for n, (i, blob) in self.stored.items() if i == inputs.get(n) and not read_again
        }
        reading = request.reading, self.classes, self.classes and request.settings.features
        if read_again or not self.loaded or self.loaded.source != reading:
            classes = ks.load_classes(self.classes) if self.classes else None
            self.loaded, self.solved = (
                load(request.read(self.file.path, classes), reading, classes),
                None,
            )
            publish(("loaded", self.loaded, None))
        painting = "classes" in inputs and "classes" not in stored
        fits = self.solved and self.made_from.get("regions") == inputs["regions"]
        if not (fits and self.solved and (self.solved.result.descriptors or not painting)):
            kept = None if painting else stored.get("regions")
            self.solved = products.solve(self.loaded, request.recipe, kept)
            publish(("regions", self.solved, inputs["regions"]))
        if "classes" in inputs:
            parts = self.loaded, self.solved.result, request, self.strokes, stored.get("classes")
            self.painted = products.paint(*parts)
            publish(("classes", self.painted, inputs["classes"]))
        return self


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
        self.restored: Mapping[str, bytes] = {}  # for the entries that the next `sync` makes

    @property
    def current(self) -> Entry | None:
        file = self._document.current
        return self.entries.get(file.id) if file else None

    def sync(self, paused: bool) -> None:
        """Start whatever the document now calls for, the shown image first."""
        wanted = {f: v for f in self._document.files if (v := self._values_of(f)) is not None}
        for closed in self.entries.keys() - {file.id for file in wanted}:
            self._jobs.cancel((self._name, closed))
        self.entries = {file.id: self.entries.get(file.id) or Entry(file) for file in wanted}
        shown = self.current
        for entry in sorted(self.entries.values(), key=lambda entry: entry is not shown):
            if changed := wanted[entry.file] != entry.values:
                self._take(entry, wanted[entry.file])
            if paused and entry.job:
                self._jobs.cancel(entry.job.key)
                entry.job = entry.attempted = None
            elif (
                not paused and (changed or not entry.attempted) and entry.attempted != entry.inputs
            ):
                self.start(entry)
            if entry.job:
                entry.job.interactive = entry is shown
        if self.entries:
            self.restored = {}
        if shown and not paused:
            shown.seen = time.monotonic()
            if shown.counts and not shown.loaded and not shown.job:
                self.start(shown)

    def _take(self, entry: Entry, values: Mapping[str, Any]) -> None:
        entry.take(values)
        for name, inputs in entry.inputs.items():
            if blob := self.restored.get(f"{entry.file.id}/{name}"):
                entry.stored[name] = inputs, blob

    def start(self, entry: Entry, read_again: bool = False) -> None:
        copy = replace(entry, made_from=dict(entry.made_from), stored=dict(entry.stored))
        entry.attempted = entry.inputs
        if read_again:
            entry.stored = {}
        if not entry.loaded:
            entry.counts = None
        entry.job = self._jobs.submit(
            Job(
                (self._name, entry.file.id),
                entry.file.path.name,
                lambda job: bool(copy.work(job.publish, read_again)),
                on_partial=lambda news: self._arrived(entry, *news),
                on_end=lambda job, _: self._on_end(entry, job),
                interactive=entry is self.current,
            )
        )

    def _arrived(self, entry: Entry, name: str, result: Any, inputs: object) -> None:
        if name == "loaded":
            entry.loaded, entry.thumbnail, entry.made_from = result, result.pyramid.thumbnail, {}
            entry.solved = entry.painted = entry.counts = None
            self._on_change()
        elif name == "regions":
            entry.solved, entry.made_from[name] = result, inputs
            entry.counts = result.result.tree.suggested, result.result.max_regions
        else:
            entry.painted, entry.made_from[name] = result, inputs

    def _on_end(self, entry: Entry, job: Job) -> None:
        entry.job, entry.error = None, job.error
        self._free_memory()
        if job.error:
            self._on_error(entry)
        self._on_change()

    def _free_memory(self) -> None:
        """Drop the images seen longest ago. Runs are repeatable, so nothing is lost."""
        held = 0
        for entry in sorted(self.entries.values(), key=lambda entry: -entry.seen):
            held += entry.loaded.nbytes * (1 + bool(entry.painted)) if entry.loaded else 0
            if held > MEMORY_BUDGET and entry is not self.current and not entry.job:
                entry.loaded = entry.solved = entry.painted = None
