"""The part of the side panel that says what the image is, and picks its page and channels."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QSpinBox, QWidget

from kernelscope.data.image import Image
from kernelscope.workflows.images import ImageReading
from kernelscope_app.ui.widgets.basic import column, label, no_mnemonic, tip
from kernelscope_app.ui.widgets.fields import set_quietly


class SourceSection(QWidget):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self) -> None:
        super().__init__()
        self._channel_names: tuple[str, ...] = ()
        self._channels: list[QCheckBox] = []
        self._channel_column = column(spacing=2)
        self._facts = label(role="muted", wrap=True)
        self._page = QSpinBox(minimum=1, prefix="Page ")
        self._page.setKeyboardTracking(False)
        self._page.setAccessibleName("Page")
        self._page.valueChanged.connect(
            lambda page: self.edited.emit({"page": page}, "Change Page")
        )
        heading = label("Image", role="heading")
        self.setLayout(column(heading, self._facts, self._page, self._channel_column))

    def show_image(self, image: Image) -> None:
        facts = f"{image.width:,} × {image.height:,}, {image.format}, {image.pixels.dtype}"
        if size := image.pixel_size:
            facts += f"\nPixel size {size.x:.4g} × {size.y:.4g} {size.unit}"
        self._facts.setText(facts)
        self._page.setVisible(image.pages > 1)
        suffix = f" of {image.pages}"
        if self._page.suffix() != suffix:
            with QSignalBlocker(self._page):
                self._page.setMaximum(image.pages)
                self._page.setSuffix(suffix)
        names = image.available_channels if len(image.available_channels) > 1 else ()
        if names != self._channel_names:
            self._list_channels(names)

    def show_reading(self, reading: ImageReading) -> None:
        set_quietly(self._page, reading.page)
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
