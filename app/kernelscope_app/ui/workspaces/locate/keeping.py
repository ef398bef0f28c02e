"""The detector and its findings, as a project keeps them. No Qt."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import kernelscope as ks
from kernelscope.io import packing
from kernelscope_app.state.document import NO_FILE
from kernelscope_app.ui.workspaces.locate.runs import LocateRuns

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector, Finding

_DETECTOR, _ORIGIN = f"{NO_FILE}/detector", f"{NO_FILE}/origin"
_ARRAYS = ("places", "point_scores", "heat", "corners", "scores")


def _detector(detector: "Detector") -> bytes:
    from kernelscope.io.models.detector import save_detector

    return packing.as_file(save_detector, detector)


def _finding(finding: "Finding") -> bytes:
    arrays = {name: getattr(finding, name) for name in _ARRAYS}
    return packing.pack({"size": finding.size, "notices": finding.notices}, **arrays)


def results(runs: LocateRuns) -> dict[str, Callable[[], bytes]]:
    if runs.detector is None:
        return {}
    origin = {"source": runs.source, "trained_on": runs.trained_on}
    return {
        _DETECTOR: functools.partial(packing.once, _detector, runs.detector),
        _ORIGIN: functools.partial(packing.pack, origin),
    } | {
        f"{key}/finding": functools.partial(packing.once, _finding, entry.finding)
        for key, entry in runs.entries.items()
        if entry.finding
    }


def restore(runs: LocateRuns, stored: Mapping[str, bytes]) -> None:
    runs.use(None, "", None)
    runs.training, runs.trainings = None, 0
    if _DETECTOR not in stored:
        return
    from kernelscope.localisation.detector import Finding

    runs.use(
        packing.from_file(ks.load_detector, stored[_DETECTOR]), **packing.unpack(stored[_ORIGIN])[0]
    )
    for name in stored.keys() - {_DETECTOR, _ORIGIN}:
        facts, arrays = packing.unpack(stored[name])
        runs.restored[int(name.split("/")[0])] = Finding(
            facts["notices"], tuple(facts["size"]), **arrays
        )
