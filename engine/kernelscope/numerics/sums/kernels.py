"""The kernels: functions of the distance between two points, or of their inner product."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # it loads `spatial` on first use, which `segment` never makes
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.arrays import LARGEST_VALUE
from kernelscope.core.checks import bad_setting, check_integer, check_number
from kernelscope.numerics.sums.points import as_pair

LOG2_E = math.log2(math.e)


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
        width = check_number("The kernel width", self.width, low=1e-100, high=LARGEST_VALUE)
        object.__setattr__(self, "width", width)

    def __call__(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The dense matrix of kernel values.

        Parameters
        ----------
        x : array_like of shape (m, dimensions)
        y : array_like of shape (n, dimensions)

        Returns
        -------
        ndarray of shape (m, n)
            The kernel between each row of `x` and each row of `y`.
        """
        return self.of_squared_distances(
            scipy.spatial.distance.cdist(*as_pair(x, y), "sqeuclidean")
        )

    def of_squared_distances(self, squared: NDArray) -> NDArray:
        raise NotImplementedError

    @property
    def form(self) -> Form:
        """The kernel as the compiled loops evaluate it."""
        raise NotImplementedError

    @property
    def roundings(self) -> float:
        """The error of evaluating the form, in units of the working precision."""
        raise NotImplementedError


@dataclass(frozen=True)
class Gaussian(RadialKernel):
    """The Gaussian kernel: exp(-r^2 / (2 width^2)) at distance r.

    Parameters
    ----------
    width : float
        The standard deviation, in the units of the points. From 1e-100 to 1e100.

    Examples
    --------
    >>> import kernelscope as ks
    >>> ks.Gaussian(1.0)([[0.0]], [[0.0], [1.0]]).round(3).tolist()
    [[1.0, 0.607]]
    """

    roundings = 4

    def of_squared_distances(self, squared: NDArray) -> NDArray:
        return np.exp(squared * (-0.5 / self.width**2))

    @property
    def form(self) -> Form:
        return Bell(rate=0.5 * LOG2_E / self.width**2)


@dataclass(frozen=True)
class Laplacian(RadialKernel):
    """The Laplacian kernel: exp(-r / width) at Euclidean distance r.

    Parameters
    ----------
    width : float
        The distance at which the kernel is 1 / e. From 1e-100 to 1e100.

    Examples
    --------
    >>> import kernelscope as ks
    >>> ks.Laplacian(1.0)([[0.0]], [[0.0], [1.0]]).round(3).tolist()
    [[1.0, 0.368]]
    """

    roundings = 5

    def of_squared_distances(self, squared: NDArray) -> NDArray:
        return np.exp(np.sqrt(squared) / -self.width)

    @property
    def form(self) -> Form:
        return Cusp(rate=(LOG2_E / self.width) ** 2, linear=0.0, quadratic=0.0)


@dataclass(frozen=True)
class Matern(RadialKernel):
    """The Matérn kernel, as scikit-learn defines it.

    Parameters
    ----------
    width : float
        The length scale, in the units of the points. From 1e-100 to 1e100.
    nu : {0.5, 1.5, 2.5}, default 1.5
        The smoothness. At 0.5 this is the Laplacian kernel.

    Examples
    --------
    >>> import kernelscope as ks
    >>> ks.Matern(1.0, nu=2.5)([[0.0]], [[0.0], [1.0]]).round(3).tolist()
    [[1.0, 0.524]]
    """

    nu: float = 1.5
    roundings = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise bad_setting("nu", "0.5, 1.5 or 2.5", self.nu)

    def of_squared_distances(self, squared: NDArray) -> NDArray:
        # exp(-s) is already zero at the cap, which keeps the polynomial finite.
        s = np.minimum(np.sqrt(2 * self.nu * squared) / self.width, 1e3)
        if self.nu == 0.5:
            return np.exp(-s)
        if self.nu == 1.5:
            return (1 + s) * np.exp(-s)
        return (1 + s + s * s / 3) * np.exp(-s)

    @property
    def form(self) -> Form:
        return Cusp(
            rate=2 * self.nu * (LOG2_E / self.width) ** 2,
            linear=1 / LOG2_E if self.nu >= 1.5 else 0.0,
            quadratic=1 / (3 * LOG2_E**2) if self.nu == 2.5 else 0.0,
        )


@dataclass(frozen=True)
class StudentT(RadialKernel):
    """The Student-t kernel: (1 + r^2 / (dof width^2))^(-(dof + 1) / 2) at distance r.

    Parameters
    ----------
    width : float
        The scale, in the units of the points. From 1e-100 to 1e100.
    dof : int, default 1
        The degrees of freedom, from 1 to 100. Fewer give heavier tails.

    Examples
    --------
    >>> import kernelscope as ks
    >>> ks.StudentT(1.0)([[0.0]], [[0.0], [1.0]]).round(3).tolist()
    [[1.0, 0.5]]
    """

    dof: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dof", check_integer("dof", self.dof, high=100))

    def of_squared_distances(self, squared: NDArray) -> NDArray:
        return (1 + squared / (self.dof * self.width**2)) ** (-(self.dof + 1) / 2)

    @property
    def form(self) -> Form:
        return Tail(rate=1 / (self.dof * self.width**2), halves=self.dof + 1)

    @property
    def roundings(self) -> float:
        return 1.5 * (self.dof + 1) + 1


class DotKernel:
    """A function of the inner product. Only the direct sum serves these."""

    def __call__(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The dense matrix of kernel values.

        Parameters
        ----------
        x : array_like of shape (m, dimensions)
        y : array_like of shape (n, dimensions)

        Returns
        -------
        ndarray of shape (m, n)
            The kernel between each row of `x` and each row of `y`.
        """
        x, y = as_pair(x, y)
        return self.of_inner_products(x @ y.T)

    def of_inner_products(self, products: NDArray) -> NDArray:
        raise NotImplementedError


@dataclass(frozen=True)
class Polynomial(DotKernel):
    """The polynomial kernel: (x·y + offset)^degree.

    Parameters
    ----------
    degree : int, default 2
        From 1 to 100.
    offset : float, default 1.0
        Added to the inner product.

    Examples
    --------
    >>> import kernelscope as ks
    >>> ks.Polynomial(degree=2, offset=1.0)([[1.0, 2.0]], [[3.0, 4.0]]).tolist()
    [[144.0]]
    """

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", check_integer("degree", self.degree, high=100))
        check_number("offset", self.offset, low=-LARGEST_VALUE, high=LARGEST_VALUE)

    def of_inner_products(self, products: NDArray) -> NDArray:
        base = products + self.offset
        power = base.copy()
        for _ in range(self.degree - 1):  # many times faster than pow
            power *= base
        return power


@dataclass(frozen=True)
class Sigmoid(DotKernel):
    """The sigmoid kernel: tanh(scale x·y + offset).

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the inner product.
    offset : float, default 0.0
        Added to the scaled inner product.

    Examples
    --------
    >>> import kernelscope as ks
    >>> ks.Sigmoid(scale=0.5)([[1.0, 0.0]], [[2.0, 0.0], [0.0, 2.0]]).round(3).tolist()
    [[0.762, 0.0]]
    """

    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_number("scale", self.scale, low=-LARGEST_VALUE, high=LARGEST_VALUE)
        check_number("offset", self.offset, low=-LARGEST_VALUE, high=LARGEST_VALUE)

    def of_inner_products(self, products: NDArray) -> NDArray:
        return np.tanh(self.scale * products + self.offset)


Kernel = RadialKernel | DotKernel
