"""What the window lends to its parts, so that none of them needs to know the window."""

from collections.abc import Callable
from dataclasses import dataclass

from kernelscope_app.state.session import Session
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.shell.notice_bar import NoticeBar


@dataclass(frozen=True, kw_only=True)
class Services:
    session: Session
    notices: NoticeBar
    dialogs: Dialogs
    show_status: Callable[[str], None]
    switch_to: Callable[[str], None]  # the workspace with this id
    present: Callable[[str], None]  # switch to it, and have it show an item that was just made
    refresh: Callable[[], None]  # after a change that is not the document's
