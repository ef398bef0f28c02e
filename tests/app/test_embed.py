from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from gestures import cells_of, click_cell, coloured_pixels, drag_across, hover
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QLabel

import kernelscope as ks


@pytest.fixture
def table(tmp_path):
    y = np.arange(60) % 2
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(0, 1, (60, 4)) + 6 * y[:, None]
    ).add_prefix("f")
    frame.loc[2, "f1"] = np.nan
    frame = frame.assign(id=[f"s{i:02}" for i in range(60)], label=np.array(["<a&", "=b"])[y])
    frame.loc[4, "label"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.fixture
def in_embed(user, table):
    user.switch_to("Embed")
    user.open(table)


@pytest.mark.parametrize("method", ["tsne", "sne", "eigenmaps"])
def test_the_command_writes_ids_labels_and_a_plot(command, table, tmp_path, method):
    out, plot = tmp_path / "o.csv", tmp_path / "o.svg"
    flags = "--method", method, "--dimensions", 3, "--perplexity", 30, "--plot", plot
    status, (record,), _ = command("embed", table, "-o", out, *flags)
    assert status == 0 and record["trustworthiness"] > 0.8
    assert {"gaps", "perplexity-lowered"} <= {notice["code"] for notice in record["notices"]}
    written = pd.read_csv(out)
    assert list(written) == ["id", "label", "x", "y", "z"] and len(written) == 60
    assert "<a&" in [element.text for element in ElementTree.parse(plot).iter()]


def test_a_metric_from_the_same_labels_is_said_to_flatter(command, table, tmp_path):
    command("learn", table, "-o", tmp_path / "m.npz")
    _, (record,), _ = command(
        "embed", table, "-o", tmp_path / "o.csv", "--metric", tmp_path / "m.npz"
    )
    assert "flattering-metric" in [notice["code"] for notice in record["notices"]]


def descend_and_stop(user, button):
    """Stops once the map has moved, and gives the iterations that the monitor plotted."""

    def layout():
        return [view.points.tolist() for view in user.all_named("map") if len(view.points)]

    def descending():
        stages = [stage for job in user.window.jobs.jobs for stage in job.stages]
        return any(stage.ended is None and "KL divergence" in stage.curves for stage in stages)

    before = layout()
    user.press(button)
    user.wait_until(lambda: descending() and layout() not in ([], before))
    user.press("Stop")
    user.settle()
    assert user.codes[0] == "stopped" and user.can_choose("Export", "Coordinates")
    return [iteration for iteration, _ in user.new_stages()[-1].curves["gradient size"]]


def test_stop_keeps_the_layout_and_continue_goes_on(user, in_embed):
    user.set("Iterations", 100_000)
    first = descend_and_stop(user, "Embed")
    second = descend_and_stop(user, "Continue")
    assert 0 < first[-1] < second[0] <= second[-1] < 100_000


@pytest.mark.whole_maps
def test_two_maps_share_selection_search_hover_and_export(user, in_embed, exported):
    user.set("Distance", "Both, side by side")
    user.press("Embed")
    user.settle()
    first, second = user.named("map"), user.named("second-map")
    assert "flattering-metric" in user.codes
    assert len(user.texts_with("% of neighbours")) == 2
    assert coloured_pixels(second) > 100
    hover(first, *first.points[7])
    assert "label =b" in user.status
    user.set("Find", "S1")
    assert second.marked.tolist() == list(range(10, 20))
    assert len(cells_of(user.named("Table"))) == 11  # with the row of roles
    chosen = exported.table("Selected rows (CSV)…")
    np.testing.assert_allclose(chosen[["x_learned", "y_learned"]], second.points[10:20])
    plot = ks.read_image(exported.file("Plot (PNG)…", "map.png"))
    assert plot.width > 1500 and (np.ptp(plot.pixels, axis=2) > 60).sum() > 1000
    click_cell(user.named("Table"), 2)
    assert first.marked.tolist() == [11]
    user.set("Colour by", "f0")
    user.settle()
    (legend,) = user.texts_with("●")
    assert legend.count("●") == 5


def test_exported_settings_reproduce_the_map(user, in_embed, exported, command, table, tmp_path):
    user.set("Perplexity", 7)
    user.set("Scaling", "Mean 0, spread 1")
    user.press("Embed")
    user.settle()
    settings = exported.settings_file()
    assert '"standard"' in settings.read_text()
    command("embed", table, "-o", tmp_path / "o.csv", "--settings", settings)
    written = pd.read_csv(tmp_path / "o.csv")[["x", "y"]]
    np.testing.assert_allclose(written, user.named("map").points)


@pytest.mark.whole_maps
def test_one_click_on_the_s_curve_maps_it_beside_a_turnable_input(user):
    user.press("S-curve")
    user.settle()
    assert len(user.named("second-map").points) == 2000
    assert any("trustworthiness is 1.000" in each.toolTip() for each in user.visible(QLabel))
    view = user.named("map")
    before = view.points
    across = [QPoint(x, 100) for x in (100, 130, 160)]
    drag_across(view.viewport(), *across, seconds_between=0.02)
    assert np.abs(view.points - before).max() > 0.1
