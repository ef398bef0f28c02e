"""What a batch does to each image. Tasks name files, so that they are small to send."""

import functools
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from kernelscope.batch.records import Record
from kernelscope.core.digests import digest, file_digest
from kernelscope.core.progress import Watcher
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

    def content(self) -> str | None:
        """A digest of its files, as they are now."""
        if not self.files:
            return file_digest(self.path)
        return digest([file_digest(path) for path in (self.path, *self.files)])


def items_of(paths: list[Path]) -> list[Item]:
    return list(map(Item, paths, output_stems(paths)))


class Task(Protocol):
    """A dataclass, whose digest tells a rerun whether it is the same task."""

    @property
    def files(self) -> Iterable[Path]:
        """Those that its results depend on, besides the image."""

    def __call__(self, item: Item, watch: Watch) -> list[Record]: ...


@functools.lru_cache(maxsize=1)
def _load_once(load: Step[T], path: Path, _content: str | None) -> T:
    return Evaluator()(load.node(source=Source(path)))


def saved_model(load: Step[T], path: Path) -> Given[T]:
    """A model that each process loads once for all of its images."""
    return Given(load=lambda: _load_once(load, path, file_digest(path)), digest=str(path))


def forget_models() -> None:
    _load_once.cache_clear()
