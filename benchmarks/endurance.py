"""2,000 random user actions under numba's workqueue layer, and the memory that they take."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import parser, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def main(options: argparse.Namespace, folder: Path) -> None:
    os.environ["NUMBA_THREADING_LAYER"] = "workqueue"
    os.environ |= {f"XDG_{name}_HOME": str(folder / name) for name in ("CONFIG", "DATA", "STATE")}
    from PySide6.QtWidgets import QApplication
    from random_user import RandomUser

    from kernelscope_app.ui.assembly import build_window

    application = QApplication([])
    window = build_window()
    window.show()
    (folder / "files").mkdir()
    user = RandomUser(window, folder / "files", options.seed)
    sizes = []
    for _ in range(10):
        user.act(200)
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6)
    window.close_without_asking()
    application.quit()
    measured = f"no crash or stale result; MB after each 200: {' '.join(f'{s:.0f}' for s in sizes)}"
    row("2,000 random actions", measured)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as home:
        main(arguments.parse_args(), Path(home))
