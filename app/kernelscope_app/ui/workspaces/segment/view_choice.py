"""How a segmentation is shown. Not part of the document: it changes no result."""

from typing import NamedTuple

from kernelscope.segmentation.settings import DEFAULT_OPACITY

# mode: (its first opacity, explanation)
MODES = {
    "Overlay": (DEFAULT_OPACITY, "A colour for each region, over the image."),
    "Borders": (1.0, "Only the lines between regions."),
    "Mean colours": (1.0, "Each region in its own average colour."),
    "Eigenvectors": (1.0, "The smooth patterns that the solver found, which guide the regions."),
    "Uncertainty": (0.65, "Bright where the classes are in doubt. Paint there next."),
}


class ViewChoice(NamedTuple):
    mode: str
    opacity: float
    eigenvector: int  # from 1; 0 for three of them as one colour picture
    painting: bool = False
    picking: bool = False  # regions are outlined, to be clicked
