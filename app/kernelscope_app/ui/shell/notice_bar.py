"""Notices, shown inline above the workspace."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from kernelscope.core.notices import Notice
from kernelscope_app.ui.widgets.basic import button, column, flat_button, label, row

Actions = Mapping[str, Callable[[], object]]

_MAX_ROWS = 3
_PREFIX = {"info": "", "warning": "Warning: ", "error": ""}


class NoticeBar(QWidget):
    """`standing` notices describe what is on screen; posted ones stay until dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self._standing: list[Notice] = []
        self._posted: list[Notice] = []
        self._dismissed: set[Notice] = set()
        self._actions: dict[Notice, Actions] = {}
        self._drawn: list[Notice] = []
        self._rows = column(spacing=1)
        self.setLayout(self._rows)

    @property
    def notices(self) -> list[Notice]:
        """Those not dismissed: first the ones with actions, then standing, then newest posted."""
        unique = dict.fromkeys([*self._standing, *reversed(self._posted)])
        shown = (notice for notice in unique if notice not in self._dismissed)
        return sorted(shown, key=lambda notice: not self._actions.get(notice))

    def set_standing(self, notices: Sequence[Notice]) -> None:
        self._standing = list(notices)
        self._dismissed &= set(notices)
        self._redraw()

    def post(self, notice: Notice, actions: Actions | None = None) -> None:
        """Add a notice, with a button for each action.

        Earlier posted notices of level "info" are dropped. Warnings and errors add up.
        """
        self._actions = {
            old: offered for old, offered in self._actions.items() if old in self._posted
        }
        self._actions[notice] = actions or {}
        self._posted = [old for old in self._posted if old.level != "info" and old != notice]
        self._posted.append(notice)
        self._dismissed.discard(notice)
        self._redraw()

    def withdraw(self, notice: Notice) -> None:
        self._posted = [old for old in self._posted if old != notice]
        self._redraw()

    def clear(self) -> None:
        """Drop the posted notices that offer no action."""
        self._posted = [notice for notice in self._posted if self._actions.get(notice)]
        self._redraw()

    def _dismiss(self, notices: Sequence[Notice]) -> None:
        self._dismissed |= set(notices)
        self._posted = [old for old in self._posted if old not in notices]
        self._redraw()

    def _redraw(self) -> None:
        notices = self.notices
        if notices == self._drawn:
            return
        self._drawn = notices
        self._remove_rows()
        shown_count = len(notices) if len(notices) <= _MAX_ROWS else _MAX_ROWS - 1
        for notice in notices[:shown_count]:
            self._add_row(notice.level, _PREFIX[notice.level] + notice.text, [notice])
        if rest := notices[shown_count:]:
            self._add_row("info", f"{len(rest)} more. Dismiss those above to read them.", rest)

    def _remove_rows(self) -> None:
        while item := self._rows.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()

    def _add_row(self, level: str, text: str, notices: Sequence[Notice]) -> None:
        message = label(text, wrap=True)
        message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        close = flat_button("×")
        close.setAccessibleName("Dismiss")
        close.setToolTip("Dismiss")
        close.clicked.connect(lambda: self._dismiss(notices))
        offered = self._actions.get(notices[0], {}) if len(notices) == 1 else {}
        buttons = [button(name, action) for name, action in offered.items()]
        frame = QFrame(self)
        frame.setProperty("role", level)
        layout = row((message, 1), *buttons, close)
        layout.setContentsMargins(10, 3, 4, 3)
        frame.setLayout(layout)
        self._rows.addWidget(frame)
