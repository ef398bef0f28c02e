"""The window with its workspaces. A new workspace is added here."""

from PySide6.QtCore import QSettings

from kernelscope_app.state.document import Kind
from kernelscope_app.ui.shell.main_window import MainWindow
from kernelscope_app.ui.workspaces.embed.workspace import EmbedWorkspace
from kernelscope_app.ui.workspaces.lab.workspace import LabWorkspace
from kernelscope_app.ui.workspaces.learn.workspace import LearnWorkspace
from kernelscope_app.ui.workspaces.locate.workspace import LocateWorkspace
from kernelscope_app.ui.workspaces.objects.workspace import ObjectsWorkspace
from kernelscope_app.ui.workspaces.segment.workspace import SegmentWorkspace


def build_window(preferences: QSettings | None = None) -> MainWindow:
    return MainWindow(
        [
            SegmentWorkspace,
            ObjectsWorkspace,
            LocateWorkspace,
            EmbedWorkspace,
            LearnWorkspace,
            LabWorkspace,
        ],
        first_for_kind={Kind.IMAGE: SegmentWorkspace.id, Kind.TABLE: LearnWorkspace.id},
        preferences=preferences or QSettings("Kernelscope", "Kernelscope"),
    )
