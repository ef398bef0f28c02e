"""What can be set for an exported figure."""

from kernelscope.core.setting_kinds import Number, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, setting

FORMATS = {".png": "PNG", ".svg": "SVG", ".pdf": "PDF"}
_MILLIMETRES = Number(40.0, 600.0)


class FigureSettings(Settings):
    """Only exports take these, so they outdate no result."""

    figure_width: float = setting(
        160.0,
        _MILLIMETRES,
        title="Width, mm",
        help="Of a figure, in mm. A journal's column is about 85, and its page 180.",
        group=OWN_CONTROL,
    )
    figure_height: float = setting(
        110.0, _MILLIMETRES, title="Height, mm", help="Of a figure, in mm.", group=OWN_CONTROL
    )
    dpi: int = setting(
        300,
        Number(50, 1200),
        title="Dots per inch",
        help="Of a PNG figure, and of pictures and crowds of dots in SVG or PDF.",
        group=OWN_CONTROL,
    )
    thumbnails: bool = setting(
        False,
        Toggle(),
        title="Thumbnails",
        help="Draw the rows' pictures on the plot of a map, as many as fit.",
        group=OWN_CONTROL,
    )
