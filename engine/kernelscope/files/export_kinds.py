"""The files that a segmentation can be exported as."""

from typing import NamedTuple


class ExportKind(NamedTuple):
    suffix: str
    title: str
    explanation: str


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
}
DEFAULT_EXPORTS = ("labels", "overlay")
