"""From the words of a call to a command or the window, and from its end to an exit status."""

import argparse
import difflib
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelscope.core import failures
from kernelscope.core.notices import InputError
from kernelscope_app.cli import interrupts
from kernelscope_app.cli.reporting import Reported


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"kernelscope {failures.version()}")
        parser.exit()


def _parser(names: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernelscope",
        usage="kernelscope [FILE ...]\n       kernelscope COMMAND ...",
        description="With no command, opens the window on the given files. "
        "Commands need no display; 'kernelscope COMMAND --help' explains each.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="kernelscope")
    for name in names:
        module = importlib.import_module(f"kernelscope_app.cli.commands.{name}")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON object per input")
        command.set_defaults(run=module.run, parser=command)
    return parser


def dispatch(words: list[str], commands: Sequence[str]) -> int:
    failures.start_log()
    names_a_command = bool(words) and words[0] in commands
    parser = _parser(words[:1] if names_a_command else commands)  # the others would only delay it
    if not names_a_command and not any(word.startswith("-") for word in words):
        return _open_window(parser, words, commands)
    options = parser.parse_args(words)
    if "run" not in options:
        parser.error("name a command, or files to open")
    try:
        with interrupts.unwinding():
            return int(options.run(options))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except Reported:
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return interrupts.STATUS
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        print(f"error: {failures.explain(error, words[0]).text}", file=sys.stderr)
        return 1


def _open_window(parser: argparse.ArgumentParser, words: list[str], commands: Sequence[str]) -> int:
    if words and not os.path.exists(words[0]):
        for meant in difflib.get_close_matches(words[0], commands, n=1, cutoff=0.8):
            parser.error(f"there is no command or file '{words[0]}'. Did you mean '{meant}'?")
    from kernelscope_app.ui.launch import launch

    return launch([Path(word) for word in words])
