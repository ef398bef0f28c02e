from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from gestures import LEFT, choose_file, click, drop, on_screen, pixels_of
from PySide6.QtCore import QPoint, Qt
from scenes import codes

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
def embed(window, table, settle):
    window.tabs.setCurrentIndex([each.title for each in window.workspaces].index("Embed"))
    drop(window, table)
    settle()
    return window.workspace


@pytest.mark.parametrize("method", ["tsne", "sne", "eigenmaps"])
def test_the_command_writes_ids_labels_and_a_plot(command, table, tmp_path, method):
    out, plot = tmp_path / "o.csv", tmp_path / "o.svg"
    flags = "--method", method, "--dimensions", 3, "--perplexity", 30, "--plot", plot
    status, (record,), _ = command("embed", table, "-o", out, *flags)
    assert status == 0 and record["trustworthiness"] > 0.8
    assert {"gaps", "perplexity-lowered"} <= {notice["code"] for notice in record["notices"]}
    written = pd.read_csv(out)
    assert list(written) == ["id", "label", "x", "y", "z"] and len(written) == 60
    assert "<a&" in [element.text for element in ElementTree.parse(plot).getroot()]


def test_a_metric_from_the_same_labels_is_said_to_flatter(command, table, tmp_path):
    command("learn", table, "-o", tmp_path / "m.npz")
    _, (record,), _ = command(
        "embed", table, "-o", tmp_path / "o.csv", "--metric", tmp_path / "m.npz"
    )
    assert "flattering-metric" in [notice["code"] for notice in record["notices"]]


def test_stop_keeps_the_layout_and_continue_goes_on(window, embed, settle, qtbot):
    embed.side_panel.advanced.fields["iterations"].setValue(100_000)
    iterations = []
    for button in (embed.side_panel.embed_button, embed.side_panel.continue_button):
        before = embed.canvas.scatters[0].points
        click(button)
        qtbot.waitUntil(
            lambda old=before: (
                len(new := embed.canvas.scatters[0].points)
                and new is not old
                and "KL divergence" in embed.current.job.stages[-1].curves
                if embed.current.job.stages
                else False
            ),
            timeout=60_000,
        )
        window.jobs.stop_all()
        settle()
        iterations.append(embed.current.panes[0].map.embedder.n_iter_)
        assert codes(window.notices.notices)[0] == "stopped" and embed.can_export()
    assert 0 < iterations[0] < iterations[1] < 100_000
    assert embed.current.job.stages[0].curves["gradient size"][0][0] > iterations[0]


def test_two_maps_share_selection_search_hover_and_export(window, embed, settle, qtbot, tmp_path):
    embed.side_panel.main.fields["distance"].setValue("both")
    click(embed.side_panel.embed_button)
    settle()
    canvas = embed.canvas
    first, second = canvas.scatters
    assert "flattering-metric" in codes(window.notices.notices)
    assert all("trustworthiness" in caption.text() for caption in canvas.captions)
    assert (np.ptp(pixels_of(second), axis=2) > 60).sum() > 100
    qtbot.mouseMove(first.viewport(), on_screen(first, *first.points[7]))
    assert "label =b" in window.status.text()
    qtbot.keyClicks(embed.side_panel.search, "S1")
    qtbot.keyClick(embed.side_panel.search, Qt.Key.Key_Return)
    assert second.marked.tolist() == list(range(10, 20)) and canvas.preview.model().rowCount() == 11
    for name in ("selection.csv", "map.png"):
        embed.exports[name].trigger()
        choose_file(window, tmp_path / name)
        settle()
    chosen = pd.read_csv(tmp_path / "selection.csv")
    np.testing.assert_allclose(chosen[["x_learned", "y_learned"]], second.points[10:20])
    assert ks.read_image(tmp_path / "map.png").width > 3000
    canvas.preview.selectRow(2)
    assert first.marked.tolist() == [11]
    embed.side_panel.colour.setCurrentText("f0")
    assert canvas.legend.text().count("●") == 5


def test_exported_settings_reproduce_the_map(window, embed, settle, command, table, tmp_path):
    embed.side_panel.main.fields["perplexity"].setValue(7)
    embed.side_panel.advanced.fields["scaling"].setValue("standard")
    click(embed.side_panel.embed_button)
    settle()
    embed.write_settings(tmp_path / "s.json")
    command("embed", table, "-o", tmp_path / "o.csv", "--settings", tmp_path / "s.json")
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "o.csv")[["x", "y"]], embed.canvas.scatters[0].points
    )


def test_one_click_on_the_s_curve_maps_it_beside_a_turnable_input(window, settle, qtbot):
    click(window.welcome.samples["S-curve"])
    settle()
    view, layout = window.workspace.canvas.scatters
    assert (
        len(layout.points) == 2000
        and "trustworthiness 1.000" in window.workspace.canvas.captions[1].text()
    )
    before = view.points
    qtbot.mousePress(view.viewport(), LEFT, pos=QPoint(100, 100))
    for x in (130, 160):
        qtbot.wait(20)
        qtbot.mouseMove(view.viewport(), QPoint(x, 100))
    qtbot.mouseRelease(view.viewport(), LEFT, pos=QPoint(160, 100))
    assert np.abs(view.points - before).max() > 0.1
