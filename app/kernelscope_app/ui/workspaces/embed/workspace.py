"""The Embed workspace: watch a map converge, and explore it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelscope.core.notices import Notice, counted
from kernelscope.embedding.settings import DESCRIBED, EmbedSettings
from kernelscope.io.settings_file import write_settings
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.embed import read_embed_settings
from kernelscope.workflows.learn import TableRequest, metric_for
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.ui.shell.workspace import Services, Workspace
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.embed import linked_image
from kernelscope_app.ui.workspaces.embed.canvas import Canvas
from kernelscope_app.ui.workspaces.embed.runs import Inputs, Maps
from kernelscope_app.ui.workspaces.embed.side_panel import SidePanel
from kernelscope_app.ui.workspaces.tables import SECTION, Entry, TableRuns
from kernelscope_resources import MANIFOLDS

if TYPE_CHECKING:
    from kernelscope.render.colouring import Colouring

_EXPORTS = {
    "map.csv": "Coordinates (CSV)…",
    "selection.csv": "Selected rows (CSV)…",
    "map.png": "Plot (PNG)…",
    "map.svg": "Plot (SVG)…",
}


class EmbedWorkspace(Workspace):
    title = "Embed"
    kinds = ("table",)
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.tables = TableRuns.of(services, self._on_table)
        self.maps: dict[int, Maps] = {}
        self._seen: set[int] = set()
        self._starting: set[int] = set()
        self._restored: dict[int, bytes] = {}
        self._shown: object = None
        self._coloured: tuple[object, Colouring] | None = None
        self.side_panel = panel = SidePanel()
        self.export_button = panel.export_button
        panel.edited.connect(self._edit)
        panel.embed_button.clicked.connect(self.run)
        panel.continue_button.clicked.connect(self._continue)
        panel.search.returnPressed.connect(self._find)
        self.exports = self.offer_exports(_EXPORTS, self._export)

    @cached_property
    def canvas(self) -> Canvas:
        self.setLayout(column(canvas := Canvas(linked_image.LinkedImage(self))))
        canvas.preview.roles_chosen.connect(self.tables.set_roles)
        canvas.selection_changed.connect(self._on_selection)
        for scatter in canvas.scatters:
            scatter.hovered.connect(self._describe_row)
        return canvas

    @property
    def current(self) -> Maps | None:
        return self.maps.get(entry.file.id) if (entry := self.tables.current) else None

    def _values(self, entry: Entry) -> dict[str, Any]:
        stored = self.services.document.settings(entry.file.id, self.title)
        own = {"distance": "euclidean", "scaling": entry.request.settings.scaling}
        return asdict(EmbedSettings()) | own | dict(stored)

    def _inputs(self, entry: Entry) -> Inputs:
        values = self._values(entry)
        settings = EmbedSettings(**{name: values[name] for name in DESCRIBED})
        metric = (
            None
            if values["distance"] == "euclidean"
            else entry.saved_metric or entry.request.settings
        )
        return Inputs(entry.inputs("read"), settings, values["distance"], values["scaling"], metric)

    def _edit(self, values: dict[str, Any], title: str) -> None:
        if entry := self.tables.current:  # scaling is the table's, and Learn shares it
            section = SECTION if "scaling" in values else self.title
            self.services.document.change(entry.file.id, section, values, title)

    def refresh(self) -> None:
        self.tables.sync()
        for closed in self.maps.keys() - self.tables.entries.keys():
            self.services.jobs.cancel((self.title, closed))
            del self.maps[closed]
        if (entry := self.tables.current) and entry.file.id not in self._seen:
            self._seen.add(entry.file.id)
            untouched = not self.services.document.settings(entry.file.id, self.title)
            if entry.file.path in MANIFOLDS.values() and untouched:
                self._set_up_sample(entry.file.id)
        self._show()

    def _set_up_sample(self, file_id: int) -> None:
        change, title = self.services.document.change, "Set Up Sample"
        self._starting.add(file_id)
        self.wanted.emit()
        change(
            file_id, SECTION, {"roles": {"position": "ignored"}, "scaling": "none"}, title, title
        )
        change(file_id, self.title, {"method": "sne", "colour": "position"}, title, title)

    def _on_table(self, entry: Entry, kind: str) -> None:
        if entry.table and (blob := self._restored.pop(entry.file.id, None)):
            self.maps[entry.file.id] = Maps.unpacked(blob, self._inputs(entry), entry.table)
        if kind == "read" and entry.file.id in self._starting and entry.table:
            self._starting.remove(entry.file.id)
            self._start(entry)
        self._on_end()

    def run(self) -> None:
        if (entry := self.tables.current) and entry.table:
            self._start(entry)

    def _start(self, entry: Entry) -> None:
        assert entry.table
        self.maps[entry.file.id] = Maps(self._inputs(entry), entry.table)
        self._submit(entry)

    def _continue(self) -> None:
        if (entry := self.tables.current) and self.current:
            self._submit(entry)

    def _submit(self, entry: Entry) -> None:
        maps, key = self.maps[entry.file.id], (self.title, entry.file.id)
        job = Job(
            key,
            f"Embed {entry.file.path.name}",
            maps.work,
            on_partial=self._draw,
            on_end=self._on_map,
        )
        maps.job = self.services.jobs.submit(job)
        self._on_end()

    def _on_map(self, *_: object) -> None:
        self.revision += 1
        self._on_end()

    def _on_end(self) -> None:
        self._show()
        self.changed.emit()

    def _colour_name(self, entry: Entry) -> str:
        table = entry.table
        label = table.label_column.name if table and table.label_column else ""
        name = self._values(entry).get("colour", label)
        return str(name) if not name or (table and name in table.roles) else label

    def _colouring(self) -> "Colouring | None":
        entry, maps = self.tables.current, self.current
        if not (entry and maps):
            return None
        key = maps.table, self._colour_name(entry)
        if self._coloured is None or self._coloured[0] != key:
            from kernelscope.render.colouring import colour_by

            chosen = next((each for each in maps.table.columns if each.name == key[1]), None)
            self._coloured = key, colour_by(chosen, len(maps.table))
        return self._coloured[1]

    def _draw(self, *_: object) -> None:
        if self.shown:
            self.canvas.show_maps(self.current, self._colouring())

    def _show(self) -> None:
        if not self.shown or (entry := self.tables.current) is None:
            return
        panel, maps, table = self.side_panel, self.current, entry.table
        for form in (panel.main, panel.advanced):
            form.show_values(self._values(entry))
        panel.show_columns(list(table.roles) if table else [], self._colour_name(entry))
        panel.embed_button.setEnabled(table is not None and not self._reading(entry))
        idle = bool(
            maps and maps.job and not maps.job.active and maps.inputs == self._inputs(entry)
        )
        panel.continue_button.setEnabled(
            idle and self._inputs(entry).settings.method != "eigenmaps"
        )
        self.canvas.preview.show_table(table)
        self.canvas.image.follow_link(
            self.services.document.settings(entry.file.id, linked_image.SECTION)
        )
        if self._shown is not (shown := table and table.columns):
            self._shown = shown
            self.canvas.select(np.empty(0, int))
        self._on_selection()
        self._draw()

    @staticmethod
    def _reading(entry: Entry) -> bool:
        return bool((job := entry.runs["read"].job) and job.active)

    def _on_selection(self) -> None:
        self.side_panel.export_button.setEnabled(self.can_export())
        self.exports["selection.csv"].setEnabled(bool(count := len(self.canvas.selection)))
        self.services.show_status(f"{counted(count, 'row')} selected" if count else "")

    def _describe_row(self, row: int | None) -> None:
        if row is None or not (maps := self.current):
            self._on_selection()
            return
        columns = [*maps.table.having("label"), *maps.table.having("feature", "ignored")[:10]]
        cells = [f"{each.name} {each.texts(slice(row, row + 1))[0]}" for each in columns]
        self.services.show_status("   ·   ".join([maps.table.row_name(row), *cells]))

    def _find(self) -> None:
        if (entry := self.tables.current) and entry.table:
            text = self.side_panel.search.text().strip()
            self.canvas.select(rows := entry.table.search(text))
            if text and not len(rows):
                self.services.show_status(f"No row has the id '{text}'.")

    def take(self, kind: str, paths: Sequence[Path]) -> bool:
        if kind != "metric" or (entry := self.tables.current) is None or not self.shown:
            return False
        path = paths[0]
        for section, values in (
            (SECTION, {"metric": str(path)}),
            (self.title, {"distance": "both"}),
        ):
            self.services.document.change(entry.file.id, section, values, "Use Metric", path)
        self._starting.add(entry.file.id)
        self._on_table(entry, "" if self._reading(entry) else "read")
        return True

    def standing_notices(self) -> list[Notice]:
        if (entry := self.tables.current) is None or self.services.is_missing(entry.file):
            return []
        maps = self.current
        if error := entry.runs["read"].error or (maps and maps.job and maps.job.error):
            return [error]
        if not maps:
            return list(entry.table.notices) if entry.table else []
        if maps.inputs != self._inputs(entry):
            return [
                Notice("warning", "out-of-date", "The settings have changed. Press Embed again.")
            ]
        notices = [notice for pane in maps.panes if pane.map for notice in pane.map.notices]
        if maps.job and maps.job.state is State.STOPPED:
            notices.insert(
                0,
                Notice(
                    "info", "stopped", "Stopped before it converged. Continue goes on from here."
                ),
            )
        return notices

    def can_export(self) -> bool:
        return bool((maps := self.current) and all(pane.points is not None for pane in maps.panes))

    def _export(self, name: str) -> None:
        if (maps := self.current) and self.can_export():
            layouts = {pane.title: pane.points for pane in maps.panes}
            if not name.endswith(".csv"):  # as turned on screen
                shown = self.canvas.scatters[maps.input_points is not None :]
                layouts = {title: view.points for title, view in zip(layouts, shown, strict=False)}
            selected = self.canvas.selection if name == "selection.csv" else None
            write = functools.partial(_write, name, maps, layouts, selected, self._colouring())
            self.save_in_background(f"{maps.table.path.name.split('.')[0]}.{name}", write)

    def present(self) -> None:
        if entry := self.tables.current:
            self._starting.add(entry.file.id)

    def command(self) -> Callable[[Folder], list[object]] | None:
        if (entry := self.tables.current) is None:
            return None
        path, values, table, source = (
            entry.file.path,
            self._settings(entry),
            entry.table,
            self._inputs(entry).metric,
        )
        defaults = TableRequest().values() | asdict(EmbedSettings())

        def words(folder: Folder) -> list[object]:
            from kernelscope.io.models.metric import save_metric

            metric = source if isinstance(source, Path) else source and folder() / "metric.npz"
            if table and source and metric and metric is not source:
                save_metric(metric_for(table, source)[0], metric)
            output, settings = (
                path.with_suffix(".map.csv"),
                flags("embed", values, defaults, folder),
            )
            return ["embed", path, "-o", output, *["--metric", metric] * bool(metric), *settings]

        return words

    def results(self) -> dict[str, Callable[[], bytes]]:
        entries = self.tables.entries
        return {
            f"{key}/maps": blob.__bytes__ for key, blob in self._restored.items() if key in entries
        } | {
            f"{key}/maps": functools.partial(maps.packed, maps.inputs == self._inputs(entries[key]))
            for key, maps in self.maps.items()
        }

    def restore(self, results: Mapping[str, bytes]) -> None:
        self._restored = {int(name.split("/")[0]): blob for name, blob in results.items()}
        self._starting.clear()

    def _settings(self, entry: Entry) -> dict[str, Any]:
        request, values = entry.request, self._values(entry)
        own = {name: values[name] for name in (*DESCRIBED, "scaling")}
        return own | request.reading | {"roles": dict(request.roles)}

    def write_settings(self, path: Path) -> None:
        if entry := self.tables.current:
            write_settings(path, "embed", self._settings(entry))

    def load_settings(self, path: Path) -> None:
        settings, table_values = read_embed_settings(path)
        if entry := self.tables.current:
            for section, values in ((SECTION, table_values), (self.title, asdict(settings))):
                self.services.document.change(entry.file.id, section, values, "Load Settings", path)


def _write(
    name: str, maps: Maps, layouts: dict, selected: Any, colouring: Any, path: Path
) -> list[Notice]:
    from kernelscope.io.exports import maps as map_export

    if name.endswith(".csv"):
        map_export.write_coordinates(path, maps.table, list(layouts.values()), selected)
    else:
        map_export.write_plot(path, list(layouts.items()), colouring)
    return []
