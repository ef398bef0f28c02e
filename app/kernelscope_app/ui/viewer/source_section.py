"""The part of the side panel that says what the image is, and picks its channels."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from kernelscope.core.notices import counted
from kernelscope.data.axes import DEPTH, TIME, UNNAMED, Layout
from kernelscope.data.image import Image
from kernelscope.workflows.images import ImageReading
from kernelscope_app.ui.viewer.stacks.sliders import time_text
from kernelscope_app.ui.widgets.basic import column, label, no_mnemonic, tip


def _stack_facts(layout: Layout, page: int) -> list[str]:
    series = layout.series_of(page)
    facts = []
    if len(layout.series) > 1:
        facts.append(f"Series {layout.position(page).series + 1} of {len(layout.series)}")
    if series.page_axes.strip(UNNAMED):
        facts.append(f"Axes {series.axes}")
    if DEPTH in series.page_axes:
        spacing = series.spacing
        step = f"{spacing.z:.4g} {spacing.unit} apart" if spacing and spacing.z else "no step given"
        facts.append(f"{counted(series.size(DEPTH), 'plane')} in depth, {step}")
    if TIME in series.page_axes:
        step = f"{time_text(series.time_step)} apart" if series.time_step else "no time step given"
        facts.append(f"{counted(series.size(TIME), 'frame')}, {step}")
    if UNNAMED in series.page_axes:
        facts.append(counted(series.size(UNNAMED), "separate page"))
    return facts


class SourceSection(QWidget):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self) -> None:
        super().__init__()
        self._channel_names: tuple[str, ...] = ()
        self._channels: list[QCheckBox] = []
        self._channel_column = column(spacing=2)
        self._facts = label(role="muted", wrap=True)
        heading = label("Image", role="heading")
        self.setLayout(column(heading, self._facts, self._channel_column))

    def show_image(self, image: Image) -> None:
        facts = f"{image.width:,} × {image.height:,}, {image.format}, {image.pixels.dtype}"
        if size := image.pixel_size:
            facts += f"\nPixel size {size.x:.4g} × {size.y:.4g} {size.unit}"
        elif image.pages > 1:
            facts += "\nNo pixel size given"
        stack_facts = _stack_facts(image.layout, image.page) if image.layout else []
        self._facts.setText("\n".join([facts, *stack_facts]))
        names = image.available_channels if len(image.available_channels) > 1 else ()
        if names != self._channel_names:
            self._list_channels(names)

    def show_reading(self, reading: ImageReading) -> None:
        asked = {str(each).strip().casefold() for each in reading.channels or ()}
        used = [
            not asked or str(number) in asked or name.casefold() in asked
            for number, name in enumerate(self._channel_names, start=1)
        ]
        for box, is_used in zip(self._channels, used, strict=True):
            box.setChecked(is_used)
            box.setEnabled(not is_used or sum(used) > 1)  # one must stay

    def _list_channels(self, names: tuple[str, ...]) -> None:
        for box in self._channels:
            box.hide()
            box.deleteLater()
        self._channel_names = names
        self._channels = [QCheckBox(no_mnemonic(name)) for name in names]
        for name, box in zip(names, self._channels, strict=True):
            box.setToolTip(tip(f"Use and show the channel '{name}'."))
            box.clicked.connect(self._pick_channels)
            self._channel_column.addWidget(box)

    def _pick_channels(self) -> None:
        picked = [number for number, box in enumerate(self._channels, start=1) if box.isChecked()]
        every = len(picked) == len(self._channels)
        self.edited.emit({"channels": None if every else picked}, "Change Channels")
