"""The Embed workspace: map the rows, explore them, label a few and have the rest predicted."""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice, counted
from kernelscope.embedding.settings import METHODS
from kernelscope.render.colouring import class_colours
from kernelscope.workflows.embed import COMMAND, EXPORTS, EmbedSpec, MapPlan
from kernelscope.workflows.rows import classify_exports, similar
from kernelscope.workflows.rows.classify import ClassifyPlan
from kernelscope.workflows.steps import Evaluator, Node
from kernelscope_app.state.document import Item, Sections
from kernelscope_app.state.operations import embed, embed_output
from kernelscope_app.state.operations.embed import CONFIDENCE, GROUP, PREDICTED, TITLES, EmbedWork
from kernelscope_app.state.operations.predictions import Classes
from kernelscope_app.state.results import Request
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import RUN, Command, Workspace
from kernelscope_app.ui.tables.rows import RowClasses
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.embed import wording
from kernelscope_app.ui.workspaces.embed.canvas import Canvas
from kernelscope_app.ui.workspaces.embed.labelling import Labelling
from kernelscope_app.ui.workspaces.embed.maps import Maps
from kernelscope_app.ui.workspaces.embed.predicting import Predicting
from kernelscope_app.ui.workspaces.embed.shelves import Shelves, Topic
from kernelscope_app.ui.workspaces.embed.side_panel import SidePanel
from kernelscope_app.ui.workspaces.table_workspace import TableWorkspace


class EmbedWorkspace(TableWorkspace):
    id = "Embed"
    title = "Embed"
    settings_name = COMMAND
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._waiting_classifier: Path | None = None
        self._shown_classes: Classes | None = None
        self._is_refreshing = False
        self.side_panel = panel = SidePanel(self.source_section())
        self._maps = maps = Maps(self)
        self._predicting = Predicting(self, panel.classes)
        self._shelves = Shelves(self, panel, self._predicting, canvas=lambda: self._canvas)
        self._labelling = Labelling(
            self,
            panel.classes,
            self._predicting,
            selection=lambda: self._canvas.selection,
            after_labelling=self._shelves.move_on,
        )
        panel.classes.table.itemDelegate().closeEditor.connect(self._focus_rows)
        panel.edited.connect(self.edit)
        panel.search.returnPressed.connect(self._find)
        offer = self.offered.add
        offer(Action(RUN, "Run", self._embed_or_read))
        offer(Action("embed", "Embed", maps.draw, self.has_table), panel.embed_button)
        offer(Action("continue", "Continue", maps.go_on, maps.can_continue), panel.continue_button)
        redraw = Action("redraw", "Redraw", maps.draw_by_labels, lambda: self._predicting.can_teach)
        offer(redraw, panel.classes.redraw_button)
        offer(Action("plain", "Plain", maps.show_plain), panel.classes.plain_button)
        for exports, plan in (
            (classify_exports.EXPORTS, self._classify_plan),
            (similar.EXPORTS, self._similar_plan),
            (EXPORTS, self._map_plan),
            (embed_output.EXPORTS, self._rows_plan),  # the last decides when the menu opens
        ):
            panel.export_button.menu().addSeparator()
            self.offer_exports(panel.export_button, exports, plan)

    @cached_property
    def _canvas(self) -> Canvas:
        """Built when first shown, so that the window starts quickly."""
        canvas = Canvas()
        self.setLayout(column(canvas))
        canvas.preview.roles_chosen.connect(self.choose_roles)
        canvas.selection_changed.connect(self._on_selection)
        canvas.row_opened.connect(self.open_row)
        canvas.shelf_closed.connect(self._shelves.forget)
        for scatter in canvas.scatters:
            scatter.hovered.connect(self._describe_row)
        return canvas

    @property
    def _work(self) -> EmbedWork:
        return embed.work_on(self.session, self.item)

    def spec(self) -> EmbedSpec:
        return self._work.spec

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        embed.change(self.session, self.item, values, label)

    def command(self) -> Command:
        classifies = self._predicting.is_at_work and self._predicting.can_predict
        return functools.partial(
            embed.classify_command if classifies else embed.command, self._work
        )

    def first_sections(self, item: Item) -> Sections:
        return embed.sample_sections(item)

    def opened(self, items: Sequence[Item], whole_folders: bool) -> None:
        if not self.usable:
            return
        if self._waiting_classifier:
            self._use_classifier(self._waiting_classifier)
        elif embed.sample_sections(self.item) and not self._maps.have_been_run:
            self.services.present(self.id)

    def present(self) -> None:
        if self.has_table() or self.item.made_of is None:  # else it is mapped once it is made
            self._maps.draw()

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        if kind == "classifier":
            self._use_classifier(paths[0])
            return True
        if kind != "metric" or not in_front:
            return False
        self.edit({"metric": paths[0], "distance": "both"}, "Use Metric")
        if metric := self.table_work.ready_metric:
            self.store.forget([metric])  # the file may have changed under the same name
        self._maps.draw()
        return True

    def _use_classifier(self, path: Path) -> None:
        self._waiting_classifier = None if self.usable else path
        if not self.usable:
            text = f"Now open a table, or the rows of some pictures, to apply {path.name} to."
            self.session.post(Notice("info", "classifier-waiting", text))
            return
        item = self.item

        def read_description(_get: Evaluator) -> str | None:
            from kernelscope.io.models.classifier import load_classifier

            return load_classifier(path).description

        def use(description: str | None) -> None:
            if item.id in self.document.contents.by_id:
                embed.use_classifier(self.session, item, path, description)
                self.services.switch_to(self.id)

        self.session.in_background(path.name, read_description, use)

    # Keeping up

    def _colour(self) -> tuple[str, dict[str, str]]:
        """What the map is coloured by, and all that it could be."""
        predicting = self._predicting
        chosen = self._work.section.colour
        if (labelled := predicting.labelled_table) is None:
            return "", {"": "Nothing"}
        options = embed.colour_options(labelled, predicting.predicts, chosen)
        if chosen is not None and chosen in options:
            return chosen, options
        if self._shelves.topic is Topic.GROUPS:
            return GROUP, options
        label = labelled.label_column
        if predicting.predicts and (predicting.is_at_work or (label and label.missing_count)):
            return PREDICTED, options
        return label.name if label else "", options

    def requests(self, front: Workspace) -> Iterable[Request]:
        if front is not self or not self.usable:
            return
        work = self._work
        colour = self._colour()[0]
        colouring = [work.colouring(colour)] if self.has_table() else []
        nodes: list[Node] = [work.table.labelled, *work.maps.values(), work.input_points]
        if colour not in (PREDICTED, CONFIDENCE, GROUP):  # those are slow, so Stop must reach them
            nodes += colouring
        nodes.append(work.keys)
        title = self.item.path.name
        yield Request(key=self.id, title=title, nodes=tuple(nodes), shown=True, listed=False)
        yield from self._shelves.requests()
        if colour == GROUP:
            key = "colour by groups", self.item.id
            yield Request(key=key, title=f"Groups: {title}", nodes=tuple(colouring), shown=True)
        yield from self._predicting.requests(colouring if colour in (PREDICTED, CONFIDENCE) else [])

    def monitored_key(self) -> Hashable:
        return self._shelves.key if self._shelves.topic is Topic.SIMILAR else self._maps.key

    def has_room_for_curves(self) -> bool:
        """Pictures need the room, unless they are being ranked. So do rows under two maps."""
        if self._shelves.topic is Topic.SIMILAR:
            return True
        table = self.table
        has_pictures = table.origins is not None if table else self.table_work.is_of_pictures
        return not has_pictures and len(self._maps.panes()) < 2

    def refresh(self) -> None:
        work = self._work
        panel = self.side_panel
        if self._waiting_classifier:  # the rows of an image are made, and not opened
            self._use_classifier(self._waiting_classifier)
        self._maps.draw_new_pictures()
        self._is_refreshing = (
            True  # a new table clears the selection, which no other tab should see
        )
        try:
            self._canvas.show_table(self.table)
            if (rows := self.shared_selection()) is not None:
                self._canvas.select(rows)
        finally:
            self._is_refreshing = False
        self._shelves.refresh()
        self._predicting.refresh()
        self.refresh_source()
        colour, options = self._colour()
        panel.show_settings(work.spec, work.section)
        panel.show_colour_options(options, colour)
        panel.classes.plain_button.setVisible(work.section.distance == "learned")
        if self._maps.were_stopped:  # to show Continue
            panel.map_fold.toggle.setChecked(True)
        self._canvas.show_maps(self._maps.panes(), self.store.latest(work.colouring(colour)))
        self._show_classes()

    def _show_classes(self) -> None:
        table, classes, scored = self.table, self._predicting.classes, self._predicting.held_out
        if table and classes:
            sentence = wording.sentence(table, wording.noun_for(table, self.item), classes)
            self._canvas.show_heading(sentence, wording.accuracy(table, scored) if scored else "")
        else:
            is_busy = self.table_work.is_of_pictures and not self.reading_problems()
            self._canvas.show_heading("Describing each picture…" if is_busy else "")
        if classes is self._shown_classes:
            return
        self._shown_classes = classes
        shown = None
        if classes and classes.names:
            colours = class_colours(len(classes.names))
            shown = RowClasses(
                classes.names, colours, classes.given, classes.predicted, classes.confidence
            )
        self._canvas.show_classes(shown)

    def standing_notices(self) -> list[Notice]:
        if problems := self.reading_problems():
            return problems
        if self._maps.have_been_run:
            notices = self._maps.notices()
        else:
            notices = list(self.shown_table.notices) if self.shown_table else []
        return list(dict.fromkeys([*self._predicting.notices(), *notices]))

    def _embed_or_read(self) -> None:
        if self.has_table():
            self._maps.draw()
        else:
            self.read_again()

    # The selection

    def _focus_rows(self) -> None:
        self._canvas.setFocus()

    def _on_selection(self) -> None:
        if not self._is_refreshing:
            self.share_selection(self._canvas.selection)
        self.offered.refresh()
        self._show_selection_count()

    def _show_selection_count(self) -> None:
        count = len(self._canvas.selection)
        self.services.show_status(f"{counted(count, 'row')} selected" if count else "")

    def _describe_row(self, row: int | None) -> None:
        table = self.table if self.usable else None
        if row is None or table is None:
            self._show_selection_count()
        else:
            self.services.show_status(wording.about_row(table, row, self._predicting.classes))

    def _find(self) -> None:
        if table := self.table:
            text = self.side_panel.search.text().strip()
            rows = table.search(text)
            self._canvas.select(rows)
            if len(rows):
                self._focus_rows()  # or the keys of the classes would be typed into the field
            elif text:
                self.services.show_status(f"No row has the id '{text}'.")

    # What the exports write

    def _classify_plan(self) -> ClassifyPlan | None:
        return self._work.classify if self._predicting.can_predict else None

    def _similar_plan(self) -> similar.SimilarPlan:
        work = self._work
        groups = work.groups if self.store.current(work.groups) else None
        return similar.SimilarPlan(work.table.table, ranking=self._shelves.ranking, groups=groups)

    def _rows_plan(self) -> embed_output.RowsPlan | None:
        if (classes := self._predicting.classes) is None:
            return None
        work = self._work
        labelled = work.table.labelled
        return embed_output.RowsPlan(
            table=work.classify.predicted_table if self._predicting.has_predictions else labelled,
            labelled=labelled if classes.labelled_counts.any() else None,
        )

    def _map_plan(self) -> MapPlan | None:
        work = self._work
        maps = {}
        for name, node in work.maps.items():
            if (held := self.store.held(node)) is None:
                return None
            maps[TITLES[name]] = held
        selection = self._canvas.selection
        scatters = self._canvas.scatters[len(self._maps.panes()) - len(maps) :]
        return MapPlan(
            table=work.table.labelled,
            maps=maps,
            colouring=work.colouring(self._colour()[0]),
            selection=selection if len(selection) else None,
            as_seen={title: each.points for title, each in zip(maps, scatters, strict=False)},
            method=METHODS[work.spec.mapping.method],
        )
