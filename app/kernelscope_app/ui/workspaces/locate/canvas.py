"""The image with its layers, and beside it the figures on the test images."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from kernelscope_app.ui.viewer.image_view import ImageView
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import STRETCH, column, label, panel, row, tip
from kernelscope_app.ui.widgets.plots import Curve, LogPlot
from kernelscope_app.ui.workspaces.locate.box_tool import BoxTool
from kernelscope_app.ui.workspaces.locate.overlay import LAYERS, MAPS, Overlay
from kernelscope_app.ui.workspaces.locate.runs import Entry

if TYPE_CHECKING:
    from kernelscope.localisation.evaluation import Evaluation


class Canvas(QWidget):
    layers_changed = Signal()

    def __init__(self, tool: BoxTool) -> None:
        super().__init__()
        self.view, self._tool = ImageView(), tool
        self.layers = {name: QCheckBox(name) for name in LAYERS}
        for name, box in self.layers.items():
            box.setToolTip(tip(LAYERS[name]))
            box.setChecked(name == "Found")
            box.toggled.connect(lambda on, name=name: self._toggled(name, on))
        self._switches = panel(row(*self.layers.values(), STRETCH, margin=5, spacing=10))
        self.roc = LogPlot("roc", "False positives", "True positives", log_y=False, unit=True)
        self._heading, self._figures = label(role="heading"), column(spacing=1)
        self.values: dict[str, QWidget] = {}
        self._report = panel(column(self._heading, (self.roc, 1), self._figures, margin=6))
        self._report.setFixedWidth(250)
        self._scored: object = None
        middle = row((self.view, 1), self._report, spacing=0)
        self.setLayout(column(self._switches, (middle, 1), spacing=0))

    def _toggled(self, name: str, on: bool) -> None:
        for other in MAPS if on and name in MAPS else ():
            self.layers[other].setChecked(other == name)
        self.layers_changed.emit()

    @property
    def chosen(self) -> set[str]:
        return {name for name, box in self.layers.items() if box.isChecked()}

    def show_entry(self, entry: Entry, threshold: float, has_detector: bool) -> None:
        finding, chosen, layer = entry.finding, self.chosen, None
        self._switches.setVisible(has_detector)
        self._tool.overlay = Overlay(finding, chosen, threshold) if finding else None
        if finding and chosen.intersection(MAPS):
            from kernelscope_app.ui.viewer.heat_layer import HeatLayer

            values = finding.heat if "Heat map" in chosen else entry.uncertainty
            stretch = "Uncertainty" in chosen
            layer = None if values is None else HeatLayer(values, finding.size, stretch)
        self.view.tool = self._tool if entry.loaded else None
        self.view.show_image(entry.loaded.pyramid if entry.loaded else None, layer)

    def show_evaluation(self, evaluation: "Evaluation | None", threshold: float) -> None:
        self._report.setVisible(evaluation is not None)
        colours = theme.current()
        if evaluation is None or self._scored == (shown := (evaluation, threshold, colours)):
            return
        from kernelscope.localisation.evaluation import figures

        self._scored = shown
        (_, images, _), *lines = figures(evaluation.summary(threshold))
        self._heading.setText(f"Test images: {images}")
        for title, value, about in lines:
            if title not in self.values:
                self.values[title] = label()
                self._figures.addWidget(
                    line := panel(row(label(title), STRETCH, self.values[title]))
                )
                line.setToolTip(tip(about))
            self.values[title].setProperty("text", value)
        chance = Curve([0, 1], [0, 1], colours.muted, dashed=True)
        x, y = evaluation.roc.T
        curve = [Curve(x, y, colours.series[0])] if len(x) else []
        self.roc.show_curves([chance, *curve])
