"""OME-XML: an image's calibration, and the other files that it is spread over."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import tifffile
from defusedxml import ElementTree

from kernelscope.io.images.addresses import check_reference
from kernelscope.io.images.calibration import Calibration, Step

COMPANION_SUFFIX = ".ome"


@dataclass(frozen=True)
class FileSet:
    """What an OME-TIFF's metadata says. Of any other TIFF, nothing."""

    xml: str | None = None
    images: tuple[Element, ...] = ()
    partners: tuple[Path, ...] = ()  # the other files, present or not
    companion: Path | None = None  # the partner that holds the metadata

    @property
    def missing(self) -> list[Path]:
        return [partner for partner in self.partners if not partner.is_file()]


def file_set(path: Path) -> FileSet:
    xml = _xml_of(path)
    root = _parsed(xml)
    if root is None:
        return FileSet()
    own_id = root.get("UUID")
    companion = None
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        companion = _beside(path, pointer.get("MetadataFile", path.name))
        xml = _xml_of(companion) if companion.is_file() else None
        root = _parsed(xml)
        if root is None:
            return FileSet(partners=(companion,), companion=companion)
    # A file that was renamed still knows itself by its id.
    files = (each for each in root.iterfind(".//{*}TiffData/{*}UUID") if each.text != own_id)
    names = dict.fromkeys(each.get("FileName", path.name) for each in files)
    partners = [*([companion] if companion else []), *(_beside(path, name) for name in names)]
    images = root.findall("{*}Image")
    return FileSet(
        xml=xml,
        images=tuple(each for each in images if each.find(".//{*}TiffData") is not None),
        partners=tuple(each for each in dict.fromkeys(partners) if each != path),
        companion=companion,
    )


def _beside(path: Path, name: str) -> Path:
    check_reference(path.name, name)
    return path.parent / name


def _xml_of(path: Path) -> str | None:
    if path.suffix.lower() == COMPANION_SUFFIX:
        return path.read_text(encoding="utf-8-sig")
    with tifffile.TiffFile(path) as tiff:
        return tiff.ome_metadata


def _parsed(xml: str | None) -> Element | None:
    try:
        return ElementTree.fromstring(xml) if xml else None
    except ParseError:
        return None  # tifffile reports it, and reads the plain pages


def ome_calibration(image: Element) -> Calibration:
    pixels = image.findall("{*}Pixels")[0]

    def step(name: str, default_unit: str) -> Step | None:
        size = pixels.get(name)
        return None if size is None else Step(float(size), pixels.get(f"{name}Unit", default_unit))

    return Calibration(
        names=[channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")],
        x=step("PhysicalSizeX", "µm"),
        y=step("PhysicalSizeY", "µm"),
        z=step("PhysicalSizeZ", "µm"),
        time=step("TimeIncrement", "s") or _step_between_stamps(pixels),
        title=image.get("Name", ""),
    )


def _step_between_stamps(pixels: Element) -> Step | None:
    """The mean interval, where only each plane's time is given."""
    stamped = pixels.iterfind("{*}Plane[@DeltaT][@TheZ='0'][@TheC='0']")
    planes = {int(plane.attrib["TheT"]): plane for plane in stamped}
    if len(planes) < 2:
        return None
    first, last = min(planes), max(planes)
    duration = float(planes[last].attrib["DeltaT"]) - float(planes[first].attrib["DeltaT"])
    return Step(duration / (last - first), planes[first].get("DeltaTUnit", "s"))
