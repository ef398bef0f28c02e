"""The peer for finding nuclei: a blur, Otsu's threshold, and a watershed on the distance."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_fill_holes, distance_transform_edt, gaussian_filter, label, maximum
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

LEAST_PIXELS = 10
LEAST_VOXELS = 30
MOST_FOREGROUND = 0.6  # if more of an image is bright, that is its background


def in_plane(image: NDArray) -> NDArray:
    """Labels of a grey image, or of the dark nuclei in a colour one."""
    is_colour = image.ndim == 3
    grey = image[..., :3].mean(axis=2) if is_colour else image.astype(float)
    blurred = gaussian_filter(grey, sigma=1)
    bright = blurred > threshold_otsu(blurred)
    are_dark = is_colour or bright.mean() > MOST_FOREGROUND
    mask = binary_fill_holes(~bright if are_dark else bright)
    blobs, count = label(mask)
    if not count:
        return blobs
    depth = distance_transform_edt(mask)
    radius = int(np.median(maximum(depth, blobs, index=np.arange(1, count + 1))))
    seeds = peak_local_max(
        gaussian_filter(depth, sigma=1),
        min_distance=max(radius, 2),
        labels=blobs,
        exclude_border=False,
    )
    return _flood(mask, depth, seeds, least_size=LEAST_PIXELS)


def in_volume(volume: NDArray, diameter: float, z_step: float) -> NDArray:
    """Labels of bright nuclei in (Z, Y, X). Both lengths are in pixels of a plane."""
    spacing = np.array([z_step, 1.0, 1.0])
    blurred = gaussian_filter(volume.astype(np.float32), sigma=diameter / 12 / spacing)
    mask = binary_fill_holes(blurred > threshold_otsu(blurred))
    depth = gaussian_filter(distance_transform_edt(mask, sampling=spacing), sigma=1)
    reach = (0.3 * diameter / spacing).astype(int)
    blobs, _ = label(mask)
    seeds = peak_local_max(
        depth, footprint=np.ones(2 * reach + 1), labels=blobs, exclude_border=False
    )
    return _flood(mask, depth, seeds, least_size=LEAST_VOXELS)


def _flood(mask: NDArray, depth: NDArray, seeds: NDArray, least_size: int) -> NDArray:
    markers = np.zeros(mask.shape, int)
    for number, seed in enumerate(seeds, start=1):
        markers[tuple(seed)] = number
    labels = watershed(-depth, markers, mask=mask)
    is_small = np.bincount(labels.ravel()) < least_size
    labels[is_small[labels]] = 0
    return labels
