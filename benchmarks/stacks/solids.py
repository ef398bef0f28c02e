"""Volumes and surfaces of ellipsoids against their formulas, beside scikit-image's marching cubes.

At each spacing, 30 ellipsoids with radii of 4 to 8 µm are turned and placed at random. Each figure
is the mean signed error, and in brackets the largest.
"""

import numpy as np
from common import row
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from scipy.special import elliprg
from skimage.measure import marching_cubes, mesh_surface_area

import kernelscope as ks

SPACINGS = ((0.5, 0.5, 0.5), (1.0, 0.4, 0.4), (1.5, 0.3, 0.3), (2.0, 0.5, 0.5))
ELLIPSOIDS = 30


def ellipsoid(radii: NDArray, spacing: tuple[float, ...], rng: np.random.Generator) -> NDArray:
    reach = radii.max() + 2 * max(spacing)
    axes = [np.arange(-reach, reach, step) + rng.uniform(0, step) for step in spacing]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    turned = points @ Rotation.random(None, rng).as_matrix()
    return np.asarray(np.square(turned / radii).sum(axis=-1) <= 1, np.int32)


def errors(spacing: tuple[float, ...], rng: np.random.Generator) -> list[float]:
    radii = rng.uniform(4, 8, size=3)
    labels = ellipsoid(radii, spacing, rng)
    volume = 4 / 3 * np.pi * radii.prod()
    surface = 3 * volume * elliprg(*radii**-2)
    (ours,) = ks.measure(labels, spacing=spacing).itertuples()
    mesh = mesh_surface_area(*marching_cubes(labels, level=0.5, spacing=spacing)[:2])
    return [ours.volume_um3 / volume - 1, ours.surface_um2 / surface - 1, mesh / surface - 1]


def main() -> None:
    rng = np.random.default_rng(0)
    for spacing in SPACINGS:
        found = np.array([errors(spacing, rng) for _ in range(ELLIPSOIDS)]).T
        volume, surface, mesh = (f"{each.mean():+.1%} ({np.abs(each).max():.1%})" for each in found)
        what = f"Ellipsoids at {' × '.join(map(str, spacing))} µm"
        row(what, f"volume {volume}; surface {surface}; by marching cubes {mesh}")


if __name__ == "__main__":
    main()
