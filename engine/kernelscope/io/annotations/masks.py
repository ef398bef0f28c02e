"""Reading the objects that other tools have outlined."""

from pathlib import Path

from kernelscope.core.notices import Notice
from kernelscope.io.annotations.mask import Mask
from kernelscope.io.annotations.mask_layouts import Pairing, mask_for, pair_masks
from kernelscope.io.annotations.mask_names import is_mask_file
from kernelscope.io.paths import first_bytes

__all__ = ["Mask", "Pairing", "is_mask_file", "mask_for", "pair_masks", "read_mask"]


def read_mask(path: Path, shape: tuple[int, ...], image_name: str = "", page: int = 1) -> Mask:
    """The objects of an image of this shape. `page` picks one of a stack of label images.

    Raises `InputError` if the file is no mask, or was made for an image of another size.
    """
    # These load SciPy and numba, which pairing files does not need.
    from kernelscope.io.annotations import (
        coco,
        coco_outlines,
        geojson,
        imagej_rois,
        label_images,
        polygons,
    )

    start = b"" if path.is_dir() else first_bytes(path)
    size = shape[0], shape[1]
    image_name = image_name or "its image"
    suffix = path.suffix.lower()
    if start.startswith(imagej_rois.STARTS) or suffix in (".zip", ".roi"):
        mask = polygons.to_mask(imagej_rois.read_rois(path), path.name, size, image_name)
    elif suffix in (".geojson", ".json"):
        content = geojson.load_outlines(path)
        if coco.is_coco(content):
            drawing = coco_outlines.coco_drawing(content, path.name, size, image_name)
        else:
            drawing = geojson.geojson_drawing(content, path)
        mask = polygons.to_mask(drawing, path.name, size, image_name)
    else:
        mask = label_images.read_label_image(path, size, image_name, page)
    if not mask.labels.any():
        text = f"{path.name} holds no objects. Check that it is the right mask for {image_name}."
        mask.notices.append(Notice("warning", "empty-mask", text))
    return mask
