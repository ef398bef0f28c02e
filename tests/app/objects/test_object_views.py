"""The layers, the measurements and the overview, each by itself."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from gestures import (
    CONTROL,
    LEFT,
    SHIFT,
    Key,
    cells_of,
    click,
    click_cell,
    colour_at,
    drag_across,
    on_screen,
    pause,
    pixels_of,
    press_key,
)
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QLabel, QPushButton

from kernelscope.data.image import PixelSize, as_image
from kernelscope.data.objects import Area
from kernelscope.render.outlines import OBJECT_COLOUR
from kernelscope.render.pyramid import Pyramid
from kernelscope_app.ui.tables.numbers import number_format
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.histogram import bin_edges
from kernelscope_app.ui.workspaces.objects.layers import layers_for
from kernelscope_app.ui.workspaces.objects.measures_pane import MeasuresPane
from kernelscope_app.ui.workspaces.objects.overview import Overview, Tile

BLACK = Pyramid(as_image(np.zeros((60, 90), np.uint8)))
LARGE_ID = 2_000_000_000


@pytest.fixture
def on_show(qtbot):
    def show(widget):
        qtbot.addWidget(widget)
        widget.resize(780, 420)
        with qtbot.waitExposed(widget):
            widget.show()
        return widget

    return show


def heard(signal):
    values = []
    signal.connect(values.append)
    return values


# Layers


@pytest.fixture
def viewer(on_show):
    return on_show(ImageViewer())


@pytest.fixture
def touching():
    labels = np.zeros((60, 90), np.int32)
    labels[20:40, 20:40] = 3
    labels[20:40, 40:60] = LARGE_ID
    return labels


def line_widths(viewer):
    """Of the outlines that a line across both objects meets, in screen pixels."""
    is_outline = (pixels_of(viewer)[on_screen(viewer, 40, 30).y()] == OBJECT_COLOUR).all(axis=1)
    ends = np.flatnonzero(np.diff(is_outline, prepend=False, append=False))
    return (ends[1::2] - ends[::2]).tolist()


def test_touching_objects_are_told_apart_by_thin_lines_at_any_zoom(viewer, touching):
    viewer.show_image(BLACK, layers_for(touching))
    assert line_widths(viewer) == [2, 4, 2]
    viewer.zoom(2)
    assert line_widths(viewer) == [2, 4, 2]
    viewer.actual_size()
    assert line_widths(viewer) == [1, 2, 1]


def test_a_change_in_place_shows(viewer, touching):
    viewer.show_image(BLACK, layers_for(touching))
    pause()
    touching[touching > 0] = 3
    viewer.show_image(BLACK, layers_for(touching))
    assert line_widths(viewer) == [2, 2]


@pytest.mark.parametrize(
    ("options", "lit"),
    [
        ({}, [False, False]),
        ({"fill": 0.5}, [True, True]),
        ({"selected": {LARGE_ID, 77}}, [False, True]),
        ({"hovered": 3}, [True, False]),
    ],
)
def test_only_the_objects_asked_for_are_tinted(viewer, touching, options, lit):
    viewer.show_image(BLACK, layers_for(touching, **options))
    assert [colour_at(viewer, x, 30).any() for x in (30, 50)] == lit
    assert not colour_at(viewer, 10, 30).any()


@pytest.mark.parametrize("kind", ["grown", "spots", "checked", "suggested"])
def test_each_mark_is_drawn_where_it_belongs(viewer, kind):
    nothing, other = np.zeros((2, 60, 90), np.int32)
    other[48:56, 4:16] = 1
    areas = [Area(4, 48, 16, 56)]
    marks = {"spots": np.array([[10.0, 52.0]]), "checked": areas, "suggested": areas}
    viewer.show_image(BLACK, layers_for(nothing))
    before = pixels_of(viewer)
    viewer.show_image(BLACK, layers_for(nothing, **{kind: marks.get(kind, other)}))
    y, x = np.nonzero((pixels_of(viewer) != before).any(axis=2))
    assert viewer.pixel_at(QPointF(x.mean(), y.mean())) == pytest.approx((10, 52), abs=4)


def test_a_typed_pixel_size_brings_a_scale_bar(viewer):
    viewer.show_image(BLACK)
    assert not (pixels_of(viewer.viewport()) == 255).any()
    viewer.show_image(BLACK, pixel_size=PixelSize(0.5, 0.5, "µm"))
    longest_white_row = (pixels_of(viewer.viewport()) == 255).all(axis=2).sum(axis=1).max()
    five_micrometres = (on_screen(viewer, 10, 0) - on_screen(viewer, 0, 0)).x()
    assert longest_white_row == pytest.approx(five_micrometres, abs=1)


# Measurements


def measurements():
    return pd.DataFrame(
        {
            "object": [2, 5, 9, 11],
            "area_px": [40, 10, 30, 20],
            "circularity": [0.91234567, np.nan, 0.5, 0.7],
            "touches_border": [True, False, False, False],
            "mean_<b>_um": [1.5, 2.5, 3.5, 4.5],
        }
    )


@pytest.fixture
def pane(on_show):
    pane = on_show(MeasuresPane())
    pane.show_table(measurements())
    return pane


def click_heading(table, column):
    header = table.horizontalHeader()
    position = QPoint(header.sectionViewportPosition(column) + 20, 5)
    QTest.mouseClick(header.viewport(), LEFT, pos=position)


def copied(table):
    press_key(table, Key.Key_C, CONTROL)
    return pd.read_csv(io.StringIO(QApplication.clipboard().text()), sep="\t")


def at_value(histogram, value):
    pause()
    return histogram.mapFromScene(histogram.getViewBox().mapViewToScene(QPointF(value, 0.5)))


def axis_title(pane):
    return pane.histogram.getAxis("bottom").label.toPlainText().strip()


def test_sorting_puts_blanks_last_and_keeps_the_selection(pane):
    selections = heard(pane.selected)
    pane.select([9])
    click_heading(pane.table, 2)
    assert cells_of(pane.table, 2) == ["0.5000", "0.7000", "0.9123", ""]
    click_heading(pane.table, 2)
    assert cells_of(pane.table) == ["2", "11", "9", "5"]
    assert cells_of(pane.table, 3) == ["yes", "no", "no", "no"]
    assert [index.data() for index in pane.table.selectionModel().selectedRows()] == ["9"]
    assert selections == []


def test_rows_select_their_objects_and_copy_with_more_digits(pane):
    selections, activated = heard(pane.selected), heard(pane.activated)
    click_heading(pane.table, 1)
    assert copied(pane.table)["object"].tolist() == [5, 11, 9, 2]
    click_cell(pane.table, 2)
    click_cell(pane.table, 3, holding=SHIFT)
    assert [ids.tolist() for ids in selections] == [[9], [2, 9]]
    rows = copied(pane.table)
    assert rows["circularity"].tolist() == [0.5, 0.91234567]
    assert list(rows)[1::3] == ["area (px)", "mean <b>_um"]
    press_key(pane.table, Key.Key_Return)
    assert activated == [2]


def test_a_range_or_a_bar_of_the_histogram_selects(pane):
    selections = heard(pane.selected)
    histogram = pane.histogram
    drag_across(histogram.viewport(), at_value(histogram, 35), at_value(histogram, 15))
    assert selections[-1].tolist() == [9, 11]
    assert copied(pane.table)["object"].tolist() == [9, 11]
    assert pane.findChild(QLabel).text() == "2 of 4 selected, median 25 px"
    drag_across(histogram.viewport(), at_value(histogram, 11))
    assert selections[-1].tolist() == [5]
    drag_across(histogram.viewport(), at_value(histogram, 24))
    assert selections[-1].tolist() == []


def test_the_sorting_the_column_and_the_selection_outlast_new_tables(pane):
    assert axis_title(pane) == "area (px)"
    pane.show_table(measurements().assign(area_um2=[4.0, 1.0, 3.0, 2.0]))
    assert axis_title(pane) == "area (µm²)"
    pane.show_table(measurements())
    click_heading(pane.table, 1)
    press_key(pane.findChild(QComboBox), Key.Key_End)
    pane.select([2, 9])
    for frame in (None, measurements()[:0], measurements()[1:]):
        pane.show_table(frame)
        pause()
    assert cells_of(pane.table) == ["5", "11", "9"]
    assert axis_title(pane) == "mean <b>_um"
    assert copied(pane.table)["object"].tolist() == [9]


def test_a_widely_scattered_selection_is_drawn_and_copied(pane):
    ids = np.arange(1, 2001)
    pane.show_table(pd.DataFrame({"object": ids, "area_px": ids}))
    pane.select(ids[::2])
    pixels = pixels_of(pane.table.viewport())
    rows = [pixels[pane.table.rowViewportPosition(row) + 5, 5].tolist() for row in range(3)]
    assert rows[0] == rows[2] != rows[1]
    assert copied(pane.table)["object"].tolist() == ids[::2].tolist()
    pane.select([1500])
    assert pane.table.rowAt(0) <= 1499 <= pane.table.rowAt(100)


@pytest.mark.parametrize("seed", range(20))
def test_the_bins_hold_every_value(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=random.integers(1, 50)) * 10.0 ** random.integers(-8, 12)
    for each in (values, np.rint(values), values[:1], values[:0]):
        counts, _ = np.histogram(each, bin_edges(each))
        assert counts.sum() == len(each)
        assert len(counts) <= 60


@pytest.mark.parametrize(
    ("value", "text"),
    [(12.0, "12"), (123456.7, "123457"), (0.012345, "0.01235"), (1.5e-9, "1.500e-09")],
)
def test_numbers_get_four_digits(value, text):
    assert format(value, number_format(np.array([value, np.nan]))) == text


# Overview


def tiles():
    red = np.full((30, 41, 3), (255, 0, 0), np.uint8)
    return [
        Tile("a", "field 10", count=7, doubt=0.1, corrected=True, thumbnail=red),
        Tile("b", "field 2", count=0, doubt=0.5),
        Tile("c", "field 1"),
        Tile("d", "field 3", failure="It is cut short."),
    ]


@pytest.fixture
def overview(on_show):
    overview = on_show(Overview())
    set_pointer_over(overview.grid, False)
    overview.show_tiles(tiles())
    return overview


def set_pointer_over(widget, is_over):
    widget.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, is_over)
    if not is_over:
        QApplication.sendEvent(widget, QEvent(QEvent.Type.Leave))


def fields(overview):
    return [int(text.split()[1]) for text in cells_of(overview.grid)]


def test_the_overview_puts_failures_and_doubts_first(overview):
    assert cells_of(overview.grid) == [
        "field 3\nFailed: It is cut short.",
        "field 2\n0 objects",
        "field 10\n7 objects, corrected",
        "field 1\nWaiting…",
    ]
    assert overview.findChild(QLabel).text().startswith("1 waiting. 1 failed.")
    centre = overview.grid.visualRect(overview.grid.model().index(2)).center()
    assert pixels_of(overview.grid.viewport())[centre.y(), centre.x()].tolist() == [255, 0, 0]
    order = overview.findChild(QComboBox)
    press_key(order, Key.Key_Down)
    assert fields(overview) == [1, 2, 3, 10]
    press_key(order, Key.Key_End)
    assert fields(overview) == [3, 10, 2, 1]


def test_a_click_or_enter_opens_an_image(overview):
    opened = heard(overview.opened)
    click_cell(overview.grid, 1)
    press_key(overview.grid, Key.Key_Right)
    overview.show_tiles(tiles()[:3])
    press_key(overview.grid, Key.Key_Return)
    assert opened == ["b", "a"]


@pytest.mark.parametrize("released_by", ["leaving", "the button"])
def test_tiles_keep_their_places_under_the_pointer(overview, released_by):
    set_pointer_over(overview.grid, True)
    arrived = [replace(tile, count=4, doubt=0.9) if tile.id == "c" else tile for tile in tiles()]
    overview.show_tiles(arrived)
    assert fields(overview) == [3, 2, 10, 1]
    assert cells_of(overview.grid)[-1] == "field 1\n4 objects"
    if released_by == "leaving":
        set_pointer_over(overview.grid, False)
    else:
        click(overview.findChild(QPushButton))
    assert fields(overview) == [3, 1, 2, 10]
