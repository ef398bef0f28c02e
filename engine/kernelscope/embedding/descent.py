"""Gradient descent with momentum and a gain for each coordinate. It can be stopped and resumed."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import compiled, serial_blas
from kernelscope.embedding.objectives import Evaluation

_REPORT_EVERY = 25  # steps
_LONGEST_STEP = 5.0  # of one point, in the map's units

# A coordinate's gain rises while it keeps its direction, and decays when it turns.
_GAIN_RISE = 0.2
_GAIN_DECAY = 0.8
_GAIN_FLOOR = 0.01


class Descent:
    """The state of a descent from `start`.

    The first `exaggerated_steps` multiply the attraction by `exaggeration`, and divide the rate
    by it. `report_per_row` is for an objective that grows with the number of rows.
    """

    def __init__(
        self,
        objective: Callable[..., Evaluation],
        start: NDArray,
        *,
        rate: float,
        momentum: float,
        exaggeration: float = 1.0,
        exaggerated_steps: int = 0,
        report_per_row: bool = False,
    ) -> None:
        self.objective = objective
        self.points = np.array(start, order="C")
        self.iteration = 0
        self._rate = rate
        self._momentum = momentum
        self._exaggeration = exaggeration
        self._exaggerated_steps = exaggerated_steps
        self._report_per_row = report_per_row
        self._velocity = np.zeros_like(self.points)
        self._gains = np.ones_like(self.points)

    def run(self, until: int) -> Iterator[NDArray]:
        """Step up to iteration `until`. Yields the layout, which the next step overwrites."""
        while self.iteration < until:
            exaggeration = self._exaggeration if self.iteration < self._exaggerated_steps else 1.0
            reported = self.iteration % _REPORT_EVERY == 0 or self.iteration == until - 1
            with serial_blas():
                evaluation = self.objective(self.points, exaggeration, with_value=reported)
            gradient = np.ascontiguousarray(evaluation.gradient, np.float64)
            rate = self._rate / exaggeration
            _step(self.points, self._velocity, self._gains, gradient, rate, self._momentum)
            self.iteration += 1
            yield self.points
            progress.advance(self.iteration / until, "Iterations")
            if reported:
                self._report(evaluation, gradient)

    def _report(self, evaluation: Evaluation, gradient: NDArray) -> None:
        progress.describe(f"{len(self.points):,} rows; {evaluation.method}")
        divisor = len(self.points) if self._report_per_row else 1
        gradient_norm = float(np.sqrt(np.square(gradient).sum()))
        curves = {
            "KL divergence": evaluation.divergence / divisor,
            "gradient size": gradient_norm / divisor,
        }
        progress.report(self.iteration, curves)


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
        squared_length = 0.0
        for k in range(points.shape[1]):
            steady = velocity[i, k] * gradient[i, k] < 0
            gain = gains[i, k]
            gains[i, k] = gain + _GAIN_RISE if steady else gain * _GAIN_DECAY + _GAIN_FLOOR
            velocity[i, k] = momentum * velocity[i, k] - rate * gains[i, k] * gradient[i, k]
            squared_length += velocity[i, k] ** 2
        shrink = min(1.0, _LONGEST_STEP / (np.sqrt(squared_length) + 1e-300))
        for k in range(points.shape[1]):
            velocity[i, k] *= shrink
            points[i, k] += velocity[i, k]
