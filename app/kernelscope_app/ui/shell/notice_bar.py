"""Notices, shown one at a time beside the tabs, in room that is theirs even when there are none."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QTimer

from kernelscope.core.notices import Notice
from kernelscope_app.ui.widgets.notice_card import NoticeCard

Actions = Mapping[str, Callable[[], object]]

_URGENCY = {"error": 0, "warning": 1, "info": 2}


@dataclass
class _Posted:
    actions: Actions
    lasting: bool  # it is about the whole window, and leaves with no file
    about: int | None  # the item that it names, if that is not the shown one
    home: int | None = None  # the item that it came with
    settled: bool = False  # until then, the action that posted it may still show another item


class NoticeBar(NoticeCard):
    """`standing` notices describe what is on screen; posted ones tell what has happened.

    A posted notice belongs to the item that it came with. News leaves when another is shown, and a
    warning waits for its item to be shown again. An error stays until its item is closed or others
    are opened.
    """

    def __init__(self) -> None:
        super().__init__()
        self._standing: list[Notice] = []
        self._posted: dict[Notice, _Posted] = {}  # oldest first
        self._dismissed: set[Notice] = set()
        self._chosen: Notice | None = None
        self._drawn: object = None
        self._shown_item: int | None = None
        self._open_items: set[int] = set()
        self.dismissed.connect(self._dismiss)
        self.next_wanted.connect(self._show_next)

    @property
    def notices(self) -> list[Notice]:
        """Those not dismissed: first the ones with actions, then standing, then newest posted."""
        posted = [notice for notice in reversed(self._posted) if not self._is_away(notice)]
        unique = dict.fromkeys([*self._standing, *posted])
        shown = (notice for notice in unique if notice not in self._dismissed)
        return sorted(shown, key=lambda notice: not self._actions_of(notice))

    def set_standing(self, notices: Sequence[Notice]) -> None:
        problems = [each for each in notices if each.level != "info"]
        if not set(problems) <= set(self._standing):
            self._chosen = None  # so that the most urgent one shows
        self._standing = list(notices)
        self._dismissed &= set(notices)
        self._redraw()

    def post(
        self,
        notice: Notice,
        actions: Actions | None = None,
        *,
        lasting: bool = False,
        about: int | None = None,
    ) -> None:
        """Add a notice, with a button for each action.

        Earlier posted notices of level "info" are dropped. Warnings and errors add up.
        """
        self._posted = {
            old: posted
            for old, posted in self._posted.items()
            if old.level != "info" and old != notice
        }
        came_with_problem = any(not each.settled for each in self._posted.values())
        self._posted[notice] = _Posted(actions or {}, lasting=lasting or bool(actions), about=about)
        self._dismissed.discard(notice)
        self._chosen = None if came_with_problem else notice
        QTimer.singleShot(0, self, self._settle)
        self._redraw()

    def withdraw(self, notice: Notice) -> None:
        self._posted.pop(notice, None)
        self._redraw()

    def clear(self) -> None:
        """Drop the posted notices that offer no action."""
        self._posted = {notice: each for notice, each in self._posted.items() if each.actions}
        self._redraw()

    def follow_items(self, shown: int | None, open_items: Collection[int]) -> None:
        """Let go of the notices whose items have left. Items are given by their ids."""
        now_open = set(open_items)
        closed = self._open_items - now_open
        any_opened = bool(now_open - self._open_items)

        def has_left(notice: Notice, posted: _Posted) -> bool:
            if posted.about is not None:
                return posted.about in closed
            if posted.lasting or not posted.settled:
                return False
            if posted.home in closed:
                return True
            if notice.level == "error":
                return any_opened
            return posted.home != shown and (notice.level == "info" or posted.home is None)

        self._posted = {
            notice: posted
            for notice, posted in self._posted.items()
            if not has_left(notice, posted)
        }
        self._shown_item = shown
        self._open_items = now_open
        self._redraw()

    def _settle(self) -> None:
        for posted in self._posted.values():
            if not posted.settled:
                posted.settled = True
                posted.home = self._shown_item

    def _is_away(self, notice: Notice) -> bool:
        posted = self._posted[notice]
        is_local = notice.level == "warning" and posted.settled and not posted.lasting
        return is_local and posted.home != self._shown_item

    def _actions_of(self, notice: Notice) -> Actions:
        return self._posted[notice].actions if notice in self._posted else {}

    def _in_turn(self) -> list[Notice]:
        """Questions come first, and then the most urgent."""
        return sorted(
            self.notices, key=lambda notice: (not self._actions_of(notice), _URGENCY[notice.level])
        )

    def _place_in(self, notices: list[Notice]) -> int:
        return notices.index(self._chosen) if self._chosen in notices else 0

    def _show_next(self) -> None:
        notices = self._in_turn()
        self._chosen = notices[(self._place_in(notices) + 1) % len(notices)]
        self._redraw()

    def _dismiss(self) -> None:
        notices = self._in_turn()
        notice = notices[self._place_in(notices)]
        self._dismissed.add(notice)
        self.withdraw(notice)

    def _redraw(self) -> None:
        notices = self._in_turn()
        if not notices:
            self._drawn = None
            self.hide()
            return
        place = self._place_in(notices)
        notice = notices[place]
        actions = self._actions_of(notice)
        if (notice, actions) != self._drawn:
            self._drawn = notice, actions
            self.show_notice(notice, actions)
        self.show_place(place, count=len(notices))
