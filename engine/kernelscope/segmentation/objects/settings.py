"""What can be set for finding objects, for learning them, and by correcting them."""

from kernelscope.core.setting_kinds import Choice, NameOrNumber, Number, Records, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, seed_setting, setting
from kernelscope.data.objects import Area, Correction, area_from_json
from kernelscope.features.extractors import COLOUR, FOR_REGIONS

LEAST_DIAMETER = 3.0
MOST_DIAMETER = 2000.0


class FindingSettings(Settings):
    diameter: float | None = setting(
        None,
        Number(LEAST_DIAMETER, MOST_DIAMETER),
        title="Diameter",
        help="Of a typical object, in pixels. Unless it is given, it is estimated for each image.",
        group=OWN_CONTROL,
    )
    channel: int | str | None = setting(
        None,
        NameOrNumber(),
        title="Nuclei in",
        help="The channel that shows the nuclei, by name or by number from 1. Unless it is given, "
        "it is the one that looks most like nuclei. All channels are measured.",
        group=OWN_CONTROL,
    )
    background: str = setting(
        "auto",
        Choice({"auto": "Automatic", "dark": "Dark", "light": "Light"}),
        title="Background",
        help="Dark in fluorescence, and light in stained sections.",
    )
    threshold: float = setting(
        0.5,
        Number(0.05, 0.95),
        title="Threshold",
        help="How sure the model must be that a pixel is inside. Lower finds more and larger "
        "objects.",
    )
    flat: bool = setting(
        False,
        Toggle(),
        title="Each plane on its own",
        help="In a stack with depth, find flat objects in each plane and not whole ones.",
    )


class LearningSettings(Settings):
    features: str = setting(
        COLOUR.id,
        Choice({name: extractor.title for name, extractor in FOR_REGIONS.items()}),
        title="Features",
        help="What the examples are learned from. Deep features do better on an unfamiliar look, "
        "are slower, and need a downloaded model.",
        group=OWN_CONTROL,
    )
    seed: int = seed_setting()


class CorrectionSettings(Settings):
    """These belong to one page of one image."""

    corrections: tuple[Correction, ...] = setting(
        (),
        Records("corrections", load=Correction.from_json, dump=Correction.to_json),
        title="Corrections",
        help="Objects that were deleted, joined, split, drawn or added, in order.",
        group=OWN_CONTROL,
    )
    checked: tuple[Area, ...] = setting(
        (),
        Records("[x0, y0, x1, y1]", load=area_from_json),
        title="Checked areas",
        help="Where every object is right, so that the model may learn from all of it.",
        group=OWN_CONTROL,
    )
