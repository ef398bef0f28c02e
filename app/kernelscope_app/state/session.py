"""All that one window works on: the document, the job runner and the result store."""

from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from kernelscope.core.notices import InputError, Notice
from kernelscope.workflows.steps import Evaluator, Slot
from kernelscope_app.state.document import Document, Item
from kernelscope_app.state.jobs import Job, JobRunner, State
from kernelscope_app.state.results import Result, SourceChanged
from kernelscope_app.state.selection import Pointing
from kernelscope_app.state.store import ResultStore

T = TypeVar("T")


class Session:
    def __init__(self, post: Callable[[Notice], None]) -> None:
        self.post = post  # tells the user
        self.document = Document()
        self.jobs = JobRunner()
        self.store = ResultStore(self.jobs)
        self.pointing = Pointing()
        self.missing: dict[Path, str] = {}  # the marks of a project's files that were not found
        self._plans: dict[tuple[int, Hashable], tuple[tuple, Any]] = {}
        self._open: tuple[Item, ...] = ()
        self._last_closed: dict[Item, dict[Slot, Result]] = {}  # what Undo brings back
        self.document.listeners.append(self._on_document)

    def is_missing(self, item: Item) -> bool:
        source = self.document.contents.by_id[item.made_of] if item.made_of else item
        return source.path in self.missing

    def planned(self, item_id: int, name: Hashable, build: Callable[..., T], *inputs: Any) -> T:
        """`build(*inputs)`, kept while they are equal, since nodes remember their digests."""
        known = self._plans.get((item_id, name))
        if known is None or known[0] != inputs:
            known = self._plans[item_id, name] = inputs, build(*inputs)
        return known[1]

    def forget_plans(self, name: Hashable) -> None:
        """For those that were built by looking at the disk, which may have changed."""
        self._plans = {key: plan for key, plan in self._plans.items() if key[1] != name}

    def reset(self, file_contents: Mapping[Path, str]) -> None:
        """Forget all results and runs, and take these for the files' contents as read."""
        self._last_closed = {}
        self.store.reset(file_contents)

    def _keep_results_for_undo(self, items: tuple[Item, ...]) -> None:
        """Of the items closed last, those that the user asked for, such as a learned metric."""
        for item in self._last_closed.keys() & items:
            self.store.put_back(self._last_closed.pop(item))
        paths = {item.path for item in items}
        closed = {item.path: item for item in self._open if item.path not in paths}
        if results := self.store.asked_results(closed):
            self._last_closed = {}
            for slot, result in results.items():
                assert slot.file
                self._last_closed.setdefault(closed[slot.file], {})[slot] = result

    def _on_document(self) -> None:
        self.jobs.stopping = False
        contents = self.document.contents
        if contents.items is not self._open:
            self._keep_results_for_undo(contents.items)
            self._open = contents.items
            self.store.keep_only({*(item.path for item in contents.items), *contents.attachments()})
            self._plans = {
                key: plan for key, plan in self._plans.items() if key[0] in contents.by_id
            }

    def in_background(
        self,
        title: str,
        work: Callable[[Evaluator], T],
        then: Callable[[T], object],
        *,
        listed: bool = False,
        saves: bool = False,
        interactive: bool = True,
    ) -> None:
        """Run `work` on the compute thread, and `then` on this one. A failure is posted."""
        get = self.store.evaluator()

        def on_end(job: Job, result: T) -> None:
            if job.error:
                self.post(job.error)
            elif job.state is State.DONE:
                then(result)

        job = Job(
            object(),
            title,
            lambda _job: with_unchanged_sources(work, get),
            on_end=on_end,
            listed=listed,
            saves=saves,
            interactive=interactive,
        )
        self.jobs.submit(job)


def with_unchanged_sources(work: Callable[[Evaluator], T], get: Evaluator) -> T:
    """Work such as an export must not mix what was shown with a file's new content."""
    try:
        return work(get)
    except SourceChanged as changed:
        name = changed.args[0].name
        text = f"{name} has changed on disk. Check its new result, and then try again."
        raise InputError("source-changed", text) from changed
