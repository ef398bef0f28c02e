"""The layers that show objects. This imports OpenCV, so import it where it is used.

    viewer.show_image(picture.pyramid, layers_for(labels, selected=ids, hovered=id))

Layers only refer to their arrays, and the viewer samples what is in view. So call this again
after any change, also one made to `labels` in place: its cost does not grow with the image.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.render.colouring import hex_colour
from kernelscope.render.outlines import GROWN_COLOUR, OBJECT_COLOUR, SPOT_COLOUR
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.viewer.pixel_layers import WHITE, LitObjects, ObjectFills, ObjectOutlines
from kernelscope_app.ui.viewer.shape_layers import Rectangles, Rings

if TYPE_CHECKING:
    from kernelscope.data.objects import Area

_SELECTED_COLOUR = (0, 235, 255)
_CHECKED_COLOUR = "#2fe0a0"
_SUGGESTED_COLOUR = "#ff9d3c"


def layers_for(
    labels: NDArray | None,
    *,
    grown: NDArray | None = None,
    spots: NDArray | None = None,
    selected: Collection[int] | NDArray = (),
    hovered: int | None = None,
    checked: Sequence["Area"] = (),
    suggested: Sequence["Area"] = (),
    outlines: bool = True,
    fill: float = 0.0,
    classes: Layer | None = None,
) -> list[Layer]:
    """`fill` is an opacity."""
    layers: list[Layer] = []
    if labels is not None:
        if fill > 0:
            layers.append(ObjectFills(labels, opacity=fill))
        if outlines:
            if grown is not None:
                layers.append(ObjectOutlines(grown, GROWN_COLOUR, faint=True))
            layers.append(ObjectOutlines(labels, OBJECT_COLOUR))
        if classes:
            layers.append(classes)
        if len(selected):
            ids = selected if isinstance(selected, np.ndarray) else np.array(list(selected))
            layers.append(LitObjects(labels, ids, _SELECTED_COLOUR, opacity=0.3))
        if hovered:
            colour = _SELECTED_COLOUR if hovered in selected else WHITE
            layers.append(LitObjects(labels, np.array([hovered]), colour, opacity=0.15))
    if spots is not None and outlines:
        layers.append(Rings(spots, hex_colour(SPOT_COLOUR)))
    layers.append(Rectangles(_corners(checked), _CHECKED_COLOUR, "Checked"))
    layers.append(Rectangles(_corners(suggested), _SUGGESTED_COLOUR, "Check here", dashed=True))
    return layers


def _corners(areas: Sequence["Area"]) -> list[tuple[int, int, int, int]]:
    return [(area.x0, area.y0, area.x1, area.y1) for area in areas]
