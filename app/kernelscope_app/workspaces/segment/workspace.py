"""The Segment workspace: ties the document, the runs, the view and the settings together."""

import functools
from pathlib import Path
from typing import Any

from kernelscope.files.finding import output_stems
from kernelscope.files.settings_file import write_settings
from kernelscope.notices import Notice, counted
from kernelscope_app.document.document import OpenFile
from kernelscope_app.segment_request import SegmentRequest, page_stem
from kernelscope_app.window.image_view import ImageView
from kernelscope_app.window.jobs import Job
from kernelscope_app.window.widgets import column
from kernelscope_app.window.workspace import FileStatus, Services, Workspace
from kernelscope_app.workspaces.segment.canvas import Canvas
from kernelscope_app.workspaces.segment.export_dialog import ExportDialog
from kernelscope_app.workspaces.segment.exporting import export_job
from kernelscope_app.workspaces.segment.runs import Entry, SegmentRuns
from kernelscope_app.workspaces.segment.side_panel import SidePanel


class SegmentWorkspace(Workspace):
    title = "Segment"
    kinds = ("image",)
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        shared = services.document, services.jobs, self._on_run, self._on_error
        self.runs = SegmentRuns(self.title, self._values, *shared)
        self.compared = SegmentRuns("Compare", self._compared_values, *shared)
        self.canvas, self.side_panel = Canvas(), SidePanel()
        self.view = self.canvas.views[0]
        self.setLayout(column(self.canvas))
        self._drag = object()
        for view, runs in zip(self.canvas.views, (self.runs, self.compared), strict=True):
            view.hovered.connect(functools.partial(self._describe_pixel, runs))
        self.side_panel.edited.connect(self._edit)
        self.side_panel.regions_chosen.connect(self._set_regions)
        self.side_panel.slider.sliderPressed.connect(self._begin_drag)
        self.side_panel.view_changed.connect(self._draw)
        self.side_panel.run_button.clicked.connect(self.run)
        self.side_panel.export_button.clicked.connect(self.export)

    def warm_up(self, job: Job) -> None:
        from kernelscope_app.workspaces.segment import products

        products.warm_up()

    def _values(self, file: OpenFile) -> dict[str, Any] | None:
        values = self.services.document.settings(file.id, self.title)
        return {k: v for k, v in values.items() if k != "compare"} if file.kind == "image" else None

    def _compared_values(self, file: OpenFile) -> dict[str, Any] | None:
        method = self.services.document.settings(file.id, self.title).get("compare")
        return (self._values(file) or {}) | {"method": method} if method else None

    def refresh(self) -> None:
        front = self.services.in_front()
        for runs in (self.runs, self.compared):
            runs.sync(paused=front is not self and "image" in front.kinds)
        self._show()

    def _on_run(self) -> None:
        self._show()
        self.changed.emit()

    def _on_error(self, entry: Entry) -> None:
        if entry.error and entry.file != self.services.document.current:
            self.services.notices.post(entry.error)

    def _show(self) -> None:
        if entry := self.runs.current:
            other = self.compared.current
            self.side_panel.show_entry(entry, other.request.settings.method if other else "")
            if entry.error:  # now shown as a standing notice
                self.services.notices.withdraw(entry.error)
        self.side_panel.export_button.setEnabled(self.can_export())
        self._draw()

    def _draw(self) -> None:
        self.canvas.show_entries(
            self.runs.current, self.compared.current, self.side_panel.view_choice
        )

    def _edit(self, values: dict[str, Any], title: str, gesture: object = None) -> None:
        if entry := self.runs.current:
            self.services.document.change(entry.file.id, self.title, values, title, gesture)

    def _begin_drag(self) -> None:
        self._drag = object()

    def _set_regions(self, regions: int | None) -> None:
        gesture = self._drag if self.side_panel.slider.isSliderDown() else None
        self._edit({"regions": regions}, "Change Regions", gesture)

    def _describe_pixel(self, runs: SegmentRuns, position: tuple[int, int] | None) -> None:
        entry, parts = runs.current, []
        regions = self.runs.current and self.runs.current.regions
        if position and entry and entry.loaded:
            (x, y), image = position, entry.loaded.image
            values = zip(image.channel_names[:8], image.pixels[y, x].tolist(), strict=False)
            parts = [f"x {x}, y {y}", ", ".join(f"{name} {value:g}" for name, value in values)]
            if entry.solved and regions:
                result = entry.solved.result
                lookup = result.lookup(regions)
                if region := lookup[result.superpixels[y, x]]:
                    area = int(result.areas[lookup[1:] == region].sum())
                    parts.append(f"region {region}: {counted(area, 'pixel')}")
                    if size := image.pixel_size:
                        parts[-1] += f", {area * size.x * size.y:.5g} {size.unit}²"
        self.services.show_status("   ·   ".join(parts))

    def standing_notices(self) -> list[Notice]:
        if (entry := self.runs.current) is None:
            return []
        notices = [entry.error] if entry.error and not entry.job else []
        if (other := self.compared.current) and other.error and not other.job:
            notices.append(other.error)
        if not entry.job and not entry.error and not entry.up_to_date:
            what = (
                "The regions shown are out of date" if entry.solved else "There are no regions yet"
            )
            notices.append(Notice("warning", "stopped", f"Stopped. {what}; press Segment to run."))
        if entry.solved:
            result = entry.solved.result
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
        elif entry.regions and (entry.up_to_date or not entry.loaded):
            text = counted(entry.regions, "region")
        else:
            text = "Out of date" if entry.solved else "Stopped"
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
            self.services.jobs.submit(
                export_job(named[:count], folder, kinds, inputs, opacity, post)
            )

        ExportDialog(self, self.services.dialogs, [stem for _, stem in named], write).open()

    def write_settings(self, path: Path) -> None:
        if entry := self.runs.current:
            write_settings(path, "segment", entry.request.values())

    def load_settings(self, path: Path) -> None:
        self._edit(SegmentRequest.from_file(path).values(), "Load Settings")
