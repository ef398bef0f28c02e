"""A workspace is a view of the session, and some actions. It keeps no result of its own."""

import dataclasses
import functools
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPushButton, QWidget

from kernelscope.core.folders import made_folder
from kernelscope.core.notices import Notice
from kernelscope.core.settings import Settings
from kernelscope.io.exports.figures import write_figure
from kernelscope.io.settings_file import read_settings, write_settings
from kernelscope.render.figures.charts import Chart
from kernelscope.render.figures.settings import FORMATS, FigureSettings
from kernelscope.workflows.command_line import Folder, joined
from kernelscope.workflows.embed import MapPlan
from kernelscope.workflows.exports import Export
from kernelscope.workflows.steps import Evaluator, Node
from kernelscope_app.state.document import Item, Kind, Sections
from kernelscope_app.state.results import Request
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.figure_dialog import remember_figure, remembered_figure
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.tables.scatter import Scatter
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.actions import Action, Actions

# The ids of the actions that the menu bar offers, for any workspace that has them.
RUN = "run"
EXPORT = "export"
BATCH = "batch"
_EXPORT_MAP = f"{EXPORT} plot"

Command = Callable[[Evaluator, Folder], list[object]]  # gives its words, on the compute thread


class FileStatus(NamedTuple):
    text: str = ""
    failed: bool = False
    thumbnail: NDArray | None = None  # RGBX


class Workspace(QWidget):
    """One tab. The widget itself fills the middle; `side_panel` goes on the right."""

    id: str  # projects store it, so it never changes
    title: str
    kinds: tuple[Kind, ...] = ()  # of the items that it shows; none if it needs no item
    settings_name: str  # under which its settings files keep their values
    uses_masks = False  # those that are dropped on it with images are then not opened as images
    side_panel: QWidget

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services = services
        self.session = services.session
        self.document = services.session.document
        self.store = services.session.store
        self.offered = Actions()

    @property
    def usable(self) -> bool:
        item = self.document.current
        return not self.kinds or (item is not None and item.kind in self.kinds)

    @property
    def item(self) -> Item:
        """The shown one. For use while the workspace is in front and usable."""
        item = self.document.current
        assert item
        return item

    # Every workspace has these.

    def refresh(self) -> None:
        """Show the session as it is now. Called only while in front and usable."""
        raise NotImplementedError

    def spec(self) -> Settings:
        """What a settings file holds."""
        raise NotImplementedError

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        """Change settings in the document."""
        raise NotImplementedError

    def command(self) -> Command:
        """What repeats the shown run."""
        raise NotImplementedError

    # These are optional.

    def requests(self, front: "Workspace") -> Iterable[Request]:
        """What the store should work out unasked, while `front` is the workspace in front."""
        return ()

    def standing_notices(self) -> list[Notice]:
        return []

    def file_status(self, item: Item) -> FileStatus | None:
        """Asked only about items of its kinds."""
        return None

    def monitored_key(self) -> Hashable:
        """The key of the requests that the monitor should follow."""
        return self.id, self.item.id

    def has_room_for_curves(self) -> bool:
        """Whether the monitor may unfold by itself, for a run that has a curve."""
        return True

    def viewer(self) -> ImageViewer | None:
        """The target of the zoom commands."""
        return None

    def first_sections(self, item: Item) -> Sections:
        """What is set as an item is opened."""
        return {}

    def opened(self, items: Sequence[Item], whole_folders: bool) -> None:
        """Called after the user has opened items."""

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        """Use dropped files that are no items, like a metric, if this workspace can."""
        return False

    def present(self) -> None:
        """Show at once what the user came for, with an item that another workspace made."""

    def settings_to_keep(self, loaded: Settings) -> Iterable[str]:
        """The names of those that a settings file does not replace."""
        return ()

    # What follows from those.

    def export_settings(self) -> None:
        spec = self.spec()
        if hasattr(spec, "figure"):
            spec = spec.with_values(remembered_figure(self.services.dialogs.preferences).values())

        def write(path: Path) -> None:
            write_settings(path, self.settings_name, spec.values())

        self.services.dialogs.save_file("Export Settings", "settings.json", write)

    def load_settings(self, path: Path) -> None:
        defaults = type(self.spec())()
        loaded = defaults.with_values(read_settings(path, self.settings_name, defaults.declared()))
        values = loaded.values()
        if figure := getattr(loaded, "figure", None):  # a preference, not part of the document
            remember_figure(self.services.dialogs.preferences, figure)
            values = {name: values[name] for name in values if name not in figure.declared()}
        for name in self.settings_to_keep(loaded):
            del values[name]
        self.edit(values, "Load Settings")

    def copy_command(self) -> None:
        words = self.command()
        folder = functools.cache(made_folder)

        def copy(line: str) -> None:
            QGuiApplication.clipboard().setText(line)
            self.session.post(Notice("info", "command", f"Copied: {line}"))

        self.session.in_background("the command", lambda get: joined(words(get, folder)), copy)

    def offer_exports(
        self, button: QPushButton, exports: Mapping[str, Export], plan: Callable[[], object | None]
    ) -> None:
        """Fill a button's menu. `plan` gives what there is to write now."""

        def is_possible(export: Export) -> bool:
            now = plan()
            return now is not None and export.is_possible(now)

        actions = [
            Action(
                f"{EXPORT} {export.id}",
                f"{export.title}…",
                run=functools.partial(self._export, export, plan),
                enabled=functools.partial(is_possible, export),
            )
            for export in exports.values()
        ]
        self.offered.add_to_menu(button.menu(), actions)
        opening = Action(
            EXPORT,
            "Export",
            run=lambda: button.menu().popup(button.mapToGlobal(button.rect().bottomLeft())),
            enabled=lambda: any(action.enabled() for action in actions),
        )
        self.offered.add(opening, button)

    def _export(self, export: Export, plan: Callable[[], Any]) -> None:
        now = plan()
        name = export.suffix
        if name.startswith("."):
            name = self.item.path.name.split(".")[0] + name
        stem, suffix = os.path.splitext(name)
        if suffix not in FORMATS or not hasattr(now, "figure"):
            self.save_file(name, lambda path, get: export.run(path, now, get))
            return

        def save(figure: FigureSettings, chosen_suffix: str) -> None:
            sized = dataclasses.replace(now, figure=figure)
            self.save_file(stem + chosen_suffix, lambda path, get: export.run(path, sized, get))

        table = None
        if isinstance(now, MapPlan) and isinstance(now.table, Node):
            table = self.store.latest(now.table)
        has_pictures = table is not None and table.origins is not None
        self.services.dialogs.ask_figure(save, suffix=suffix, has_pictures=has_pictures)

    def save_view(self, view: QWidget, name: str) -> None:
        """As it is on screen; but a map is exported, which gives it its legend and axes."""
        if isinstance(view, Scatter) and self.offered.is_enabled(_EXPORT_MAP):
            self.offered.run(_EXPORT_MAP)
        else:
            self.window().save_picture(view, name)  # type: ignore[attr-defined]

    def save_figure(self, chart: Chart | None, name: str) -> None:
        if chart is None:
            text = "This plot is empty, so there is nothing to save. Run what fills it first."
            self.session.post(Notice("info", "empty-plot", text))
            return

        def save(figure: FigureSettings, suffix: str) -> None:
            self.save_file(name + suffix, lambda path, _get: write_figure(path, chart, figure))

        self.services.dialogs.ask_figure(save)

    def save_file(self, name: str, write: Callable[[Path, Evaluator], list[Notice]]) -> None:
        """Ask where, and write on the compute thread."""

        def start(path: Path) -> None:
            def tell(notices: list[Notice]) -> None:
                text = " ".join([f"Saved {path}.", *(notice.text for notice in notices)])
                self.session.post(Notice("info", "saved", text))

            work = functools.partial(write, path)
            self.session.in_background(
                path.name, work, tell, listed=True, saves=True, interactive=False
            )

        self.services.dialogs.save_file("Export", name, start, announce=False)

    def start(self, key: Hashable, title: str, *nodes: Node, resume: bool = False) -> None:
        """Run what the user asked for."""
        self.store.start(Request(key=key, title=title, nodes=nodes), resume=resume)
        self.services.refresh()

    def post_if_not_shown(self, item: Item, error: Notice) -> None:
        """The shown item's failure is a standing notice; another's would go unseen."""
        is_open = item.id in self.document.contents.by_id
        if is_open and item != self.document.current and not self.session.is_missing(item):
            self.services.notices.post(error, about=item.id)

    def notices_on(self, node: Node, button: str) -> list[Notice]:
        """That a result has failed, was stopped or is stale, and which button mends it."""
        match self.store.status(node):
            case Status.FAILED if failure := self.store.failure(node):
                return [failure]
            case Status.STOPPED:
                text = f"Stopped. Press {button} to run again."
                return [Notice("warning", "stopped", text)]
            case Status.STALE:
                text = f"The settings or the data have changed since. Press {button} again."
                return [Notice("warning", "out-of-date", text)]
        return []
