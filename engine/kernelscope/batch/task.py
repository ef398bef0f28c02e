"""What a batch does to each image. Tasks name files, so that they are small to send."""

import functools
import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from kernelscope.batch.records import Record
from kernelscope.core.digests import digest, file_digest, folder_digest
from kernelscope.core.progress import Watcher
from kernelscope.io.images.opening import content_digest
from kernelscope.io.paths import output_stems
from kernelscope.workflows.steps import Evaluator, Given, Source, Step

T = TypeVar("T")
Watch = Callable[[str], Watcher]  # gives a watcher for the input of that name


class Item(NamedTuple):
    """An image, with all that its result depends on besides the task."""

    path: Path
    stem: str  # for its outputs
    files: tuple[Path, ...] = ()  # that belong to it alone, such as its mask
    own: Hashable = None  # whatever else the task keeps for it alone
    page: int | None = None  # if this is one plane or volume of the image, which `parts` gave
    tiled: bool = False  # if so, its tiles are spread over the workers, and not the items

    @property
    def is_first(self) -> bool:
        """Whether no other part of its image comes before it."""
        return self.page in (None, 1)

    def content(self) -> str | None:
        """A digest of its files, as they are now."""
        if not self.files:
            return content_digest(self.path)
        of_files = [
            folder_digest(path) if os.path.isdir(path) else content_digest(path)
            for path in self.files
        ]
        return digest([content_digest(self.path), *of_files])


def items_of(paths: list[Path]) -> list[Item]:
    return list(map(Item, paths, output_stems(paths)))


class Task(Protocol):
    """A dataclass, whose digest tells a rerun whether it is the same task."""

    @property
    def files(self) -> Iterable[Path]:
        """Those that its results depend on, besides the image."""

    def __call__(self, item: Item, watch: Watch) -> list[Record]: ...


@runtime_checkable
class SplitTask(Task, Protocol):
    """One that works on a stack in parts. Each is kept in the journal, and may go to any worker."""

    def parts(self, item: Item) -> Sequence[Item]:
        """Copies of the item with `page` or `tiled`. One that cannot be read is its only part."""


@runtime_checkable
class JoiningTask(SplitTask, Protocol):
    def join(self, item: Item, parts: Sequence[Record]) -> None:
        """Write what several parts make together. Their records come without tables."""


class Workers(NamedTuple):
    processes: int
    scheduler: str | None


@runtime_checkable
class TilingTask(SplitTask, Protocol):
    def in_tiles(self, item: Item, watch: Watch, workers: Workers) -> list[Record]:
        """Called in the batch's own process, for a part that is `tiled`."""


@functools.lru_cache(maxsize=1)
def _load_once(load: Step[T], path: Path, _content: str | None) -> T:
    return Evaluator()(load.node(source=Source(path)))


def saved_model(load: Step[T], path: Path) -> Given[T]:
    """A model that each process loads once for all of its images."""
    return Given(load=lambda: _load_once(load, path, file_digest(path)), digest=str(path))


def forget_models() -> None:
    _load_once.cache_clear()
