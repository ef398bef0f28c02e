"""Stalls of the gallery and the thumbnail map with 100,000 rows. Needs a display, or xvfb-run.

The rows are the outlined nuclei of `nuclei/crowded`, and then the pictures of `sorted/leukocytes`,
each repeated under other names, so that every copy is read anew. They have classes, and a map of
ten made-up clusters. Embed's canvas gets real mouse and key events, one a frame. A stall is the
longest gap between the ticks of a 2 ms timer, from the first event until all pictures are shown.
"""

import functools
import itertools
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from common import parser, row
from PySide6.QtCore import QEventLoop, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolButton, QWidget

from kernelscope.data.tables.column import Column
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.table import Table
from kernelscope.io.images.reading import read_labels
from kernelscope.render.colouring import Colouring, class_colours
from kernelscope_app.ui import assembly  # noqa: F401  # the window has loaded all of this
from kernelscope_app.ui.shell.garbage import Collector
from kernelscope_app.ui.tables.rows import RowClasses, Shelf
from kernelscope_app.ui.workspaces.embed.canvas import Canvas, Pane

LEFT = Qt.MouseButton.LeftButton
KEYS = Qt.KeyboardModifier
CLASSES = 10
FRAME_MS = 16

Events = Iterator[object]  # each step sends one


def nuclei(data: Path, count: int) -> Origins:
    folder = data / "nuclei" / "crowded"
    images = []
    for path in sorted((folder / "images").iterdir()):
        labels = read_labels(folder / "truth" / f"{path.stem}.masks.png")
        images.append(Origins.of_labels(Plane(path, 1, path.name), labels, np.unique(labels)[1:]))
    once = Origins.joined(images)
    all_copies = Origins.joined([once] * -(-count // len(once.plane_of_row)))
    planes = [plane._replace(name=f"{i}/{plane.name}") for i, plane in enumerate(all_copies.planes)]
    return Origins(tuple(planes), all_copies.plane_of_row, all_copies.boxes, all_copies.masks)


def pictures(data: Path, count: int) -> Origins:
    paths = sorted((data / "sorted" / "leukocytes").glob("*/*"))
    repeated = itertools.islice(itertools.cycle(paths), count)
    planes = [Plane(path, 1, f"{i}/{path.name}") for i, path in enumerate(repeated)]
    return Origins(tuple(planes), np.arange(count))


def table_of(origins: Origins, random: np.random.Generator) -> Table:
    count = len(origins.plane_of_row)
    ids = np.array([f"{origins.plane(i).name}#{i}" for i in range(count)], object)
    values = random.random(count, np.float32)
    names = [*(f"measure_{i}" for i in range(30)), *(f"look_deep_{i}" for i in range(1, 1537))]
    columns = (Column("id", ids), *(Column(name, values) for name in names))
    return Table(columns, ("id", *["feature"] * len(names)), Path("rows"), "", origins=origins)


def longest_stall(canvas: Canvas, events: Events) -> float:
    ticks = [time.perf_counter()]
    loop = QEventLoop()
    idle_frames = 0
    done = object()

    def frame() -> None:
        nonlocal idle_frames
        is_idle = next(events, done) is done and not canvas.pictures.busy
        idle_frames = idle_frames + 1 if is_idle else 0
        if idle_frames > 5:
            loop.quit()

    clock = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    clock.timeout.connect(lambda: ticks.append(time.perf_counter()))
    frames = QTimer(interval=FRAME_MS)
    frames.timeout.connect(frame)
    clock.start()
    frames.start()
    loop.exec()
    clock.stop()
    frames.stop()
    return float(np.diff(ticks).max())


def calls(*actions: Callable[[], object]) -> Events:
    return (action() for action in actions)


def drag(widget: QWidget, path: list[QPoint], holding: Qt.KeyboardModifier) -> Events:
    yield QTest.mousePress(widget, LEFT, holding, path[0])
    for point in path[1:]:
        yield send_move(widget, point, holding)
    yield QTest.mouseRelease(widget, LEFT, holding, path[-1])


def send_move(widget: QWidget, point: QPoint, holding: Qt.KeyboardModifier) -> bool:
    """QTest's moves carry no keys."""
    at = QPointF(point)
    kind = QMouseEvent.Type.MouseMove
    event = QMouseEvent(kind, at, widget.mapToGlobal(at), Qt.MouseButton.NoButton, LEFT, holding)
    return QApplication.sendEvent(widget, event)


def wheel(widget: QWidget, notches: list[int]) -> Events:
    at = QPointF(widget.rect().center())
    for notch in notches:
        turn = QPoint(0, 120 * notch)
        rest = (Qt.MouseButton.NoButton, KEYS.NoModifier, Qt.ScrollPhase.NoScrollPhase, False)
        event = QWheelEvent(at, widget.mapToGlobal(at), QPoint(), turn, *rest)
        yield QApplication.sendEvent(widget, event)


def line(start: QPoint, end: QPoint, steps: int) -> list[QPoint]:
    return [start + (end - start) * (step / steps) for step in range(steps)]


def lasso_everything(canvas: Canvas, count: int) -> Events:
    view = canvas.scatters[0].viewport()
    edge = view.rect().adjusted(3, 3, -3, -3)
    corners = [edge.topLeft(), edge.topRight(), edge.bottomRight(), edge.bottomLeft()]
    sides = itertools.pairwise([*corners, corners[0]])
    yield from drag(view, [at for side in sides for at in line(*side, 25)], KEYS.NoModifier)
    assert len(canvas.selection) == count


def select_all(canvas: Canvas, view: QWidget, viewport: QWidget, count: int) -> Events:
    yield QTest.mouseClick(viewport, LEFT, pos=QPoint(40, 50))
    assert len(canvas.selection) == 1
    yield QTest.keyClick(view, Qt.Key.Key_A, KEYS.ControlModifier)
    assert len(canvas.selection) == count


def zoom_in(canvas: Canvas) -> Events:
    yield from wheel(canvas.scatters[0].viewport(), [1] * 12 + [-1] * 9)
    assert canvas.scatters[0].thumbnails


def measure(kind: str, origins: Origins) -> None:
    random = np.random.default_rng(0)
    table = table_of(origins, random)
    count = len(table)
    codes = random.integers(CLASSES, size=count)
    points = 3 * random.standard_normal((CLASSES, 2))[codes] + random.standard_normal((count, 2))
    rgb = class_colours(CLASSES)
    given = np.where(random.random(count) < 0.1, codes, -1)
    names = [f"class {code}" for code in range(CLASSES)]
    classes = RowClasses(names, rgb, given, predicted=codes, confidence=random.random(count))
    ranking = Shelf("Ranking", [("The most alike first", random.permutation(count))])

    canvas = Canvas()
    collector = Collector(canvas, busy=lambda: False)
    canvas.resize(805, 620)  # its size in a window of 1280 × 720
    canvas.show()
    QTest.qWaitForWindowExposed(canvas)
    buttons = {button.text(): button for button in canvas.findChildren(QToolButton)}
    gallery, grid, view = canvas.gallery, canvas.preview, canvas.scatters[0].viewport()
    bar = gallery.verticalScrollBar()
    across = line(QPoint(60, 100), QPoint(300, 400), 40)

    def scroll_to(share: float) -> None:
        bar.setValue(round(share * bar.maximum()))

    def show() -> None:
        canvas.show_table(table)
        canvas.show_maps([Pane("Map", points)], Colouring(rgb[codes], legend=[]))
        canvas.show_classes(classes)

    scenes = {
        "showing the rows": calls(show),
        "hovering": (QTest.mouseMove(view, point) for point in across),
        "lasso of everything": lasso_everything(canvas, count),
        "select all": select_all(canvas, gallery, gallery.viewport(), count),
        "scrolling": itertools.chain(
            wheel(gallery.viewport(), [-1] * 40),
            calls(*(functools.partial(scroll_to, step / 40) for step in range(41))),
        ),
        "zooming": zoom_in(canvas),
        "panning": drag(view, across, KEYS.ShiftModifier),
        "a ranking": itertools.chain(
            calls(functools.partial(canvas.show_shelf, ranking)),
            (QTest.keyClick(gallery, Qt.Key.Key_Down) for _ in range(30)),
        ),
        "select all in the grid": itertools.chain(
            calls(buttons["Table"].click), select_all(canvas, grid, grid.viewport(), count)
        ),
    }
    stalls = {name: longest_stall(canvas, events) for name, events in scenes.items()}
    for name, stall in stalls.items():
        title = f"Longest stall, {count:,} {kind}, {name}"
        row(title, f"{stall * 1000:.0f} ms")
    canvas.close()
    collector.close()


def fail(_kind: object, error: BaseException, _trace: object) -> None:
    """After an error in a slot Qt would go on, and time a gesture that did nothing."""
    traceback.print_exception(error)
    os._exit(1)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=100_000)
    options = arguments.parse_args()
    application = QApplication([])
    sys.excepthook = fail
    measure("objects", nuclei(options.data, options.rows))
    measure("pictures", pictures(options.data, options.rows))
