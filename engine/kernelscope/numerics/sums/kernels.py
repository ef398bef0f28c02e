"""Kernels: what is summed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Number

LOG2_E = math.log2(math.e)
_WIDTH = Number("Width", "", 1e-100, 1e100)
_ANY_REAL = Number("", "", -1e100, 1e100)


# The three forms that the compiled loops evaluate, at t = rate * squared distance.
class Bell(NamedTuple):
    """2^-t."""

    rate: float


class Cusp(NamedTuple):
    """(1 + linear s + quadratic s^2) 2^-s, with s = sqrt(t)."""

    rate: float
    linear: float
    quadratic: float


class Tail(NamedTuple):
    """(1 + t)^(-halves / 2)."""

    rate: float
    halves: int


Form = Bell | Cusp | Tail


@dataclass(frozen=True)
class RadialKernel:
    """1 at distance zero, falling with a slope of at most 1 / width, and convex in distance²."""

    width: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", _WIDTH.checked("The kernel width", self.width))

    def __call__(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The dense matrix of kernel values between the rows of `x` and of `y`."""
        return self._at(cdist(x, y, "sqeuclidean"))

    def _at(self, squared: NDArray) -> NDArray:
        raise NotImplementedError

    @property
    def _form(self) -> Form:
        raise NotImplementedError

    @property
    def _roundings(self) -> float:
        """The error of evaluating the form, in units of the working precision."""
        raise NotImplementedError


@dataclass(frozen=True)
class Gaussian(RadialKernel):
    """exp(-r^2 / (2 width^2)), at distance r."""

    _roundings = 4

    def _at(self, squared: NDArray) -> NDArray:
        return np.exp(squared * (-0.5 / self.width**2))

    @property
    def _form(self) -> Form:
        return Bell(0.5 * LOG2_E / self.width**2)


@dataclass(frozen=True)
class Laplacian(RadialKernel):
    """exp(-r / width)."""

    _roundings = 5

    def _at(self, squared: NDArray) -> NDArray:
        return np.exp(np.sqrt(squared) / -self.width)

    @property
    def _form(self) -> Form:
        return Cusp((LOG2_E / self.width) ** 2, 0.0, 0.0)


@dataclass(frozen=True)
class Matern(RadialKernel):
    """The Matérn kernel of smoothness `nu` 0.5, 1.5 or 2.5, as scikit-learn defines it."""

    nu: float = 1.5
    _roundings = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise InputError("bad-setting", f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}.")

    def _at(self, squared: NDArray) -> NDArray:
        s = np.minimum(np.sqrt(2 * self.nu * squared) / self.width, 1e3)
        return (1 + (self.nu > 1) * s + (self.nu > 2) * s * s / 3) * np.exp(-s)

    @property
    def _form(self) -> Form:
        rate = 2 * self.nu * (LOG2_E / self.width) ** 2
        return Cusp(rate, (self.nu > 1) / LOG2_E, (self.nu > 2) / (3 * LOG2_E**2))


@dataclass(frozen=True)
class StudentT(RadialKernel):
    """(1 + r^2 / (dof width^2))^(-(dof + 1) / 2), for a whole number of degrees of freedom."""

    dof: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dof", Number("", "", 1, 100).checked("dof", self.dof))

    def _at(self, squared: NDArray) -> NDArray:
        return (1 + squared / (self.dof * self.width**2)) ** (-(self.dof + 1) / 2)

    @property
    def _form(self) -> Form:
        return Tail(1 / (self.dof * self.width**2), self.dof + 1)

    @property
    def _roundings(self) -> float:
        return 1.5 * (self.dof + 1) + 1


class DotKernel:
    """A function of the inner product. Only the direct sum serves these."""

    def __call__(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The dense matrix of kernel values between the rows of `x` and of `y`."""
        return self._at(np.asarray(x, float) @ np.asarray(y, float).T)

    def _at(self, products: NDArray) -> NDArray:
        raise NotImplementedError


@dataclass(frozen=True)
class Polynomial(DotKernel):
    """(x·y + offset)^degree."""

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", Number("", "", 1, 100).checked("degree", self.degree))
        _ANY_REAL.checked("offset", self.offset)

    def _at(self, products: NDArray) -> NDArray:
        base = products + self.offset
        power = base.copy()
        for _ in range(self.degree - 1):  # many times faster than pow
            power *= base
        return power


@dataclass(frozen=True)
class Sigmoid(DotKernel):
    """tanh(scale x·y + offset)."""

    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        _ANY_REAL.checked("scale", self.scale)
        _ANY_REAL.checked("offset", self.offset)

    def _at(self, products: NDArray) -> NDArray:
        return np.tanh(self.scale * products + self.offset)


Kernel = RadialKernel | DotKernel
