"""What can be set for a segmentation: one class for each of its steps."""

import re
from typing import Any

from kernelscope.core.checks import check_integer
from kernelscope.core.setting_kinds import Choice, NameOrNumber, Number, Records, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, seed_setting, setting
from kernelscope.features.extractors import COLOUR, EXTRACTORS, FOR_REGIONS
from kernelscope.numerics.sums.names import METHODS, samples_setting

MAX_REGIONS = 5000
MAX_CLASSES = 255
DEFAULT_OPACITY = 0.45
DEFAULT_MIN_SIZE = 10

# Groups of the side panel.
SOLVER = "solver"
PAINTING = "painting"
REUSING = "reusing"
COUNTING = "counting"
CUTTING_OUT = "cutting out"


class RegionSettings(Settings):
    """These decide the merge tree, so a change means a new solve."""

    features: str = setting(
        COLOUR.id,
        Choice({name: extractor.title for name, extractor in FOR_REGIONS.items()}),
        title="Features",
        help="Colour is instant. Deep features know objects and textures, and need a downloaded "
        "model.",
        group=OWN_CONTROL,
    )
    graph: str = setting(
        "regions",
        Choice({"regions": "Superpixels", "pixels": "Pixels"}),
        title="Graph",
        help="Superpixels are quick. With pixels, every pixel is a node, with its colour and "
        "position.",
        group=SOLVER,
    )
    method: str = setting(
        "auto", Choice(METHODS), title="Method", help="How the kernel sums are done.", group=SOLVER
    )
    superpixels: int = setting(
        1400,
        Number(50, 2 * MAX_REGIONS),
        title="Superpixels",
        help="How many small patches the regions are built from. More keep finer detail, slowly.",
    )
    colour_width: float = setting(
        15.0,
        Number(1.0, 200.0),
        title="Colour width",
        help="How different two colours may be and still count as alike; black to white is 100.",
    )
    space_width: float = setting(
        0.15,
        Number(0.01, 10.0),
        title="Space width",
        help="How far apart two places may be and still count as near, as a share of the diagonal.",
    )
    eigenvectors: int = setting(
        16,
        Number(2, 64),
        title="Eigenvectors",
        help="How many eigenvectors describe the image's large shapes.",
    )
    tolerance: float = setting(
        1e-4,
        Number(1e-10, 1e-2),
        title="Tolerance",
        help="The error allowed in kernel sums and eigenvectors. Smaller is slower.",
    )
    samples: int = samples_setting()
    seed: int = seed_setting()


def _join(item: Any) -> tuple[int, ...]:
    x0, y0, x1, y1 = item
    return tuple(check_integer("joins", number, low=0) for number in (x0, y0, x1, y1))


class CutSettings(Settings):
    """Where the merge tree is read. A change needs no solve."""

    regions: int | None = setting(
        None,
        Number(1, MAX_REGIONS),
        title="Regions",
        help="How many regions to show.",
        group=OWN_CONTROL,
    )
    joins: tuple[tuple[int, ...], ...] = setting(
        (),
        Records("[x, y, x, y]", load=_join),
        title="Merges",
        help="Pairs of pixels whose regions are one.",
        group=OWN_CONTROL,
    )


def _style(item: Any) -> tuple[int, str, str]:
    class_id, name, colour = item
    if not 0 < int(class_id) < 2**16 or not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise ValueError("not a class's id and colour")
    return int(class_id), str(name), colour


class ClassSettings(Settings):
    """How strokes become a class for every pixel."""

    classify: str = setting(
        "auto",
        Choice({"auto": "Automatic", "superpixels": "Superpixels", "pixels": "Pixels"}),
        title="Classify",
        help="Superpixels suit things in photos. Pixels, at full size, suit many small objects.",
        group=PAINTING,
    )
    metric: str = setting(
        "auto",
        Choice({"auto": "Learned, with deep features", "plain": "Plain", "learned": "Learned"}),
        title="Metric",
        help="A learned metric stresses the features that tell the painted classes apart.",
        group=OWN_CONTROL,
    )
    match_brightness: bool = setting(
        True,
        Toggle(),
        title="Match brightness",
        help="Bring an image to the brightness of the one that the classes were painted on. "
        "Turn it off where brightness itself tells the classes apart, from image to image.",
        group=REUSING,
    )
    styles: tuple[tuple[int, str, str], ...] = setting(
        (),
        Records("[id, name, '#rrggbb']", load=_style),
        title="Classes",
        help="The name and colour of each painted class.",
        group=OWN_CONTROL,
    )

    def learns_metric(self, features: str) -> bool:
        """With colour alone, a learned metric was measured to add nothing."""
        if self.metric == "auto":
            return EXTRACTORS[features].is_learned
        return self.metric == "learned"


class ObjectSettings(Settings):
    """Which class is split into objects."""

    objects: int | str | None = setting(
        None,
        NameOrNumber(),
        title="Objects",
        help="Split this class into connected objects, and measure each.",
        group=OWN_CONTROL,
    )
    min_size: int = setting(
        DEFAULT_MIN_SIZE,
        Number(1, 10**9),
        title="Least size",
        help="Objects of fewer pixels are left out.",
        group=COUNTING,
    )
    split_touching: bool = setting(
        False,
        Toggle(),
        title="Split touching",
        help="Part objects that touch, where the neck between them is narrowest.",
        group=COUNTING,
    )


class MatteSettings(Settings):
    """How the classes' hard border becomes a soft edge."""

    matte_width: int | None = setting(
        None,
        Number(1, 100),
        title="Edge width",
        help="How far a soft cut-out's edge may reach on each side of the border, in pixels. "
        "Widen it for hair or blur, and narrow it where the background shows through.",
        group=CUTTING_OUT,
    )
    crop_matte: bool = setting(
        False,
        Toggle(),
        title="Crop to the cut-out",
        help="Leave out the clear rows and columns around a soft cut-out.",
        group=CUTTING_OUT,
    )
