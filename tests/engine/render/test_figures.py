import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist

import kernelscope as ks
from kernelscope.data.tables.column import Column
from kernelscope.io.exports.figures import write_confusion, write_figure
from kernelscope.render.colouring import colour_by
from kernelscope.render.figures.charts import Bars, Distribution, Line, Lines, Maps, Pane
from kernelscope.render.figures.maps import spaced_rows
from kernelscope.render.figures.settings import FigureSettings

SMALL = FigureSettings(figure_width=127, figure_height=76.2, dpi=100)
NAMES = ["$5 to $6", "_x", "<b>&", "细胞"]


def texts_of(path):
    return {each.text for each in ElementTree.parse(path).iterfind(".//{*}text")}


def map_of(cells, pictures=None):
    points = np.random.default_rng(0).normal(size=(len(cells), 2))
    colouring = colour_by(Column("kind", cells), len(cells))
    return Maps([Pane("Plain", points, "t-SNE 1", "t-SNE 2")], colouring, pictures)


@pytest.mark.filterwarnings("error")
def test_names_stay_literal_text_whatever_the_users_matplotlib_does(tmp_path):
    chart = map_of(np.array([*NAMES, "a\x07b"] * 4, object))
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        before = matplotlib.rcParams.copy()
        assert write_figure(tmp_path / "map.svg", chart, SMALL) == []
        write_figure(tmp_path / "map.png", chart, SMALL)
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert {*NAMES, "a b", "kind", "t-SNE 1", "t-SNE 2"} <= texts_of(tmp_path / "map.svg")
    with PIL.Image.open(tmp_path / "map.png") as picture:
        assert picture.size == (500, 300)


def test_a_pdf_has_its_size_and_real_fonts_and_names_what_no_font_has(tmp_path):
    chart = Bars(["area", "\U00013000\U0010fffd"], [1, 0.5], "Column", "Weight")
    (notice,) = write_figure(tmp_path / "bars.pdf", chart, SMALL)
    assert notice.code == "no-font" and "SVG" in notice.text
    content = (tmp_path / "bars.pdf").read_bytes()
    assert re.search(rb"MediaBox \[ 0 0 360 216", content) and b"/FontFile2" in content


def test_a_crowd_is_rasterised_and_numbers_get_a_colour_scale(tmp_path):
    values = np.linspace(1000, 2000, 6000)
    values[0] = np.nan
    write_figure(tmp_path / "map.svg", map_of(values), SMALL)
    assert (tmp_path / "map.svg").stat().st_size < 200_000
    assert {"kind", "1200", "1800", "no value"} <= texts_of(tmp_path / "map.svg")


def test_each_kind_of_chart_has_its_titles_and_legend(tmp_path):
    path = tmp_path / "chart.svg"
    line = Line([200, 300], [1e-6, 1e-3], "#0072b2", name="_direct")
    write_figure(path, Lines([line], "Points", "Seconds", log_x=True, log_y=True), SMALL)
    assert {"_direct", "Points", "Seconds", "10²", "10³", "10⁻⁶"} <= texts_of(path)
    counts = np.array([3, 5])
    write_figure(path, Distribution(np.arange(3), counts, counts // 2, "area", "Objects"), SMALL)
    assert {"area", "Objects", "All", "Selected"} <= texts_of(path)
    write_confusion(path, np.array([[1234, 7], [0, 0]]), NAMES[:2], SMALL)
    assert {*NAMES[:2], "1,234", "True class", "Share of the true class, %"} <= texts_of(path)


def test_thumbnails_are_whole_apart_and_framed_in_their_class_colour(tmp_path):
    asked = []

    def pictures(rows, side):
        asked.extend(rows)
        return [np.full((side, side, 3), (255, 0, 0), np.uint8) for _ in rows]

    chart = map_of(np.array(["a"] * 200, object), pictures)
    write_figure(tmp_path / "map.png", chart, SMALL.with_values({"thumbnails": True}))
    pixels = np.array(PIL.Image.open(tmp_path / "map.png").convert("RGB"))
    patches, count = ndimage.label((pixels == (255, 0, 0)).all(2))
    assert count == len(asked) > 15
    areas = np.bincount(patches.ravel())[1:]
    assert areas.min() > 0.75 * areas.max()
    for rows, columns in ndimage.find_objects(patches):
        above = pixels[rows.start - 2 : rows.start, columns.start + 5].astype(int)
        assert np.abs(above - chart.colouring.rgb[0]).max(1).min() < 70


def test_spaced_rows_never_overlap_and_leave_no_room():
    places = np.random.default_rng(1).normal(size=(500, 2))
    chosen = places[spaced_rows(places, 0.4)]
    assert pdist(chosen, "chebyshev").min() >= 0.4
    assert cdist(places, chosen, "chebyshev").min(1).max() < 0.4


def test_a_wrong_suffix_and_a_huge_size_are_refused(tmp_path):
    chart = Bars(["a"], [1], "Column", "Weight")
    with pytest.raises(ks.InputError, match=r"\.png, \.svg or \.pdf"):
        write_figure(tmp_path / "bars.jpg", chart, SMALL)
    huge = FigureSettings(figure_width=600, figure_height=600, dpi=1200)
    with pytest.raises(ks.InputError, match="megapixels"):
        write_figure(tmp_path / "bars.png", chart, huge)
    assert not list(tmp_path.iterdir())
