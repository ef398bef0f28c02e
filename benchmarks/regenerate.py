"""Run the benchmarks, one at a time, and rewrite their tables in docs/benchmarks.md.

All of them take about an hour on two cores. Name some to run only those.
"""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

from common import parser

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
BLOCK = re.compile(r"<!-- ([\w/]+)\.py -->\n.*?<!-- end -->", re.DOTALL)
WITHOUT_DATA = ("chooser", "direct_sum", "solvers", "stacks/solids")
WITH_A_SCREEN = ("endurance", "large_field", "rows/gallery", "stacks/viewing", "window")
VIRTUAL_SCREEN = ["xvfb-run", "-a", "-s", "-screen 0 1280x720x24"]
ROW_HEADER = "| What | Measured |"


def cell_count(line: str) -> int:
    return line.count("|") - 1


def tables(output: str) -> str:
    """Lines of two cells come from `common.row`; other tables bring their own header."""
    lines = [line for line in output.splitlines() if line.startswith("|")]
    parts = []
    for cells, group in itertools.groupby(lines, key=cell_count):
        rows = list(group)
        if cells == cell_count(ROW_HEADER):
            rows.insert(0, ROW_HEADER)
        header, *body = rows
        parts.append("\n".join([header, "|---" * cells + "|", *body]))
    return "\n\n".join(parts)


def publish(name: str, output: str) -> None:
    block = f"<!-- {name}.py -->\n{tables(output)}\n<!-- end -->"
    page = BLOCK.sub(lambda match: block if match[1] == name else match[0], PAGE.read_text())
    PAGE.write_text(page)


def command(name: str, data: Path) -> list[str]:
    call = [sys.executable, str(FOLDER / f"{name}.py")]
    if name not in WITHOUT_DATA:
        call += ["--data", str(data)]
    if name in WITH_A_SCREEN:
        call = VIRTUAL_SCREEN + call
    return call


def main() -> None:
    names = BLOCK.findall(PAGE.read_text())
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    options = arguments.parse_args()
    environment = os.environ | {"PYTHONPATH": str(FOLDER)}  # for the scripts in subfolders
    for name in options.names or names:
        printed = subprocess.check_output(command(name, options.data), text=True, env=environment)
        print(printed, flush=True)
        publish(name, printed)


if __name__ == "__main__":
    main()
