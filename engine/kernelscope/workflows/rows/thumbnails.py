"""Reading the pictures of a table's rows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError
from kernelscope.data.tables.origins import Origins, Plane

if TYPE_CHECKING:
    from kernelscope.render.channels import ChannelLook
    from kernelscope.render.pyramid import Pyramid


def read_plane(plane: Plane) -> "Pyramid":
    from kernelscope.io.images.reading import read_image
    from kernelscope.render.pyramid import Pyramid

    return Pyramid(read_image(plane.source, page=plane.page))


def thumbnail(
    pyramid: "Pyramid | None",
    origins: Origins,
    row: int,
    *,
    side: int,
    common_field: float,
    looks: "Sequence[ChannelLook]" = (),
) -> NDArray[np.uint8]:
    """`pyramid` is of the row's plane, or None if that cannot be read."""
    from kernelscope.render import thumbnails as drawing

    if pyramid is None:
        return drawing.placeholder(side)
    area = origins.area(row)
    if area is None:
        return drawing.whole_thumbnail(pyramid, side, looks)
    field = drawing.field_of(area, common_field)
    mask = origins.mask(row)
    return drawing.part_thumbnail(pyramid, area, mask, field=field, side=side, looks=looks)


def thumbnails(origins: Origins, rows: Sequence[int], side: int) -> list[NDArray[np.uint8]]:
    """RGB, at most `side` × `side`. Each plane is read once; an unreadable one is crossed out."""
    from kernelscope.render.thumbnails import common_field

    field = common_field(origins)
    rows_by_plane = defaultdict(list)
    for row in map(int, rows):
        rows_by_plane[origins.plane(row)].append(row)
    made = {}
    for plane, its_rows in rows_by_plane.items():
        progress.checkpoint()
        try:
            pyramid = read_plane(plane)
        except (InputError, OSError):
            pyramid = None
        for row in its_rows:
            made[row] = thumbnail(pyramid, origins, row, side=side, common_field=field)
    return [made[int(row)] for row in rows]
