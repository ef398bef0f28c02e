"""Giving rows their classes in Embed, and showing what is predicted from them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QKeySequence, QShortcut

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.tables.cells import folded
from kernelscope.render.colouring import class_colours, hex_colour
from kernelscope.workflows.steps import Node
from kernelscope_app.state import row_keys
from kernelscope_app.state.labels import LABELS, Labels, RowKeys
from kernelscope_app.state.operations import embed, labels
from kernelscope_app.state.operations.embed import EmbedWork
from kernelscope_app.state.operations.labels import UNLABELLED
from kernelscope_app.state.operations.predictions import Classes, classes_given, with_prediction
from kernelscope_app.state.results import Request
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import tip
from kernelscope_app.ui.workspaces.embed import wording
from kernelscope_app.ui.workspaces.embed.class_table import KEY_COUNT, ClassRow
from kernelscope_app.ui.workspaces.embed.side_panel import ClassesSection
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.prediction.held_out import HeldOut

_SAID_BY_THE_HINT = ("no-labels", "one-class", "one-label-class")


class Labelling:
    def __init__(
        self,
        workspace: TableWorkspace,
        section: ClassesSection,
        *,
        selection: Callable[[], NDArray],
        after_labelling: Callable[[NDArray], None],
    ) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._section = section
        self._selection = selection
        self._after_labelling = after_labelling
        self._known: tuple[tuple, Classes] | None = None
        self._asked_for: set[int] = set()  # the items whose predictions the user has wanted

        def has_selection() -> bool:
            return workspace.has_table() and len(selection()) > 0

        def can_accept() -> bool:
            return has_selection() and self.has_predictions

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
        section.confusion_fold.toggle.clicked.connect(self.ask_for_predictions)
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

    @property
    def uses_saved_classifier(self) -> bool:
        return self._work.table.labels.classifier is not None

    # What is known

    @property
    def labelled_table(self) -> Table | None:
        table = self._workspace.table
        labelled = self._store.latest(self._work.table.labelled)
        return table if table is None or labelled is None else labelled

    @property
    def classes(self) -> Classes | None:
        """None until the table has been read."""
        if (labelled := self.labelled_table) is None:
            return None
        node = self._work.classify.prediction
        is_shown = self._is_wanted(labelled) and not self._store.failure(node)
        prediction = self._store.latest(node) if is_shown else None
        if self._known is None or self._known[0] != (labelled, prediction):
            classes = classes_given(labelled)
            if prediction:
                classes = with_prediction(classes, prediction, saved=self.uses_saved_classifier)
            self._known = (labelled, prediction), classes
        return self._known[1]

    @property
    def has_predictions(self) -> bool:
        return (classes := self.classes) is not None and classes.predicted is not None

    @property
    def can_teach(self) -> bool:
        return (classes := self.classes) is not None and classes.can_teach

    @property
    def can_predict(self) -> bool:
        return self.can_teach or (self.uses_saved_classifier and self._workspace.has_table())

    @property
    def is_at_work(self) -> bool:
        """Whether the user has labelled, or has applied a classifier."""
        return self.uses_saved_classifier or not self._labels.untouched

    @property
    def predicts(self) -> bool:
        labelled = self.labelled_table
        return labelled is not None and self.can_predict and self._is_wanted(labelled)

    def _is_wanted(self, labelled: Table) -> bool:
        """A plain table that came with every label is only predicted on request."""
        if self.is_at_work or labelled.origins or self._workspace.item.id in self._asked_for:
            return True
        return labelled.label_column is not None and labelled.label_column.missing_count > 0

    def ask_for_predictions(self) -> None:
        self._asked_for.add(self._workspace.item.id)
        self._workspace.services.refresh()

    @property
    def held_out(self) -> HeldOut | None:
        classes = self.classes
        if classes is None or classes.predicted is None:
            return None
        scored = self._store.latest(self._work.classify.held_out)
        return scored if scored and len(scored.confusion) <= len(classes.names) else None

    @property
    def key(self) -> tuple[str, int]:
        return "predict", self._workspace.item.id

    def requests(self, *sooner: Node) -> Iterator[Request]:
        """The `sooner` nodes, which need the prediction, go before the slow holding out."""
        work = self._work
        if self.predicts and self._store.is_current(work.table.labelled):
            nodes = (work.classify.prediction, *sooner, work.classify.held_out)
            title = f"Predict {self._workspace.item.path.name}"
            yield Request(key=self.key, title=title, nodes=nodes, shown=True)

    def notices(self) -> list[Notice]:
        node = self._work.classify.prediction
        if not self.predicts:
            return []
        if self._store.was_stopped(self.key):
            return [
                Notice("info", "stopped", "Stopped predicting. The next label starts it again.")
            ]
        failure = self._store.failure(node)
        prediction = self._store.current(node)
        notices = [failure] if failure else prediction.notices if prediction else ()
        return [notice for notice in notices if notice.code not in _SAID_BY_THE_HINT]

    # Showing

    def refresh(self) -> None:
        section = self._section
        table = self._workspace.table
        classes = self.classes
        saved = self._work.table.labels.classifier
        section.classifier.setVisible(saved is not None)
        section.classifier_name.setText(f"By {saved.name}" if saved else "")
        section.use_column.setVisible(table is not None and bool(labels.column_values(table)))
        section.use_column.setChecked(not self._labels.column_aside)
        hint = ""
        if table and classes and not saved:
            hint = wording.hint(table, wording.noun_for(table, self._workspace.item), classes)
        if table and table.label_column:
            about = f"Those in the column '{table.label_column.name}'. Yours overrule them."
            section.use_column.setToolTip(tip(about))
        section.hint.setText(hint)
        section.hint.setVisible(bool(hint))
        section.table.show_classes(self._class_rows(classes) if classes else [])
        scored = self.held_out
        section.confusion_fold.setVisible(self.can_teach and not saved)
        section.confusion.show_counts(
            classes.names if classes else [], scored.confusion if scored else None
        )
        caption = "Label down, prediction across. Click a cell to see its rows."
        section.confusion_caption.setText(caption if scored else "No label is held out yet.")

    def _class_rows(self, classes: Classes) -> list[ClassRow]:
        colours = class_colours(len(classes.names))
        return [
            ClassRow(
                name=name,
                colour=hex_colour(colours[code]),
                labelled=int(classes.labelled_counts[code]),
                predicted=None
                if classes.predicted is None
                else int(classes.predicted_counts[code]),
                editable=not self.uses_saved_classifier,
            )
            for code, name in enumerate(classes.names)
        ]

    # Editing

    def _names(self, table: Table) -> list[str]:
        """As the document has them now: keys may come faster than the labelled table."""
        own = [each.name for each in labels.classes_of(table, self._labels)]
        classes = self.classes
        shown = classes.names if classes and self.uses_saved_classifier else []
        known = set(map(folded, shown))
        return shown + [name for name in own if folded(name) not in known]

    def _change(self, changed: Labels, title: str) -> None:
        workspace = self._workspace
        workspace.document.change(workspace.item.id, LABELS, labels.as_values(changed), title)

    def _can_add(self) -> bool:
        classes = self.classes
        return classes is not None and len(classes.names) < labels.MOST_CLASSES

    def _add(self) -> None:
        if table := self._workspace.table:
            name = labels.new_name(table, self._names(table))
            self._change(labels.add_class(self._labels, name), "Add Class")

    def _highlighted(self) -> int | None:
        rows = self._section.table.selectionModel().selectedRows()
        return rows[0].row() if rows else None

    def _can_remove(self) -> bool:
        return self._highlighted() is not None and not self.uses_saved_classifier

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
        table, classes = self._workspace.table, self.classes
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
