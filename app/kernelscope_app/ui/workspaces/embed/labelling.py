"""Editing the classes in Embed, and giving them to rows by keys and buttons."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QKeySequence, QShortcut

from kernelscope.core.notices import InputError, counted
from kernelscope.data.tables.cells import folded
from kernelscope_app.state import row_keys
from kernelscope_app.state.labels import LABELS, Labels, RowKeys
from kernelscope_app.state.operations import embed, labels
from kernelscope_app.state.operations.embed import EmbedWork
from kernelscope_app.state.operations.labels import UNLABELLED
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.workspaces.embed.class_table import KEY_COUNT
from kernelscope_app.ui.workspaces.embed.predicting import Predicting
from kernelscope_app.ui.workspaces.embed.side_panel import ClassesSection
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


class Labelling:
    def __init__(
        self,
        workspace: TableWorkspace,
        section: ClassesSection,
        predicting: Predicting,
        *,
        selection: Callable[[], NDArray],
        after_labelling: Callable[[NDArray], None],
    ) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._section = section
        self._predicting = predicting
        self._selection = selection
        self._after_labelling = after_labelling

        def has_selection() -> bool:
            return workspace.has_table() and len(selection()) > 0

        def can_accept() -> bool:
            return has_selection() and predicting.has_predictions

        offered = workspace.offered
        offered.add(Action("add class", "Add", self._add, self._can_add), section.add_button)
        removing = Action("remove class", "Remove", self._remove, self._can_remove)
        offered.add(removing, section.remove_button)
        offered.add(Action("accept", "Accept", self._accept, can_accept), section.accept_button)
        unlabelling = Action("unlabel", "Unlabel", self._unlabel, has_selection)
        offered.add(unlabelling, section.unlabel_button)
        section.table.given.connect(self._give)
        section.table.renamed.connect(self._rename)
        section.table.itemSelectionChanged.connect(offered.refresh)
        section.use_column.clicked.connect(self._use_column)
        section.drop_classifier_button.clicked.connect(self._drop_classifier)
        keys = {str(index + 1): functools.partial(self._give, index) for index in range(KEY_COUNT)}
        keys |= dict.fromkeys(["0", "Del", "Backspace"], functools.partial(offered.run, "unlabel"))
        keys["A"] = functools.partial(offered.run, "accept")
        for key, action in keys.items():
            QShortcut(QKeySequence(key), section, autoRepeat=False).activated.connect(action)

    @property
    def _work(self) -> EmbedWork:
        return embed.work_on(self._workspace.session, self._workspace.item)

    @property
    def _labels(self) -> Labels:
        return self._work.table.labels.labels

    def _names(self, table: Table) -> list[str]:
        """As the document has them now: keys may come faster than the labelled table."""
        own = [each.name for each in labels.classes_of(table, self._labels)]
        classes = self._predicting.classes
        shown = classes.names if classes and self._predicting.uses_saved_classifier else []
        known = set(map(folded, shown))
        return shown + [name for name in own if folded(name) not in known]

    def _change(self, changed: Labels, title: str) -> None:
        workspace = self._workspace
        workspace.document.change(workspace.item.id, LABELS, labels.as_values(changed), title)

    def _can_add(self) -> bool:
        classes = self._predicting.classes
        return classes is not None and len(classes.names) < labels.MOST_CLASSES

    def _add(self) -> None:
        if table := self._workspace.table:
            name = labels.new_name(table, self._names(table))
            self._change(labels.add_class(self._labels, name), "Add Class")

    def _highlighted(self) -> int | None:
        rows = self._section.table.selectionModel().selectedRows()
        return rows[0].row() if rows else None

    def _can_remove(self) -> bool:
        return self._highlighted() is not None and not self._predicting.uses_saved_classifier

    def _remove(self) -> None:
        table, index = self._workspace.table, self._highlighted()
        if table and index is not None and index < len(self._names(table)):
            self._section.table.clearSelection()
            self._change(labels.remove_class(table, self._labels, index), "Remove Class")

    def _rename(self, index: int, name: str) -> None:
        table = self._workspace.table if self._workspace.usable else None
        if table and index < len(self._names(table)):
            try:
                self._change(labels.rename_class(table, self._labels, index, name), "Rename Class")
            except InputError as error:
                self._workspace.session.post(error.notice._replace(level="warning"))

    def _use_column(self, used: bool) -> None:
        title = "Use the Table's Labels" if used else "Set the Table's Labels Aside"
        self._change(self._labels.with_values({"column_aside": not used}), title)

    def _drop_classifier(self) -> None:
        workspace = self._workspace
        workspace.document.change(workspace.item.id, LABELS, {"classifier": None}, "Put Away")

    def _give(self, index: int) -> None:
        """The number after the last class makes a new one."""
        if (table := self._workspace.table) is None:
            return
        rows = self._selection()
        names = self._names(table)
        say = self._workspace.services.show_status
        if not len(rows):
            say("Nothing is selected. Click a row, or draw around some on the map.")
        elif index > len(names):
            say(f"There is no class {index + 1}. Press {len(names) + 1} to make a new one.")
        else:
            name = names[index] if index < len(names) else labels.new_name(table, names)
            self._label(table, {name: rows}, f"Label {counted(len(rows), 'Row')}")

    def _unlabel(self) -> None:
        if table := self._workspace.table:
            rows = self._selection()
            self._label(table, {None: rows}, f"Unlabel {counted(len(rows), 'Row')}")

    def _accept(self) -> None:
        table, classes = self._workspace.table, self._predicting.classes
        assert table and classes and classes.predicted is not None
        rows = self._selection()
        rows = rows[classes.given[rows] == UNLABELLED]
        predicted = classes.predicted[rows]
        codes = np.unique(predicted).tolist()
        by_name: dict[str | None, NDArray] = {classes.names[c]: rows[predicted == c] for c in codes}
        self._label(table, by_name, f"Accept {counted(len(rows), 'Prediction')}")

    def _label(self, table: Table, rows: dict[str | None, NDArray], title: str) -> None:
        workspace = self._workspace
        item = workspace.item
        selected = self._selection()

        def apply(keys: RowKeys) -> None:
            changed = workspace.document.get(item.id, LABELS).labels
            for name, own_rows in rows.items():
                changed = labels.give_class(table, changed, name, keys.of(own_rows))
            workspace.document.change(item.id, LABELS, labels.as_values(changed), title)

        if self._store.is_current(self._work.table.shown) and (
            keys := self._store.current(self._work.keys)
        ):
            apply(keys)
        else:  # those of the very table in which the rows were selected
            workspace.session.in_background(title, lambda _get: row_keys.keys_of(table), apply)
        self._after_labelling(selected)
