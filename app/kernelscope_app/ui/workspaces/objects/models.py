"""Choosing where the objects come from: training, examples, saved models and other tools' masks."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.core.folders import made_folder
from kernelscope.core.notices import Notice
from kernelscope.workflows.objects import Trained, load_model
from kernelscope.workflows.objects_exports import MODEL_NAME, write_model
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.state.document import NO_ITEM, Kind
from kernelscope_app.state.operations import box_outlines, objects
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import OBJECTS
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.widgets.actions import Action

if TYPE_CHECKING:
    from kernelscope.io.annotations.masks import Pairing

TRAINING = "train object model"  # the key of its request
_TRAINED = {"masks": "", "boxes": False, "model": None, "built_in": False}  # put it to use


class Models:
    def __init__(self, services: Services, bring_to_front: Callable[[], None]) -> None:
        self._services = services
        self._session = services.session
        self._store = services.session.store
        self._bring_to_front = bring_to_front

    def _edit(self, values: Mapping[str, Any], label: str) -> None:
        self._session.document.change(NO_ITEM, OBJECTS, values, label)

    @property
    def in_use(self) -> Trained | None:
        return self._store.latest(objects.model_node(self._session))

    @property
    def training_status(self) -> Status:
        return self._store.status(objects.teaching(self._session).model)

    @property
    def is_stale(self) -> bool:
        node = objects.model_node(self._session)
        is_trained = node is not None and node.step.asked and self.in_use is not None
        return is_trained and self.training_status not in (Status.FRESH, Status.RUNNING)

    @property
    def finds_nuclei(self) -> bool:
        section = objects.section_of(self._session)
        return not (section.masks or section.boxes) and objects.model_in_use(self._session) is None

    def model_actions(self) -> list[Action | None]:
        def has_unused_model() -> bool:
            trained = objects.teaching(self._session).model
            is_used = objects.model_node(self._session) is trained
            return not is_used and self._store.held(trained) is not None

        return [
            Action(
                "built in",
                "Use the Built-in Network",
                lambda: self._edit(_TRAINED | {"built_in": True}, "Use the Built-in Network"),
                enabled=lambda: not self.finds_nuclei,
            ),
            Action("trained", "Use the Trained Model", self._use_trained, has_unused_model),
            None,
            Action("open model", "Open a Model…", self._browse_for_model),
            Action("save model", "Save the Model…", self._save, lambda: self.in_use is not None),
            None,
            Action("masks", "Measure Another Tool's Masks…", self._browse_for_masks),
            Action(
                "boxes",
                "Outline Locate's Boxes",
                lambda: box_outlines.outline_boxes(self._session),
                enabled=lambda: not objects.section_of(self._session).boxes,
            ),
        ]

    def example_actions(self) -> list[Action]:
        return [
            Action("examples", "Learn from a Folder of Examples…", self._browse_for_examples),
            Action(
                "no examples",
                "Forget That Folder",
                lambda: self._edit({"examples": "", "example_files": ()}, "Forget Examples"),
                enabled=lambda: bool(objects.section_of(self._session).examples),
            ),
        ]

    # Training

    def train(self) -> None:
        if folder := objects.section_of(self._session).examples:
            self.learn_from(Path(folder))  # its files may have changed
        else:
            self._start_training()

    def _browse_for_examples(self) -> None:
        self._services.dialogs.choose_folder("Images with Masks", "open", self.learn_from)

    def learn_from(self, folder: Path) -> None:
        def pair(_get: Evaluator) -> Pairing:
            from kernelscope.io.annotations.masks import pair_masks

            return pair_masks(folder)

        def take(pairing: Pairing) -> None:
            for notice in pairing.notices:
                self._session.post(notice)
            with self._session.document.quiet():
                self._edit(
                    {"examples": str(folder), "example_files": pairing.pairs}, "Add Examples"
                )
                self._store.start(self._training_request())
            self._use_once_trained()

        self._bring_to_front()
        self._session.in_background(folder.name, pair, take)

    def _training_request(self) -> Request:
        return Request(key=TRAINING, title="Train", nodes=(objects.training(self._session),))

    def _start_training(self) -> None:
        if self.training_status is Status.FRESH:
            self._use_trained()
            self._services.show_status("The model has learned all of these examples already.")
            return
        self._store.start(self._training_request())
        self._use_once_trained()
        self._services.refresh()

    def _use_once_trained(self) -> None:
        """Until then, and if it fails, the objects stay as they are."""
        trained = objects.teaching(self._session).model

        def use(_nothing: None) -> None:
            if self._store.status(trained) is Status.FRESH:
                self._use_trained()

        # Jobs run in order, so this one marks the training's end.
        self._session.in_background("the model", lambda _get: None, use, interactive=False)

    def _use_trained(self) -> None:
        self._edit(_TRAINED, "Use the Trained Model")

    # Files

    def _save(self) -> None:
        trained = self.in_use
        assert trained

        def write(path: Path) -> None:
            def tell(_nothing: None) -> None:
                self._session.post(Notice("info", "saved", f"Saved {path}."))

            self._session.in_background(
                path.name, lambda _get: write_model(path, trained), tell, saves=True
            )

        self._services.dialogs.save_file("Save the Model", MODEL_NAME, write, announce=False)

    def _browse_for_model(self) -> None:
        self._services.dialogs.open_file("Open a Model", "*.npz", self.load)

    def load(self, path: Path) -> None:
        """From a copy, so that a later save under the same name changes nothing here."""

        def check_and_copy(get: Evaluator) -> Path:
            get(load_model.node(source=Source(path)))
            return shutil.copyfile(path, made_folder() / path.name)

        def use(copy: Path) -> None:
            self._edit({"model": copy, "masks": "", "boxes": False}, "Open Model")
            if not self._session.document.items_of(Kind.IMAGE):
                text = f"Now drop images to search with {path.name}."
                self._session.post(Notice("info", "model-waiting", text))

        self._bring_to_front()
        self._session.in_background(path.name, check_and_copy, use)

    def _browse_for_masks(self) -> None:
        self._services.dialogs.choose_folder("Folder of Masks", "open", self.measure_masks)

    def measure_masks(self, folder: Path) -> None:
        self._session.forget_plans(objects.MASK_LOOKUP)
        self._edit({"masks": str(folder), "boxes": False}, "Measure Masks")
        self._bring_to_front()

    def offer_masks(self, paths: Sequence[Path]) -> None:
        """Masks were dropped, or lie in a folder that was opened."""
        folder = paths[0].absolute().parent
        text = f"{paths[0].name} holds outlined objects."
        if (count := sum(path.parent == paths[0].parent for path in paths)) > 1:
            text = f"{folder.name} holds {count:,} masks, such as {paths[0].name}."
        notice = Notice("info", "masks-found", text)

        def choosing(action: Callable[[Path], None]) -> Callable[[], None]:
            def choose() -> None:
                self._services.notices.withdraw(notice)
                action(folder)

            return choose

        answers = {"Measure Them": self.measure_masks, "Learn from Them": self.learn_from}
        self._services.notices.post(notice, {key: choosing(each) for key, each in answers.items()})
