from xml.etree import ElementTree

import pandas as pd
import PIL.Image

from kernelscope_resources import SAMPLES


def texts_of(path):
    return {each.text for each in ElementTree.parse(path).iterfind(".//{*}text")}


def test_learn_says_its_result_as_the_command_does_and_saves_its_plots(
    user, exported, command, tmp_path
):
    flags = "--method", "igml", "--ranking", tmp_path / "r.csv"
    _, (record,), _ = command("learn", SAMPLES["Iris"], "-o", tmp_path / "m.npz", *flags)
    user.open(SAMPLES["Iris"])
    user.switch_to("Learn")
    user.set("Method", "IGML")
    user.press("Learn")
    user.settle()
    assert user.texts_with("of held-out rows; plain distance on") == [record["summary"]]
    ranking = exported.table("Ranking of columns (CSV)…")
    pd.testing.assert_frame_equal(ranking, pd.read_csv(tmp_path / "r.csv"))
    assert "petal" in ranking["column"][0] and ranking["weight"].is_monotonic_decreasing

    user.choose_in_context_menu(user.named("after"), "Save as Picture…")
    user.set("Format", "SVG")
    user.set("Width, mm", 127)
    user.set("Dots per inch", 100)
    user.press("Save…")
    user.choose_file(tmp_path / "map.svg")
    assert {"Before", "After", "Principal axis 1", "setosa"} <= texts_of(tmp_path / "map.svg")

    user.switch_to("Metric")
    user.choose_in_context_menu(user.named("metric"), "Save as Picture…")
    assert user.field("Format").currentText() == "SVG"
    user.set("Format", "PNG")
    user.press("Save…")
    user.choose_file(tmp_path / "matrix.png")
    assert PIL.Image.open(tmp_path / "matrix.png").width == 500


def test_a_maps_own_menu_exports_it_and_the_size_outdates_nothing(user, exported, tmp_path):
    user.open(SAMPLES["Iris"])
    user.switch_to("Embed")
    user.set("Method", "Eigenmaps")
    user.choose("Run", "Run")
    user.settle()
    user.choose_in_context_menu(user.named("map"), "Save as Picture…")
    assert not user.all_named("Thumbnails")
    user.set("Format", "SVG")
    user.set("Height, mm", 90)
    user.press("Save…")
    user.choose_file(tmp_path / "map.svg")
    assert {"Eigenmaps 1", "Eigenmaps 2", "setosa"} <= texts_of(tmp_path / "map.svg")
    settings = exported.settings_file()
    assert '"figure_height": 90' in settings.read_text()
    user.open(settings)
    assert not [notice for notice in user.notices if notice.level != "info"]


def test_an_empty_plot_says_so(user, photo):
    user.drop(photo)
    user.switch_to("Lab")
    user.choose_in_context_menu(user.named("time"), "Save as Picture…")
    assert "empty-plot" in user.codes and not user.dialog
