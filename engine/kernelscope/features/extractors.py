"""The kinds of features. A new kind is one more class, and an entry in `EXTRACTORS`.

The window imports this at its start, so OpenCV, numba and the model load inside the methods.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.features import dinov2_weights


class FeaturePoints(NamedTuple):
    places: NDArray[np.float64]  # (n, 2): x, y, where the top left pixel spans 0 to 1
    descriptors: NDArray[np.float32]  # (n, dimensions), of unit length
    mirrored: NDArray[np.bool_]  # (n,): described as the mirror image would show it

    def only(self, kept: NDArray) -> "FeaturePoints":
        return FeaturePoints._make(array[kept] for array in self)


class Extractor:
    """One way to describe the places in an image."""

    id: str  # stored in settings and saved files, so it never changes
    title: str
    version: int  # raised whenever the same pixels would give other values
    dimensions: int  # of a vector from `dense` or `points`; 0 if it gives neither
    needs_model = False
    is_learned = False  # whether `dense` gives a grid
    for_regions = False  # whether Segment can use it
    for_points = False  # whether Locate can use it

    def require(self) -> None:
        """Raise `InputError` if the model behind these features is missing or damaged."""

    def dense(self, image: Image) -> NDArray[np.float32] | None:
        """Learned features on a grid over the image, (rows, columns, dimensions), if it has any."""
        return None

    def points(self, rgb: NDArray[np.uint8], object_size: float) -> FeaturePoints:
        """Feature points for finding objects whose side is about `object_size` pixels."""
        raise NotImplementedError(f"{self.title} features have no feature points.")


class _Colour(Extractor):
    """Only the colour and texture that every graph of superpixels has."""

    id = "colour"
    title = "Colour"
    version = 1
    dimensions = 0
    for_regions = True


class _Sift(Extractor):
    id = "sift"
    title = "SIFT"
    version = 1
    dimensions = 128
    for_points = True

    def points(self, rgb: NDArray[np.uint8], object_size: float) -> FeaturePoints:
        from kernelscope.features.sift import sift_points

        return FeaturePoints(*sift_points(rgb, object_size))


class _Deep(Extractor):
    """The patch tokens of DINOv2-small."""

    id = "deep"
    title = "Deep"
    version = dinov2_weights.FEATURES_VERSION
    dimensions = dinov2_weights.DIMENSIONS
    needs_model = True
    is_learned = True
    for_regions = True
    for_points = True

    def require(self) -> None:
        dinov2_weights.checked(dinov2_weights.find_weights())

    def dense(self, image: Image) -> NDArray[np.float32]:
        from kernelscope.features.dinov2 import patch_features
        from kernelscope.features.levels import to_rgb

        return patch_features(to_rgb(image))

    def points(self, rgb: NDArray[np.uint8], object_size: float) -> FeaturePoints:
        from kernelscope.features.dinov2 import patch_points

        places, descriptors = patch_points(rgb, object_size)
        return FeaturePoints(places, descriptors, mirrored=np.zeros(len(places), bool))


COLOUR = _Colour()
SIFT = _Sift()
DEEP = _Deep()

EXTRACTORS: dict[str, Extractor] = {each.id: each for each in (COLOUR, SIFT, DEEP)}
FOR_REGIONS = {each.id: each for each in EXTRACTORS.values() if each.for_regions}
FOR_POINTS = {each.id: each for each in EXTRACTORS.values() if each.for_points}
