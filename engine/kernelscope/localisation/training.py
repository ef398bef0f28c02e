"""Training a detector on annotated images."""

from collections.abc import Sequence

import numpy as np

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import Example, classes_of, pick_all_classes, pick_class
from kernelscope.features.extractors import DEEP, FOR_POINTS
from kernelscope.localisation.channels import common_channels
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.framing import choose_framing
from kernelscope.localisation.heads import Head, Lesson
from kernelscope.localisation.lessons import lesson_of, readable, with_turns
from kernelscope.localisation.settings import TrainSettings


def train(
    examples: Sequence[Example],
    label: str | None,
    settings: TrainSettings,
    *,
    all_classes: bool = False,
) -> tuple[Detector, list[Notice]]:
    """A detector for all classes, or for the class `label`, or else for the most frequent one."""
    if all_classes:
        classes, notices = pick_all_classes(examples)
        examples = [example.spelled_as(classes) for example in examples]
    else:
        label, notices = pick_class(examples, label)
        classes = [label]
    FOR_POINTS[settings.features].require()

    with progress.stage("Examples") as reading:
        examples, found_channels, skipped = readable(
            [example for example in examples if _teaches(example, classes)]
        )
        reading.detail = counted(len(examples), "image")
    notices += skipped
    classes = _still_boxed(classes, examples, notices)
    channels, channel_notices = common_channels(found_channels)
    framing, framing_notice = choose_framing(examples, classes, settings.scale)
    lessons = [
        lesson_of(example, source, classes, framing=framing, channels=channels)
        for source, example in enumerate(examples)
    ]
    box_classes = np.concatenate([lesson.classes[~lesson.is_difficult] for lesson in lessons])
    notices += channel_notices
    notices += _completeness_notices(lessons, classes)
    notices += _single_box_notices(np.bincount(box_classes).tolist(), classes)

    if settings.turns:
        lessons = [turned for lesson in lessons for turned in with_turns(lesson)]
    head, head_notices = _train_head(lessons, len(classes), settings)
    images = head.summary().get("images", len(examples))  # a head may skip further ones
    detector = Detector(
        classes=tuple(classes),
        features=settings.features,
        framing=framing,
        head=head,
        facts={"images": images, "boxes": len(box_classes)},
        channels=channels,
    )
    return detector, [*notices, *head_notices, framing_notice]


def _train_head(
    lessons: Sequence[Lesson], class_count: int, settings: TrainSettings
) -> tuple[Head, list[Notice]]:
    if settings.features == DEEP.id:
        from kernelscope.localisation.centres import training as centres

        return centres.train_head(lessons, class_count, settings)
    from kernelscope.localisation.parts import training as parts

    return parts.train_head(lessons, class_count, settings)


def _teaches(example: Example, classes: Sequence[str]) -> bool:
    return any(len(example.corners(name)) or example.is_complete(name, classes) for name in classes)


def _still_boxed(
    classes: Sequence[str], examples: Sequence[Example], notices: list[Notice]
) -> list[str]:
    """The classes that have boxes in the usable examples. The others are added to `notices`."""
    boxed = classes_of(box for example in examples for box in example.boxes)
    lost = [name for name in classes if name not in boxed]
    if len(lost) == len(classes):
        text = f"No image with boxes of {listed(lost)} can be learned from."
        causes = [notice.text for notice in notices[-3:] if notice.level != "info"]
        raise InputError("no-points", " ".join([text, *causes]))
    if lost:
        text = f"Not learned, having boxes only in skipped images: {listed(lost)}."
        notices.append(Notice("warning", "class-lost", text))
    return [name for name in classes if name in boxed]


def _completeness_notices(lessons: Sequence[Lesson], classes: Sequence[str]) -> list[Notice]:
    is_complete = np.any([lesson.is_complete for lesson in lessons], axis=0)
    lacking = [name for name, known in zip(classes, is_complete, strict=True) if not known]
    if not lacking:
        return []
    text = (
        f"No image is fully boxed for {listed(lacking)}, so nothing shows what is background. "
        "Box every such object in one image, and mark it as fully boxed."
    )
    if not is_complete.any():
        raise InputError("never-complete", text)
    return [Notice("warning", "never-complete", text)]


def _single_box_notices(box_counts: Sequence[int], classes: Sequence[str]) -> list[Notice]:
    single = [name for name, count in zip(classes, box_counts, strict=True) if count == 1]
    if len(classes) == 1 or not single:  # with one box in all, the head says that it needs more
        return []
    text = f"Learned from a single box, and so unreliable: {listed(single)}. Box a few more."
    return [Notice("warning", "single-box", text)]
