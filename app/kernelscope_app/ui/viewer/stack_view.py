"""An image viewer with what a stack needs around it. For a plain photo it adds nothing."""

import math

from numpy.typing import NDArray
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from kernelscope.data.axes import DEPTH, Series
from kernelscope.data.image import Image
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations import pictures
from kernelscope_app.state.operations.reading import change_reading, reading_of
from kernelscope_app.state.session import Session
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.stacks.feed import Feed, Place
from kernelscope_app.ui.viewer.stacks.side_view import Crosshair, Cut, SideView
from kernelscope_app.ui.viewer.stacks.sliders import AxesQuestion, Sliders
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, row, tip

_POLL_MS = 10
_POLLS_BETWEEN_REDRAWS = 5  # while tiles keep coming
_THINNEST_SIDE_VIEW = 48  # pixels
_THICKEST_SIDE_VIEW = 0.45  # of the room
_STEPS = {
    Qt.Key.Key_PageUp: (-1, None),
    Qt.Key.Key_PageDown: (1, None),
    Qt.Key.Key_Comma: (-1, "time"),
    Qt.Key.Key_Period: (1, "time"),
}


class StackView(QWidget):
    """It reads what it shows by itself, so that sliding never waits for a workspace's job."""

    def __init__(self, viewer: ImageViewer, session: Session) -> None:
        super().__init__()
        self.viewer = viewer
        self._session = session
        self._item: Item | None = None
        self._place: Place | None = None  # None for a plain photo
        self._shown_channels: tuple[str, ...] = ()  # each workspace picks its own
        self._feed = Feed()
        self._point: tuple[int, int] | None = None  # of the crosshair, once it has been moved
        self._labels: NDArray | None = None
        self._z_step: float | None = None
        self._time_step: float | None = None
        self._drawn_reads = 0
        self._polls = 0
        self._lay_out()
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._sliders.moved.connect(self._turn_to)
        self._question.answered.connect(self._name_axes)
        self._sides.toggled.connect(self._refresh)
        self._projection.toggled.connect(self._refresh)
        viewer.given_changed.connect(self._follow_workspace)
        viewer.clicked.connect(self.move_crosshair)
        self._below.picked.connect(lambda x, depth: self._pick(depth, x=x))
        self._beside.picked.connect(lambda y, depth: self._pick(depth, y=y))
        self._refresh()

    def _lay_out(self) -> None:
        self._below = SideView(self.viewer, is_below=True)
        self._beside = SideView(self.viewer, is_below=False)
        self._sliders = Sliders()
        self._question = AxesQuestion()
        self._sides = QCheckBox("Side views")
        self._sides.setToolTip(tip("Cuts through the volume at a crosshair, which a click moves."))
        self._projection = QCheckBox("Maximum projection")
        self._projection.setToolTip(tip("The greatest value over all depths, for display only."))
        self._note = ElidedLabel(role="muted")
        views = QGridLayout()
        views.setSpacing(2)
        views.addWidget(self.viewer, 0, 0)
        views.addWidget(self._beside, 0, 1)
        views.addWidget(self._below, 1, 0)
        options = row(self._question, self._sides, self._projection, (self._note, 1), spacing=12)
        self._controls = panel(column(self._sliders, options, margin=6, spacing=3))
        self.setLayout(column((views, 1), self._controls, spacing=0))

    @property
    def busy(self) -> bool:
        """Whether something that is in view is still being read."""
        self._poll()
        return self._feed.busy

    def show_item(self, item: Item | None) -> None:
        """Call it at each refresh. It reads and changes the item's page and axes by itself."""
        if item != self._item:
            self._item = item
            self._point = None
            self._shown_channels = ()
            self._feed.clear()
        self._follow_workspace()

    def show_labels(
        self, labels: NDArray | None, z_step: float | None = None, time_step: float | None = None
    ) -> None:
        """(Z, H, W) labels for the side views. Steps in µm and seconds overrule the file's."""
        if labels is not self._labels or (z_step, time_step) != (self._z_step, self._time_step):
            self._labels = labels
            self._z_step = z_step
            self._time_step = time_step
            self._refresh()

    def _place_of(self, item: Item) -> Place | None:
        source = pictures.viewed_source(self._session, item)
        if source is None:
            return None
        reading = reading_of(self._session, item)
        place = Place(source, min(reading.page, source.pages), reading.channels)
        if self._shown_channels and not place.is_tiled:
            names = place.series.channel_names
            shown = tuple(names.index(name) + 1 for name in names if name in self._shown_channels)
            place = place._replace(channels=shown if 0 < len(shown) < len(names) else None)
        return place if source.pages > 1 or place.is_tiled or reading.axes else None

    @property
    def _given_image(self) -> Image | None:
        """The workspace's own plane, if it has one of this item."""
        given = self.viewer.given
        return given.image if given and self._item and given.image.path == self._item.path else None

    def _follow_workspace(self) -> None:
        if self._item is None or self._item.id not in self._session.document.contents.by_id:
            self._place = None
        else:
            if image := self._given_image:
                self._shown_channels = image.channel_names
            self._place = self._place_of(self._item)
        self._refresh()

    def _refresh(self) -> None:
        place = self._place
        self._controls.setVisible(place is not None)
        if place is None:
            self._feed.clear()
            self._timer.stop()
            self._show_feed()
            return
        assert self._item
        series = place.series
        is_volume = series.size(DEPTH) > 1 and not place.is_tiled
        self._sides.setVisible(is_volume)
        self._projection.setVisible(is_volume)
        self._question.show_series(series, reading_of(self._session, self._item).axes)
        time_step = self._time_step or series.time_step
        self._sliders.show_page(place.source.layout, place.page, self._z_of(series), time_step)
        if self.isVisible():
            projects = is_volume and self._projection.isChecked()
            given = self._given_image
            has_plane = given is not None and given.page == place.page
            self._feed.show(place, has_plane=has_plane, projects=projects, cuts_at=self._crosshair)
            if not self._timer.isActive():
                self._timer.start()
        self._show_feed()

    def _z_of(self, series: Series) -> tuple[float, str] | None:
        if self._z_step:
            return self._z_step, "µm"
        spacing = series.spacing
        return (spacing.z, spacing.unit) if spacing and spacing.z else None

    def _anisotropy(self, series: Series) -> tuple[float, float]:
        """The step in depth, in pixel widths and in pixel heights; 1 if it is not known."""
        spacing = series.spacing
        if self._z_step and (size := self.viewer.pixel_size):
            steps = self._z_step / size.x, self._z_step / size.y
        elif spacing and spacing.z:
            steps = spacing.z / spacing.x, spacing.z / spacing.y
        else:
            steps = 1.0, 1.0
        return steps if all(0 < step < math.inf for step in steps) else (1.0, 1.0)

    @property
    def _crosshair(self) -> tuple[int, int] | None:
        """None unless the side views show."""
        place = self._place
        if not place or place.is_tiled or place.series.size(DEPTH) == 1:
            return None
        if not self._sides.isChecked():
            return None
        series = place.series
        x, y = self._point or (series.width // 2, series.height // 2)
        return min(x, series.width - 1), min(y, series.height - 1)

    def _poll(self) -> None:
        has_news = self._feed.poll()
        if has_news:
            self._show_feed()
        self._polls += 1
        tiled = self._feed.tiled
        is_due = has_news or self._polls % _POLLS_BETWEEN_REDRAWS == 0
        if tiled and tiled.reads != self._drawn_reads and is_due:
            self._drawn_reads = tiled.reads
            self.viewer.redraw()

    def _show_feed(self) -> None:
        self.viewer.set_backdrop(self._feed.backdrop)
        self._note.setText(self._note_text())
        self._show_cuts()

    def _note_text(self) -> str:
        if self._place is None:
            return ""
        if problem := self._feed.problem:
            return problem.text
        series = self._place.series
        if self._place.is_tiled:
            return f"{series.width:,} × {series.height:,} pixels. Only what is in view is read."
        if self._feed.is_projecting:
            return "Projecting…"
        if self._feed.backdrop.covers:
            return "For display only. Tools are off."
        if self._crosshair and self._z_of(series) is None:
            return "No step in depth: voxels are drawn as cubes."
        return ""

    def _show_cuts(self) -> None:
        place = self._place
        point = self._crosshair
        self.viewer.overlay = None
        self.viewer.fits_to_right = point is not None
        self.viewer.viewport().update()
        if place is None or point is None:
            self._below.show_cut(None)
            self._beside.show_cut(None)
            return
        x, y = point
        series = place.series
        depths = series.size(DEPTH)
        depth = place.source.layout.position(place.page).depth
        across, down = self._feed.sections or (None, None)
        labels = self._labels
        if labels is not None and labels.shape != (depths, series.height, series.width):
            labels = None
        in_widths, in_heights = self._anisotropy(series)
        self.viewer.overlay = Crosshair(point, (series.width, series.height))
        self._below.show_cut(
            Cut(
                shape=(depths, series.width),
                values=across,
                labels=None if labels is None else labels[:, y],
                anisotropy=in_widths,
                depth=depth,
                along=x,
            )
        )
        self._beside.show_cut(
            Cut(
                shape=(depths, series.height),
                values=down,
                labels=None if labels is None else labels[:, :, x],
                anisotropy=in_heights,
                depth=depth,
                along=y,
            )
        )
        self._size_side_views(series, thickness=depths * in_widths)

    def _size_side_views(self, series: Series, thickness: float) -> None:
        """So that the whole depth just fits when the image does, with the three in the middle."""
        width = self.width()
        height = self.height() - self._controls.sizeHint().height()
        scale = min(width / (series.width + thickness), height / (series.height + thickness))
        wanted = max(scale * thickness, _THINNEST_SIDE_VIEW)
        below = max(0, min(wanted, _THICKEST_SIDE_VIEW * height))
        self._below.setFixedHeight(int(below))
        scale = min(width / (series.width + thickness), (height - below) / series.height)
        wanted = max(scale * thickness, _THINNEST_SIDE_VIEW)
        spare = max(0, width - wanted - scale * series.width)
        self._beside.setFixedWidth(int(min(wanted + spare / 2, _THICKEST_SIDE_VIEW * width)))

    def move_crosshair(self, point: tuple[int, int]) -> None:
        if self._place:
            self._point = point
            self._refresh()

    def _pick(self, depth: int, x: int | None = None, y: int | None = None) -> None:
        if before := self._crosshair:
            self.move_crosshair((before[0] if x is None else x, before[1] if y is None else y))
            self._sliders.move_to("depth", depth)

    def _turn_to(self, page: int) -> None:
        if self._item:
            change_reading(self._session, self._item, {"page": page}, "Change Page")

    def _name_axes(self, axes: str) -> None:
        if self._item:
            change_reading(self._session, self._item, {"axes": axes}, "Change Axes")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _STEPS.get(Qt.Key(event.key()))
        if step and self._place and self._place.source.pages > 1:
            self._sliders.step(*step)
        else:
            event.ignore()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._show_cuts()

    def showEvent(self, _event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, _event: QHideEvent) -> None:
        """A tab that is not in front reads nothing, and holds no tiles."""
        self._timer.stop()
        self._feed.clear()
