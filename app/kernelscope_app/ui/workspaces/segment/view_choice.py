"""How a segmentation is shown and worked on. Not part of the document: it changes no result."""

import enum
from typing import NamedTuple

from kernelscope.segmentation.settings import DEFAULT_OPACITY


class _ModeFacts(NamedTuple):
    title: str
    first_opacity: float
    help: str


class Mode(enum.Enum):
    OVERLAY = _ModeFacts("Overlay", DEFAULT_OPACITY, "A colour for each region, over the image.")
    BORDERS = _ModeFacts("Borders", 1.0, "Only the lines between regions.")
    MEAN_COLOURS = _ModeFacts("Mean colours", 1.0, "Each region in its own average colour.")
    EIGENVECTORS = _ModeFacts(
        "Eigenvectors", 1.0, "The smooth patterns that the solver found, which guide the regions."
    )
    UNCERTAINTY = _ModeFacts(
        "Uncertainty", 0.65, "Bright where the classes are in doubt. Paint there next."
    )
    CUT_OUT = _ModeFacts(
        "Cut-out", 1.0, "The image without the first class, with a soft edge, on a chequerboard."
    )


class _ToolFacts(NamedTuple):
    title: str
    key: str
    help: str


class ToolKind(enum.Enum):
    MOVE = _ToolFacts("Move", "V", "Drag to pan. With any other tool, Ctrl+drag pans.")
    BRUSH = _ToolFacts(
        "Brush", "B", "Paint a stroke of the chosen class. Two classes are enough to segment."
    )
    ERASER = _ToolFacts("Eraser", "E", "Rub out strokes.")
    FILL = _ToolFacts("Fill", "F", "Click a region to give it the chosen class.")
    MERGE = _ToolFacts("Merge", "M", "Click two regions to make them one.")

    @property
    def draws_lines(self) -> bool:
        return self in (ToolKind.BRUSH, ToolKind.ERASER)

    @property
    def edits_strokes(self) -> bool:
        return self.draws_lines or self is ToolKind.FILL

    @property
    def picks_regions(self) -> bool:
        return self in (ToolKind.FILL, ToolKind.MERGE)


class ViewChoice(NamedTuple):
    mode: Mode
    opacity: float
    eigenvector: int  # from 1; 0 for three of them as one colour picture
