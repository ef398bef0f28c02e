"""The `kernelscope` command. It imports next to nothing before it has taken charge of Ctrl+C."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from kernelscope_app.cli import interrupts

# Each is a module in `commands`.
COMMANDS = (
    *("segment", "objects", "train", "locate", "describe", "classify", "similar"),
    *("learn", "transform", "embed", "inspect", "lab", "model", "samples", "desktop"),
)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 for success, 1 for input that could not be used, 2 for a wrong call."""
    with interrupts.ending_at_once(until_exit=arguments is None):
        words = list(sys.argv[1:] if arguments is None else arguments)
        is_own_process = arguments is None and bool(words) and words[0] in COMMANDS
        if is_own_process:
            _tune_process()
        from kernelscope_app.cli.dispatch import dispatch

        return dispatch(words, COMMANDS)


def _tune_process() -> None:
    """For a short run that may share the cores. It must come before numpy is imported."""
    # Idle threads of OpenBLAS and OpenMP would spin, on cores that other commands need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # 2^16 cycles
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Imports make many objects and no garbage, so searching them is wasted, as it is at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
