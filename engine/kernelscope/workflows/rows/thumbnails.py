"""Reading the pictures of a table's rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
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
    from kernelscope.io.images.opening import open_image
    from kernelscope.render.pyramid import Pyramid

    return Pyramid(open_image(plane.source, plane.axes).read(plane.page))


def thumbnails_in(
    pyramid: "Pyramid | None",
    origins: Origins,
    rows: Sequence[int],
    *,
    side: int,
    common_field: float,
    looks: "Sequence[ChannelLook]" = (),
) -> Iterator[NDArray[np.uint8]]:
    """For rows of one plane. `pyramid` is None if it cannot be read, and `looks` are the user's."""
    from kernelscope.render import thumbnails as drawing
    from kernelscope.render.channels import default_looks

    if pyramid and origins.boxes is not None and tuple(looks) in ((), default_looks(pyramid.image)):
        looks = drawing.brightened(pyramid.image)
    for row in rows:
        if pyramid is None:
            yield drawing.placeholder(side)
        elif area := origins.area(row):
            field = drawing.field_of(area, common_field)
            mask = origins.mask(row)
            yield drawing.part_thumbnail(pyramid, area, mask, field=field, side=side, looks=looks)
        else:
            yield drawing.whole_thumbnail(pyramid, side, looks)


def thumbnails(origins: Origins, rows: Sequence[int], side: int) -> list[NDArray[np.uint8]]:
    """RGB, at most `side` × `side`. Each plane is read once; an unreadable one is crossed out."""
    from kernelscope.render.thumbnails import common_field

    field = common_field(origins)
    rows_by_plane = defaultdict(list)
    for row in map(int, rows):
        rows_by_plane[origins.plane(row)].append(row)
    made: dict[int, NDArray[np.uint8]] = {}
    for plane, its_rows in rows_by_plane.items():
        progress.checkpoint()
        try:
            pyramid = read_plane(plane)
        except (InputError, OSError):
            pyramid = None
        pictures = thumbnails_in(pyramid, origins, its_rows, side=side, common_field=field)
        made.update(zip(its_rows, pictures, strict=True))
    return [made[int(row)] for row in rows]
