"""The window with its workspaces. A new workspace is added here."""

from PySide6.QtCore import QSettings

from kernelscope_app.window.main_window import MainWindow
from kernelscope_app.workspaces.embed.workspace import EmbedWorkspace
from kernelscope_app.workspaces.lab.workspace import LabWorkspace
from kernelscope_app.workspaces.learn.workspace import LearnWorkspace
from kernelscope_app.workspaces.locate.workspace import LocateWorkspace
from kernelscope_app.workspaces.segment.workspace import SegmentWorkspace


def build_window(preferences: QSettings | None = None) -> MainWindow:
    return MainWindow(
        [SegmentWorkspace, LocateWorkspace, EmbedWorkspace, LearnWorkspace, LabWorkspace],
        preferences or QSettings("Kernelscope", "Kernelscope"),
    )
