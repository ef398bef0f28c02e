"""The image with its layers, and beside it the figures on the test images."""

import enum
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QWidget

from kernelscope.localisation.settings import SearchSettings
from kernelscope_app.state.operations.pictures import Picture
from kernelscope_app.state.selection import Focus
from kernelscope_app.state.session import Session
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.viewer.shape_layers import Cross, Dots
from kernelscope_app.ui.viewer.stack_view import StackView
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import STRETCH, ElidedLabel, column, label, panel, row, tip
from kernelscope_app.ui.widgets.plots import Curve, LogPlot
from kernelscope_app.ui.workspaces.focus import frame_of
from kernelscope_app.ui.workspaces.locate.review_bar import ReviewBar

if TYPE_CHECKING:
    from kernelscope.localisation.evaluation import Evaluation
    from kernelscope.localisation.finding import Finding

_POSITIVE_COLOUR = "#2fe0a0"


class Shown(enum.Enum):
    """The layers that can be switched on, each with its title and explanation."""

    FOUND = "Found", "What the detector finds: dashed, or dotted where a box is drawn already."
    POINTS = "Points", "Every feature point."
    POSITIVE = "Positive", "The points that look like the object, in green."
    CENTROID = (
        "Centroid",
        "The mean of the positive points. It falls between objects if there are several.",
    )
    HEAT = "Heat map", "How much each place looks like the object: the brighter, the more."
    UNCERTAINTY = "Uncertainty", "Brightest where this image is least like the training images."


_ONE_AT_A_TIME = (Shown.HEAT, Shown.UNCERTAINTY)


class Canvas(QWidget):
    layers_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.viewer = ImageViewer()
        self.stack = StackView(self.viewer, session)
        self._switches: dict[Shown, QCheckBox] = {}
        for shown in Shown:
            title, explanation = shown.value
            switch = self._switches[shown] = QCheckBox(title)
            switch.setToolTip(tip(explanation))
            switch.setChecked(shown is Shown.FOUND)
            switch.toggled.connect(functools.partial(self._on_toggle, shown))
        self._sentence = ElidedLabel(role="lead")
        switches = row(*self._switches.values(), STRETCH, spacing=10)
        self._top = panel(column(self._sentence, switches, margin=5, spacing=3))
        self.review_bar = ReviewBar()
        self._roc = LogPlot(
            "roc", "False positives", "True positives", log_y=False, unit=True, legend=False
        )
        self._heading = label(role="heading")
        self._figure_lines = column(spacing=1)
        self._figures: list[tuple[QWidget, ElidedLabel, QLabel]] = []  # line, title, value
        self._report = panel(column(self._heading, (self._roc, 1), self._figure_lines, margin=6))
        self._report.setFixedWidth(250)
        self._reported: object = None
        middle = row((self.stack, 1), self._report, spacing=0)
        self.setLayout(column(self._top, (middle, 1), self.review_bar, spacing=0))

    def _on_toggle(self, shown: Shown, on: bool) -> None:
        if on and shown in _ONE_AT_A_TIME:
            for each in _ONE_AT_A_TIME:
                self._switches[each].setChecked(each is shown)
        self.layers_changed.emit()

    def shows(self, shown: Shown) -> bool:
        return self._switches[shown].isChecked()

    def _layers(self, finding: "Finding", uncertainty: NDArray | None) -> list[Layer]:
        from kernelscope_app.ui.viewer.pixel_layers import Heat

        layers: list[Layer] = []
        if self.shows(Shown.HEAT):
            layers.append(Heat(finding.heat, finding.size))
        if self.shows(Shown.UNCERTAINTY) and uncertainty is not None:
            layers.append(Heat(uncertainty, finding.size, stretch=True))
        if self.shows(Shown.POINTS):
            layers.append(Dots(finding.places, colour="white", size=2))
        if self.shows(Shown.POSITIVE):
            layers.append(Dots(finding.places[finding.positive], colour=_POSITIVE_COLOUR, size=3))
        if self.shows(Shown.CENTROID) and finding.centroid:
            layers.append(Cross(finding.centroid))
        return layers

    def show_image(
        self,
        picture: Picture | None,
        *,
        finding: "Finding | None",
        uncertainty: NDArray | None,
        sentence: str,
        has_detector: bool,
        focus: Focus | None,
    ) -> None:
        self._top.setVisible(has_detector)
        self.review_bar.setVisible(has_detector)
        self._sentence.setText(sentence)
        layers = self._layers(finding, uncertainty) if picture and finding else []
        self.viewer.show_image(picture.pyramid if picture else None, [*layers, *frame_of(focus)])

    def _show_figures(self, figures: Sequence[tuple[str, str, str]]) -> None:
        while len(self._figures) < len(figures):
            title, value = ElidedLabel(), label()
            line = panel(row((title, 1), value))
            self._figure_lines.addWidget(line)
            self._figures.append((line, title, value))
        for place, (line, title, value) in enumerate(self._figures):
            line.setVisible(place < len(figures))
            if place < len(figures):
                name, figure, explanation = figures[place]
                title.setText(name)
                value.setText(figure)
                line.setToolTip(tip(explanation))

    def show_evaluation(self, evaluation: "Evaluation | None", search: SearchSettings) -> None:
        self._report.setVisible(evaluation is not None)
        colours = theme.current()
        if evaluation is None or self._reported == (evaluation, search, colours):
            return
        from kernelscope.localisation.evaluation import figures

        self._reported = evaluation, search, colours
        (_, images, _), *lines = figures(evaluation.summary(search))
        self._heading.setText(f"Test images: {images}")
        self._show_figures(lines)
        curves = [Curve([0, 1], [0, 1], colours.muted, dashed=True, name="chance")]
        if len(evaluation.roc):
            false_positives, true_positives = evaluation.roc.T
            curves.append(
                Curve(false_positives, true_positives, colours.series[0], name="detector")
            )
        self._roc.show_curves(curves)
