"""The outlines that a COCO file has for one image."""

from pathlib import PureWindowsPath
from typing import Any

from kernelscope.core import progress
from kernelscope.core.notices import InputError, counted
from kernelscope.io.annotations.box_entries import MALFORMED, stated_size
from kernelscope.io.annotations.coco import id_of, rings_of
from kernelscope.io.annotations.mask_names import folded
from kernelscope.io.annotations.polygons import Drawing, Outline


def coco_drawing(
    content: dict[str, Any], name: str, size: tuple[int, int], image_name: str
) -> Drawing:
    try:
        image = _image_record(content["images"], name, image_name)
        image_id = id_of(image["id"])
        items = [item for item in content["annotations"] if id_of(item["image_id"]) == image_id]
    except InputError:
        raise
    except MALFORMED as error:
        text = f"The images and annotations in {name} are not as COCO lists them. Export it again."
        raise InputError("bad-mask", text) from error
    stated = stated_size(image.get("width"), image.get("height"))
    if stated and stated != size[::-1]:
        text = (
            f"{name} is about an image of {stated[0]:g} × {stated[1]:g} pixels, but {image_name} "
            f"is {size[1]} × {size[0]}. Export outlines that were drawn on this image."
        )
        raise InputError("wrong-size", text)
    if items and not any(item.get("segmentation") for item in items):
        text = f"{name} holds boxes, but no outlines. Name it as a file of boxes."
        raise InputError("bad-mask", text)
    drawing = Drawing()
    for place, item in enumerate(items, 1):
        progress.checkpoint()
        try:
            rings = rings_of(item["segmentation"])
            drawing.objects.append(Outline.of(str(item.get("object", "")), rings))
        except MALFORMED:
            drawing.damaged.append(f"number {place}")
    return drawing


def _image_record(images: list[dict[str, Any]], name: str, image_name: str) -> dict[str, Any]:
    if len(images) == 1:
        return images[0]
    wanted = folded(PureWindowsPath(image_name).name)
    named = [each for each in images if folded(PureWindowsPath(each["file_name"]).name) == wanted]
    if len(named) != 1:
        text = (
            f"{name} lists {counted(len(named), 'image')} named {image_name}. "
            "Export this image's outlines to a file of their own."
        )
        raise InputError("bad-mask", text)
    return named[0]
