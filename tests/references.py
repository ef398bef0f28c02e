"""Dense twins of the kernels, written from their formulas alone."""

import numpy as np

import kernelscope as ks


def distances(x, y):
    return np.sqrt(((x[:, None] - y) ** 2).sum(2))


def gaussian(x, y, width):
    return np.exp(-(distances(x, y) ** 2) / (2 * width**2))


def _matern52(s):
    return (1 + 5**0.5 * s + 5 * s**2 / 3) * np.exp(-(5**0.5) * s)


# name: (kernel of a width, its value at distance / width)
RADIAL = {
    "gaussian": (ks.Gaussian, lambda s: np.exp(-(s**2) / 2)),
    "laplacian": (ks.Laplacian, lambda s: np.exp(-s)),
    "matern 3/2": (ks.Matern, lambda s: (1 + 3**0.5 * s) * np.exp(-(3**0.5) * s)),
    "matern 5/2": (lambda width: ks.Matern(width, 2.5), _matern52),
    "cauchy": (ks.StudentT, lambda s: 1 / (1 + s**2)),
    "student 4": (lambda width: ks.StudentT(width, 4), lambda s: (1 + s**2 / 4) ** -2.5),
}


def with_spectrum(values, seed=0):
    basis = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values),) * 2))[0]
    return basis * values @ basis.T
