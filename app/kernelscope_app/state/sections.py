"""The sections of the document: an operation's spec, and what only the window adds to it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.setting_kinds import Choice, File, Number, Records, Text, Toggle
from kernelscope.core.settings import MAIN, OWN_CONTROL, Settings, setting
from kernelscope.data.boxes import Box
from kernelscope.data.strokes import Stroke, load_stroke
from kernelscope.embedding.settings import EmbedSettings
from kernelscope.lab.settings import LabSettings
from kernelscope.numerics.sums.names import METHODS
from kernelscope.segmentation.objects.settings import CorrectionSettings
from kernelscope.segmentation.settings import SOLVER, CutSettings
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.learn import LearnSpec
from kernelscope.workflows.locate import Annotation, LocateSpec
from kernelscope.workflows.objects import ObjectsSpec
from kernelscope.workflows.segment import SegmentSpec
from kernelscope_app.state.document import Section
from kernelscope_app.state.labels import LABELS

_STROKES = Records("strokes", load=load_stroke, dump=lambda stroke: stroke.to_json())
_JOINS = CutSettings.declared()["joins"].kind
_BOXES = Annotation.declared()["boxes"].kind


def _records_of(kind: type[Settings], name: str) -> Records:
    def load(data: Settings | Mapping[str, Any]) -> Settings:
        return data if isinstance(data, Settings) else kind().with_values(data)

    return Records(name, load=load, dump=kind.changed_values)


class PaintedPage(Settings):
    """What was painted and merged on one page."""

    page: int = setting(1, Number(1, 10**9), title="Page", help="From 1.", group=OWN_CONTROL)
    strokes: tuple[Stroke, ...] = setting(
        (), _STROKES, title="Strokes", help="Painted in order.", group=OWN_CONTROL
    )
    joins: tuple[tuple[int, ...], ...] = setting(
        (), _JOINS, title="Merges", help="Of regions, by hand.", group=OWN_CONTROL
    )


class SegmentSection(Settings):
    """The document keeps strokes and merges in `pages`, and the page and channels in `READING`.

    `on` puts those of one page into `strokes` and `spec`, as the command has them.
    """

    spec: SegmentSpec = SegmentSpec()
    strokes: tuple[Stroke, ...] = setting(
        (), _STROKES, title="Strokes", help="Painted in order.", group=OWN_CONTROL
    )
    pages: tuple[PaintedPage, ...] = setting(
        (),
        _records_of(PaintedPage, "painted pages"),
        title="Painted pages",
        help="Those with strokes or merges, in the order in which they got their first.",
        group=OWN_CONTROL,
    )
    classes: Path | None = setting(
        None, File(), title="Saved classes", help="Painted on another image.", group=OWN_CONTROL
    )
    pool: int | None = setting(
        None,
        Number(1, 10**9),
        title="Shared classes",
        help="The id of the image whose classes this one shares, and teaches with its strokes.",
        group=OWN_CONTROL,
    )
    compare: str = setting(
        "",
        Choice({"": "Nothing", **METHODS}),
        title="Beside it",
        help="Also segment by this method, and show both with their times and agreement.",
        group=SOLVER,
    )

    @property
    def painted_pages(self) -> list[int]:
        return [each.page for each in self.pages if each.strokes]

    def _marks_on(self, page: int) -> PaintedPage:
        return next((each for each in self.pages if each.page == page), PaintedPage(page=page))

    def on(self, reading: ImageReading) -> "SegmentSection":
        marks = self._marks_on(reading.page)
        spec = replace(self.spec, reading=reading, cut=replace(self.spec.cut, joins=marks.joins))
        return replace(self, spec=spec, strokes=marks.strokes)

    def pages_with(self, page: int, values: Mapping[str, Any]) -> tuple[PaintedPage, ...]:
        """`pages`, with other `strokes` or `joins` on one."""
        pages = {each.page: each for each in self.pages}
        pages[page] = self._marks_on(page).with_values(values)
        return tuple(each for each in pages.values() if each.strokes or each.joins)


def _load_pair(pair: Any) -> tuple[str, str]:
    image, mask = pair
    return str(image), str(mask)


class ObjectsSection(Settings):
    """What holds for all images. Folders are text, since a project keeps no copy of them."""

    spec: ObjectsSpec = ObjectsSpec()  # its corrections are in each image's `ObjectMarks`
    examples: str = setting(
        "", Text(), title="Examples", help="A folder of images with masks.", group=OWN_CONTROL
    )
    example_files: tuple[tuple[str, str], ...] = setting(
        (),
        Records("[image, mask]", load=_load_pair),
        title="Example files",
        help="The images and masks of that folder, when it was last looked at.",
        group=OWN_CONTROL,
    )
    # Each of these four overrules the next, and all overrule a trained model.
    masks: str = setting(
        "", Text(), title="Masks", help="A folder of another tool's objects.", group=OWN_CONTROL
    )
    boxes: bool = setting(
        False, Toggle(), title="Boxes", help="Outline Locate's boxes.", group=OWN_CONTROL
    )
    model: Path | None = setting(
        None, File(), title="Saved model", help="In place of a trained one.", group=OWN_CONTROL
    )
    built_in: bool = setting(
        False,
        Toggle(),
        title="Built-in network",
        help="In place of a trained model.",
        group=OWN_CONTROL,
    )


class CorrectedPage(NamedTuple):
    page: int
    marks: CorrectionSettings

    def to_json(self) -> dict[str, Any]:
        return {"page": self.page, **self.marks.changed_values()}

    @staticmethod
    def from_json(data: "Mapping[str, Any] | CorrectedPage") -> "CorrectedPage":
        if isinstance(data, CorrectedPage):
            return data
        values = {name: value for name, value in data.items() if name != "page"}
        return CorrectedPage(int(data["page"]), CorrectionSettings(**values))


class ObjectMarks(Settings):
    """What belongs to one image."""

    reading: ImageReading = ImageReading()  # only Objects' channels: page and axes are in `READING`
    pages: tuple[CorrectedPage, ...] = setting(
        (),
        Records("corrected pages", load=CorrectedPage.from_json, dump=CorrectedPage.to_json),
        title="Corrected pages",
        help="The corrections and checked areas of each page that has some.",
        group=OWN_CONTROL,
    )

    def marks_on(self, page: int) -> CorrectionSettings:
        return dict(self.pages).get(page) or CorrectionSettings()

    def pages_with(self, page: int, marks: CorrectionSettings) -> tuple[CorrectedPage, ...]:
        """`pages`, with these marks in place of those of one page."""
        pages = dict(self.pages) | {page: marks}
        return tuple(
            CorrectedPage(page, marks)
            for page, marks in sorted(pages.items())
            if marks.corrections or marks.checked
        )


class Marks(Settings):
    """Locate's marks on one page, which the annotation's reading names."""

    annotation: Annotation = Annotation()
    empty: bool = setting(
        False,
        Toggle(),
        title="Holds no object",
        help="Learn from this image what the object is not.",
        group=OWN_CONTROL,
    )
    rejected: tuple[Box, ...] = setting(
        (), _BOXES, title="Rejected", help="Found boxes that are wrong.", group=OWN_CONTROL
    )
    unreviewed: tuple[Box, ...] = setting(
        (),
        _BOXES,
        title="Unreviewed",
        help="What else the detector saw at the last edit, which is not taught as background.",
        group=OWN_CONTROL,
    )

    @property
    def page(self) -> int:
        return self.annotation.reading.page

    @property
    def holds_nothing(self) -> bool:
        return self.empty and not self.annotation.boxes

    @property
    def annotated(self) -> bool:
        return bool(self.annotation.boxes or self.annotation.complete) or self.empty

    @property
    def teaches(self) -> bool:
        return self.annotated or bool(self.rejected)


class ImageMarks(Settings):
    """Locate's marks in one file. Its pages are too alike to both teach and test."""

    pages: tuple[Marks, ...] = setting(
        (),
        _records_of(Marks, "marked pages"),
        title="Marked pages",
        help="The boxes and verdicts of each page that has some.",
        group=OWN_CONTROL,
    )
    test: bool = setting(
        False,
        Toggle(),
        title="Keep for testing",
        help="Never train on this image; measure the detector on it.",
        group=OWN_CONTROL,
    )

    @property
    def annotated(self) -> list[Marks]:
        return [marks for marks in self.pages if marks.annotated]

    def on(self, page: int) -> Marks:
        marked = next((marks for marks in self.pages if marks.page == page), None)
        return marked or Marks(Annotation(reading=ImageReading(page=page)))

    def pages_with(self, marks: Marks) -> tuple[Marks, ...]:
        """`pages`, with these marks in place of those of their page."""
        pages = {each.page: each for each in (*self.pages, marks)}
        return tuple(each for _, each in sorted(pages.items()) if each.teaches)


class LocateSection(Settings):
    spec: LocateSpec = LocateSpec()  # without a `label`, the window finds all classes
    classes: tuple[str, ...] = setting(
        (),
        Records("names", load=str, dump=str),
        title="Classes",
        help="Those that come first in the list, even while they have no box.",
        group=OWN_CONTROL,
    )
    detector: Path | None = setting(
        None, File(), title="Saved detector", help="In place of a trained one.", group=OWN_CONTROL
    )


class TableSection(Settings):
    """Learn and Embed share it, so that a table is read and scaled one way."""

    spec: LearnSpec = LearnSpec()
    metric: Path | None = setting(
        None, File(), title="Saved metric", help="In place of a learned one.", group=OWN_CONTROL
    )
    metric_of_classes: bool = setting(
        False,
        Toggle(),
        title="Metric of the classes",
        help="For the examples of painted classes: theirs, in place of a learned one.",
        group=OWN_CONTROL,
    )


class EmbedSection(Settings):
    mapping: EmbedSettings = EmbedSettings()
    distance: str = setting(
        "euclidean",
        Choice({"euclidean": "Euclidean", "learned": "Learned", "both": "Both, side by side"}),
        title="Distance",
        help="Learned is the metric that the Learn workspace gives this table, or a dropped one.",
        group=MAIN,
    )
    colour: str | None = setting(
        None,
        Text(),
        title="Colour by",
        help="A column's name; the label unless one is given, and nothing if it is empty.",
        group=OWN_CONTROL,
    )


class LinkSection(Settings):
    """Only in projects of version 1, which kept a table of an image's parts as a file."""

    image: int = setting(
        0, Number(0, 10**9), title="Image", help="The id of its item.", group=OWN_CONTROL
    )
    reading: ImageReading = ImageReading()
    parts: Path | None = setting(
        None, File(), title="Parts", help="A label image of the rows.", group=OWN_CONTROL
    )


READING = Section("Reading", ImageReading())
SEGMENT = Section("Segment", SegmentSection())
OBJECTS = Section("Objects", ObjectsSection())
CORRECTIONS = Section("Corrections", ObjectMarks())
MARKS = Section("Boxes", ImageMarks())
LOCATE = Section("Locate", LocateSection())
TABLE = Section("Learn", TableSection())
EMBED = Section("Embed", EmbedSection())
LAB = Section("Lab", LabSettings())
LINK = Section("Link", LinkSection())

SECTIONS: dict[str, Section] = {
    section.id: section
    for section in (
        *(READING, SEGMENT, OBJECTS, CORRECTIONS, MARKS, LOCATE),
        *(TABLE, EMBED, LABELS, LAB, LINK),
    )
}
