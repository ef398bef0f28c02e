"""The segmented image, and beside it the same by another method."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import counted, duration
from kernelscope.numerics.sums.names import METHODS
from kernelscope_app.ui.viewer.image_view import ImageView
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, row
from kernelscope_app.ui.workspaces.segment.runs import Entry
from kernelscope_app.ui.workspaces.segment.view_choice import ViewChoice

if TYPE_CHECKING:
    from kernelscope_app.ui.workspaces.segment.products import Solved


def _caption(entry: Entry) -> str:
    asked = METHODS[entry.request.settings.method]
    if entry.job:
        return f"{asked}: working…"
    if entry.error or not (entry.solved and entry.up_to_date):
        return f"{asked}: {'failed' if entry.error else 'stopped'}"
    result = entry.solved.result
    return f"{METHODS[result.method]}: solved in {duration(result.timings['Spectral embedding'])}"


def _verdict(first: "Solved", second: "Solved", regions: int) -> str:
    from kernelscope.measurement.regions import agreement

    a, b = first.result, second.result
    share = agreement(a.lookup(regions)[1:], b.lookup(regions)[1:], a.areas)
    gap = abs(a.eigenvalues - b.eigenvalues).max()
    return (
        f"The two agree on {share:.1%} of the pixels; their eigenvalues differ by up to {gap:.0e}."
    )


def describe_pixel(entry: Entry, x: int, y: int) -> str:
    if not entry.loaded:
        return ""
    image, done, area = entry.loaded.image, entry.finished, None
    values = zip(image.channel_names[:8], image.pixels[y, x].tolist(), strict=False)
    parts = [f"x {x}, y {y}", ", ".join(f"{name} {value:g}" for name, value in values)]
    if entry.painted and done and (found := done.result.painted):
        parts.append(found.classes.names.get(found.labels[y, x], "left out"))
        if (
            entry.painted.object_areas is not None
            and done.objects is not None
            and done.objects[y, x]
        ):
            area = (
                f"object {done.objects[y, x]}",
                int(entry.painted.object_areas[done.objects[y, x]]),
            )
    elif result := entry.automatic:
        lookup = result.lookup(result.regions)
        if region := lookup[result.superpixels[y, x]]:
            area = f"region {region}", int(result.areas[lookup[1:] == region].sum())
    if area:
        parts.append(f"{area[0]}: {counted(area[1], 'pixel')}")
        if size := image.pixel_size:
            parts[-1] += f", {area[1] * size.x * size.y:.5g} {size.unit}²"
    return "   ·   ".join(parts)


class Canvas(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.views = ImageView(), ImageView()
        self.captions = ElidedLabel(), ElidedLabel()
        self.verdict = ElidedLabel()
        self.views[1].follow(self.views[0])
        self._header = panel(row(*((caption, 1) for caption in self.captions), margin=4))
        self._footer = panel(row(self.verdict, margin=4))
        views = row(*((view, 1) for view in self.views), spacing=2)
        self.setLayout(column(self._header, (views, 1), self._footer, spacing=0))

    def show_entries(self, main: Entry | None, other: Entry | None, choice: ViewChoice) -> None:
        for widget in (self.views[1], self._header, self._footer):
            widget.setVisible(other is not None)
        pyramid, regions = main and main.loaded and main.loaded.pyramid, main and main.regions
        source = main.loaded.source if main and main.loaded else None
        for entry, view, caption in zip((main, other), self.views, self.captions, strict=True):
            layer = None
            same_image = entry and entry.loaded and entry.loaded.source == source
            if entry and entry.solved and regions and (entry is main or same_image):
                from kernelscope_app.ui.workspaces.segment.layers import SegmentLayer

                layer = SegmentLayer(entry, regions, choice)
            view.show_image(pyramid if entry and pyramid else None, layer)
            caption.setText(_caption(entry) if entry else "")
        self.verdict.setText("")
        if (
            main
            and other
            and main.solved
            and other.solved
            and regions
            and main.up_to_date
            and other.up_to_date
        ):
            self.verdict.setText(_verdict(main.solved, other.solved, regions))
