"""The open files and their settings, with undo and redo.

A state is never changed, only replaced, so undo keeps old states and a job can hold one
safely. Everything in it is plain JSON data. Results are not part of it: each remembers the
settings it was made from, and is out of date when they differ.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.notices import counted

_UNDO_DEPTH = 200
NO_FILE = 0  # the id under which settings that belong to no file are kept


class OpenFile(NamedTuple):
    id: int
    path: Path
    kind: str = "image"


@dataclass(frozen=True)
class _State:
    files: tuple[OpenFile, ...] = ()
    settings: Mapping[tuple[int, str], Mapping[str, Any]] = field(default_factory=dict)


class _Edit(NamedTuple):
    label: str
    before: _State
    after: _State
    file_id: int  # shown when the edit is undone or redone


class Document:
    def __init__(self) -> None:
        self._state = _State()
        self._current = NO_FILE
        self._last_id = NO_FILE
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []
        self._gesture: object = None
        self._changed = False
        self.listeners: list[Callable[[], None]] = []

    @property
    def files(self) -> tuple[OpenFile, ...]:
        return self._state.files

    @property
    def state(self) -> object:
        """Compares equal for as long as nothing is changed."""
        return self._state

    @property
    def edited(self) -> bool:
        """Beyond what files start with."""
        return self._changed and bool(self._state.settings)

    @property
    def current(self) -> OpenFile | None:
        return next((file for file in self.files if file.id == self._current), None)

    def select(self, file_id: int) -> None:
        self._show(self._state, file_id)

    def open(
        self,
        paths: Iterable[Path],
        kind_of: Callable[[Path], str] = lambda _: "image",
        first_settings: Callable[[str], Mapping[str, Mapping[str, Any]]] = lambda _: {},
    ) -> list[OpenFile]:
        """Add the paths that are not open yet, and show the first path.

        `first_settings` gives the sections that a new file of some kind starts with.
        """
        settings = dict(self._state.settings)
        known = {file.path: file for file in self.files}
        wanted = [Path(os.path.abspath(path)) for path in paths]
        for path in wanted:
            if path not in known:
                self._last_id += 1
                known[path] = OpenFile(self._last_id, path, kind := kind_of(path))
                settings |= {(self._last_id, s): v for s, v in first_settings(kind).items() if v}
        if added := len(known) - len(self.files):
            state = _State(tuple(known.values()), settings)
            self._edit(f"Open {counted(added, 'File')}", state, known[wanted[0]].id)
        elif wanted:
            self.select(known[wanted[0]].id)
        return [known[path] for path in wanted]

    def close(self, file_ids: Iterable[int]) -> None:
        closed = set(file_ids) & {file.id for file in self.files}
        if closed:
            files = tuple(file for file in self.files if file.id not in closed)
            kept = {
                key: value for key, value in self._state.settings.items() if key[0] not in closed
            }
            self._edit(f"Close {counted(len(closed), 'File')}", _State(files, kept), self._current)

    def settings(self, file_id: int, section: str) -> Mapping[str, Any]:
        """What was set in a section, such as a workspace, for one file."""
        return self._state.settings.get((file_id, section), {})

    def change(
        self,
        file_id: int,
        section: str,
        values: Mapping[str, Any],
        label: str,
        gesture: object = None,
    ) -> None:
        """Set values. Successive changes of one `gesture`, such as a drag, undo as one."""
        before = self.settings(file_id, section)
        if (after := {**before, **values}) != before:
            settings, self._changed = {**self._state.settings, (file_id, section): after}, True
            self._edit(label, replace(self._state, settings=settings), file_id, gesture)

    def change_many(
        self, section: str, values: Mapping[int, Mapping[str, Any]], label: str
    ) -> None:
        """Set values for several files, as one step to undo."""
        changed = {(i, section): {**self.settings(i, section), **v} for i, v in values.items()}
        if (settings := {**self._state.settings, **changed}) != self._state.settings:
            self._changed = True
            self._edit(label, replace(self._state, settings=settings), self._current)

    @property
    def undo_label(self) -> str | None:
        return self._done[-1].label if self._done else None

    @property
    def redo_label(self) -> str | None:
        return self._undone[-1].label if self._undone else None

    def undo(self) -> None:
        if self._done:
            self._undone.append(edit := self._done.pop())
            self._show(edit.before, edit.file_id)

    def redo(self) -> None:
        if self._undone:
            self._done.append(edit := self._undone.pop())
            self._show(edit.after, edit.file_id)

    def to_json(self) -> dict[str, Any]:
        return {
            "current": self._current,
            "files": [file._asdict() | {"path": str(file.path)} for file in self.files],
            "settings": [
                {"file": file_id, "section": section, "values": dict(values)}
                for (file_id, section), values in self._state.settings.items()
            ],
        }

    def load(self, content: Mapping[str, Any] | None) -> None:
        """Replace everything with what `to_json` gave, or with nothing. Cannot be undone."""
        content = content or {"files": [], "settings": [], "current": NO_FILE}
        files = tuple(OpenFile(f["id"], Path(f["path"]), f["kind"]) for f in content["files"])
        settings = {(s["file"], s["section"]): s["values"] for s in content["settings"]}
        self._last_id = max([self._last_id, *(file.id for file in files)])
        self._done, self._undone, self._changed = [], [], bool(settings)
        self._show(_State(files, settings), content["current"])

    def _edit(self, label: str, state: _State, file_id: int, gesture: object = None) -> None:
        continued = gesture is not None and gesture == self._gesture
        before = self._done.pop().before if continued else self._state
        self._done = [*self._done[1 - _UNDO_DEPTH :], _Edit(label, before, state, file_id)]
        self._undone.clear()
        self._show(state, file_id, gesture)

    def _show(self, state: _State, file_id: int, gesture: object = None) -> None:
        ids = [file.id for file in state.files]
        if file_id in ids:
            self._current = file_id
        elif self._current not in ids:  # the neighbour of a closed file
            place = self.files.index(self.current) if self.current else 0
            self._current = ids[min(place, len(ids) - 1)] if ids else NO_FILE
        self._state, self._gesture = state, gesture
        for listener in self.listeners:
            listener()
