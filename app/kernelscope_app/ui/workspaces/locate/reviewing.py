"""The quick loop: from one found box to the next, and from image to image."""

from collections.abc import Callable

from kernelscope.core.notices import Notice
from kernelscope_app.state.box_review import fully_boxed
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations import locate
from kernelscope_app.state.session import Session
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.workspaces.locate.box_tool import BoxTool
from kernelscope_app.ui.workspaces.locate.handles import rect_of
from kernelscope_app.ui.workspaces.locate.review_bar import ReviewBar


class Reviewing:
    def __init__(self, session: Session, tool: BoxTool, viewer: ImageViewer, bar: ReviewBar):
        self._session = session
        self._tool = tool
        self._viewer = viewer
        self._bar = bar
        self._passed: set[Item] = set()  # left with the key, under `_detector`
        self._detector: object = None
        self._arriving: Item | None = None  # its least certain box is selected once it is shown
        bar.accepted.connect(lambda: self.act(tool.accept))
        bar.rejected.connect(lambda: self.act(tool.reject))
        bar.all_accepted.connect(lambda: self.act(tool.accept_all))
        bar.next_asked.connect(self._go_to_least_sure)

    def refresh(self, is_searched: bool) -> None:
        is_ready = is_searched and self._viewer.tool is self._tool
        self._bar.show_offered(len(self._tool.review.offered) if is_ready else None)
        if self._arriving != self._session.document.current:
            self._arriving = None
        elif is_ready:
            self._arriving = None
            self.act(self._tool.select_least_certain)

    def act(self, action: Callable[[], None]) -> None:
        """Use the tool, and bring the box that it then selects into view."""
        viewer = self._viewer
        if viewer.tool is not self._tool:
            return
        action()
        if (selected := self._tool.selected) is not None:
            rect = rect_of(self._tool.box_of(selected))
            shown = viewer.box.viewRect()
            if not shown.contains(rect):
                shift = rect.center() - shown.center()
                viewer.box.translateBy(x=shift.x(), y=shift.y())
        viewer.setFocus()
        viewer.viewport().update()

    def _doubts(self) -> dict[Item, float]:
        """Of the searched images that could teach more. Test images never teach."""
        training = locate.training(self._session)
        doubts = {}
        for item, tally in locate.tallies(self._session).items():
            marks = training.shown_marks(item)
            is_finished = fully_boxed(marks, tally.class_names).issuperset(tally.class_names)
            if not training.files[item].test and not is_finished:
                doubts[item] = tally.doubt
        return doubts

    def _go_to_least_sure(self) -> None:
        """Untouched images come first, and none comes twice until all have had their turn."""
        session = self._session
        current = session.document.current
        doubts = {item: doubt for item, doubt in self._doubts().items() if item != current}
        if current is None or not doubts:
            text = "No other searched image is left to review. Open more images to go on."
            session.post(Notice("info", "nothing-to-review", text))
            return
        detector = locate.detector_in_use(session)
        if detector != self._detector or self._passed.issuperset(doubts):
            self._detector = detector
            self._passed = set()
        self._passed.add(current)
        training = locate.training(session)
        self._arriving = max(
            (item for item in doubts if item not in self._passed),
            key=lambda item: (not training.shown_marks(item).teaches, doubts[item]),
        )
        session.document.select(self._arriving.id)
