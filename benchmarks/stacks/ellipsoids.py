"""Generated volumes of noisy ellipsoids, with their labels."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation


def ellipsoids(
    seed: int,
    *,
    diameter: float,
    z_step: float,
    noise: float,
    blur: float = 1.0,
    planes: int | None = None,
    count: int = 30,
) -> tuple[NDArray[np.uint16], NDArray[np.int32]]:
    """A third are in touching pairs. Lengths are in pixels; `noise` is a share of the contrast."""
    random = np.random.default_rng(seed)
    shape = (planes or round(4 * diameter / z_step), round(7 * diameter), round(7 * diameter))
    spacing = np.array([z_step, 1, 1])
    extent = spacing * shape
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) * np.float32(spacing)
    border = np.minimum(diameter / 2, extent / 2.5)
    labels = np.zeros(shape, np.int32)
    nearest = np.ones(shape, np.float32)
    placed: list[tuple[NDArray, NDArray]] = []
    for _ in range(100 * count):
        axes = diameter / 2 * random.uniform(0.75, 1.25, 3)
        form = Rotation.from_quat(random.normal(size=4)).as_matrix() / axes[:, None]
        centre = random.uniform(border, extent - border)
        others = placed
        if len(placed) < count / 3 and len(placed) % 2:
            *others, (partner, partner_form) = placed
            way = random.normal(size=3) * (extent - 2 * border)
            reach = 1 / np.linalg.norm(form @ way) + 1 / np.linalg.norm(partner_form @ way)
            centre = partner + 0.9 * reach * way
        is_apart = all(np.linalg.norm(centre - other) > 1.25 * diameter for other, _ in others)
        if not is_apart or (centre < border / 2).any() or (centre > extent - border / 2).any():
            continue
        placed.append((centre, form))
        starts = np.maximum((centre - diameter) / spacing, 0).astype(int)
        box = tuple(map(slice, starts, ((centre + diameter) / spacing + 1).astype(int)))
        radii = np.linalg.norm((places[box] - centre) @ form.T, axis=-1)
        labels[box][radii < nearest[box]] = len(placed)
        nearest[box] = np.minimum(nearest[box], radii)
        if len(placed) == count:
            break
    brightness = np.append(0, random.uniform(0.7, 1.3, count))
    light = ndimage.gaussian_filter(brightness[labels], blur * np.array([2, 1, 1]) / spacing)
    light += random.normal(0, noise, shape)
    return np.clip(1000 + 200 * light, 0, None).astype(np.uint16), labels
