"""The files that a segmentation can be exported as."""

from typing import NamedTuple


class ExportKind(NamedTuple):
    suffix: str
    title: str
    explanation: str
    needs: str = ""  # classes, strokes or objects; without them it is passed over


EXPORT_KINDS = {
    "labels": ExportKind(".labels.png", "Label image (PNG)", "Each pixel holds its region's id."),
    "overlay": ExportKind(".overlay.png", "Overlay (PNG)", "The image under its regions' colours."),
    "table": ExportKind(
        ".regions.csv", "Table of regions (CSV)", "Area, centre, box and mean of each channel."
    ),
    "masks": ExportKind(".masks", "One mask per region", "A folder of black-and-white PNG files."),
    "tiff": ExportKind(
        ".labels.tif", "Label image (TIFF)", "Plain integers, for readers that expand palettes."
    ),
    "cutout": ExportKind(
        ".cutout.png", "Cut-out (PNG)", "The image, with the first class transparent.", "classes"
    ),
    "objects": ExportKind(
        ".objects.csv", "Table of objects (CSV)", "A row for each connected object.", "objects"
    ),
    "object-labels": ExportKind(
        ".objects.tif", "Object image (TIFF)", "Each pixel holds its object's id.", "objects"
    ),
    "strokes": ExportKind(
        ".strokes.png", "Strokes (PNG)", "For --strokes, or to load again.", "strokes"
    ),
    "classes": ExportKind(
        ".classes.npz", "Painted classes", "With their metric, to apply to other images.", "strokes"
    ),
}
DEFAULT_EXPORTS = ("labels", "overlay")
