"""Keeping each row's predicted class up to date in Embed, and showing the classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kernelscope.core.notices import Notice
from kernelscope.render.colouring import class_colours, hex_colour
from kernelscope.workflows.steps import Node
from kernelscope_app.state.labels import Labels
from kernelscope_app.state.operations import embed, labels
from kernelscope_app.state.operations.embed import EmbedWork
from kernelscope_app.state.operations.predictions import Classes, classes_given, with_prediction
from kernelscope_app.state.results import Request
from kernelscope_app.ui.widgets.basic import tip
from kernelscope_app.ui.workspaces.embed import wording
from kernelscope_app.ui.workspaces.embed.class_table import ClassRow
from kernelscope_app.ui.workspaces.embed.side_panel import ClassesSection
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.prediction.held_out import HeldOut

_SAID_BY_THE_HINT = ("no-labels", "one-class", "one-label-class")


class Predicting:
    def __init__(self, workspace: TableWorkspace, section: ClassesSection) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._section = section
        self._known: tuple[tuple, Classes] | None = None
        self._asked_for: set[int] = set()  # the items whose predictions the user has wanted
        section.confusion_fold.toggle.clicked.connect(self.ask_for_predictions)

    @property
    def _work(self) -> EmbedWork:
        return embed.work_on(self._workspace.session, self._workspace.item)

    @property
    def _labels(self) -> Labels:
        return self._work.table.labels.labels

    @property
    def uses_saved_classifier(self) -> bool:
        return self._work.table.labels.classifier is not None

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

    def requests(self, sooner: Sequence[Node]) -> Iterator[Request]:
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
