"""The open items and what is set for them, with undo and redo.

`Contents` are never changed, only replaced, so undo keeps old ones and a job can hold them safely.
Results are no part of them: those are in the store.
"""

import enum
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

from kernelscope.core.notices import counted
from kernelscope.core.setting_kinds import File
from kernelscope.core.settings import Settings

S = TypeVar("S", bound=Settings)

_UNDO_DEPTH = 200
NO_ITEM = 0  # the id under which settings that belong to no item are kept


class Kind(enum.StrEnum):
    IMAGE = "image"
    TABLE = "table"


class Derivation(enum.StrEnum):
    """How a table is made of one image, or of all that are open."""

    PARTS = "parts"
    EXAMPLES = "examples"
    REGIONS = "regions"
    OBJECTS = "objects"  # of all images
    BOXES = "boxes"  # of all images


@dataclass(frozen=True)
class Item:
    """An open file or folder, or a table that is made of images. Then `path` only names it."""

    path: Path
    kind: Kind
    id: int = NO_ITEM  # given when it is opened
    made_of: int | None = None
    derivation: Derivation | None = None

    @property
    def is_of_all_images(self) -> bool:
        return self.derivation is not None and self.made_of is None


@dataclass(frozen=True)
class Section(Generic[S]):
    """A class of settings that an item can have. Projects store the id, so it never changes."""

    id: str
    default: S


Sections = Mapping[tuple[int, str], Settings]  # by item id and section id


@dataclass(frozen=True)
class Contents:
    items: tuple[Item, ...] = ()
    sections: Sections = field(default_factory=dict)

    @cached_property
    def by_id(self) -> dict[int, Item]:
        return {item.id: item for item in self.items}

    def get(self, item_id: int, section: Section[S]) -> S:
        return cast(S, self.sections.get((item_id, section.id), section.default))

    @property
    def sources(self) -> list[Path]:
        return [item.path for item in self.items if item.derivation is None]

    def attachments(self) -> Iterator[Path]:
        """The files that settings name, such as saved models."""
        for settings in self.sections.values():
            yield from _files_named_by(settings).values()

    def moved(self, new_paths: Mapping[Path, Path]) -> "Contents":
        """With some sources and attachments in other places."""
        items = [replace(item, path=new_paths.get(item.path, item.path)) for item in self.items]
        sections = {}
        for key, settings in self.sections.items():
            files = _files_named_by(settings).items()
            moved = {name: new_paths.get(path, path) for name, path in files}
            sections[key] = settings.with_values(moved)
        return Contents(tuple(items), sections)


def _files_named_by(settings: Settings) -> dict[str, Path]:
    return {
        each.name: path for each, path in settings.items() if isinstance(each.kind, File) and path
    }


class _Edit(NamedTuple):
    label: str
    before: Contents
    after: Contents
    item_id: int  # shown when the edit is undone or redone


class Document:
    def __init__(self) -> None:
        self.contents = Contents()
        self.listeners: list[Callable[[], None]] = []
        self._current_id = NO_ITEM
        self._last_id = NO_ITEM
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []
        self._gesture: object = None
        self._edited_ids: set[int] = set()

    @property
    def items(self) -> tuple[Item, ...]:
        return self.contents.items

    def items_of(self, kind: Kind) -> list[Item]:
        return [item for item in self.items if item.kind is kind]

    @property
    def current(self) -> Item | None:
        return self.contents.by_id.get(self._current_id)

    @property
    def edited(self) -> bool:
        """Whether the user has set anything. What items are given on opening does not count."""
        return any(item_id in self._edited_ids for item_id, _ in self.contents.sections)

    def edits_of(self, item_ids: Collection[int]) -> Sections:
        """The sections of those of these items for which the user has set anything."""
        edited = self._edited_ids.intersection(item_ids)
        return {key: each for key, each in self.contents.sections.items() if key[0] in edited}

    def select(self, item_id: int) -> None:
        self._show(self.contents, item_id)

    def open(
        self, wanted: Sequence[Item], first_sections: Callable[[Item], Sections] | None = None
    ) -> list[Item]:
        """Add the items that are not open yet, and show the first of `wanted`."""
        known = {replace(item, id=NO_ITEM): item for item in self.items}
        sections = dict(self.contents.sections)
        for item in wanted:
            if item not in known:
                self._last_id += 1
                known[item] = replace(item, id=self._last_id)
                sections |= first_sections(known[item]) if first_sections else {}
        opened = [known[item] for item in wanted]
        if added := len(known) - len(self.items):
            contents = Contents(tuple(known.values()), sections)
            self._edit(f"Open {counted(added, 'File')}", contents, opened[0].id)
        elif opened:
            self.select(opened[0].id)
        return opened

    def closing_with(self, item_ids: Iterable[int]) -> set[int]:
        """These, and the tables that are made of images of which none would be left."""
        asked = set(item_ids)
        closed = {item.id for item in self.items if item.id in asked or item.made_of in asked}
        if closed and all(image.id in closed for image in self.items_of(Kind.IMAGE)):
            closed |= {item.id for item in self.items if item.is_of_all_images}
        return closed

    def close(self, item_ids: Iterable[int]) -> None:
        closed = self.closing_with(item_ids)
        if not closed:
            return
        contents = Contents(
            items=tuple(item for item in self.items if item.id not in closed),
            sections={k: each for k, each in self.contents.sections.items() if k[0] not in closed},
        )
        self._edit(f"Close {counted(len(closed), 'File')}", contents, self._current_id)

    def get(self, item_id: int, section: Section[S]) -> S:
        return self.contents.get(item_id, section)

    def change(
        self,
        item_id: int,
        section: Section,
        values: Mapping[str, Any],
        label: str,
        gesture: object = None,
    ) -> None:
        """Set values by their flat names. Successive changes of one `gesture` undo as one."""
        if contents := self._with_values(section, {item_id: values}):
            self._edit(label, contents, item_id, gesture)

    def change_many(
        self,
        section: Section,
        values: Mapping[int, Mapping[str, Any]],
        label: str,
        gesture: object = None,
    ) -> None:
        """Set values for several items, as one step to undo."""
        if contents := self._with_values(section, values):
            self._edit(label, contents, self._current_id, gesture)

    def _with_values(
        self, section: Section, values: Mapping[int, Mapping[str, Any]]
    ) -> Contents | None:
        """None if nothing would change. An item that has been closed meanwhile is passed over."""
        changed = {}
        for item_id, own_values in values.items():
            if item_id == NO_ITEM or item_id in self.contents.by_id:
                before = self.get(item_id, section)
                after = before.with_values(own_values)
                if after != before:
                    changed[item_id, section.id] = after
        if not changed:
            return None
        self._edited_ids |= {item_id for item_id, _ in changed}
        return replace(self.contents, sections={**self.contents.sections, **changed})

    @property
    def undo_label(self) -> str | None:
        return self._done[-1].label if self._done else None

    @property
    def redo_label(self) -> str | None:
        return self._undone[-1].label if self._undone else None

    def undo(self) -> None:
        if self._done:
            edit = self._done.pop()
            self._undone.append(edit)
            self._show(edit.before, edit.item_id)

    def redo(self) -> None:
        if self._undone:
            edit = self._undone.pop()
            self._done.append(edit)
            self._show(edit.after, edit.item_id)

    def load(self, contents: Contents, current_id: int = NO_ITEM) -> None:
        """Replace everything. This cannot be undone."""
        self._last_id = max([self._last_id, *contents.by_id])
        self._done = []
        self._undone = []
        self._edited_ids = {item_id for item_id, _ in contents.sections}
        self._show(contents, current_id)

    def _edit(self, label: str, contents: Contents, item_id: int, gesture: object = None) -> None:
        continued = gesture is not None and gesture == self._gesture
        before = self._done.pop().before if continued else self.contents
        self._done = [*self._done[1 - _UNDO_DEPTH :], _Edit(label, before, contents, item_id)]
        self._undone.clear()
        self._show(contents, item_id, gesture)

    def _show(self, contents: Contents, item_id: int, gesture: object = None) -> None:
        if item_id in contents.by_id:
            self._current_id = item_id
        elif not contents.items:
            self._current_id = NO_ITEM
        elif self._current_id not in contents.by_id:  # the neighbour of a closed item
            place = self.items.index(self.current) if self.current else 0
            self._current_id = contents.items[min(place, len(contents.items) - 1)].id
        self.contents = contents
        self._gesture = gesture
        self._announce()

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """The listeners hear of the changes inside only at the end."""
        listeners = self.listeners
        self.listeners = []
        try:
            yield
        finally:
            self.listeners = listeners
            self._announce()
