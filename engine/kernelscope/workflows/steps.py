"""An operation is a few steps. Given their inputs they are nodes, which an `Evaluator` works out.

Building nodes costs nothing and reads no file. A command evaluates them at once. The window
hands them to its result store, which works out only those whose digest has changed.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, overload

from kernelscope.core import digests
from kernelscope.core.notices import InputError, Notice

T = TypeVar("T")


class Codec(NamedTuple, Generic[T]):
    """A step's result as bytes, for projects. A change to those is a new project version."""

    pack: Callable[[T], bytes]
    unpack: Callable[[bytes], T]


@dataclass(frozen=True, eq=False)
class Step(Generic[T]):
    """Made by `@step`. `compute` may yield results so far; the last is then its result."""

    id: str
    compute: Callable[..., T | Iterator[T]]
    codec: Codec[T] | None = None  # without one, a project does not keep the result
    summarise: Callable[[T], Any] | None = None  # gives something small, which outlives eviction
    resume: Callable[[T], Iterator[T]] | None = None  # goes on from an earlier result
    asked: bool = False  # waits for the user, whose work its result is
    quick: bool = False  # not worth autosaving
    shared: bool = False  # has one result for the whole document, not one for each file
    lays_out: bool = False  # gives the pixels or rows that later results are drawn over

    def node(self, *, variant: str = "", **inputs: Any) -> "Node[T]":
        """`variant` tells apart two uses on one file, such as the maps of a pair."""
        return Node(self, inputs, variant)


def step(id: str, **traits: Any) -> Callable[[Callable[..., Any]], Step[Any]]:
    """Declare a function as a step. The traits are `Step`'s fields."""
    return lambda compute: Step(id, compute, **traits)


@dataclass(frozen=True)
class Source:
    """A file that a step reads. Results are tied to its content as it was then."""

    path: Path


@dataclass(frozen=True)
class Given(Generic[T]):
    """An input that exists already. Two with the same digest must hold the same."""

    load: Callable[[], T] = field(compare=False)
    digest: str


def given(value: T) -> Given[T]:
    """For work that is done once, such as a command's, and so needs no true digest."""
    return Given(load=lambda: value, digest=str(id(value)))


@dataclass(frozen=True, eq=False)
class Attempt(Generic[T]):
    """An input that may fail. The step then gets the `Notice` in its place."""

    node: "Node[T]"


@dataclass(frozen=True, eq=False)
class Deferred(Generic[T]):
    """An input that may not be needed. The step gets a function to call, while it runs."""

    node: "Node[T]"


class Slot(NamedTuple):
    """Where a result lives. A newer one for the same slot takes its place."""

    step: str
    file: Path | None
    variant: str


@dataclass(frozen=True, eq=False)
class Node(Generic[T]):
    """A step with its inputs: sources, other nodes, lists of those, settings, or plain data.

    The first input is the one that the result describes.
    """

    step: Step[T]
    inputs: Mapping[str, Any]
    variant: str = ""

    @cached_property
    def digest(self) -> str:
        """Of the step, its settings and all that is upstream, but for the files' content."""
        return digests.digest([self.step.id, self.inputs])

    @cached_property
    def _flat_inputs(self) -> list[Any]:
        flat = []
        for each in self.inputs.values():
            flat += each if isinstance(each, list) else [each]
        return [each.node if isinstance(each, Attempt | Deferred) else each for each in flat]

    @property
    def files_read(self) -> list[Path]:
        """By this step itself."""
        return [each.path for each in self._flat_inputs if isinstance(each, Source)]

    @property
    def _upstream(self) -> list["Node"]:
        return [each for each in self._flat_inputs if isinstance(each, Node)]

    @cached_property
    def files(self) -> frozenset[Path]:
        """All that the result depends on."""
        return frozenset(self.files_read).union(*(node.files for node in self._upstream))

    @cached_property
    def slot(self) -> Slot:
        if self.step.shared:
            return Slot(self.step.id, file=None, variant=self.variant)
        first = self._flat_inputs[0]
        file = first.slot.file if isinstance(first, Node) else first.path
        variants = {self.variant}.union(*(node.slot.variant.split() for node in self._upstream))
        return Slot(self.step.id, file, variant=" ".join(sorted(variants)).strip())

    @property
    def basis(self) -> "Node | None":
        """What lays out the pixels or rows that this result belongs to."""
        if self.step.lays_out:
            return self
        if self.step.shared or not self._upstream:
            return None
        return self._upstream[0].basis


Input = Node[T] | Given[T]


class Evaluator:
    """Gives the value of an input. It works out each node once."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    @overload
    def __call__(self, wanted: Node[T] | Given[T]) -> T: ...

    @overload
    def __call__(self, wanted: object) -> Any: ...

    def __call__(self, wanted: object) -> Any:
        match wanted:
            case Node():
                return self.value_of(wanted)
            case Given():
                return wanted.load()
            case Attempt():
                return self._attempt(wanted.node)
            case Deferred():
                return partial(self.value_of, wanted.node)
            case list():
                return [self(each) for each in wanted]
        return wanted

    def _attempt(self, node: Node[T]) -> T | Notice:
        try:
            return self.value_of(node)
        except InputError as error:
            return error.notice

    def value_of(self, node: Node[T]) -> T:
        if node.digest not in self._values:
            for value in results_of(node.step.compute(**self.inputs_of(node))):
                self._values[node.digest] = value
        return self._values[node.digest]

    def inputs_of(self, node: Node) -> dict[str, Any]:
        return {name: self(each) for name, each in node.inputs.items()}


def results_of(computed: T | Iterator[T]) -> Iterator[T]:
    """What a step yields, or else the one result that it returned."""
    return computed if isinstance(computed, Generator) else iter([computed])  # type: ignore[list-item]
