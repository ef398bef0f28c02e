"""What the user has changed about how channels are shown. All viewers of a window share it."""

import copy
import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from kernelscope.data.image import Image

if TYPE_CHECKING:
    from kernelscope.render.channels import ChannelLook


def _key(image: Image, channel: int) -> tuple:
    """The same for that channel of any image with the same channels and type of values."""
    channels = image.available_channels or image.channel_names
    return channels, image.pixels.dtype.name, image.channel_names[channel]


def _looks_of(changes: dict[tuple, dict[str, Any]], image: Image) -> "tuple[ChannelLook, ...]":
    from kernelscope.render.channels import default_looks

    looks = [
        look._replace(**changes.get(_key(image, channel), {}))
        for channel, look in enumerate(default_looks(image))
    ]
    if len(looks) == 1:  # picked alone, it has no tick box to bring it back
        looks[0] = looks[0]._replace(shown=True)
    return tuple(looks)


class Looks(QObject):
    """Only the changes are kept, so whatever is left alone follows each image's own values."""

    changed = Signal()

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._changes: dict[tuple, dict[str, Any]] = {}

    @classmethod
    def shared_by(cls, widget: QWidget) -> "Looks":
        window = widget.window()
        found = window.findChild(cls, options=Qt.FindChildOption.FindDirectChildrenOnly)
        return found or cls(window)

    def of(self, image: Image) -> "tuple[ChannelLook, ...]":
        return _looks_of(self._changes, image)

    def as_now(self) -> "Callable[[Image], tuple[ChannelLook, ...]]":
        """`of` without later changes and without Qt, for another thread."""
        return functools.partial(_looks_of, copy.deepcopy(self._changes))

    def is_adjusted(self, image: Image) -> bool:
        from kernelscope.render.channels import default_looks

        return self.of(image) != default_looks(image)

    def change(self, image: Image, channels: Iterable[int], **fields: Any) -> None:
        """`fields` are those of a ChannelLook."""
        for channel in channels:
            self._changes.setdefault(_key(image, channel), {}).update(fields)
        self.changed.emit()

    def reset(self, image: Image, channels: Iterable[int]) -> None:
        for channel in channels:
            self._changes.pop(_key(image, channel), None)
        self.changed.emit()
