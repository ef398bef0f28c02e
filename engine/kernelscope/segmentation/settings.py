"""What can be set for a segmentation, with the defaults that every front end shares."""

from dataclasses import dataclass

from kernelscope.core.settings import SEED, Choice, Described, Number, check_fields
from kernelscope.numerics.sums.names import METHODS, SAMPLES

MAX_REGIONS = 5000
MAX_CLASSES = 255
DEFAULT_OPACITY = 0.45

REGIONS = Number("Regions", "How many regions to show.", 1, MAX_REGIONS)
FEATURES = Choice(
    "Features",
    "Colour is instant. Deep features know objects and textures, and need a downloaded model.",
    {"colour": "Colour", "deep": "Deep"},
)
PAINTING: Described = {
    "classify": Choice(
        "Classify",
        "Superpixels suit things in photos. Pixels, at full size, suit many small objects.",
        {"auto": "Automatic", "superpixels": "Superpixels", "pixels": "Pixels"},
    ),
    "metric": Choice(
        "Metric",
        "A learned metric stresses the features that tell the painted classes apart.",
        {"auto": "Learned, with deep features", "plain": "Plain", "learned": "Learned"},
    ),
}
MIN_SIZE = Number("Least size", "Objects of fewer pixels are left out.", 1, 10**9)
DEFAULT_MIN_SIZE = 10
SOLVER: Described = {
    "graph": Choice(
        "Graph",
        "Superpixels are quick. With pixels, every pixel is a node, with its colour and position.",
        {"regions": "Superpixels", "pixels": "Pixels"},
    ),
    "method": Choice("Method", "How the kernel sums are done.", METHODS),
}
ADVANCED: Described = {
    "superpixels": Number(
        "Superpixels",
        "How many small patches the regions are built from. More keep finer detail, slowly.",
        50,
        2 * MAX_REGIONS,
    ),
    "colour_width": Number(
        "Colour width",
        "How different two colours may be and still count as alike; black to white is 100.",
        1.0,
        200.0,
    ),
    "space_width": Number(
        "Space width",
        "How far apart two places may be and still count as near, as a share of the diagonal.",
        0.01,
        10.0,
    ),
    "eigenvectors": Number(
        "Eigenvectors", "How many eigenvectors describe the image's large shapes.", 2, 64
    ),
    "tolerance": Number(
        "Tolerance",
        "The error allowed in kernel sums and eigenvectors. Smaller is slower.",
        1e-10,
        1e-2,
    ),
    "samples": SAMPLES,
    "seed": SEED,
}
DESCRIBED: Described = {"regions": REGIONS, "features": FEATURES, **PAINTING, **SOLVER, **ADVANCED}


@dataclass(frozen=True)
class SegmentSettings:
    regions: int | None = None  # None: chosen from the image
    graph: str = "regions"
    method: str = "auto"
    superpixels: int = 1400
    colour_width: float = 15.0  # in CIE Lab units
    space_width: float = 0.15  # in image diagonals
    eigenvectors: int = 16
    tolerance: float = 1e-4
    samples: int = 1000
    seed: int = 0
    features: str = "colour"
    classify: str = "auto"
    metric: str = "auto"

    def __post_init__(self) -> None:
        check_fields(self, DESCRIBED)

    @property
    def superpixels_needed(self) -> int:
        """More than were set, where the region count would leave nothing to merge."""
        regions = self.regions or 0
        return self.superpixels if 2 * regions <= self.superpixels else 2 * regions

    @property
    def learns_metric(self) -> bool:
        """With colour alone, it was measured to add nothing."""
        return self.metric == "learned" or (self.metric, self.features) == ("auto", "deep")
