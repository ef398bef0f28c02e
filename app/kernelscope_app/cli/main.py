"""The `kernelscope` command. It imports next to nothing before it has taken charge of Ctrl+C."""

import sys
from collections.abc import Sequence

from kernelscope_app.cli import interrupts

# Each is a module in `commands`.
COMMANDS = (
    *("segment", "objects", "train", "locate", "describe", "classify", "similar"),
    *("learn", "transform", "embed", "inspect", "lab", "model", "samples", "desktop"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 for success, 1 for input that could not be used, 2 for a wrong call."""
    with interrupts.ending_at_once(until_exit=arguments is None):
        from kernelscope_app.cli.dispatch import dispatch

        return dispatch(list(sys.argv[1:] if arguments is None else arguments), COMMANDS)
