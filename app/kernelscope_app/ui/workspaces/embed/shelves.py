"""The rows that Embed lays out on request: questions, doubtful labels, a ranking, or groups."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QKeySequence, QShortcut

from kernelscope.core.notices import Notice, counted
from kernelscope.workflows.rows import similar
from kernelscope.workflows.steps import Node
from kernelscope_app.state.operations import embed
from kernelscope_app.state.operations.embed import EmbedWork
from kernelscope_app.state.operations.labels import UNLABELLED
from kernelscope_app.state.results import Request
from kernelscope_app.ui.tables.rows import NO_ROWS, Shelf
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.workspaces.embed.canvas import Canvas
from kernelscope_app.ui.workspaces.embed.predicting import Predicting
from kernelscope_app.ui.workspaces.embed.side_panel import SidePanel
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace

if TYPE_CHECKING:
    from kernelscope.prediction.groups import Groups


class Topic(enum.Enum):
    QUESTIONS = "Ask me"
    SUSPECTS = "Check labels"
    SIMILAR = "Find similar"
    GROUPS = "Groups"
    LISTED = "Rows"  # those behind a count


@dataclass(frozen=True, eq=False)
class _Open:
    """A shelf is laid out once, so that no new prediction moves it under the user's hand."""

    topic: Topic
    shelf: Shelf | None = None  # None while it is worked out
    like: tuple[int, ...] = ()
    unlike: tuple[int, ...] = ()


class Shelves:
    def __init__(
        self,
        workspace: TableWorkspace,
        panel: SidePanel,
        predicting: Predicting,
        canvas: Callable[[], Canvas],
    ) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._panel = panel
        self._predicting = predicting
        self._canvas = canvas
        self._open: _Open | None = None
        self._rows_of: object = None  # the cells of the table that the shelf's rows are in

        def has_selection() -> bool:
            return workspace.has_table() and len(canvas().selection) > 0

        def can_rank_again() -> bool:
            return has_selection() and self.topic is Topic.SIMILAR

        def can_extend() -> bool:
            return has_selection() and self._store.current(self._work.groups) is not None

        def opening(topic: Topic) -> Callable[[], None]:
            return functools.partial(self._start, _Open(topic))

        classes = panel.classes
        for button, action_id, run, enabled in (
            (classes.ask_button, "ask", opening(Topic.QUESTIONS), workspace.has_table),
            (classes.check_button, "check", self._check, lambda: predicting.can_predict),
            (panel.similar_button, "similar", self._find_similar, has_selection),
            (panel.like_button, "like", self._like, can_rank_again),
            (panel.unlike_button, "unlike", self._unlike, can_rank_again),
            (panel.groups_button, "groups", opening(Topic.GROUPS), workspace.has_table),
            (panel.whole_group_button, "whole group", self._select_whole_groups, can_extend),
        ):
            workspace.offered.add(Action(action_id, button.text(), run, enabled), button)
        keys = {"Q": "ask", "F": "similar", "L": "like", "U": "unlike", "G": "whole group"}
        for key, action_id in keys.items():
            shortcut = QShortcut(QKeySequence(key), panel, autoRepeat=False)
            shortcut.activated.connect(functools.partial(workspace.offered.run, action_id))
        classes.table.count_clicked.connect(self._show_class)
        classes.confusion.cellClicked.connect(self._show_confused)

    @property
    def _work(self) -> EmbedWork:
        return embed.work_on(self._workspace.session, self._workspace.item)

    @property
    def topic(self) -> Topic | None:
        table = self._workspace.table
        is_own = table is not None and table.columns is self._rows_of
        return self._open.topic if self._open and is_own else None

    @property
    def key(self) -> tuple[Topic | None, int]:
        return self.topic, self._workspace.item.id

    @property
    def ranking(self) -> Node[similar.Ranking] | None:
        if self._open is None or self.topic is not Topic.SIMILAR:
            return None
        return similar.ranking_of(self._work.table.table, self._open.like, self._open.unlike)

    def _awaited(self) -> Node | None:
        if self._open is None or self._open.shelf is not None or self.topic is None:
            return None
        work = self._work
        by_topic: dict[Topic, Node] = {
            Topic.QUESTIONS: work.classify.questions,
            Topic.SUSPECTS: work.classify.suspects,
            Topic.GROUPS: work.groups,
        }
        return by_topic.get(self.topic, self.ranking)

    def requests(self) -> Iterator[Request]:
        if (node := self._awaited()) and self.topic:
            title = f"{self.topic.value}: {self._workspace.item.path.name}"
            yield Request(key=self.key, title=title, nodes=(node,), shown=True)

    def refresh(self) -> None:
        if self._open and self.topic is None:
            self.close()
        if node := self._awaited():
            failure = self._store.failure(node)
            if failure or self._store.was_stopped(self.key):
                self.close()
                if failure:
                    self._workspace.session.post(failure)
            elif (result := self._store.current(node)) is not None:
                self._lay_out(result)
        panel = self._panel
        panel.like_button.setVisible(self.topic is Topic.SIMILAR)
        panel.unlike_button.setVisible(self.topic is Topic.SIMILAR)
        panel.whole_group_button.setVisible(self.topic is Topic.GROUPS)

    def close(self) -> None:
        self._open = None
        self._canvas().show_shelf(None)

    def forget(self) -> None:
        """The canvas has closed it."""
        if self._open:
            self._open = None
            self._workspace.services.refresh()

    def _start(self, opened: _Open) -> None:
        table = self._workspace.table
        self._rows_of = table.columns if table else None
        self._open = opened
        if opened.shelf is not None:
            self._canvas().show_shelf(opened.shelf)
        self._canvas().setFocus()  # for the arrow keys
        if self._store.was_stopped(self.key):
            self._store.retry(self.key)
        self._workspace.services.refresh()

    def _lay_out(self, result: NDArray | similar.Ranking | Groups) -> None:
        assert self._open
        first = NO_ROWS
        if isinstance(result, similar.Ranking):
            shelf = _ranked(result.order, self._open.like, self._open.unlike)
        elif not isinstance(result, np.ndarray):
            shelf = _grouped(result)
        elif not len(result):
            is_asking = self._open.topic is Topic.QUESTIONS
            text = "Every row has a label." if is_asking else "No label looks wrong."
            self.close()
            self._workspace.session.post(Notice("info", "empty-shelf", text))
            return
        else:
            title = "Press the key of each one's class"
            if self._open.topic is Topic.SUSPECTS:
                title = f"{counted(len(result), 'label')} to check, the most doubtful first"
            shelf = Shelf(title, [("", result)])
            first = result[:1]
        self._open = replace(self._open, shelf=shelf)
        self._canvas().select(first, filtered=False)
        self._canvas().show_shelf(shelf)

    # Questions and doubts

    def _check(self) -> None:
        self._predicting.ask_for_predictions()
        self._start(_Open(Topic.SUSPECTS))

    def move_on(self, labelled: NDArray) -> None:
        """Select the shelf's next row. After the last question come new ones."""
        classes = self._predicting.classes
        if self.topic not in (Topic.QUESTIONS, Topic.SUSPECTS) or classes is None:
            return
        assert self._open
        rows = self._open.shelf.rows if self._open.shelf else NO_ROWS
        places = np.flatnonzero(np.isin(rows, labelled))
        if not len(places):
            return
        later = rows[places[-1] + 1 :]
        if self.topic is Topic.QUESTIONS:
            later = later[classes.given[later] == UNLABELLED]
        self._canvas().select(later[:1], filtered=False)
        if self.topic is Topic.QUESTIONS and not len(later):
            self._start(_Open(Topic.QUESTIONS))

    # The rows behind a count

    def _show_class(self, code: int, labelled: bool) -> None:
        if (classes := self._predicting.classes) is None or code >= len(classes.names):
            return
        given = np.flatnonzero(classes.given == code)
        sections = [(f"{len(given):,} labelled", given)]
        if not labelled and classes.predicted is not None and classes.confidence is not None:
            rows = np.flatnonzero((classes.predicted == code) & (classes.given != code))
            rows = rows[np.argsort(-classes.confidence[rows], kind="stable")]
            sections.insert(0, (f"{len(rows):,} predicted, the surest first", rows))
        self._list(Shelf(classes.names[code], [each for each in sections if len(each[1])]))

    def _show_confused(self, given: int, predicted: int) -> None:
        classes, scored = self._predicting.classes, self._predicting.held_out
        if classes and scored:
            rows = np.flatnonzero((classes.given == given) & (scored.predicted == predicted))
            title = f"Labelled {classes.names[given]}, predicted {classes.names[predicted]}"
            self._list(Shelf(title, [("", rows)]))

    def _list(self, shelf: Shelf) -> None:
        if len(shelf.rows):
            self._canvas().select(NO_ROWS, filtered=False)
            self._start(_Open(Topic.LISTED, shelf))

    # Likeness

    def _selected(self) -> tuple[int, ...]:
        return tuple(self._canvas().selection.tolist())

    def _find_similar(self) -> None:
        self._start(_Open(Topic.SIMILAR, like=self._selected()))

    def _like(self) -> None:
        assert self._open
        like = {*self._open.like, *self._selected()}
        self._rank(like, unlike=set(self._open.unlike) - like)

    def _unlike(self) -> None:
        assert self._open
        unlike = {*self._open.unlike, *self._selected()}
        if like := set(self._open.like) - unlike:
            self._rank(like, unlike)
        else:
            self._workspace.services.show_status("Keep at least one row to look for.")

    def _rank(self, like: set[int], unlike: set[int]) -> None:
        self._start(_Open(Topic.SIMILAR, like=tuple(sorted(like)), unlike=tuple(sorted(unlike))))

    def _select_whole_groups(self) -> None:
        if groups := self._store.current(self._work.groups):
            chosen = np.unique(groups.of_row[self._canvas().selection])
            self._canvas().select(np.flatnonzero(np.isin(groups.of_row, chosen)), filtered=False)


def _ranked(order: NDArray, like: tuple[int, ...], unlike: tuple[int, ...]) -> Shelf:
    """The examples come first, and the unlike rows last."""
    others = order[~np.isin(order, [*like, *unlike])]
    title = "Most like the first" if len(like) == 1 else f"Most like the first {len(like):,}"
    if unlike:
        title += f", and unlike {len(unlike):,}"
    sections = [("", np.concatenate([like, others])), ("Unlike", np.array(unlike, np.intp))]
    return Shelf(title, [each for each in sections if len(each[1])])


def _grouped(groups: Groups) -> Shelf:
    sizes = np.bincount(groups.of_row).tolist()
    sections = [
        (f"{embed.group_name(group)}: {counted(size, 'row')}", typical)
        for group, (size, typical) in enumerate(zip(sizes, groups.typical, strict=True))
    ]
    return Shelf(f"{counted(len(sections), 'group')}, each by its typical rows", sections)
