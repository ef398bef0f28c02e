"""What Locate says about its counts and its detector."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from kernelscope.core.notices import counted, listed
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.workflows.locate import Annotations
from kernelscope_app.state.operations.locate import FIRST_CLASS, Training
from kernelscope_app.state.sections import ImageMarks, Marks

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector

HINT = (
    "Drag draws a box, a click selects one, and a right click deletes it. Ctrl+drag pans. "
    "Keys: Enter adds, Space selects, arrows move, Shift+arrows resize."
)
_FILE_LIST_WIDTH = 20  # letters, about


def _by_class(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _briefly(counts: Mapping[str, int], room: int) -> str:
    """With names cut short to fit, as far as they can still be told apart."""
    text = _by_class(counts)
    for letters in (3, 2, 1):
        short = {name[:letters]: count for name, count in counts.items()}
        if len(text) <= room or len(short) < len(counts):
            break
        text = _by_class(short)
    return text


def totals(counts: Sequence[Mapping[str, int]], images: int) -> str:
    """'412 red, 24 white, 0 platelets in 24 images', from the images that have been searched."""
    if not counts:
        return ""
    sums = Counter[str]()
    for each in counts:
        sums.update(each)
    where = counted(images, "image")
    if len(counts) < images:
        where = f"{len(counts):,} of {where}"
    if len(sums) > 1:
        return f"{_by_class(sums)} in {where}"
    kind = "".join(f" of class '{name}'" for name in sums if name != FIRST_CLASS)
    return f"{counted(sums.total(), 'object')}{kind} in {where}"


def drawn_counts(marks: Marks) -> Counter[str]:
    return Counter(box.label for box in marks.annotation.boxes if not box.difficult)


def file_state(
    file: ImageMarks, marks: Marks, found: Mapping[str, int] | None, full: Iterable[str]
) -> str:
    """Of the shown page. A count is set against its class's drawn boxes only if those are all."""
    drawn = drawn_counts(marks)
    prefix = "Test: " if file.test else ""
    room = _FILE_LIST_WIDTH - len(prefix)
    if found is not None and len(found) > 1:
        text = _briefly(found, room)
    elif found:
        ((name, count),) = found.items()
        text = f"{count:,} found of {drawn[name]:,}" if name in full else f"{count:,} found"
    elif len(drawn) > 1:
        text = f"{_briefly(dict(drawn.most_common()), room - len(' drawn'))} drawn"
    elif boxes := marks.annotation.boxes:
        text = counted(len(boxes), "box")
    elif marks.rejected:
        text = f"{len(marks.rejected):,} rejected"
    elif file.pages and not marks.annotated:
        text = f"On {counted(len(file.pages), 'other plane')}"
    else:
        text = "No object" if marks.annotated else "Not annotated"
    return prefix + text


def _images(annotations: Annotations) -> str:
    files = len({path for path, _ in annotations})
    images = counted(files, "image")
    return images if files == len(annotations) else f"{len(annotations):,} planes of {images}"


def examples(training: Training) -> str:
    only = training.spec.label
    boxes = [box for _, each in training.lessons for box in each.boxes if not box.difficult]
    count = sum(only in (None, box.label) for box in boxes)
    return (
        f"Training: {counted(count, 'box')} in {_images(training.lessons)}.\n"
        f"Testing: {_images(training.tests)}."
    )


def about_detector(detector: "Detector | None", training: Training) -> str:
    if detector is None:
        return ""
    facts = detector.head.summary()
    features = EXTRACTORS[detector.features].title
    sentences = [f"Finds {listed(detector.classes)} by {features} features."]
    if saved := training.section.detector:
        sentences.append(f"From {saved.name}.")
    if auc := facts.get("held_out_auc"):
        sentences.append(
            f"In held-out images, a point on an object outscores one off it {auc:.0%} of the time."
        )
    return " ".join(sentences)


def about_fit(detector: "Detector | None") -> str:
    """The Gaussian process's own terms, for those who look for them."""
    if detector is None:
        return ""
    facts = detector.head.summary()
    return (
        f"A Gaussian process on {counted(facts['points'], 'point')}, with a kernel width of "
        f"{facts['width']:.3g} and a noise of {facts['noise']:g}."
    )
