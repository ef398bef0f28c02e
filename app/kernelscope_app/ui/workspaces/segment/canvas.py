"""The segmented image, and beside it the same by another method."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import counted, duration
from kernelscope.numerics.sums.names import METHODS
from kernelscope_app.state.operations.segment import SegmentState
from kernelscope_app.state.selection import Focus
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import Status
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.stack_view import StackView
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, row
from kernelscope_app.ui.workspaces.focus import frame_of
from kernelscope_app.ui.workspaces.segment.view_choice import ToolKind, ViewChoice
from kernelscope_app.ui.workspaces.segment.wording import sentence

if TYPE_CHECKING:
    from kernelscope.segmentation.result import RegionTree

_CHANNELS_IN_STATUS = 8


def _caption(state: SegmentState) -> str:
    asked = METHODS[state.spec.solve.method]
    if state.running:
        return f"{asked}: working…"
    if state.regions is None or state.regions_status is not Status.FRESH:
        return f"{asked}: {'failed' if state.error else 'stopped'}"
    result = state.regions.regions
    return f"{METHODS[result.method]}: solved in {duration(result.timings['Spectral embedding'])}"


def _verdict(first: "RegionTree", second: "RegionTree", regions: int) -> str:
    from kernelscope.measurement.regions import agreement

    share = agreement(first.lookup(regions)[1:], second.lookup(regions)[1:], first.areas)
    difference = abs(first.eigenvalues - second.eigenvalues).max()
    return (
        f"The two agree on {share:.1%} of the pixels; "
        f"their eigenvalues differ by up to {difference:.0e}."
    )


def _part_at(state: SegmentState, x: int, y: int) -> tuple[str, int] | None:
    """The name and area of the object or region there."""
    if shown := state.classes:
        if shown.objects is None or shown.object_areas is None or not shown.objects[y, x]:
            return None
        return f"object {shown.objects[y, x]}", int(shown.object_areas[shown.objects[y, x]])
    if result := state.automatic:
        lookup = result.lookup(result.regions)
        if region := lookup[result.automatic.superpixels[y, x]]:
            return f"region {region}", int(result.automatic.areas[lookup[1:] == region].sum())
    return None


def describe_pixel(state: SegmentState, x: int, y: int) -> str:
    if state.picture is None:
        return ""
    image = state.picture.image
    if x >= image.width or y >= image.height:  # the viewer has not caught up with a new page
        return ""
    values = zip(
        image.channel_names[:_CHANNELS_IN_STATUS], image.pixels[y, x].tolist(), strict=False
    )
    parts = [f"x {x}, y {y}", ", ".join(f"{name} {value:g}" for name, value in values)]
    if state.classes:
        found = state.classes.classes
        parts.append(found.classes.names.get(found.labels[y, x], "left out"))
    if part := _part_at(state, x, y):
        name, area = part
        text = f"{name}: {counted(area, 'pixel')}"
        if size := image.pixel_size:
            text += f", {area * size.x * size.y:.5g} {size.unit}²"
        parts.append(text)
    return "   ·   ".join(parts)


class Canvas(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.viewer = ImageViewer()
        self.stack = StackView(self.viewer, session)
        self.second_viewer = ImageViewer()
        self.second_viewer.follow(self.viewer)
        self._sentence = ElidedLabel(role="lead")
        self._captions = (ElidedLabel(), ElidedLabel())
        self._verdict = ElidedLabel()
        self._header = panel(row(*((caption, 1) for caption in self._captions), margin=4))
        self._footer = panel(row(self._verdict, margin=4))
        viewers = row((self.stack, 1), (self.second_viewer, 1), spacing=2)
        top = row(self._sentence, margin=5)
        self.setLayout(column(top, self._header, (viewers, 1), self._footer, spacing=0))

    def show_states(
        self,
        main: SegmentState,
        other: SegmentState | None,
        choice: ViewChoice,
        tool: ToolKind,
        focus: Focus | None,
    ) -> None:
        for widget in (self.second_viewer, self._header, self._footer):
            widget.setVisible(other is not None)
        self._sentence.setText(sentence(main))
        regions = main.region_count
        for state, viewer, caption in zip(
            (main, other), (self.viewer, self.second_viewer), self._captions, strict=True
        ):
            caption.setText(_caption(state) if state else "")
            if state is None or state.picture is None:
                viewer.show_image(None)
                continue
            from kernelscope_app.ui.workspaces.segment.layers import layers_for

            layers = layers_for(state, regions, choice, tool)
            viewer.show_image(state.picture.pyramid, [*layers, *frame_of(focus)])
        self._verdict.setText("")
        both_fresh = other and main.regions_status is other.regions_status is Status.FRESH
        if both_fresh and other and main.regions and other.regions and regions:
            self._verdict.setText(_verdict(main.regions.regions, other.regions.regions, regions))
