"""Run the benchmarks, one at a time, and rewrite their tables in docs/benchmarks.md.

All of them take about an hour on two cores. Name some to run only those.
"""

import itertools
import re
import subprocess
import sys
from pathlib import Path

from common import parser

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
BLOCK = re.compile(r"<!-- (\w+)\.py -->\n.*?<!-- end -->", re.DOTALL)
WITHOUT_DATA, WITH_A_SCREEN = ("chooser", "direct_sum", "solvers"), ("endurance", "window")


def tables(output: str) -> str:
    """Lines of four cells come from `common.row`; other tables bring their own header."""
    lines, parts = [line for line in output.splitlines() if line.startswith("|")], []
    for bars, group in itertools.groupby(lines, key=lambda line: line.count("|")):
        rows = [line.replace("MISSED", "**missed**") for line in group]
        header = "| What | Measured | Goal | |" if bars == 5 else rows.pop(0)
        parts.append("\n".join([header, "|---" * (bars - 1) + "|", *rows]))
    return "\n\n".join(parts)


def publish(name: str, output: str) -> None:
    block = f"<!-- {name}.py -->\n{tables(output)}\n<!-- end -->"
    PAGE.write_text(BLOCK.sub(lambda m: block if m[1] == name else m[0], PAGE.read_text()))


if __name__ == "__main__":
    arguments, names = parser(__doc__), BLOCK.findall(PAGE.read_text())
    arguments.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    options = arguments.parse_args()
    for name in options.names or names:
        call = ["xvfb-run", "-a", "-s", "-screen 0 1280x720x24"] * (name in WITH_A_SCREEN)
        call += [sys.executable, str(FOLDER / f"{name}.py")]
        call += ["--data", str(options.data)] * (name not in WITHOUT_DATA)
        printed = subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True).stdout
        print(printed, flush=True)
        publish(name, printed)
