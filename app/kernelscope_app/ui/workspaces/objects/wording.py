"""What the tab says, in plain words: the count, the model, and the pixel under the pointer."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kernelscope.core.notices import Notice, counted
from kernelscope.data.axes import DEPTH, TIME, UNNAMED
from kernelscope.data.image import Image
from kernelscope.data.objects import KEEP
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.workflows.objects import Trained
from kernelscope_app.state.operations.objects import ObjectsWork, ShownObjects, Teaching, edits_of

_CHANNELS_IN_STATUS = 8
NO_SPACING = "no-spacing"  # the code of that notice
SEPARATOR = "   ·   "


def count_of(count: int, are_nuclei: bool) -> str:
    if are_nuclei:
        return "1 nucleus" if count == 1 else f"{count:,} nuclei"
    return counted(count, "object")


def total_of(counts: Sequence[int], images: int, are_nuclei: bool) -> str:
    """`counts` are those of the images that are done."""
    total = count_of(sum(counts), are_nuclei)
    if images == 1:
        return total
    if len(counts) < images:
        return f"{total} in {len(counts):,} of {images:,} images"
    return f"{total} in {images:,} images"


def part_of_file(work: ObjectsWork) -> str:
    """What of its file a count is for, such as 'frame 3 of 31'. Nothing if it is for all of it."""
    if work.header is None or work.series is None or work.position is None:
        return ""
    series, position = work.series, work.position
    if len(work.header.layout.series) > 1 or UNNAMED in series.page_axes:
        pages = work.header.layout.pages
        return f"{'from ' if work.is_volume else ''}page {work.page} of {pages}"
    parts = []
    if series.size(TIME) > 1:
        parts.append(f"frame {position.time + 1} of {series.size(TIME)}")
    if series.size(DEPTH) > 1 and not work.is_volume:
        parts.append(f"plane {position.depth + 1} of {series.size(DEPTH)}")
    return ", ".join(parts)


def notices_on(work: ObjectsWork) -> list[Notice]:
    """Why the image shows no objects, or not all of its corrections."""
    if work.is_too_large:
        text = (
            f"{work.item.path.name} is too large to hold, so it is only shown here. Export finds "
            "and measures all its objects tile by tile, with these settings and this model. "
            "To try settings or to teach, open a crop of it."
        )
        return [Notice("info", "shown-only", text)]
    if work.header is None or work.header.layout.pages == 1:
        return []
    pages = work.header.layout.volume_pages(work.page) if work.position else ()
    edits = [each for page in pages for each in edits_of(work.marks.marks_on(page))]
    unused = sum(each.has_depth != work.is_volume for each in edits)
    if not unused:
        return []
    kind, step = ("single planes", "tick") if work.is_volume else ("whole objects", "untick")
    text = (
        f"Not applied here: {counted(unused, 'correction')} of {kind}. "
        f"To go back to those, {step} “Each plane on its own”."
    )
    return [Notice("info", "corrections-set-aside", text)]


def on_missing_spacing(measured: ShownObjects) -> Notice:
    """In place of the engine's notice, which names a command's flags."""
    fields = {"Pixel size": measured.pixel_size, "Step in depth": measured.z_step}
    missing = " and ".join(f"“{title}”" for title, value in fields.items() if value is None)
    text = f"Spacing is missing, so voxels count as cubes. For µm³, type {missing}."
    return Notice("warning", NO_SPACING, text)


class ModelWords(NamedTuple):
    source: str
    examples: str
    score: str
    caution: str


def _source(teaching: Teaching, trained: Trained | None) -> str:
    section = teaching.section
    if section.masks:
        return f"The objects of the masks in {Path(section.masks).name}."
    if section.boxes:
        return "Outlines of the boxes that are drawn or found in Locate."
    if section.model:
        return f"Objects, by {section.model.name}."
    if trained is None:
        return "Nuclei, by the built-in network."
    features = EXTRACTORS[trained.model.features].title.lower()
    return f"Objects, as taught by {counted(len(trained.examples), 'image')} ({features} features)."


def _examples(teaching: Teaching) -> str:
    if not teaching.has_examples:
        return "Correct a few objects or check an area, in any image. Then press Train."
    sentences = []
    if teaching.pages:
        edits = sum(len(edits_of(page.marks)) for page in teaching.pages)
        areas = sum(len(page.marks.checked) for page in teaching.pages)
        in_volumes = (page.marks.corrections for page in teaching.pages if page.is_volume)
        areas += sum(each.kind == KEEP for corrections in in_volumes for each in corrections)
        counts = ((edits, "correction"), (areas, "checked area"))
        marks = " and ".join(counted(count, noun) for count, noun in counts if count)
        images = len({page.item for page in teaching.pages})
        sentences.append(f"{marks} in {counted(images, 'image')}.")
    if files := teaching.section.example_files:
        folder = Path(teaching.section.examples).name
        sentences.append(f"{counted(len(files), 'image')} with masks in {folder}.")
    return " ".join(sentences)


def _score(trained: Trained | None) -> str:
    if trained is None:
        return ""
    held_out = trained.model.held_out_
    if held_out is None:
        return "The examples are too few to test it on some that it was not taught."
    return (
        f"Tested on {counted(held_out.objects, 'object')} that it was not taught: "
        f"{held_out.f1:.0%} right (F1), against {held_out.f1_untrained:.0%} untrained."
    )


def model_words(teaching: Teaching, trained: Trained | None, is_stale: bool) -> ModelWords:
    caution = "The model is out of date. It stays in use until you press Train." if is_stale else ""
    return ModelWords(
        source=_source(teaching, trained),
        examples=_examples(teaching),
        score=_score(trained),
        caution=caution,
    )


def _describe_object(object_id: int, measured: ShownObjects | None) -> str:
    name = f"object {object_id}"
    if measured is None:
        return name
    if object_id in measured.left_out:
        return f"{name}: left out by the filters"
    table = measured.table
    row = int(table["object"].searchsorted(object_id))
    if row == len(table) or table["object"].iat[row] != object_id:
        return name
    if "volume_px" in table:
        text = f"{name}: {counted(int(table['volume_px'].iat[row]), 'voxel')}"
        if "volume_um3" in table:
            text += f", {table['volume_um3'].iat[row]:.5g} µm³"
        first, last = table["z0"].iat[row] + 1, table["z1"].iat[row]
        return f"{text}, plane {first}" if first == last else f"{text}, planes {first} to {last}"
    text = f"{name}: {counted(int(table['area_px'].to_numpy()[row]), 'pixel')}"
    return f"{text}, {table['area_um2'].iat[row]:.5g} µm²" if "area_um2" in table else text


def describe_pixel(
    image: Image, x: int, y: int, object_id: int, measured: ShownObjects | None
) -> str:
    if x >= image.width or y >= image.height:  # the viewer has not caught up with a new page
        return ""
    names = image.channel_names[:_CHANNELS_IN_STATUS]
    values = zip(names, image.pixels[y, x].tolist(), strict=False)
    parts = [f"x {x}, y {y}", ", ".join(f"{name} {value:g}" for name, value in values)]
    if object_id:
        parts.append(_describe_object(object_id, measured))
    return SEPARATOR.join(parts)
