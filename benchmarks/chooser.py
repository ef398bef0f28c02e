"""`auto` against the best guaranteed method over a grid, and the plot of which wins where."""

import argparse
import itertools
import math
import time
from pathlib import Path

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


class Deadline(Watcher):
    def __init__(self, limit: float) -> None:
        super().__init__()
        self.ends = time.perf_counter() + limit

    def on_step(self) -> None:
        self.stop_requested = time.perf_counter() > self.ends


def timed(points: NDArray, width: float, method: str, limit: float) -> tuple[float, str]:
    """Set-up and one product; infinite for a method that cannot serve or passes the limit."""
    weights = np.random.default_rng(0).standard_normal(len(points))
    times: list[float] = []
    try:
        while len(times) < 4 and sum(times) < 0.5:
            with Deadline(limit):
                started = time.perf_counter()
                operator = ks.KernelOperator(points, ks.Gaussian(width), method)
                operator @ weights
                times.append(time.perf_counter() - started)
    except (ks.InputError, Stopped):
        return min(times, default=math.inf), method
    return min(times), operator.method


def plot(cells: dict, counts: tuple[int, ...], path: Path) -> None:
    from matplotlib import patches, pyplot

    figure, axes = pyplot.subplots(
        1, len(counts), figsize=(10, 3.9), sharey=True, layout="constrained"
    )
    for count, axis in zip(counts, axes, strict=True):
        for (x, d), (y, width) in itertools.product(enumerate(DIMENSIONS), enumerate(WIDTHS)):
            winner, gain = cells[d, count, width]
            winner = winner if gain > 1.2 else "direct"
            axis.add_patch(
                patches.Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, color=RIVALS[winner])
            )
            axis.text(
                x,
                y,
                "" if winner == "direct" else f"{gain:.{gain < 10:d}f}×",
                ha="center",
                va="center",
            )
        axis.set(
            xlim=(-0.5, len(DIMENSIONS) - 0.5), ylim=(-0.5, len(WIDTHS) - 0.5), xlabel="dimensions"
        )
        axis.set_title(f"{count:,} points")
        axis.set_xticks(range(len(DIMENSIONS)), map(str, DIMENSIONS))
        axis.set_yticks(range(len(WIDTHS)), map(str, WIDTHS))
    axes[0].set_ylabel("width / (range · √(d/3))")
    keys = [patches.Patch(color=colour, label=METHODS[name]) for name, colour in RIVALS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--plot", type=Path, help="write the picture here")
    arguments.add_argument("--counts", type=int, nargs="+", default=COUNTS)
    options = arguments.parse_args()
    for d, width, method in itertools.product((3, 16), (1e-3, 2), RIVALS):  # warm
        timed(generated("clusters", 5000, d), width, method, math.inf)
    cells, ratios = {}, []
    for d, count in itertools.product(DIMENSIONS, options.counts):
        points = generated("clusters", count, d)
        for width in WIDTHS:
            scaled = width * math.sqrt(d / 3)
            auto, chosen = timed(points, scaled, "auto", math.inf)
            times = {
                m: timed(points, scaled, m, math.inf if m == "direct" else 2 * auto + 0.05)[0]
                for m in RIVALS
            }
            times[chosen] = min(times[chosen], auto)
            winner = min(times, key=times.__getitem__)
            cells[d, count, width] = winner, times["direct"] / times[winner]
            if auto > 0.05:
                ratios.append(auto / times[winner])
                if ratios[-1] > 1.3:
                    print(
                        f"{d}-D, {count} points, width {width}: {chosen} {auto:.3f} s, "
                        f"{winner} {times[winner]:.3f} s"
                    )
    measured = f"worst {max(ratios):.2f}×, median {np.median(ratios):.2f}× over {len(ratios)} runs"
    row("auto against the best method, runs over 50 ms", measured, "≤ 1.5×", max(ratios) <= 1.5)
    if options.plot:
        plot(cells, options.counts, options.plot)


if __name__ == "__main__":
    main()
