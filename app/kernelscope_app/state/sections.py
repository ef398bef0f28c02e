"""The sections of the document: an operation's spec, and what only the window adds to it."""

from pathlib import Path

from kernelscope.core.setting_kinds import Choice, File, Number, Records, Text, Toggle
from kernelscope.core.settings import MAIN, OWN_CONTROL, Settings, setting
from kernelscope.data.strokes import Stroke, load_stroke
from kernelscope.embedding.settings import EmbedSettings
from kernelscope.lab.settings import LabSettings
from kernelscope.numerics.sums.names import METHODS
from kernelscope.segmentation.settings import SOLVER
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.learn import LearnSpec
from kernelscope.workflows.locate import Annotation, LocateSpec
from kernelscope.workflows.segment import SegmentSpec
from kernelscope_app.state.document import Section


class SegmentSection(Settings):
    spec: SegmentSpec = SegmentSpec()
    strokes: tuple[Stroke, ...] = setting(
        (),
        Records("strokes", load=load_stroke, dump=lambda stroke: stroke.to_json()),
        title="Strokes",
        help="Painted in order.",
        group=OWN_CONTROL,
    )
    classes: Path | None = setting(
        None, File(), title="Saved classes", help="Painted on another image.", group=OWN_CONTROL
    )
    compare: str = setting(
        "",
        Choice({"": "Nothing", **METHODS}),
        title="Beside it",
        help="Also segment by this method, and show both with their times and agreement.",
        group=SOLVER,
    )


class Marks(Settings):
    annotation: Annotation = Annotation()
    empty: bool = setting(
        False,
        Toggle(),
        title="Holds no object",
        help="Learn from this image what the object is not.",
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
    def annotated(self) -> bool:
        return bool(self.annotation.boxes) or self.empty


class LocateSection(Settings):
    spec: LocateSpec = LocateSpec()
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


SEGMENT = Section("Segment", SegmentSection())
MARKS = Section("Boxes", Marks())
LOCATE = Section("Locate", LocateSection())
TABLE = Section("Learn", TableSection())
EMBED = Section("Embed", EmbedSection())
LAB = Section("Lab", LabSettings())
LINK = Section("Link", LinkSection())

SECTIONS: dict[str, Section] = {
    section.id: section for section in (SEGMENT, MARKS, LOCATE, TABLE, EMBED, LAB, LINK)
}
