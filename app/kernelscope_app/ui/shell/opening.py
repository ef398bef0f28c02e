"""Opening what is chosen, dropped or pasted, each by its kind."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication

from kernelscope.core.notices import InputError, Notice
from kernelscope.io.annotations.mask_names import is_mask_file
from kernelscope.io.images.parts import ZARR_MARKS, is_image_folder, once_each
from kernelscope.io.kinds import are_detections, kind_of
from kernelscope.io.paths import IMAGE_SUFFIXES, PROJECT_SUFFIX, TABLE_SUFFIXES
from kernelscope.workflows.segment_exports import images_in
from kernelscope_app.state.document import Item, Kind, Sections
from kernelscope_app.state.operations import tables
from kernelscope_app.ui.shell import clipboard
from kernelscope_app.ui.shell.folder_tables import described_as_last_time, is_only_a_table
from kernelscope_app.ui.shell.projects import Projects
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import Workspace

# In a dialog for files, these stand for a Zarr store and for a set of OME-TIFFs.
_METADATA_PATTERNS = (*ZARR_MARKS, "*.companion.ome")


def _is_collection(path: Path) -> bool:
    return os.path.isdir(path) and not is_image_folder(path)


class Opener:
    def __init__(
        self,
        services: Services,
        projects: Projects,
        workspaces: Sequence[Workspace],
        *,
        front: Callable[[], Workspace],
        show_current: Callable[[], None],
    ) -> None:
        self._session = services.session
        self._dialogs = services.dialogs
        self._switch_to = services.switch_to
        self._projects = projects
        self._workspaces = workspaces
        self._front = front
        self._show_current = show_current

    def open_paths(self, paths: Sequence[Path]) -> None:
        front = self._front()
        if front.id == "Locate" and front.usable:  # to the other tabs, detections are a table
            found = [path for path in paths if are_detections(path)]
            if found:
                self._use("boxes", found)
            paths = [path for path in paths if path not in found]
        wants_tables = Kind.TABLE in front.kinds
        folders = [
            path
            for path in paths
            if _is_collection(path) and (wants_tables or is_only_a_table(path))
        ]
        if folders:
            self._open_as_tables(folders)
        self._open_files([path for path in paths if path not in folders])

    def _open_as_tables(self, folders: Sequence[Path]) -> None:
        """One that is open already is read again. Unless Learn is in front, the first is mapped."""
        is_learning = self._front().id == "Learn"
        items = [Item(Path(os.path.abspath(folder)), Kind.TABLE) for folder in folders]
        with self._session.document.quiet():
            for item in self._session.document.open(items, described_as_last_time(self._dialogs)):
                tables.read_again(self._session, item)
        self._dialogs.remember_recent(folders)
        if not is_learning:
            self._switch_to("Embed")

    def _open_files(self, paths: Sequence[Path]) -> None:
        """A folder stands for its images."""
        groups = []
        for path in paths:
            try:
                groups.append(images_in(path))
            except InputError as error:
                self._session.post(error.notice)
        if self._front().uses_masks:
            groups = [[file for group in groups for file in group]]
        files = []
        others: dict[str, list[Path]] = {}
        for group in groups:
            masks = set(filter(is_mask_file, group))
            if 0 < len(masks) < len(group):  # they belong to the images beside them
                others.setdefault("masks", []).extend(sorted(masks))
                group = [file for file in group if file not in masks]
            files += group
        items = []
        for file in once_each(dict.fromkeys(Path(os.path.abspath(file)) for file in files)):
            kind = kind_of(file)
            if kind in list(Kind):
                items.append(Item(file, Kind(kind)))
            else:
                others.setdefault(kind, []).append(file)
        if items:
            self._open_items(items, whole_folders=all(map(_is_collection, paths)))
        for kind, of_kind in others.items():
            self._use(kind, of_kind)

    def _first_sections(self, item: Item) -> Sections:
        return {
            key: settings
            for workspace in self._workspaces
            if item.kind in workspace.kinds
            for key, settings in workspace.first_sections(item).items()
        }

    def _open_items(self, items: list[Item], whole_folders: bool) -> None:
        opened = self._session.document.open(items, self._first_sections)
        self._show_current()
        self._dialogs.remember_recent([item.path for item in opened])
        for workspace in self._workspaces:
            workspace.opened(opened, whole_folders)

    def _use(self, kind: str, paths: list[Path]) -> None:
        front = self._front()
        if kind == "project":
            self._projects.open(paths[0])
        elif kind == "settings":
            self._apply_settings(front, paths[-1])
        else:
            for workspace in dict.fromkeys([front, *self._workspaces]):
                if workspace.take(kind, paths, in_front=workspace is front and front.usable):
                    break

    def _apply_settings(self, workspace: Workspace, path: Path) -> None:
        try:
            if not workspace.usable:
                text = f"{path.name} looks like settings. Open an image or a table first."
                raise InputError("no-file", text)
            workspace.load_settings(path)
        except InputError as error:
            self._session.post(error.notice)

    def browse(self) -> None:
        suffixes = (*IMAGE_SUFFIXES, *TABLE_SUFFIXES, ".npz", PROJECT_SUFFIX)
        by_suffix = (f"*{suffix} *{suffix.upper()}" for suffix in suffixes)
        patterns = " ".join([*by_suffix, *_METADATA_PATTERNS])
        filters = f"Images, tables, models and projects ({patterns});;All files (*)"
        self._dialogs.open_files("Open", filters, self.open_paths)

    def browse_folder(self) -> None:
        self._dialogs.choose_folder("Open Folder", "open", lambda path: self.open_paths([path]))

    def browse_pictures(self) -> None:
        self._dialogs.choose_folder(
            "Map a Folder", "open", lambda path: self._open_as_tables([path])
        )

    def paste(self) -> None:
        self.receive(QGuiApplication.clipboard().mimeData())

    def receive(self, data: QMimeData | None) -> None:
        if data and (paths := clipboard.paths_in(data)):
            self.open_paths(paths)
        elif data and (content := clipboard.pasted_content(data)):
            path, write = content
            self._session.in_background(
                path.name, lambda _get: write(), lambda _: self.open_paths([path])
            )
        else:
            text = "There is no image, table or local file in that. Copy one, or save it first."
            self._session.post(Notice("warning", "nothing-to-open", text))
