"""`auto` against the best guaranteed method over a grid, and the plot of which wins where."""

import argparse
import itertools
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import row
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.core.progress import Stopped, Watcher
from kernelscope.lab.points import generated
from kernelscope.numerics.sums.names import METHODS

DIMENSIONS = (1, 2, 3, 5, 8, 16, 128)
COUNTS = (10_000, 40_000)
WIDTHS = (0.002, 0.02, 0.1, 0.5, 2.0)  # times the range, times sqrt(dimensions / 3)
RIVALS = {"direct": "#bbbbbb", "fgt": "#56b4e9", "ifgt": "#e69f00", "dual-tree": "#44aa99"}

MIN_JUDGED_SECONDS = 0.05
REPORTED_SLOWDOWN = 1.3  # a choice this much slower than the best is printed
MIN_PLOTTED_SPEEDUP = 1.2  # a smaller gain is drawn as a win for the direct sum


class Race(NamedTuple):
    """The methods' times on one problem."""

    chosen: str  # by `auto`
    auto_seconds: float
    winner: str
    winner_seconds: float
    direct_seconds: float


Races = dict[tuple[int, int, float], Race]  # by dimensions, count and width


class Deadline(Watcher):
    def __init__(self, limit: float) -> None:
        super().__init__()
        self.ends = time.perf_counter() + limit

    def on_step(self) -> None:
        self.stop_requested = time.perf_counter() > self.ends


def best_time(
    points: NDArray, width: float, method: str, limit: float = math.inf
) -> tuple[float, str]:
    """The least seconds for set-up and one product, and the method that ran.

    The time is infinite for a method that cannot serve, or that passes the limit.
    """
    weights = np.random.default_rng(0).standard_normal(len(points))
    times: list[float] = []
    try:
        while len(times) < 4 and sum(times) < 0.5:
            with Deadline(limit):
                started = time.perf_counter()
                operator = ks.KernelOperator(points, ks.Gaussian(width), method=method)
                _ = operator @ weights
                times.append(time.perf_counter() - started)
    except (ks.InputError, Stopped):
        return min(times, default=math.inf), method
    return min(times), operator.method


def race(points: NDArray, width: float) -> Race:
    auto_seconds, chosen = best_time(points, width, "auto")
    times = {}
    for method in RIVALS:
        limit = math.inf if method == "direct" else 2 * auto_seconds + 0.05
        times[method], _ = best_time(points, width, method, limit=limit)
    times[chosen] = min(times[chosen], auto_seconds)
    winner = min(times, key=lambda method: times[method])
    return Race(
        chosen=chosen,
        auto_seconds=auto_seconds,
        winner=winner,
        winner_seconds=times[winner],
        direct_seconds=times["direct"],
    )


def draw_cell(axis: Any, x: int, y: int, result: Race) -> None:
    from matplotlib import patches

    speedup = result.direct_seconds / result.winner_seconds
    winner = result.winner if speedup > MIN_PLOTTED_SPEEDUP else "direct"
    axis.add_patch(patches.Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, color=RIVALS[winner]))
    if winner != "direct":
        decimals = 1 if speedup < 10 else 0
        axis.text(x, y, f"{speedup:.{decimals}f}×", ha="center", va="center")


def plot(races: Races, counts: tuple[int, ...], path: Path) -> None:
    from matplotlib import patches, pyplot

    figure, axes = pyplot.subplots(
        1, len(counts), figsize=(10, 3.9), sharey=True, layout="constrained"
    )
    for count, axis in zip(counts, axes, strict=True):
        for x, dimensions in enumerate(DIMENSIONS):
            for y, width in enumerate(WIDTHS):
                draw_cell(axis, x, y, races[dimensions, count, width])
        axis.set_xlim(-0.5, len(DIMENSIONS) - 0.5)
        axis.set_ylim(-0.5, len(WIDTHS) - 0.5)
        axis.set_xlabel("dimensions")
        axis.set_title(f"{count:,} points")
        axis.set_xticks(range(len(DIMENSIONS)), map(str, DIMENSIONS))
        axis.set_yticks(range(len(WIDTHS)), map(str, WIDTHS))
    axes[0].set_ylabel("width / (range · √(d/3))")
    keys = [patches.Patch(color=colour, label=METHODS[name]) for name, colour in RIVALS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def warm_up() -> None:
    for dimensions, width, method in itertools.product((3, 16), (1e-3, 2), RIVALS):
        best_time(generated("clusters", 5000, dimensions), width, method)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--plot", type=Path, help="write the picture here")
    arguments.add_argument("--counts", type=int, nargs="+", default=COUNTS)
    options = arguments.parse_args()
    warm_up()
    races: Races = {}
    slowdowns = []
    for dimensions, count in itertools.product(DIMENSIONS, options.counts):
        points = generated("clusters", count, dimensions)
        for width in WIDTHS:
            result = race(points, width * math.sqrt(dimensions / 3))
            races[dimensions, count, width] = result
            if result.auto_seconds <= MIN_JUDGED_SECONDS:
                continue
            slowdown = result.auto_seconds / result.winner_seconds
            slowdowns.append(slowdown)
            if slowdown > REPORTED_SLOWDOWN:
                print(
                    f"{dimensions}-D, {count} points, width {width}: "
                    f"{result.chosen} {result.auto_seconds:.3f} s, "
                    f"{result.winner} {result.winner_seconds:.3f} s"
                )
    worst = max(slowdowns)
    row(
        "auto against the best method, runs over 50 ms",
        f"worst {worst:.2f}×, median {np.median(slowdowns):.2f}× over {len(slowdowns)} runs",
    )
    if options.plot:
        plot(races, options.counts, options.plot)


if __name__ == "__main__":
    main()
