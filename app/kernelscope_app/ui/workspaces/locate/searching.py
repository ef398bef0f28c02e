"""What Locate has worked out unasked, and what it says about how that went."""

from collections.abc import Iterator

from kernelscope.core.notices import Notice, counted
from kernelscope.workflows.steps import Node
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations import locate
from kernelscope_app.state.operations.pictures import is_too_large
from kernelscope_app.state.operations.reading import other_pages
from kernelscope_app.state.results import Request
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import Status

# The keys of the requests.
_SHOWN = "search shown image"
_ALL = "search all images"
_TOO_LARGE = Notice(
    "info",
    "too-large-to-hold",
    "This image is too large to hold, so Locate can only show it. Cut it into smaller images to "
    "box and search them, or find its objects with the batch of Objects.",
)


class Searching:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._store = session.store

    def of(self, item: Item) -> locate.SearchWork:
        return locate.search_in(self._session, item, locate.detector_in_use(self._session))

    def _can_hold(self, item: Item) -> bool:
        return is_too_large(self._session, item) is False

    def requests(self, shown: Item, with_uncertainty: bool) -> Iterator[Request]:
        """The shown image first; then the test images, their figures, and the rest."""
        training = locate.training(self._session)
        detector = locate.detector_in_use(self._session)
        search = self.of(shown)
        first: list[Node | None] = [training.in_use]
        if self._can_hold(shown):
            first = [search.picture, training.in_use, search.finding]
            if with_uncertainty:
                first.append(search.uncertainty)
        yield Request(
            key=_SHOWN,
            title=shown.path.name,
            nodes=tuple(filter(None, first)),
            shown=True,
            follows_header=True,
            listed=detector is not None,
        )
        if self._store.status(training.trained) is Status.RUNNING:
            return
        tests: list[Node | None] = []
        others: list[Node | None] = []
        for item, file in training.files.items():
            if not self._can_hold(item):
                continue
            search = locate.search_in(self._session, item, detector)
            (tests if file.test else others).extend([search.picture, search.finding])
        yield Request(
            key=_ALL,
            title=f"Locate in {counted(len(training.files), 'image')}",
            nodes=tuple(filter(None, [*tests, locate.evaluation(self._session), *others])),
            listed=detector is not None,
            follows_header=True,
            stage="Locating" if detector else "Reading",
        )

    def failure(self, item: Item) -> Notice | None:
        search = self.of(item)
        return self._store.failure(search.picture) or self._store.failure(search.finding)

    def was_stopped(self) -> bool:
        has_detector = locate.shown_detector(self._session) is not None
        return has_detector and self._store.was_stopped(_ALL, _SHOWN)

    def retry(self) -> None:
        self._store.retry(_ALL, _SHOWN)

    def notices(self, shown: Item, of_detector: list[Notice]) -> list[Notice]:
        """`of_detector` says whether the detector has failed, was stopped or is stale."""
        if is_too_large(self._session, shown):
            return [_TOO_LARGE]
        training = locate.training(self._session)
        status = self._store.status(training.in_use)
        failure = self.failure(shown)
        notices = [failure] if failure else []
        if picture := self._store.latest(self.of(shown).picture):
            notices += picture.image.notices
        marked = [marks.page for marks in training.files[shown].pages]
        if others := other_pages(self._session, shown, marked):
            text = f"Boxes or verdicts are on other planes: {others}."
            notices.append(Notice("info", "boxes-on-other-page", text))
        if of_detector:
            notices += of_detector
        elif self.was_stopped():
            text = "Stopped before all images were searched. Ctrl+R goes on."
            notices.append(Notice("warning", "stopped", text))
        elif status is Status.ABSENT and not training.classes:
            text = "Drag a box around each object in a few images, then press Train."
            notices.append(Notice("info", "invitation", text))
        if training.in_use.step.asked and status in (Status.RUNNING, Status.FAILED):
            return notices
        finding = self._store.current(self.of(shown).finding)
        for result in (self._store.latest(training.in_use), finding):
            notices += result.notices if result else ()
        return list(dict.fromkeys(notices))
