"""The list of classes, and the one that new boxes get."""

from kernelscope.core.notices import Notice
from kernelscope.render.colouring import class_colours, hex_colour
from kernelscope_app.state import box_review
from kernelscope_app.state.document import NO_ITEM
from kernelscope_app.state.operations import locate
from kernelscope_app.state.sections import LOCATE, MARKS
from kernelscope_app.state.session import Session


class Classes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._chosen: str | None = None

    @property
    def _found(self) -> tuple[str, ...]:
        detector = locate.shown_detector(self._session)
        return detector.classes if detector else ()

    @property
    def names(self) -> list[str]:
        """In an order that does not follow the counts, since colours and keys go by it."""
        training = locate.training(self._session)
        section = training.section
        others = {*training.labels, *filter(None, [training.spec.label])}
        others.update(self._found)
        return list(dict.fromkeys([*section.classes, *sorted(others)])) or [locate.FIRST_CLASS]

    @property
    def colours(self) -> dict[str, str]:
        names = self.names
        return dict(zip(names, map(hex_colour, class_colours(len(names))), strict=True))

    @property
    def chosen(self) -> str:
        """At first, the one that is looked for, or else the most frequent."""
        names = self.names
        if self._chosen in names:
            return str(self._chosen)
        training = locate.training(self._session)
        return next(filter(None, [training.spec.label, *training.classes, *names]))

    def choose(self, name: str) -> None:
        self._chosen = name

    def add(self) -> None:
        names = self.names
        numbered = (f"class {number}" for number in range(len(names) + 1, 2 * len(names) + 2))
        self._chosen = next(name for name in numbered if name not in names)
        self._session.document.change(
            NO_ITEM, LOCATE, {"classes": [*names, self._chosen]}, "Add Class"
        )

    def can_remove(self) -> bool:
        training = locate.training(self._session)
        is_used = self.chosen in training.labels or self.chosen == training.spec.label
        return self.chosen in training.section.classes and not is_used

    def remove(self) -> None:
        kept = [name for name in self.names if name != self.chosen]
        self._session.document.change(NO_ITEM, LOCATE, {"classes": kept}, "Remove Class")

    def rename(self, old: str, new: str) -> None:
        """In every image, as one step to undo."""
        names = self.names
        if new.casefold() in (name.casefold() for name in names if name != old):
            text = f"There is a class '{new}' already. Choose another name."
            self._session.post(Notice("warning", "class-exists", text))
            return
        training = locate.training(self._session)
        spec = training.section.spec
        thresholds = dict(spec.search.thresholds)
        if old in thresholds:
            thresholds[new] = thresholds.pop(old)
        values = {
            "classes": [new if name == old else name for name in names],
            "label": new if spec.train.label == old else spec.train.label,
            "thresholds": thresholds,
        }
        self._chosen = new
        document = self._session.document
        gesture = object()
        with document.quiet():
            shown = document.current
            for item, file in training.files.items():
                pages = [box_review.renamed(marks, old, new) for marks in file.pages]
                document.change(item.id, MARKS, {"pages": pages}, "Rename Class", gesture)
            document.change(NO_ITEM, LOCATE, values, "Rename Class", gesture)
            if shown:
                document.select(shown.id)
