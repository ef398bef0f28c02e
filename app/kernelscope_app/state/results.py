"""The results that are held, and their evaluation on the compute thread.

That thread puts each result into `Holdings` whole, by one assignment, and the window reads them.
"""

import itertools
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from kernelscope.core import progress
from kernelscope.core.failures import explain
from kernelscope.core.notices import InputError, Notice
from kernelscope.workflows.steps import Attempt, Evaluator, Node, Slot, Step, results_of
from kernelscope_app.state.sizes import size_in_memory
from kernelscope_app.state.sources import content_of

T = TypeVar("T")
UNLOADED: Any = object()  # None is a value like any other


@dataclass(eq=False, kw_only=True)
class Result:
    step: Step
    digest: str  # of the node that it is the result of
    basis: str | None  # the digest of that node's basis
    contents: Mapping[Path, str]  # of the files behind it, as they were read
    value: Any = UNLOADED
    summary: Any = UNLOADED
    packed: bytes | None = None
    finished: bool = True
    size: int = 0  # of the value, in bytes
    part_of: Path | None = None  # a table of many images, for whose sake it is never unloaded
    # Whether some of its files are as they were read, with the `contents_version` at the time.
    verdicts: dict[str, tuple[int, bool]] = field(default_factory=dict)
    serial: int = field(default_factory=itertools.count().__next__)

    def load(self) -> Any:
        """The value, unpacked if need be; UNLOADED if it was evicted and must be made again."""
        value = self.value
        if value is UNLOADED and self.packed and self.step.codec:
            value = self.step.codec.unpack(self.packed)
            self.take(value)
        return value

    def take(self, value: Any) -> None:
        self.summary = self.step.summarise(value) if self.step.summarise else None
        self.value = value

    def pack(self, value: Any) -> bytes:
        """Autosave asks again and again, so the bytes are kept."""
        if self.packed is None:
            assert self.step.codec
            self.packed = self.step.codec.pack(value)
        return self.packed


@dataclass
class Holdings:
    results: dict[Slot, Result] = field(default_factory=dict)
    failures: dict[Slot, tuple[str, Notice]] = field(default_factory=dict)  # with a node's digest
    contents: dict[Path, str] = field(default_factory=dict)  # of each file, as last read
    contents_version: int = 0  # grows after each change to those
    changed_files: list[Path] = field(default_factory=list)  # not yet told to the user
    changes: int = 0  # grows with every new result
    revision: int = 0  # grows with every result that the user asked for


@dataclass(frozen=True, kw_only=True)
class Request:
    """Some nodes to work out, in order, as one job. One that fails does not end the rest."""

    key: Hashable  # a newer request replaces an older one with the same key
    title: str
    nodes: tuple[Node, ...]
    shown: bool = False  # its values are on screen: it goes first, and they stay in memory
    listed: bool = True  # in the monitor
    follows_header: bool = False  # made once a header is read, perhaps after Stop was pressed
    stage: str = ""  # for many files: one stage with this name stands for all of theirs
    on_error: Callable[[Notice], None] | None = None


class SourceChanged(Exception):
    """A file is no longer what earlier results were made from."""


def _parts_of(node: Node) -> list[Node]:
    """Each image's rows, if the node joins those into one table."""
    lists = (each for each in node.inputs.values() if node.step.lays_out and isinstance(each, list))
    return [each.node for inputs in lists for each in inputs if isinstance(each, Attempt)]


class HeldEvaluator(Evaluator):
    """Takes what is held and fresh, and works out the rest.

    Only with `keep` does that become held too. The slots in `again` are worked out even if they
    are fresh; with `resume`, they go on from what is held.
    """

    def __init__(
        self, held: Holdings, *, keep: bool, again: Collection[Slot] = (), resume: bool = False
    ) -> None:
        super().__init__()
        self._held = held
        self._keep = keep
        self._again = set(again)
        self._resume = resume
        self._used: dict[str, tuple[Result, Any]] = {}  # by digest, upstream first
        self._errors: dict[str, InputError] = {}
        self._contents: dict[Path, str | None] = {}  # which all that is used agrees on

    def value_of(self, node: Node[T]) -> T:
        if node.digest in self._errors:
            raise self._errors[node.digest]
        if node.digest not in self._used:
            try:
                self._used[node.digest] = self._reuse(node) or self._compute(node)
            except InputError as error:
                self._errors[node.digest] = error
                raise
        return self._used[node.digest][1]

    def work_through(self, request: Request, only_unpack_asked: bool) -> None:
        """Note each node's failure, and raise the first unless the request is about many files."""
        errors = []
        with progress.stage(request.stage) if request.stage else nullcontext():
            for index, node in enumerate(request.nodes):
                progress.advance(index / len(request.nodes), "Images")
                if node.slot.file != request.nodes[index - 1].slot.file:
                    self._release()
                try:
                    with progress.unlisted() if request.stage else nullcontext():
                        self._work_out(node, only_unpack=only_unpack_asked and node.step.asked)
                except progress.Stopped:
                    self._release()
                    raise
                except Exception as error:
                    errors.append(explain(error, request.title))
                    self._held.failures[node.slot] = node.digest, errors[-1]
        self._release()
        if errors and not request.stage:
            raise InputError(errors[0].code, errors[0].text)

    def _work_out(self, node: Node, only_unpack: bool) -> None:
        if only_unpack:
            if result := self._held.results.get(node.slot):
                self._used[f"held {result.digest}"] = result, result.load()
            return
        while True:
            try:
                self.value_of(node)
                return
            except SourceChanged:  # what was used so far came from the old content
                self._release()

    def _release(self) -> None:
        """Measure what was used, and let go of it, so that it can be evicted."""
        self._release_from(0)
        self._errors.clear()
        self._contents.clear()

    def _release_from(self, first: int) -> None:
        counted: set[int] = set()
        for digest in list(self._used)[first:]:
            result, value = self._used.pop(digest)
            result.size = size_in_memory(value, counted)

    def _work_out_parts(self, parts: list[Node], table: Path | None) -> None:
        """One image at a time, letting go of its pixels and labels: all would not fit in memory."""
        with progress.stage("Describing"):
            for index, part in enumerate(parts):
                progress.advance(index / len(parts), "Images")
                used_before = len(self._used)
                with progress.unlisted(), suppress(InputError):  # the table names those
                    self.value_of(part)
                used = self._used.get(part.digest)
                if used:
                    used[0].part_of = table
                self._release_from(used_before)
                if used:
                    self._used[part.digest] = used

    def _content(self, path: Path) -> str | None:
        return self._contents.setdefault(path, self._held.contents.get(path))

    def _reuse(self, node: Node) -> tuple[Result, Any] | None:
        result = self._held.results.get(node.slot)
        if node.slot in self._again or result is None:
            return None
        if not result.finished or result.digest != node.digest:
            return None
        if any(self._content(path) != content for path, content in result.contents.items()):
            return None
        value = result.load()
        self._held.changes += 1
        return None if value is UNLOADED else (result, value)

    def _identify(self, path: Path) -> None:
        content = content_of(path)
        if content is None:  # the step's reader will say why
            return
        before = self._content(path)
        self._contents[path] = content
        if self._held.contents.get(path) != content:
            self._held.contents[path] = content
            self._held.contents_version += 1
        if before not in (None, content):
            self._held.changed_files.append(path)
            raise SourceChanged(path)

    def _values_for(self, node: Node) -> Iterator[Any]:
        result = self._held.results.get(node.slot)
        if self._resume and node.slot in self._again and node.step.resume and result:
            self._contents |= result.contents
            return node.step.resume(result.load())
        if parts := _parts_of(node):
            self._work_out_parts(parts, table=node.slot.file)
        inputs = self.inputs_of(node)
        for path in node.files_read:
            self._identify(path)
        return results_of(node.step.compute(**inputs))

    def _compute(self, node: Node) -> tuple[Result, Any]:
        for value in self._values_for(node):
            self._check_unchanged(node.files_read)
            result = Result(
                step=node.step,
                digest=node.digest,
                basis=node.basis.digest if node.basis else None,
                # Also of a file that was passed over, such as a missing one of many images.
                contents={path: known for path in node.files if (known := self._content(path))},
                finished=False,
            )
            result.take(value)
            if self._keep:
                self._held.results[node.slot] = result
                self._held.failures.pop(node.slot, None)
                self._held.changes += 1
                self._held.revision += node.step.asked
        result.finished = True
        self._again.discard(node.slot)
        return result, value

    def _check_unchanged(self, paths: list[Path]) -> None:
        for path in paths:
            if content_of(path) != self._contents.get(path):
                text = f"{path.name} changed while it was read. Let it be written, and run again."
                raise InputError("source-changing", text)
