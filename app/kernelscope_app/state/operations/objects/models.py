"""The model in use, what it is taught, and what a project keeps."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.axes import DEPTH, parse_axes
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.segmentation.objects.settings import CorrectionSettings
from kernelscope.workflows import objects
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.objects import Lesson, Trained
from kernelscope.workflows.steps import Given, Input, Node, Source
from kernelscope_app.state.document import NO_ITEM, Contents, Item, Kind
from kernelscope_app.state.operations.objects.headers import header_node, header_of
from kernelscope_app.state.operations.objects.work import (
    ObjectsWork,
    input_of,
    of_kind,
    section_of,
    work_on,
)
from kernelscope_app.state.sections import (
    CORRECTIONS,
    OBJECTS,
    READING,
    ObjectsSection,
)
from kernelscope_app.state.session import Session


class TaughtPage(NamedTuple):
    item: Item
    reading: ImageReading
    marks: CorrectionSettings
    is_volume: bool


@dataclass(frozen=True, eq=False)
class Teaching:
    """All that the user has corrected, checked and given as files."""

    section: ObjectsSection
    pages: tuple[TaughtPage, ...]

    @property
    def has_examples(self) -> bool:
        return bool(self.pages or self.section.example_files)

    @cached_property
    def model(self) -> Node[Trained]:
        """The one that these examples give. It is for looking up; `training` is for running."""
        return self.model_from([_never_loaded for _ in self.pages])

    def model_from(self, seen: Sequence[Callable[[], NDArray[np.int32]]]) -> Node[Trained]:
        """The labels on show stay out of the digest, or each new model would outdate itself."""
        from kernelscope.io.annotations.masks import Pairing

        lessons = [
            Lesson(
                image=input_of(page.item, page.reading, self.section.spec, page.is_volume),
                seen=Given(load=load, digest="as seen"),
                corrections=page.marks,
            )
            for page, load in zip(self.pages, seen, strict=True)
        ]
        pairs = [(Path(image), Path(mask)) for image, mask in self.section.example_files]
        spec = self.section.spec
        return objects.model_from(
            lessons,
            [Pairing(pairs, [])],
            spec.learning,
            # A pixel size alone changes nothing that is learned, so it must not outdate the model.
            measuring=spec.measuring if spec.measuring.z_step else MeasureSettings(),
            flat=spec.finding.flat,
        )


def _never_loaded() -> NDArray[np.int32]:
    raise AssertionError("this node only stands for a model that is held")


def _build_teaching(contents: Contents) -> Teaching:
    pages = []
    for item in contents.items:
        axes = contents.get(item.id, READING).axes
        may_have_depth = axes is None or DEPTH in parse_axes(axes)
        for page, marks in contents.get(item.id, CORRECTIONS).pages:
            for is_volume in (False, True) if may_have_depth else (False,):
                own = of_kind(marks, has_depth=is_volume)
                if own.corrections or own.checked:
                    reading = ImageReading(page=page, axes=axes)
                    pages.append(TaughtPage(item, reading, own, is_volume))
    return Teaching(contents.get(NO_ITEM, OBJECTS), tuple(pages))


def teaching(session: Session) -> Teaching:
    return session.planned(NO_ITEM, "teaching", _build_teaching, session.document.contents)


def training(session: Session) -> Node[Trained]:
    """The node that learns from the corrected images, as the model now in use shows them."""
    taught = teaching(session)
    model = model_in_use(session)

    def corrected(work: ObjectsWork) -> NDArray[np.int32]:
        get = session.store.evaluator()
        return get(work.with_header(get).plan.corrected)

    seen = []
    for page in taught.pages:
        spec = taught.section.spec.with_values({"flat": not page.is_volume})
        work = work_on(session, page.item, model)
        if page.is_volume != work.is_volume:  # else the held detection serves
            work = replace(work, spec=spec)
        seen.append(functools.partial(corrected, replace(work, reading=page.reading)))
    return taught.model_from(seen)


def _load_saved(path: Path) -> Node[Trained]:
    return objects.load_model.node(source=Source(path))


def model_node(session: Session) -> Node[Trained] | None:
    """That of the saved or trained model, unless the user has chosen to do without one."""
    section = section_of(session)
    if section.masks or section.boxes:
        return None
    if section.model:
        return session.planned(NO_ITEM, "saved model", _load_saved, section.model)
    return None if section.built_in else teaching(session).model


def model_in_use(session: Session) -> Input[Trained] | None:
    """A trained one stays in use when its examples change, until the user trains again."""
    node = model_node(session)
    return session.store.held(node, repeatable=False) if node and node.step.asked else node


def all_work(session: Session) -> list[ObjectsWork]:
    model = model_in_use(session)
    return [work_on(session, item, model) for item in session.document.items_of(Kind.IMAGE)]


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    yield f"Objects/{NO_ITEM}/model", teaching(session).model
    for item in session.document.items_of(Kind.IMAGE):
        # A stack's other nodes depend on its header. While a project opens, none is known yet.
        header = header_of(session, item)
        if header is None or header.layout.pages > 1:
            yield f"Objects/{item.id}/header", header_node(session, item)
    section = section_of(session)
    if not (section.masks or section.boxes):  # those are read or outlined again
        for work in all_work(session):
            yield f"Objects/{work.item.id}/detection", work.plan.detection
