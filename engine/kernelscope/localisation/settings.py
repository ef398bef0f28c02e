"""What can be set for training a detector, with the defaults that every front end shares."""

from dataclasses import dataclass

from kernelscope.core.settings import SEED, Choice, Described, Number, check_fields
from kernelscope.numerics.sums.names import METHODS

DEFAULT_THRESHOLD = 0.5
LOWEST_SCORE = 0.2  # weaker boxes are not kept
THRESHOLD = Number("Threshold", "Boxes that score less are left out.", 0.0, 1.0)
FEATURES = Choice(
    "Features",
    "What describes a place. Deep features need far fewer examples, and a downloaded model.",
    {"sift": "SIFT", "deep": "Deep"},
)
ADVANCED: Described = {
    "width": Number(
        "Kernel width",
        "How different two descriptors, of length 1, may be and still count as alike. "
        "On auto, it is chosen on held-out images.",
        0.05,
        10.0,
    ),
    "noise": Number(
        "Noise",
        "How little one point's label is trusted. On auto, it is chosen on held-out images.",
        0.001,
        1000.0,
    ),
    "method": Choice(
        "Method",
        "How the kernel sums are done. Dual trees give the same result, far more slowly.",
        {name: METHODS[name] for name in ("auto", "direct", "dual-tree")},
    ),
    "tolerance": Number("Tolerance", "The residual at which CG stops.", 1e-8, 0.1),
    "most_points": Number(
        "Most points",
        "Past this many feature points, a sample is used. Time grows with their square.",
        500,
        10**6,
    ),
    "seed": SEED,
}


@dataclass(frozen=True)
class TrainSettings:
    features: str = "sift"
    width: float | None = None
    noise: float | None = None
    method: str = "auto"
    tolerance: float = 1e-3
    most_points: int = 100_000
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self, {"features": FEATURES, **ADVANCED})
