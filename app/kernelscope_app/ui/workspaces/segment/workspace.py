"""The Segment workspace: ties the document, the runs, the view and the settings together."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import kernelscope as ks
from kernelscope.core.folders import made_folder
from kernelscope.core.notices import Notice, counted
from kernelscope.io.paths import output_stems
from kernelscope.io.settings_file import write_settings
from kernelscope.segmentation.settings import FEATURES
from kernelscope.workflows.command_line import Folder
from kernelscope.workflows.segment import SegmentRequest, page_stem
from kernelscope_app.state.document import OpenFile
from kernelscope_app.state.jobs import Job
from kernelscope_app.ui.shell.export_dialog import BatchDialog, ExportDialog
from kernelscope_app.ui.shell.features_field import MODEL_PROBLEMS, FeaturesField
from kernelscope_app.ui.shell.workspace import FileStatus, Services, Workspace
from kernelscope_app.ui.viewer.image_view import ImageView
from kernelscope_app.ui.widgets.basic import add_action, column
from kernelscope_app.ui.workspaces.segment import exporting
from kernelscope_app.ui.workspaces.segment.brush import ToolBar
from kernelscope_app.ui.workspaces.segment.canvas import Canvas, describe_pixel
from kernelscope_app.ui.workspaces.segment.painting import Painting, styles_of
from kernelscope_app.ui.workspaces.segment.runs import Entry, SegmentRuns
from kernelscope_app.ui.workspaces.segment.side_panel import SidePanel


class SegmentWorkspace(Workspace):
    title = "Segment"
    kinds = ("image",)
    quick_to_redo = True
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        shared = services.document, services.jobs, self._on_run, self._on_error
        self.runs = SegmentRuns(self.title, self._values, *shared)
        self.compared = SegmentRuns("Compare", self._compared_values, *shared)
        self.features = FeaturesField(services, self.title, FEATURES)
        self.canvas, self.tools, self.side_panel = Canvas(), ToolBar(), SidePanel(self.features)
        self.view, panel = self.canvas.views[0], self.side_panel
        self.painting = Painting(self, self.runs, self.tools, panel.classes)
        self.setLayout(column(self.tools, (self.canvas, 1), spacing=0))
        self._drag = object()
        for view, runs in zip(self.canvas.views, (self.runs, self.compared), strict=True):
            view.hovered.connect(functools.partial(self._describe_pixel, runs))
        for source in (panel, panel.classes, self.features):
            source.edited.connect(self._edit)
        for signal in (self.tools.changed, panel.classes.chosen_changed):
            signal.connect(self._on_run)
        for each in self.tools.buttons.values():  # so that the keys act on the image
            each.clicked.connect(lambda: self.view.setFocus())
        self.features.model_ready.connect(self._retry_deep)
        panel.regions_chosen.connect(self._set_regions)
        panel.slider.sliderPressed.connect(lambda: setattr(self, "_drag", object()))
        panel.view_changed.connect(self._draw)
        panel.run_button.clicked.connect(self.run)
        panel.export_button.clicked.connect(self.export)
        self.more = {t: add_action(self.tools.more.menu(), t, a) for t, a in self._more().items()}

    def _more(self) -> dict[str, Callable[[], object]]:
        browse, painting = self.services.dialogs.open_files, self.painting
        return {
            "Load Strokes…": lambda: browse(
                "Load Strokes", "*.png *.tif *.tiff", lambda p: painting.load_strokes(p[0]), False
            ),
            "Apply Saved Classes…": lambda: browse(
                "Apply Classes", "*.npz", functools.partial(self.take, "classes"), False
            ),
            "Clear Strokes, Classes and Merges": painting.clear,
            "Apply These Classes to All Open Images": self._share_classes,
            "Inspect the Metric in Learn": lambda: self._send("Learn"),
            "Send the Regions to Embed": lambda: self._send("Embed"),
        }

    def warm_up(self, job: Job) -> None:
        from kernelscope_app.ui.workspaces.segment import products

        products.warm_up()

    def first_settings(self, kind: str) -> Mapping[str, Any]:
        return self.features.remembered if kind == "image" else {}

    def _values(self, file: OpenFile) -> Mapping[str, Any] | None:
        return (
            self.services.document.settings(file.id, self.title) if file.kind == "image" else None
        )

    def _compared_values(self, file: OpenFile) -> dict[str, Any] | None:
        method = (values := self._values(file) or {}).get("compare")
        return {**values, "method": method} if method else None

    def refresh(self) -> None:
        front = self.services.in_front()
        for runs in (self.runs, self.compared):
            runs.sync(paused=front is not self and "image" in front.kinds)
        self._show()

    def _on_run(self) -> None:
        self._show()
        self.changed.emit()

    def _on_error(self, entry: Entry) -> None:
        self.features.note(entry.error)
        elsewhere = entry.file != self.services.document.current
        if entry.error and elsewhere and not self.services.is_missing(entry.file):
            self.services.notices.post(entry.error)

    def _retry_deep(self) -> None:
        for entry in self.runs.entries.values():
            if entry.error and entry.error.code in MODEL_PROBLEMS:
                self.runs.start(entry)

    def _show(self) -> None:
        if entry := self.runs.current:
            other, panel, tool = self.compared.current, self.side_panel, self.tools.tool
            panel.show_entry(entry, other.request.settings.method if other else "", tool)
            areas = entry.painted.object_areas if entry.painted else None
            objects = None if areas is None else len(areas) - 1
            panel.classes.show_classes(styles_of(entry), entry.request.values(), objects)
            panel.classes.learn.setChecked(entry.request.settings.learns_metric)
            panel.classes.learn.setEnabled(entry.classes is None)
            panel.classes.form.setEnabled(entry.classes is None)
            self.view.tool = self.painting.tool_for(entry)
            for text, action in self.more.items():
                painted = "These" in text or "Metric" in text
                action.setEnabled(bool(entry.finished) if painted else entry.loaded is not None)
            self.more["Clear Strokes, Classes and Merges"].setEnabled(True)
            if entry.error:  # now shown as a standing notice
                self.services.notices.withdraw(entry.error)
        self.side_panel.export_button.setEnabled(self.can_export())
        self._draw()

    def _draw(self) -> None:
        entry, tool = self.runs.current, self.tools.tool
        painting = tool in ("Brush", "Eraser", "Fill") or bool(entry and entry.strokes)
        picking = tool == "Fill" or (tool == "Merge" and painting)
        choice = self.side_panel.view_choice._replace(painting=painting, picking=picking)
        self.canvas.show_entries(entry, self.compared.current, choice)

    def _edit(self, values: dict[str, Any], title: str, gesture: object = None) -> None:
        if entry := self.runs.current:
            self.services.document.change(entry.file.id, self.title, values, title, gesture)

    def _set_regions(self, regions: int | None) -> None:
        gesture = self._drag if self.side_panel.slider.isSliderDown() else None
        self._edit({"regions": regions}, "Change Regions", gesture)

    def _describe_pixel(self, runs: SegmentRuns, position: tuple[int, int] | None) -> None:
        entry = runs.current
        self.services.show_status(describe_pixel(entry, *position) if entry and position else "")

    def take(self, kind: str, paths: Sequence[Path]) -> bool:
        """Classes go to the shown image, and to all that have no strokes of their own."""
        no_table = all(file.kind != "table" for file in self.services.document.files)
        if kind != "classes" and not (kind == "metric" and self.shown and no_table):
            return False
        entries = self.runs.entries.items()
        chosen = [key for key, each in entries if each is self.runs.current or not each.strokes]
        self.painting.apply_classes(paths[0], chosen)
        self.wanted.emit()
        return True

    def _share_classes(self) -> None:
        if entry := self.runs.current:
            others = [key for key, each in self.runs.entries.items() if each is not entry]
            complete, path = (
                exporting.snapshot(entry),
                made_folder() / f"{entry.file.path.stem}.npz",
            )
            counting = {"objects": entry.request.objects, "min_size": entry.request.min_size}

            def save() -> dict[str, Any]:
                if classes := complete().result.classes:
                    ks.save_classes(classes, path)
                return counting

            self.painting.apply_classes(path, others, save)

    def _send(self, workspace: str) -> None:
        def show(made: tuple[Path, dict[str, dict[str, Any]]]) -> None:
            self.services.document.open([made[0]], lambda _: "table", lambda _: made[1])
            self.services.switch_to(workspace).present()

        if entry := self.runs.current:
            self.in_background(entry.file.path.name, exporting.table_for(entry, workspace), show)

    def standing_notices(self) -> list[Notice]:
        if (entry := self.runs.current) is None or self.services.is_missing(entry.file):
            return []
        notices = [entry.error] if entry.error and not entry.job else []
        if (other := self.compared.current) and other.error and not other.job:
            notices.append(other.error)
        if not entry.job and not entry.error and not entry.up_to_date:
            what = "What is shown is out of date" if entry.solved else "There are no regions yet"
            notices.append(Notice("warning", "stopped", f"Stopped. {what}; press Segment to run."))
        if entry.painted and entry.painted.advice:
            notices.append(entry.painted.advice)
        elif self.tools.tool in ("Brush", "Fill") and not (entry.painted or entry.classes):
            text = "Paint a stroke on the object, then choose Background and paint around it."
            notices.append(Notice("info", "paint-more", text))
        if entry.solved:
            result = entry.finished.result if entry.finished else entry.solved.result
            notices += [*result.notices, *result.tree.shortfall(entry.request.settings.regions)]
        elif entry.loaded:
            notices += entry.loaded.image.notices
        return notices

    def file_status(self, file: OpenFile) -> FileStatus | None:
        if (entry := self.runs.entries.get(file.id)) is None:
            return None
        if entry.job:
            text = "Segmenting…" if entry.loaded else "Waiting…"
        elif entry.error:
            text = "Failed" if entry.loaded else "Cannot be read"
        elif not (entry.regions and (entry.up_to_date or not entry.loaded)):
            text = "Out of date" if entry.solved else "Stopped" if entry.attempted else "Waiting…"
        elif entry.painted and entry.painted.object_areas is not None:
            text = counted(len(entry.painted.object_areas) - 1, "object")
        elif entry.finished:
            text = counted(entry.finished.result.regions, "class")
        elif entry.request.joins and (result := entry.automatic):
            text = counted(int(result.lookup(entry.regions).max()), "region")
        else:
            text = counted(entry.regions, "region")
        return FileStatus(text, bool(entry.error and not entry.job), entry.thumbnail)

    def image_view(self) -> ImageView:
        return self.view

    def run(self) -> None:
        for runs in (self.runs, self.compared):
            if entry := runs.current:
                runs.start(entry, read_again=True)
        self._on_run()

    def can_export(self) -> bool:
        entry = self.runs.current
        return entry is not None and entry.loaded is not None and not entry.error

    can_batch = can_export

    def export(self) -> None:
        entries = list(self.runs.entries.values())
        inputs = [entry.file.path for entry in entries]
        named = [
            (entry, stem if entry.request.page == 1 else page_stem(stem, entry.request.page))
            for entry, stem in zip(entries, output_stems(inputs), strict=True)
        ]
        named.sort(key=lambda pair: pair[0] is not self.runs.current)

        def write(folder: Path, kinds: list[str], count: int) -> None:
            opacity, post = self.side_panel.overlay_opacity, self.services.notices.post
            job = exporting.export_job(named[:count], folder, kinds, inputs, opacity, post)
            self.services.jobs.submit(job)

        offered, stems = exporting.kinds_for(named[0][0]), [stem for _, stem in named]
        ExportDialog(self, self.services.dialogs, offered, stems, write).open()

    def batch(self) -> None:
        if (entry := self.runs.current) is None:
            return

        def start(source: Path, output: Path, kinds: list[str], skip: bool) -> None:
            common = entry, self.side_panel.overlay_opacity, self.services.notices.post
            self.services.jobs.submit(exporting.folder_job(*common, source, output, kinds, skip))

        what = "painted classes" if entry.finished else "settings"
        about = (
            f"Applies the {what} of {entry.file.path.name}, and writes one table of all results."
        )
        offered = exporting.kinds_for(entry, batch=True)
        BatchDialog(
            self, self.services.dialogs, offered, about, entry.file.path.parent, start
        ).open()

    def command(self) -> Callable[[Folder], list[object]] | None:
        return exporting.command(entry) if (entry := self.runs.current) else None

    def results(self) -> dict[str, Callable[[], bytes]]:
        entries = self.runs.entries.items()
        return {f"{key}/{name}": m for key, each in entries for name, m in each.results().items()}

    def restore(self, results: Mapping[str, bytes]) -> None:
        self.runs.restored = results

    def write_settings(self, path: Path) -> None:
        if entry := self.runs.current:
            write_settings(path, "segment", entry.request.values() | {"joins": []})

    def load_settings(self, path: Path) -> None:
        values = SegmentRequest.from_file(path).values()
        own = ("joins", *["styles"] * (not values["styles"]))  # these stay with their image
        self._edit({k: v for k, v in values.items() if k not in own}, "Load Settings")
