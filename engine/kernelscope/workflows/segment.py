"""A segmentation as the window and the command both ask for it."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.core.notices import InputError
from kernelscope.core.settings import Number
from kernelscope.io.settings_file import read_settings
from kernelscope.segmentation.classes.model import ClassStyle, PaintedClasses
from kernelscope.segmentation.settings import DEFAULT_MIN_SIZE, MIN_SIZE, SegmentSettings

if TYPE_CHECKING:
    from kernelscope.io.exports.segmentation import Exportable

_PAGE = Number("Page", "Which page of a stack to read.", 1, 10**9)
_WHOLE = Number("", "", 0, 10**9)
_OWN = ("page", "channels", "joins", "styles", "objects", "min_size")
NAMES = (*_OWN, *(item.name for item in fields(SegmentSettings)))


@dataclass(frozen=True)
class SegmentRequest:
    page: int = 1
    channels: tuple[int | str, ...] | None = None
    settings: SegmentSettings = field(default_factory=SegmentSettings)
    joins: tuple[tuple[int, ...], ...] = ()  # x, y, x, y of two pixels whose regions are merged
    styles: tuple[tuple[int, str, str], ...] = ()  # id, name and colour of painted classes
    objects: int | str | None = None  # the class to split into objects
    min_size: int = DEFAULT_MIN_SIZE

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """From the flat names of a settings file or a document; the rest keep their defaults."""
        channels, objects = values.get("channels"), values.get("objects")
        if not isinstance(channels, list | tuple | None):
            raise InputError("bad-setting", f"channels must be a list, not {channels!r}.")
        if not isinstance(objects, int | str | None):
            raise InputError(
                "bad-setting", f"objects must be a class's name or id, not {objects!r}."
            )
        return cls(
            int(_PAGE.checked("page", values.get("page", 1))),
            None if channels is None else tuple(channels),
            SegmentSettings(**{k: v for k, v in values.items() if k in NAMES[len(_OWN) :]}),
            *_joins_and_styles(values),
            objects,
            int(MIN_SIZE.checked("min_size", values.get("min_size", DEFAULT_MIN_SIZE))),
        )

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_values(read_settings(path, "segment", NAMES))

    def values(self) -> dict[str, Any]:
        own = {name: _as_lists(getattr(self, name)) for name in _OWN}
        return own | asdict(self.settings)

    @property
    def reading(self) -> tuple:
        return self.page, self.channels

    @property
    def class_styles(self) -> dict[int, ClassStyle]:
        return {class_id: ClassStyle(name, colour) for class_id, name, colour in self.styles}

    @property
    def recipe(self) -> "SegmentRequest":
        """What decides the merge tree: the same for every cut of it, and every painting on it."""
        later = {name: getattr(SegmentSettings, name) for name in ("regions", "classify", "metric")}
        settings = replace(self.settings, superpixels=self.settings.superpixels_needed, **later)
        return SegmentRequest(self.page, self.channels, settings)

    def read(self, path: Path, classes: PaintedClasses | None = None) -> "ks.Image":
        image = ks.read_image(path, self.page, self.channels)
        return classes.fitted_to(image, self.settings.features) if classes else image

    def segment(self, image: "ks.Image") -> "ks.Segmentation":
        return ks.segment(image, **asdict(self.settings))

    def finish(
        self,
        image: "ks.Image",
        automatic: "ks.Segmentation",
        strokes: NDArray | None = None,
        classes: PaintedClasses | None = None,
    ) -> "Exportable":
        """Cut the tree, or spread the classes. Quick, beside `segment`."""
        from kernelscope.io.exports.segmentation import Exportable
        from kernelscope.segmentation.pipeline import with_classes

        if strokes is None and classes is None:
            count = min(self.settings.regions or automatic.tree.suggested, automatic.max_regions)
            result = replace(automatic, regions=count, joins=self.joins)
        else:
            result = with_classes(
                image, automatic, strokes, classes, self.settings, self.class_styles
            )
        objects = None if self.objects is None else result.objects(self.objects, self.min_size)
        return Exportable(image, result, strokes, objects)


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value


def _joins_and_styles(values: Mapping[str, Any]) -> tuple[tuple, tuple]:
    try:
        joins = tuple(
            tuple(int(_WHOLE.checked("joins", number)) for number in (a, b, c, d))
            for a, b, c, d in values.get("joins", ())
        )
        styles = tuple((int(i), str(name), colour) for i, name, colour in values.get("styles", ()))
        if all(
            0 < i < 2**16 and re.fullmatch("#[0-9a-fA-F]{6}", colour) for i, _, colour in styles
        ):
            return joins, styles
    except (TypeError, ValueError):
        pass
    text = "joins must list [x, y, x, y], and styles must list [id, name, '#rrggbb']."
    raise InputError("bad-setting", text)


def page_stem(stem: str, page: int) -> str:
    return f"{stem}.page-{page}"
