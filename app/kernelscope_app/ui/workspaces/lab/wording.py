"""What Lab says about an experiment."""

from typing import TYPE_CHECKING

from kernelscope.core.notices import counted, duration
from kernelscope.numerics.sums.names import METHODS

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults

_INVITATION = "Lab times the ways to sum a kernel, and checks their errors."
_CLEAR_GAIN = 1.1


def sentence(results: "ExperimentResults | None") -> str:
    """The fastest method within the tolerance, on the most points so far."""
    if results is None or not results.timings:
        return _INVITATION
    points = max(timing.points for timing in results.timings)
    largest = [timing for timing in results.timings if timing.points == points]
    accurate = [timing for timing in largest if timing.error <= results.settings.tolerance]
    where = f"On {counted(points, 'point')}"
    if not accurate:
        return f"{where}, no method stayed within the tolerance."
    best = min(accurate, key=lambda timing: timing.seconds)
    time = f"about {duration(best.seconds)}" if best.scaled else duration(best.seconds)
    if len(largest) == 1:
        return f"{where}, {METHODS[best.method]} took {time}."
    text = f"{where}, the fastest within the tolerance is {METHODS[best.method]}: {time}"
    direct = next((timing for timing in largest if timing.method == "direct"), None)
    if direct and direct.seconds > _CLEAR_GAIN * best.seconds > 0:
        gain = f"{direct.seconds / best.seconds:,.1f} times as fast as the direct sum"
        text += f", about {gain}" if direct.scaled else f", {gain}"
    return f"{text}."
