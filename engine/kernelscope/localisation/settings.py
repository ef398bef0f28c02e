"""What can be set for training a detector, and for searching with one."""

from kernelscope.core.setting_kinds import Choice, Number
from kernelscope.core.settings import OWN_CONTROL, Settings, seed_setting, setting
from kernelscope.features.extractors import FOR_POINTS, SIFT
from kernelscope.numerics.sums.names import METHODS

DEFAULT_THRESHOLD = 0.5
LOWEST_SCORE = 0.2  # weaker boxes are not kept


class TrainSettings(Settings):
    features: str = setting(
        SIFT.id,
        Choice({name: extractor.title for name, extractor in FOR_POINTS.items()}),
        title="Features",
        help="What describes a place. Deep features need far fewer examples, and a downloaded "
        "model.",
        group=OWN_CONTROL,
    )
    width: float | None = setting(
        None,
        Number(0.05, 10.0),
        title="Kernel width",
        help="How different two descriptors, of length 1, may be and still count as alike. "
        "On auto, it is chosen on held-out images.",
    )
    noise: float | None = setting(
        None,
        Number(0.001, 1000.0),
        title="Noise",
        help="How little one point's label is trusted. On auto, it is chosen on held-out images.",
    )
    method: str = setting(
        "auto",
        Choice({name: METHODS[name] for name in ("auto", "direct", "dual-tree")}),
        title="Method",
        help="How the kernel sums are done. Dual trees give the same result, far more slowly.",
    )
    tolerance: float = setting(
        1e-3, Number(1e-8, 0.1), title="Tolerance", help="The residual at which CG stops."
    )
    most_points: int = setting(
        100_000,
        Number(500, 10**6),
        title="Most points",
        help="Past this many feature points, a sample is used. Time grows with their square.",
    )
    seed: int = seed_setting()


class SearchSettings(Settings):
    threshold: float = setting(
        DEFAULT_THRESHOLD,
        Number(0.0, 1.0),
        title="Threshold",
        help="Boxes that score less are left out.",
        group=OWN_CONTROL,
    )
