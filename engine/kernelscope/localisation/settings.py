"""What can be set for training a detector, and for searching with one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.checks import check_number
from kernelscope.core.setting_kinds import Choice, Number, Records, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, seed_setting, setting
from kernelscope.features.extractors import FOR_POINTS, SIFT
from kernelscope.numerics.sums.names import METHODS

DEFAULT_THRESHOLD = 0.5
LOWEST_SCORE = 0.2  # weaker boxes are not kept

PIXELS = "pixels"
PHOTO = "photo"


class TrainSettings(Settings):
    features: str = setting(
        SIFT.id,
        Choice({name: extractor.title for name, extractor in FOR_POINTS.items()}),
        title="Features",
        help="What describes a place. Deep features need far fewer examples, and a downloaded "
        "model.",
        group=OWN_CONTROL,
    )
    scale: str = setting(
        "auto",
        Choice({"auto": "Auto", PIXELS: "Same in pixels", PHOTO: "Grows with the photo"}),
        title="Object size",
        help="In a larger image, objects either keep their size in pixels, as under a microscope, "
        "or grow with the photo. On auto, those that span much of their image grow with it.",
    )
    turns: bool = setting(
        False,
        Toggle(),
        title="Turned copies",
        help="Also learn from each image at every quarter turn, for things with no upright.",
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
        help="Past this many feature points, a sample is used.",
    )
    seed: int = seed_setting()


class _ThresholdsByClass(Records):
    """Pairs of a class and its threshold, which may also come as a mapping."""

    def checked(self, name: str, value: Any) -> tuple:
        pairs = value.items() if isinstance(value, Mapping) else value
        return tuple(sorted(dict(super().checked(name, pairs)).items()))


def _class_and_threshold(pair: Any) -> tuple[str, float]:
    name, threshold = pair
    return str(name), check_number("threshold", threshold, low=0.0, high=1.0)


class SearchSettings(Settings):
    threshold: float = setting(
        DEFAULT_THRESHOLD,
        Number(0.0, 1.0),
        title="Threshold",
        help="Boxes that score less are left out.",
        group=OWN_CONTROL,
    )
    thresholds: tuple[tuple[str, float], ...] = setting(
        (),
        _ThresholdsByClass("[class, threshold from 0 to 1]", load=_class_and_threshold),
        title="Thresholds by class",
        help="For these classes, in place of the common threshold.",
        group=OWN_CONTROL,
    )

    def threshold_of(self, name: str) -> float:
        return dict(self.thresholds).get(name, self.threshold)

    def kept(
        self, scores: NDArray, classes: NDArray, class_names: Sequence[str]
    ) -> NDArray[np.intp]:
        """The indices of the boxes that reach the threshold of their class."""
        thresholds = np.array([self.threshold_of(name) for name in class_names])
        return np.flatnonzero(scores >= thresholds[classes])
