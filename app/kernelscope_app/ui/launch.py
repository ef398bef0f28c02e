"""Starting the window, or saying why it cannot start."""

import ctypes
import gc
import os
import signal
import sys
from pathlib import Path
from typing import Any

# What Qt's Linux wheels link against: library, and its package on Debian and Ubuntu.
LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libX11.so.6": "libx11-6",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def why_no_window(qt_says: str) -> str:
    """The likely reason why Qt did not start, and what to do about it."""
    on_linux = sys.platform == "linux"
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    missing = [library for library in LIBRARIES if on_linux and not _loads(library)]
    if missing:
        packages = " ".join(LIBRARIES[library] for library in missing)
        cause = (
            f"Qt needs system libraries that are missing: {', '.join(missing)}.\n"
            "On Debian or Ubuntu, install them with:\n\n"
            f"    sudo apt install {packages}\n"
        )
    elif on_linux and not has_display:
        cause = "there is no display. Start it from a desktop session, or connect with 'ssh -X'."
    else:
        cause = f"Qt could not start. Check that the display can be reached.\nQt says: {qt_says}"
    return (
        f"Kernelscope cannot open its window: {cause}\n"
        "The commands work without a window: see 'kernelscope --help'."
    )


def _start_qt() -> Any:
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    messages: list[str] = []

    def listen(level: QtMsgType, _context: object, message: str) -> None:
        messages.append(message)
        if level == QtMsgType.QtFatalMsg:  # Qt aborts as soon as this returns
            print(why_no_window(messages[0]), file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(listen)
    application = QApplication.instance() or QApplication(["kernelscope"])
    qInstallMessageHandler(None)
    QApplication.setDesktopFileName("kernelscope")
    return application


def launch(paths: list[Path]) -> int:
    gc.disable()  # the imports make no garbage; from then on the window does the collecting
    try:
        application = _start_qt()
    except ImportError as error:
        print(why_no_window(str(error)), file=sys.stderr)
        return 1
    from kernelscope_app.ui.assembly import build_window

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler cannot run inside Qt's loop
    window = build_window()
    sys.excepthook = lambda _kind, error, _trace: window.report_unexpected(error)
    window.show()
    window.opener.open_paths(paths)
    return int(application.exec())
