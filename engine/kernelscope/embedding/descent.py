"""Gradient descent with momentum and a gain for each coordinate. It can be stopped and resumed."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import compiled, serial_blas
from kernelscope.embedding.objectives import Slope

_REPORT_EVERY = 25
_LONGEST_STEP = 5.0


class Descent:
    """`early` is the number of first steps with exaggerated attraction, and the exaggeration."""

    def __init__(
        self,
        objective: Callable[..., Slope],
        start: NDArray,
        rate: float,
        momentum: float,
        early: tuple[int, float] = (0, 1.0),
    ) -> None:
        self.objective, self.points, self.iteration = objective, np.array(start, order="C"), 0
        self._rate, self._momentum, self._early = rate, momentum, early
        self._velocity, self._gains = np.zeros_like(self.points), np.ones_like(self.points)

    def run(self, until: int, scale: float = 1.0) -> Iterator[NDArray]:
        """Yields the layout, which the next step overwrites. `scale` divides what is reported."""
        while self.iteration < until:
            exaggeration = self._early[1] if self.iteration < self._early[0] else 1.0
            reported = self.iteration % _REPORT_EVERY == 0 or self.iteration == until - 1
            with serial_blas():
                slope = self.objective(self.points, exaggeration, reported)
            gradient = np.ascontiguousarray(slope.gradient, np.float64)
            _step(
                self.points,
                self._velocity,
                self._gains,
                gradient,
                self._rate / exaggeration,
                self._momentum,
            )
            self.iteration += 1
            yield self.points
            progress.advance(self.iteration / until, "Iterations")
            if reported:
                progress.describe(f"{len(self.points):,} rows; {slope.method}")
                size = float(np.sqrt(np.square(gradient).sum()))
                progress.report(
                    self.iteration,
                    {"KL divergence": slope.divergence / scale, "gradient size": size / scale},
                )


@compiled
def _step(
    points: NDArray,
    velocity: NDArray,
    gains: NDArray,
    gradient: NDArray,
    rate: float,
    momentum: float,
) -> None:
    for i in range(len(points)):
        length = 0.0
        for k in range(points.shape[1]):
            steady = velocity[i, k] * gradient[i, k] < 0
            gains[i, k] = gains[i, k] + 0.2 if steady else gains[i, k] * 0.8 + 0.01
            velocity[i, k] = momentum * velocity[i, k] - rate * gains[i, k] * gradient[i, k]
            length += velocity[i, k] ** 2
        shrink = min(1.0, _LONGEST_STEP / (np.sqrt(length) + 1e-300))
        for k in range(points.shape[1]):
            velocity[i, k] *= shrink
            points[i, k] += velocity[i, k]
