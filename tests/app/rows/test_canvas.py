"""Embed's canvas by itself, with the mouse and the keys."""

import itertools
import threading
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from gestures import (
    CONTROL,
    LEFT,
    PLAIN,
    SHIFT,
    Key,
    cells_of,
    click,
    click_cell,
    colour_at,
    double_click,
    drag,
    drag_across,
    hover,
    on_screen,
    pause,
    pixels_of,
    press_key,
)
from matplotlib.path import Path as Polygon
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolButton

from kernelscope.data.tables.column import Column
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.table import Table
from kernelscope.render.colouring import Colouring
from kernelscope_app.ui.tables import loader, row_pictures
from kernelscope_app.ui.tables.picture_map import spread_out
from kernelscope_app.ui.tables.rows import RowClasses, Shelf
from kernelscope_app.ui.tables.scatter import _inside
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.looks import Looks
from kernelscope_app.ui.workspaces.embed.canvas import Canvas, Pane

RED, GREEN, BLUE, PURPLE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (150, 0, 150)
POINTS = np.array([(row % 6, row // 6) for row in range(24)], float)
CLASSES = RowClasses(
    names=["round", "long"],
    rgb=np.array([(0, 200, 200), (230, 120, 0)], np.uint8),
    given=np.array([0] + [-1] * 23),
    predicted=np.array([0] + [1] * 23),
    confidence=np.full(24, 0.87),
)


def twelve_squares():
    labels = np.zeros((90, 120), np.int32)
    for index in range(12):
        top, left = 30 * (index // 4) + 7, 30 * (index % 4) + 7
        labels[top : top + 16, left : left + 16] = index + 1
    return labels


def paint(path, colour):
    PIL.Image.fromarray(((twelve_squares() > 0)[..., None] * colour).astype(np.uint8)).save(path)


def objects_table(folder, labels_of_first):
    parts, ids = [], []
    for name, labels in (("a.png", labels_of_first), ("b.png", twelve_squares())):
        numbers = np.unique(labels)[1:]
        parts.append(Origins.of_labels(Plane(folder / name, 1, name), labels, numbers))
        ids += [f"{name}#{number}" for number in numbers]
    values = np.arange(len(ids), dtype=float)
    columns = [Column(name, values) for name in ("area", "look_deep_1", "look_deep_2")]
    return Table(
        (Column("id", np.array(ids, object)), *columns),
        ("id", "feature", "feature", "feature"),
        folder,
        "objects",
        origins=Origins.joined(parts),
    )


@pytest.fixture
def table(tmp_path):
    """Twelve red objects, and then twelve green ones in another image."""
    paint(tmp_path / "a.png", RED)
    paint(tmp_path / "b.png", GREEN)
    return objects_table(tmp_path, twelve_squares())


@pytest.fixture
def canvas(qtbot, table):
    canvas = Canvas()
    qtbot.addWidget(canvas)
    canvas.resize(805, 900)
    canvas.show_table(table)
    canvas.show_maps([Pane("Map", POINTS)], Colouring(np.tile(PURPLE, (24, 1)), legend=[]))
    with qtbot.waitExposed(canvas):
        canvas.show()
    return canvas


def loaded(canvas):
    """Paints until no picture is awaited."""
    for _ in range(2000):
        canvas.grab()
        if not canvas.pictures.busy:
            return canvas
        pause(0.01)
    raise AssertionError("the pictures never came")


def count(widget, colour):
    return (pixels_of(widget) == colour).all(axis=2).sum()


def tile(canvas, position):
    return canvas.gallery.places.tile(position).translated(0, -canvas.gallery.in_view.top())


def tile_colour(canvas, position):
    centre = tile(canvas, position).center()
    return tuple(pixels_of(loaded(canvas).gallery.viewport())[centre.y() - 5, centre.x()])


def click_tile(canvas, position, holding=PLAIN):
    QTest.mouseClick(canvas.gallery.viewport(), LEFT, holding, tile(canvas, position).center())
    return canvas.selection.tolist()


def lasso_second_image(canvas):
    corners = [(-0.2, 1.5), (2, 1.5), (5.2, 1.5), (5.2, 3.2), (-0.2, 3.2)]
    drag(canvas.scatters[0], *corners, seconds_between=0.02)


def button(canvas, text):
    (found,) = [each for each in canvas.findChildren(QToolButton) if text in each.text()]
    return found


def heard(signal):
    calls = []
    signal.connect(lambda *values: calls.append(values))
    return calls


def test_a_lasso_fills_the_gallery_and_clicks_pick_within_it(canvas):
    assert (len(canvas.gallery.places.rows), tile_colour(canvas, 0)) == (24, RED)
    lasso_second_image(canvas)
    assert canvas.selection.tolist() == list(range(12, 24))
    assert tile_colour(canvas, 0) == GREEN
    assert click_tile(canvas, 1) == [13]
    assert click_tile(canvas, 3, SHIFT) == [13, 14, 15]
    assert click_tile(canvas, 2, CONTROL) == [13, 15] == canvas.scatters[0].marked.tolist()
    columns = canvas.gallery.places.columns
    press_key(canvas.gallery, Key.Key_Down)
    assert canvas.selection.tolist() == [14 + columns]
    band = [tile(canvas, position).center() for position in (0, 1, columns + 1)]
    drag_across(canvas.gallery.viewport(), *band)
    assert canvas.selection.tolist() == [12, 13, 12 + columns, 13 + columns]
    press_key(canvas.gallery, Key.Key_A, CONTROL)
    assert canvas.selection.tolist() == list(range(12, 24))
    click(button(canvas, "All rows"))
    assert (len(canvas.selection), tile_colour(canvas, 0)) == (12, RED)


@pytest.mark.parametrize("key, text", [(Key.Key_1, "1"), (Key.Key_Q, "q")])
def test_digits_and_letters_pass_up(canvas, key, text):
    for view in (canvas.gallery, canvas.preview):
        event = QKeyEvent(QKeyEvent.Type.KeyPress, key, PLAIN, text)
        view.event(event)
        assert not event.isAccepted()


def test_hovering_shows_the_picture_and_zooming_shows_thumbnails(canvas):
    view = loaded(canvas).scatters[0]
    assert count(view, RED) == count(view, GREEN) == 0
    hover(view, *POINTS[14])
    loaded(canvas)
    assert count(view, GREEN) > 5000 and count(view, RED) == 0
    at = QPointF(on_screen(view, 2.5, 1.5))
    rest = (Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
    turn = QWheelEvent(at, view.mapToGlobal(at), QPoint(), QPoint(0, 360), *rest)
    QApplication.sendEvent(view.viewport(), turn)
    loaded(canvas)
    assert tuple(colour_at(view, *POINTS[8])) == RED
    assert tuple(colour_at(view, *POINTS[14])) == GREEN
    square = view.thumbnails[8]
    assert tuple(pixels_of(view)[square.center().y(), square.left()]) == PURPLE
    QTest.mouseClick(view.viewport(), LEFT, pos=square.topLeft() + QPoint(3, 3))
    assert canvas.selection.tolist() == [8]


def test_a_double_click_opens_a_row_from_any_view(canvas):
    opened = heard(canvas.row_opened)
    view, image = loaded(canvas).scatters[0], canvas.findChild(ImageViewer)
    double_click(image.viewport(), on_screen(image, 45, 15))
    double_click(view.viewport(), on_screen(view, *POINTS[7]))
    double_click(canvas.gallery.viewport(), tile(canvas, 3).center())
    click(button(canvas, "Table"))
    grid = canvas.preview
    click_cell(grid, 6)
    double_click(grid.viewport(), grid.visualRect(grid.currentIndex()).center())
    assert opened == [(1,), (7,), (3,), (5,)]


def test_the_image_follows_the_row_and_a_click_in_it_selects(canvas):
    image = canvas.findChild(ImageViewer)
    click_tile(canvas, 13)
    loaded(canvas)
    lit, dimmed = colour_at(image, 45, 15), colour_at(image, 15, 15)
    assert tuple(lit) == GREEN and 0 < dimmed[1] < 200
    QTest.mouseClick(image.viewport(), LEFT, pos=on_screen(image, 15, 45))
    assert canvas.selection.tolist() == [16]
    canvas.show_classes(CLASSES)
    assert colour_at(image, 15, 45)[0] > 40, "tinted orange"


def test_of_overlapping_boxes_a_click_takes_the_smallest(canvas, table):
    boxes = table.origins.boxes.copy()
    boxes[11] = (0, 0, 120, 90)
    canvas.show_table(replace(table, origins=replace(table.origins, boxes=boxes, masks=None)))
    image = loaded(canvas).findChild(ImageViewer)
    for point, row in (((45, 15), 1), ((30, 30), 11)):
        QTest.mouseClick(image.viewport(), LEFT, pos=on_screen(image, *point))
        assert canvas.selection.tolist() == [row]


def test_labels_look_bolder_than_predictions(canvas):
    canvas.show_classes(CLASSES)
    pixels = pixels_of(loaded(canvas).gallery.viewport())
    shares = []
    for position in (0, 1):
        x, y, width, height = tile(canvas, position).getRect()
        shares.append((pixels[y : y + height, x : x + width] == CLASSES.rgb[position]).all(2).sum())
    assert shares[0] > 2 * shares[1] > 0


def test_a_shelf_stays_until_it_is_closed_or_a_lasso_replaces_it(canvas):
    closed = heard(canvas.shelf_closed)
    shelf = Shelf("Groups", [("First", np.array([20, 3])), ("Second", np.array([5, 17, 4]))])
    canvas.show_shelf(shelf)
    assert [tile_colour(canvas, position) for position in range(3)] == [GREEN, RED, RED]
    places = canvas.gallery.places
    QTest.mouseClick(canvas.gallery.viewport(), LEFT, pos=places.title(places.sections[1]).center())
    assert canvas.selection.tolist() == [4, 5, 17]
    assert click_tile(canvas, 4) == [4]
    press_key(canvas.gallery, Key.Key_Up)
    assert canvas.selection.tolist() == [3]
    canvas.select(np.array([17]))
    assert canvas.gallery.places.rows.tolist() == [20, 3, 5, 17, 4] and not closed
    click(button(canvas, "All rows"))
    assert (len(canvas.gallery.places.rows), len(closed)) == (24, 1)
    canvas.show_shelf(shelf)
    lasso_second_image(canvas)
    assert (len(canvas.gallery.places.rows), len(closed)) == (12, 2)


def test_without_pictures_the_grid_shows_shelves_and_classes(canvas, table):
    canvas.show_table(replace(table, origins=None))
    canvas.show_classes(CLASSES)
    canvas.show_shelf(Shelf("Ranking", [("", np.array([13, 0]))]))
    grid = canvas.preview
    assert grid.isVisible() and not canvas.gallery.isVisible()
    model = grid.model()
    headings = [model.headerData(i, Qt.Orientation.Horizontal) for i in range(model.columnCount())]
    assert headings == ["Label", "Predicted", "Confidence", "id", "area", "+ 2 look columns"]
    cells = [cells_of(grid, column)[1:] for column in range(4)]
    assert cells == [["", "round"], ["long", "round"], ["87%", "87%"], ["b.png#2", "a.png#1"]]
    click_cell(grid, 1)
    assert canvas.selection.tolist() == [13] and len(cells_of(grid)) == 3


def test_the_selection_stays_with_its_rows(canvas, table, tmp_path):
    canvas.select(np.array([0, 2, 5, 13]))
    added = Column("note", np.zeros(24))
    roles = (*table.column_roles, "ignored")
    canvas.show_table(replace(table, columns=(*table.columns, added), column_roles=roles))
    assert canvas.selection.tolist() == [0, 2, 5, 13]
    labels = twelve_squares()
    labels[labels == 1] = 0
    labels = np.select([labels == 6, labels == 12], [12, 6], labels)  # its number went elsewhere
    corrected = objects_table(tmp_path, labels)
    canvas.show_table(None)
    assert not len(canvas.selection)
    canvas.show_table(corrected)
    assert [corrected.row_name(row) for row in canvas.selection] == ["a.png#3", "b.png#2"]
    assert [tile_colour(canvas, position) for position in (0, 1)] == [RED, GREEN]
    canvas.show_table(replace(objects_table(tmp_path, labels), path=tmp_path / "other"))
    assert not len(canvas.selection) and len(canvas.gallery.places.rows) == 23


def test_pictures_follow_a_changed_file_a_correction_and_the_contrast(
    canvas, table, tmp_path, qtbot
):
    image = canvas.findChild(ImageViewer)
    assert tile_colour(canvas, 0) == RED
    paint(tmp_path / "a.png", BLUE)
    qtbot.waitUntil(lambda: tile_colour(canvas, 0) == BLUE)
    assert tuple(colour_at(image, 15, 15)) == BLUE
    labels = twelve_squares()
    labels[labels == 1] = 0
    labels[24:36, 24:36] = 1  # between the squares
    canvas.show_table(objects_table(tmp_path, labels))
    assert tile_colour(canvas, 0) == (0, 0, 0)
    Looks.shared_by(canvas).change(canvas.pictures.plane.pyramid.image, [2], white=510)
    assert tile_colour(canvas, 1) == (0, 0, 128)


def test_an_image_is_read_once_off_the_windows_thread(canvas, tmp_path, monkeypatch):
    reads = []
    read_plane = loader.read_plane

    def watched(plane):
        reads.append((plane.name, threading.current_thread() is threading.main_thread()))
        return read_plane(plane)

    loaded(canvas)
    monkeypatch.setattr(loader, "read_plane", watched)
    monkeypatch.setattr(row_pictures, "THUMBNAILS_BUDGET", 5 * 4 * 96**2)
    for name in ("a.png", "b.png"):
        paint(tmp_path / name, BLUE)
    canvas.show_table(objects_table(tmp_path, twelve_squares()))
    loaded(canvas)
    assert sorted(reads) == [("a.png", False), ("b.png", False)]
    assert 0 < sum(canvas.pictures.get(row) is not None for row in range(24)) < 24


def test_the_newest_request_comes_first_and_cancelling_ends_the_thread(table, monkeypatch):
    planes = tuple(table.origins.planes[0]._replace(name=str(number)) for number in range(5))
    subject = loader.Subject(Origins(planes, np.arange(5)))
    errands = [loader.Errand(subject, number, rows=[number], side=8) for number in range(5)]
    worker = loader.Loader()
    order, threads = [], []
    cancelled = threading.Event()

    def read_plane(plane):
        order.append(plane.name)
        threads.append(threading.current_thread())
        if plane.name == "0":
            worker.ask("map", errands[3:])
        if plane.name == "4":
            worker.cancel()
            cancelled.set()

    monkeypatch.setattr(loader, "read_plane", read_plane)
    worker.ask("gallery", errands[:3])
    assert cancelled.wait(30)
    threads[0].join(30)
    assert order == ["0", "3", "4"] and not threads[0].is_alive()


@pytest.mark.parametrize("seed", range(3))
def test_thumbnails_never_overlap_and_leave_no_large_hole(seed):
    random = np.random.default_rng(seed)
    centres = random.normal(200, 80, (3000, 2))
    chosen = centres[spread_out(centres, 40, origin=random.random(2))]
    assert min(np.abs(a - b).max() for a, b in itertools.combinations(chosen, 2)) >= 40
    assert np.abs(centres[:, None] - chosen).max(2).min(1).max() <= 62


@pytest.mark.parametrize("seed", range(3))
def test_a_lasso_holds_the_points_that_matplotlib_finds_in_it(seed):
    random = np.random.default_rng(seed)
    points, polygon = random.random((2000, 2)), random.random((12, 2))
    expected = np.flatnonzero(Polygon(polygon).contains_points(points))
    np.testing.assert_array_equal(_inside(points, polygon), expected)
