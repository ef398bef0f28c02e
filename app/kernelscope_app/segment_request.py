"""A segmentation as the window and the command both ask for it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import kernelscope as ks
from kernelscope.files.settings_file import read_settings
from kernelscope.notices import InputError
from kernelscope.segmentation.settings import SegmentSettings
from kernelscope.settings import Number

_PAGE = Number("Page", "Which page of a stack to read.", 1, 10**9)
NAMES = ("page", "channels", *(item.name for item in fields(SegmentSettings)))


@dataclass(frozen=True)
class SegmentRequest:
    page: int = 1
    channels: tuple[int | str, ...] | None = None
    settings: SegmentSettings = field(default_factory=SegmentSettings)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """From the flat names of a settings file or a document; the rest keep their defaults."""
        rest = dict(values)
        page, channels = int(_PAGE.checked("page", rest.pop("page", 1))), rest.pop("channels", None)
        if not isinstance(channels, list | tuple | None):
            raise InputError("bad-setting", f"channels must be a list, not {channels!r}.")
        return cls(page, None if channels is None else tuple(channels), SegmentSettings(**rest))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_values(read_settings(path, "segment", NAMES))

    def values(self) -> dict[str, Any]:
        channels = None if self.channels is None else list(self.channels)
        return {"page": self.page, "channels": channels, **asdict(self.settings)}

    @property
    def reading(self) -> tuple:
        return self.page, self.channels

    @property
    def recipe(self) -> Self:
        """What decides the merge tree: the same for every count that is only a cut of it."""
        settings = replace(
            self.settings, regions=None, superpixels=self.settings.superpixels_needed
        )
        return replace(self, settings=settings)

    def read(self, path: Path) -> "ks.Image":
        return ks.read_image(path, self.page, self.channels)

    def segment(self, image: "ks.Image") -> "ks.Segmentation":
        return ks.segment(image, **asdict(self.settings))


def page_stem(stem: str, page: int) -> str:
    return f"{stem}.page-{page}"
