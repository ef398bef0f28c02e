"""The result store: it knows what is running, fresh or stale, and keeps memory within a budget.

A result is fresh while its node's digest is the same, and the files behind it are as they were
read. A stale one may still be shown, but never over other pixels or rows than its own.
"""

import enum
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kernelscope.core import digests
from kernelscope.core.notices import Notice
from kernelscope.workflows.steps import Evaluator, Given, Node, Slot
from kernelscope_app.state.jobs import Job, JobRunner, State
from kernelscope_app.state.results import UNLOADED, HeldEvaluator, Holdings, Request, Result

T = TypeVar("T")
MEMORY_BUDGET = 1_500_000_000


class Status(enum.Enum):
    ABSENT = enum.auto()
    RUNNING = enum.auto()
    FRESH = enum.auto()
    STALE = enum.auto()
    STOPPED = enum.auto()
    FAILED = enum.auto()


class _Run(NamedTuple):
    job: Job
    digests: dict[Slot, str]  # of the nodes that it works out
    automatic: bool

    @property
    def was_stopped(self) -> bool:
        return self.job.state is State.STOPPED and not self.job.replaced


class Snapshot(NamedTuple):
    """A result, for a project."""

    pack: Callable[[], bytes]  # slow, so for the compute thread
    fresh: bool


class ResultStore:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._held = Holdings()
        self._runs: dict[Hashable, _Run] = {}
        self._run_of_slot: dict[Slot, _Run] = {}
        self._fetched: set[Hashable] = set()  # the keys of requests that no `sync` cancels
        self._last_shown: dict[Path | None, int] = {}
        self._clock = itertools.count(1)
        self._now = 0

    # Reading

    @property
    def changes(self) -> int:
        """Differs whenever there is something new to show."""
        return self._held.changes

    @property
    def revision(self) -> int:
        """Counts the results that the user asked for, and so are worth saving."""
        return self._held.revision

    @property
    def contents(self) -> dict[Path, str]:
        """The digest of each file, as it was read."""
        return dict(self._held.contents)

    def _as_read(self, result: Result, paths: Iterable[Path], which: str) -> bool:
        """Remembered, since a table may be made of a thousand images and is asked about often."""
        version = self._held.contents_version
        if which not in result.verdicts or result.verdicts[which][0] != version:
            now = self._held.contents
            is_same = all(now.get(path) == result.contents.get(path) for path in paths)
            result.verdicts[which] = version, is_same
        return result.verdicts[which][1]

    def _is_fresh(self, result: Result, node: Node) -> bool:
        return result.digest == node.digest and self._as_read(result, result.contents, "all")

    def _showable(self, node: Node | None) -> Result | None:
        result = self._held.results.get(node.slot) if node else None
        if result is None or node is None or node.basis is None:
            return result
        if result.basis != node.basis.digest:
            return None
        return result if self._as_read(result, node.basis.files, "of the basis") else None

    def failure(self, node: Node | None) -> Notice | None:
        if node is None:
            return None
        digest, notice = self._held.failures.get(node.slot, ("", None))
        return notice if digest == node.digest else None

    def status(self, node: Node) -> Status:
        run = self._run_of_slot.get(node.slot)
        result = self._held.results.get(node.slot)
        if run and run.job.active and not run.job.replaced:
            return Status.RUNNING
        if self.failure(node):
            return Status.FAILED
        if result and result.finished and self._is_fresh(result, node):
            return Status.FRESH
        if run and run.was_stopped and run.digests[node.slot] == node.digest:
            return Status.STOPPED
        return Status.STALE if result else Status.ABSENT

    def was_stopped(self, *keys: Hashable) -> bool:
        """Whether the user stopped the latest request with any of these keys."""
        return any(self._runs[key].was_stopped for key in keys if key in self._runs)

    def is_current(self, node: Node) -> bool:
        """Whether what is held was made from the node's inputs, even if it is unfinished."""
        result = self._held.results.get(node.slot)
        return result is not None and self._is_fresh(result, node)

    def latest(self, node: Node[T] | None) -> T | None:
        """The value in memory, even if it is stale or unfinished."""
        result = self._showable(node)
        value = result.value if result else UNLOADED
        return None if value is UNLOADED else value

    def current(self, node: Node[T] | None) -> T | None:
        """The value in memory, unless it is stale."""
        return self.latest(node) if node and self.is_current(node) else None

    def summary(self, node: Node | None) -> Any:
        """What the step's `summarise` gave for the latest value, or None."""
        result = self._showable(node)
        return None if result is None or result.summary is UNLOADED else result.summary

    def held(self, node: Node[T], repeatable: bool = True) -> Given[T] | None:
        """The latest result as an input for other steps, so that they never start this one.

        Unless the step is `repeatable` from its digest, each run of it outdates those steps.
        """
        if (result := self._showable(node)) is None:
            return None
        contents = sorted(result.contents.values())
        identity = [result.digest, contents] if repeatable else result.serial
        return Given(load=result.load, digest=digests.digest(identity))

    def asked_results(self, files: Collection[Path]) -> dict[Slot, Result]:
        """Those of these files that would not be made again unasked."""
        results = list(self._held.results.items())
        return {slot: each for slot, each in results if slot.file in files and each.step.asked}

    # Running

    def sync(self, requests: Iterable[Request]) -> None:
        """Run what these lack, and cancel the unasked work that is no longer among them.

        Of a step that waits for the user, only a result that is held is unpacked. What failed or
        was stopped is not tried again until its inputs change.
        """
        self._now = next(self._clock)
        wanted = set(self._fetched)
        for request in requests:
            wanted.add(request.key)
            self._catch_up(request)
        for key, run in list(self._runs.items()):
            if run.automatic and run.job.active and key not in wanted:
                self._cancel(key)
        self._evict()

    def fetch(self, request: Request) -> None:
        """Run what it lacks, outside of `sync`. It is for brief work, which is never cancelled."""
        self._fetched.add(request.key)
        self._catch_up(request)

    def _catch_up(self, request: Request) -> None:
        if request.shown:
            self._last_shown |= {node.slot.file: self._now for node in request.nodes}
        run = self._runs.get(request.key)
        if run and run.digests == self._digests(request, automatic=True):
            if run.job.active:
                run.job.interactive = request.shown
            if run.job.active or run.was_stopped:
                return
        lacking = tuple(node for node in request.nodes if not self._is_settled(node, request.shown))
        if lacking:
            # Of many files, those that were done and then unloaded must not be done again.
            to_do = replace(request, nodes=lacking) if request.stage else request
            self._submit(request, HeldEvaluator(self._held, keep=True), automatic=True, to_do=to_do)
        elif run and run.job.active:
            self._cancel(request.key)

    def _is_settled(self, node: Node, shown: bool) -> bool:
        result = self._held.results.get(node.slot)
        if self.failure(node):
            return True
        if result is None:
            return node.step.asked
        if not node.step.asked and not self._is_fresh(result, node):
            return False
        return (result.value if shown else result.summary) is not UNLOADED

    @staticmethod
    def _digests(request: Request, automatic: bool) -> dict[Slot, str]:
        worked_out = (node for node in request.nodes if not (automatic and node.step.asked))
        return {node.slot: node.digest for node in worked_out}

    def start(self, request: Request, resume: bool = False) -> None:
        """Work out the nodes now, even if they are fresh; or go on from their held results."""
        self._jobs.stopping = False
        slots = [node.slot for node in request.nodes]
        for slot in slots:
            self._held.failures.pop(slot, None)
        evaluator = HeldEvaluator(self._held, keep=True, again=slots, resume=resume)
        automatic = not any(node.step.asked for node in request.nodes)
        self._submit(request, evaluator, automatic=automatic, to_do=request)
        self._held.changes += 1

    def _submit(
        self, request: Request, evaluator: HeldEvaluator, *, automatic: bool, to_do: Request
    ) -> None:
        held = self._held

        def on_end(job: Job, _result: object) -> None:
            held.changes += 1
            if job.error and request.on_error:
                request.on_error(job.error)

        job = Job(
            request.key,
            request.title,
            lambda _job: evaluator.work_through(to_do, only_unpack_asked=automatic),
            on_end=on_end,
            interactive=request.shown,
            listed=request.listed,
        )
        if self._jobs.stopping and request.follows_header and request.listed:
            job.stop()  # it ends at its first checkpoint
        run = _Run(self._jobs.submit(job), self._digests(request, automatic), automatic)
        self._runs[request.key] = run
        self._run_of_slot |= dict.fromkeys(run.digests, run)

    def _cancel(self, key: Hashable) -> None:
        self._jobs.cancel(key)
        del self._runs[key]

    def retry(self, *keys: Hashable) -> None:
        """Let the next `sync` try again what failed, and the stopped requests with these keys."""
        self._jobs.stopping = False
        self._held.failures.clear()
        for key in keys:
            if self.was_stopped(key):
                del self._runs[key]
        self._held.changes += 1

    def evaluator(self) -> Evaluator:
        """For exports and other work on the compute thread. What it works out is not kept."""
        return HeldEvaluator(self._held, keep=False)

    def take_changed_files(self) -> list[Path]:
        """Those found to have changed on disk since the last call."""
        changed = self._held.changed_files
        taken = [changed.pop(0) for _ in range(len(changed))]
        for slot, result in list(self._held.results.items()) if taken else ():
            if slot.file in taken and not result.contents and not result.step.asked:
                result.digest = ""  # made without a hash of the file, so nothing else outdates it
        return taken

    # Forgetting

    def forget(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._held.results.pop(node.slot, None)

    def outdate(self, file: Path) -> None:
        """Have it read and worked on again. Results stay on show until they are replaced."""
        for slot, result in list(self._held.results.items()):
            if slot.file == file and not result.step.asked:
                result.digest = ""

    def keep_only(self, files: Collection[Path]) -> None:
        """Drop the work on all other files."""

        def is_closed(slot: Slot) -> bool:
            return slot.file is not None and slot.file not in files

        for key, run in list(self._runs.items()):
            if any(map(is_closed, run.digests)):
                self._cancel(key)
        for by_slot in (self._held.results, self._held.failures, self._run_of_slot):
            for slot in filter(is_closed, list(by_slot)):
                by_slot.pop(slot, None)
        for result in list(self._held.results.values()):
            if result.part_of not in files:
                result.part_of = None

    def put_back(self, results: Mapping[Slot, Result]) -> None:
        self._held.results.update(results)
        self._held.changes += 1

    def _evict(self) -> None:
        """Unload the files that were shown longest ago, but nothing that would be lost."""
        loaded = [
            pair for pair in list(self._held.results.items()) if pair[1].value is not UNLOADED
        ]
        excess = sum(result.size for _, result in loaded) - MEMORY_BUDGET
        if excess <= 0:
            return
        loaded.sort(key=lambda pair: (self._last_shown.get(pair[0].file, 0), str(pair[0].file)))
        for file, pairs in itertools.groupby(loaded, key=lambda pair: pair[0].file):
            if excess <= 0 or self._last_shown.get(file) == self._now:
                return
            for _, result in pairs:
                if file and not result.part_of and (result.packed or not result.step.asked):
                    result.value = UNLOADED
                    excess -= result.size

    # Projects

    def snapshot(self, node: Node) -> Snapshot | None:
        """A stale result is worth keeping only if the user asked for it."""
        if (result := self._showable(node)) is None:
            return None
        fresh = self._is_fresh(result, node)
        value = result.value
        if not (fresh or node.step.asked) or (value is UNLOADED and result.packed is None):
            return None
        return Snapshot(pack=lambda: result.pack(value), fresh=fresh)

    def reset(self, contents: Mapping[Path, str]) -> None:
        """Forget everything, and take these for the files' contents as read."""
        for key in list(self._runs):
            self._cancel(key)
        self._run_of_slot.clear()
        self._jobs.unlist_past_runs()
        self._held = Holdings(contents=dict(contents), changes=self.changes + 1)

    def restore(self, node: Node, packed: bytes, fresh: bool) -> None:
        """Projects hold no digests, so no later change to a step's settings can outdate them."""
        contents = self._held.contents
        self._held.results[node.slot] = Result(
            step=node.step,
            digest=node.digest if fresh else f"stale {id(packed)}",
            basis=node.basis.digest if node.basis else None,
            contents={path: contents[path] for path in node.files if path in contents},
            packed=packed,
        )

    def mark_changed(self, files: Iterable[Path]) -> None:
        """These are not what they were, so all that was made from them is stale."""
        for path in files:
            self._held.contents.pop(path, None)
        self._held.contents_version += 1
