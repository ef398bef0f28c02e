"""Corrections on their way through a batch or a settings file, each tied to its own image."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.notices import Notice
from kernelscope.io.images.opening import content_digest
from kernelscope.segmentation.objects.settings import CorrectionSettings


@dataclass(frozen=True)
class CorrectedImage:
    """The corrections of one page of one file. Those of a volume have its top page."""

    path: Path  # absolute
    content: str | None  # the file's digest, as it was when it was corrected
    corrections: CorrectionSettings
    page: int = 1

    def to_json(self) -> dict[str, Any]:
        place = {"image": str(self.path), "content": self.content, "page": self.page}
        return place | self.corrections.changed_values()

    @classmethod
    def from_json(cls, data: "Mapping[str, Any] | CorrectedImage") -> "CorrectedImage":
        if isinstance(data, CorrectedImage):
            return data
        values = {name: data[name] for name in CorrectionSettings.declared() if name in data}
        return cls(
            path=Path(data["image"]),
            content=data["content"],
            corrections=CorrectionSettings(**values),
            page=int(data["page"]),
        )


class Assigned(NamedTuple):
    by_input: dict[Path, list[CorrectedImage]]
    unused: list[CorrectedImage]  # their images are not among the inputs


def assign(corrected: Iterable[CorrectedImage], inputs: Sequence[Path]) -> Assigned:
    """Each goes to the input at its path.

    Folders get moved and copied. So if that is no input, it goes to the only one with the same
    name and the same content.
    """
    by_place = {realpath(path): path for path in inputs}
    assigned = Assigned(by_input={}, unused=[])
    for each in corrected:
        path = by_place.get(realpath(each.path)) or _moved(each, inputs)
        if path:
            assigned.by_input.setdefault(path, []).append(each)
        else:
            assigned.unused.append(each)
    return assigned


def _moved(corrected: CorrectedImage, inputs: Sequence[Path]) -> Path | None:
    namesakes = (path for path in inputs if path.name == corrected.path.name)
    same = [path for path in namesakes if content_digest(path) == corrected.content]
    return same[0] if len(same) == 1 else None


def fitting(
    corrected: Sequence[CorrectedImage], path: Path, page: int
) -> tuple[CorrectionSettings, list[Notice]]:
    """Of those assigned to a file, the ones made on this page as it is now; or why none are."""
    if not corrected:
        return CorrectionSettings(), []
    content = content_digest(path)
    unchanged = [each for each in corrected if each.content == content]
    for each in unchanged:
        if each.page == page:
            return each.corrections, []
    if unchanged:
        made_on = unchanged[0].page
        text = (
            f"The corrections of {path.name} were made on page {made_on}, so they were not "
            f"applied to page {page}."
        )
    else:
        text = (
            f"{path.name} has changed since it was corrected, so its corrections were not "
            "applied. Put the earlier file back, or correct this one in the window."
        )
    return CorrectionSettings(), [Notice("warning", "corrections-do-not-fit", text)]
