"""Notices, shown inline above the workspace."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from kernelscope.core.notices import Notice
from kernelscope_app.ui.widgets.basic import button, column, flat_button, label, row

Actions = Mapping[str, Callable[[], object]]

_SHOWN = 3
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
        every = dict.fromkeys([*self._standing, *reversed(self._posted)])
        shown = (notice for notice in every if notice not in self._dismissed)
        return sorted(shown, key=lambda notice: not self._actions.get(notice))

    def set_standing(self, notices: Sequence[Notice]) -> None:
        self._standing = list(notices)
        self._dismissed &= set(notices)
        self._redraw()

    def post(self, notice: Notice, actions: Actions | None = None) -> None:
        """News replaces older news of its kind; problems add up. An action gets a button."""
        self._actions = {n: a for n, a in self._actions.items() if n in self._posted}
        self._actions[notice] = actions or {}
        self._posted = [old for old in self._posted if old.level != "info" and old != notice]
        self._posted.append(notice)
        self._dismissed.discard(notice)
        self._redraw()

    def withdraw(self, notice: Notice) -> None:
        self._posted = [old for old in self._posted if old != notice]
        self._redraw()

    def clear(self) -> None:
        """Of what was posted and asks for nothing."""
        self._posted = [notice for notice in self._posted if self._actions.get(notice)]
        self._redraw()

    def _dismiss(self, notices: Sequence[Notice]) -> None:
        self._dismissed |= set(notices)
        self._posted = [old for old in self._posted if old not in notices]
        self._redraw()

    def _redraw(self) -> None:
        if (notices := self.notices) == self._drawn:
            return
        self._drawn = notices
        while (item := self._rows.takeAt(0)) and (widget := item.widget()):
            widget.hide()
            widget.deleteLater()
        shown = len(notices) if len(notices) <= _SHOWN else _SHOWN - 1
        for notice in notices[:shown]:
            self._add_row(notice.level, _PREFIX[notice.level] + notice.text, [notice])
        if rest := notices[shown:]:
            self._add_row("info", f"{len(rest)} more. Dismiss those above to read them.", rest)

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
        frame.setLayout(layout := row((message, 1), *buttons, close))
        layout.setContentsMargins(10, 3, 4, 3)
        self._rows.addWidget(frame)
