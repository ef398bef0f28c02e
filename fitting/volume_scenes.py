"""Generated volumes of nuclei with their labels, at the size that the volume network works at."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kernelscope.segmentation.objects.levels import compressed

DIAMETER = 12.0
Shape = tuple[int, int, int]


def scene(shape: Shape, random: np.random.Generator) -> tuple[NDArray, NDArray[np.int32]]:
    """The network's input, and the labels."""
    is_tissue = random.random() < 0.6
    labels, radii, cover = _nuclei(shape, is_tissue, random)
    light = _stained(labels, radii, is_tissue, random) * cover
    if is_tissue:
        light = _in_tissue(light, cover, random)
    values = _recorded(light, random)
    gain = _spread(0.5, 1.4, random) if random.random() < 0.8 else _spread(0.3, 5, random)
    values -= np.quantile(values, 0.01)
    values *= gain / max(np.quantile(values, 0.998), 0.7)
    values += random.uniform(-0.03, 0.3) * random.random() ** 2
    return compressed(values.astype(np.float32)), labels


def _spread(least: float, most: float, random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def _clouds(shape: tuple[int, ...], width: float, random: np.random.Generator) -> NDArray:
    """Smooth noise with a deviation of 1."""
    noise = ndimage.gaussian_filter(
        random.standard_normal(shape, np.float32), width, mode="wrap", truncate=2.5
    )
    return (noise - noise.mean()) / noise.std()


def _nuclei(shape: Shape, is_tissue: bool, random: np.random.Generator) -> tuple[NDArray, ...]:
    """Labels; the distance from the centre, which is 1 at the outline; and the share covered."""
    radius = DIAMETER / 2 * _spread(0.72, 1.55, random)
    squash = np.ones(3)
    if random.random() < 0.25:  # flat nuclei, or a step in depth that is not known
        squash[0] = _spread(0.35, 1.5, random)
    variety = random.uniform(0.05, 0.25)
    elongation = random.uniform(0.05, 0.28)
    touching = random.uniform(0.1, 0.7)
    extent = np.array(shape) / squash + radius
    filled = 0 if random.random() < 0.04 else _spread(0.08, 0.8, random)
    centres = np.empty((0, 3))
    forms = np.empty((0, 3, 3))  # each takes an offset to the unit sphere
    for _ in range(min(70, round(filled * extent.prod() / (4.2 * radius**3)))):
        axes = radius * np.exp(
            variety * random.normal() + elongation * random.uniform(-1.5, 1.5, 3)
        )
        form = Rotation.from_quat(random.normal(size=4)).as_matrix() / axes[:, None]
        for _ in range(4):
            centre = random.random(3) * extent - radius / 2
            if len(centres) and random.random() < touching:
                other = random.integers(len(centres))
                way = random.normal(size=3)
                reach = 1 / np.linalg.norm(form @ way) + 1 / np.linalg.norm(forms[other] @ way)
                centre = centres[other] + way * reach * random.uniform(0.75, 1.05)
            offsets = centres - centre
            own = np.linalg.norm(offsets @ form.T, axis=1)
            theirs = np.linalg.norm(np.einsum("nij,nj->ni", forms, offsets), axis=1)
            if (1 / own + 1 / theirs < 1 / 0.74).all():
                centres = np.vstack([centres, centre])
                forms = np.concatenate([forms, form[None]])
                break

    labels = np.zeros(shape, np.int32)
    radii = np.full(shape, 9, np.float32)
    for label, (centre, form) in enumerate(zip(centres * squash, forms / squash, strict=True), 1):
        reach = 1.3 * np.linalg.norm(np.linalg.inv(form), axis=1) + 1
        starts = np.clip(centre - reach, 0, shape).astype(int)
        stops = np.clip(centre + reach + 1, 0, shape).astype(int)
        box = tuple(map(slice, starts, stops))
        z, y, x = (np.float32(each - at) for each, at in zip(np.ogrid[box], centre, strict=True))
        distances = np.sqrt(sum((a * z + b * y + c * x) ** 2 for a, b, c in form.tolist()))
        labels[box][distances < radii[box]] = label
        radii[box] = np.minimum(radii[box], distances)
    if is_tissue:
        radii *= 1 + random.uniform(0, 0.09) * _clouds(shape, 2.5, random)
    cover = np.clip((1 - radii) * radius + 0.5, 0, 1)
    return labels * (radii < 1), radii, cover


def _stained(
    labels: NDArray, radii: NDArray, is_tissue: bool, random: np.random.Generator
) -> NDArray:
    dimmest = random.uniform(0.15, 0.7) if is_tissue else min(1, random.uniform(0.3, 1.2))
    brightness = dimmest ** random.random(labels.max() + 1)
    widened = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 3))
    light = brightness[widened].astype(np.float32)
    if random.random() < 0.5:  # brighter in the middle, or at the rim
        fall = random.uniform(-0.8, 0.6)
        light *= (1 - fall * np.minimum(radii, 1) ** 2) / max(1, 1 - fall)
    if is_tissue or random.random() < 0.3:
        texture = _clouds(labels.shape, random.uniform(0.5, 2), random)
        light *= np.exp(random.uniform(0, 0.3) * texture)
    if is_tissue and random.random() < 0.4:  # nucleoli
        spots = np.clip(_clouds(labels.shape, 1.3, random) - 1, 0, 1) * (radii < 0.75)
        light *= 1 + random.uniform(-0.9, 0.6) * spots
    if is_tissue and random.random() < 0.6:  # a seam between neighbours
        light *= 1 - random.uniform(0, 0.5) * (ndimage.maximum_filter(labels, 2) != widened)
    return light


def _in_tissue(light: NDArray, cover: NDArray, random: np.random.Generator) -> NDArray:
    """With cytoplasm, walls, debris and light from out of focus."""
    shape = light.shape
    large = _clouds(shape, random.uniform(3, 6), random)
    mottle = _clouds(shape, random.uniform(0.8, 2), random)
    cytoplasm = np.exp(random.uniform(0, 0.35) * large + random.uniform(0, 0.3) * mottle)
    cytoplasm *= random.uniform(0, 0.4)
    if random.random() < 0.3:  # the tissue ends
        cytoplasm *= np.clip(2 * (large + 1), 0, 1)
    light = light + cytoplasm * (1 - random.uniform(0, 0.3) * cover)
    if random.random() < 0.2:
        wall = np.exp(-np.square((large - random.uniform(-1.5, 1.5)) / 0.15))
        light += _spread(0.1, 1.5, random) * wall * (1 - cover)
    if random.random() < 0.3:
        light += random.uniform(0, 1) * np.clip(mottle - 2.3, 0, 1)
    return light + random.uniform(0, 0.8) * ndimage.gaussian_filter(
        light, (4, 2.5, 2.5), truncate=2
    )


def _recorded(light: NDArray, random: np.random.Generator) -> NDArray:
    """Blurred, unevenly lit, taken in planes with noise, and brought back to cubic voxels."""
    depth = len(light)
    blur = _spread(0.25, 1.0, random)
    is_widefield = random.random() < 0.12
    depth_blur = random.uniform(2, 3.5) if is_widefield else blur * random.uniform(1, 2.2)
    light = ndimage.gaussian_filter(light, (depth_blur, blur, blur))
    ramps = [np.linspace(-1, 1, side, dtype=np.float32) for side in light.shape]
    light *= np.exp(sum(random.normal(0, 0.12) * ramp for ramp in np.ix_(*ramps)))
    light += random.random() * sum(random.normal(0, 0.06) * ramp for ramp in np.ix_(*ramps))
    step = _spread(1, 5, random) if random.random() < 0.45 else 1
    planes = max(2, round(depth / step))
    light = _along_depth(light, planes)
    noise = random.standard_normal(light.shape, np.float32)
    if random.random() < 0.5:
        width = random.uniform(0.3, 0.8)
        noise = ndimage.gaussian_filter(noise, (width / step, width, width))
        noise /= noise.std() * (1 + width)  # so that its slow part is no stronger
    shot = random.random()
    deviation = _spread(0.015, 0.55, random) * np.sqrt(1 - shot + shot * np.maximum(light, 0))
    return _along_depth(light + deviation * noise, depth)


def _along_depth(values: NDArray, planes: int) -> NDArray:
    places = np.clip((np.arange(planes) + 0.5) * len(values) / planes - 0.5, 0, len(values) - 1)
    above = places.astype(int)
    below = np.minimum(above + 1, len(values) - 1)
    share = (places - above).astype(np.float32)[:, None, None]
    return (1 - share) * values[above] + share * values[below]
