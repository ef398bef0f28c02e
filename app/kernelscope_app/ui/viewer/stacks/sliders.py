"""A slider for each axis of a stack, and the question what its pages are."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QSpinBox, QWidget

from kernelscope.data.axes import DEPTH, TIME, UNNAMED, Layout, Position, Series
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    ElidedLabel,
    button,
    label,
    row,
    slider,
    tip,
)
from kernelscope_app.ui.widgets.fields import set_quietly

# By the fields of a Position, from the top.
_TITLES = {"series": "Series", "time": "Time", "unnamed": "Page", "depth": "Depth"}
_KEYS = "In the image, Page Up and Page Down move the lowest slider, and comma and full stop time."
_ANSWERS = {"depth": "Depth", "time": "Time", "pages": "Separate pages"}
_ANSWER_OF_AXIS = {DEPTH: "depth", TIME: "time", UNNAMED: "pages"}
_VALUE_WIDTH = 110  # pixels
_SLIDER_PAGES = 10  # a click beside the handle moves by this share of the way


def time_text(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.4g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _sizes(layout: Layout, series: Series) -> dict[str, int]:
    along = {"time": TIME, "unnamed": UNNAMED, "depth": DEPTH}
    return {"series": len(layout.series)} | {name: series.size(along[name]) for name in along}


class _Axis:
    """One row: its title, slider, number from 1, and physical value."""

    def __init__(self, title: str) -> None:
        self.slider = slider(title, _KEYS, maximum=1, page=1)
        self.slider.setMinimum(1)
        self.number = QSpinBox(minimum=1)
        self.number.setKeyboardTracking(False)
        self.number.setAccessibleName(title)
        self.number.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.value = ElidedLabel(role="muted")
        self.value.setFixedWidth(_VALUE_WIDTH)  # or the slider would move under the hand
        self.widgets = (label(title), self.slider, self.number, self.value)

    def show(self, index: int, size: int, value: str) -> None:
        for widget in self.widgets:
            widget.setVisible(size > 1)
        if self.number.suffix() != f" of {size}":
            with QSignalBlocker(self.slider), QSignalBlocker(self.number):
                self.slider.setMaximum(size)
                self.slider.setPageStep(max(1, size // _SLIDER_PAGES))
                self.number.setMaximum(size)
                self.number.setSuffix(f" of {size}")
        set_quietly(self.slider, index + 1)
        set_quietly(self.number, index + 1)
        self.value.setText(value)


class Sliders(QWidget):
    moved = Signal(int)  # to this page

    def __init__(self) -> None:
        super().__init__()
        self._layout = Layout(())
        self._position = Position()
        self._axes = {name: _Axis(title) for name, title in _TITLES.items()}
        grid = QGridLayout(self)
        grid.setVerticalSpacing(2)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setColumnStretch(1, 1)
        for line, (name, axis) in enumerate(self._axes.items()):
            for place, widget in enumerate(axis.widgets):
                grid.addWidget(widget, line, place)
            for field in (axis.slider, axis.number):
                field.valueChanged.connect(lambda number, name=name: self.move_to(name, number - 1))

    def show_page(
        self, layout: Layout, page: int, z_step: tuple[float, str] | None, time_step: float | None
    ) -> None:
        """`z_step` is a length and its unit, and `time_step` is in seconds."""
        self._layout = layout
        self._position = position = layout.position(page)
        series = layout.series[position.series]
        values = {"series": series.name}
        if z_step:
            values["depth"] = f"{position.depth * z_step[0]:.4g} {z_step[1]}"
        if time_step:
            values["time"] = time_text(position.time * time_step)
        for name, size in _sizes(layout, series).items():
            self._axes[name].show(getattr(position, name), size, values.get(name, ""))
        if not any(values.values()):
            for axis in self._axes.values():
                axis.value.hide()

    def move_to(self, name: str, index: int) -> None:
        """`name` is a field of Position. The others stay, as far as the series reaches."""
        wanted = self._position._asdict() | {name: index}
        series = self._layout.series[min(max(wanted["series"], 0), len(self._layout.series) - 1)]
        sizes = _sizes(self._layout, series)
        position = Position(**{each: min(max(wanted[each], 0), sizes[each] - 1) for each in sizes})
        if position != self._position:
            self.moved.emit(self._layout.page_at(position))

    def step(self, steps: int, name: str | None = None) -> None:
        """Along that axis; along the lowest slider's if the stack lacks it."""
        sizes = _sizes(self._layout, self._layout.series[self._position.series])
        shown = [each for each in _TITLES if sizes[each] > 1]
        axis = name if name and name in shown else shown[-1]
        self.move_to(axis, getattr(self._position, axis) + steps)


class AxesQuestion(QWidget):
    """A question until it is answered, and then a list in which the answer can be changed."""

    answered = Signal(str)  # a value for the setting `axes`

    def __init__(self) -> None:
        super().__init__()
        self._asking: list[QWidget] = [label("Are these pages depth or time?")]
        for answer, text in _ANSWERS.items():
            choice = button(text)
            choice.clicked.connect(lambda _checked, answer=answer: self.answered.emit(answer))
            self._asking.append(choice)
        self._list = QComboBox()
        self._list.setAccessibleName("Pages are")
        self._list.setToolTip(tip("Objects are found whole through depth, and counted over time."))
        for answer, text in _ANSWERS.items():
            self._list.addItem(text, answer)
        self._list.activated.connect(lambda: self.answered.emit(self._list.currentData()))
        self._changing = [label("Pages are"), self._list]
        self.setLayout(row(*self._asking, *self._changing, STRETCH))

    def show_series(self, series: Series, axes: str | None) -> None:
        """A file's own name for a single axis can be overruled too: it is often wrong."""
        asks = UNNAMED in series.page_axes and axes is None
        answer = axes if axes in _ANSWERS else _ANSWER_OF_AXIS.get(series.page_axes)
        for widget in self._asking:
            widget.setVisible(asks)
        for widget in self._changing:
            widget.setVisible(not asks and answer is not None)
        self._list.setCurrentIndex(self._list.findData(answer))
        self.setVisible(asks or answer is not None)
