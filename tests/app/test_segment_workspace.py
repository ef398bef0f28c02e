import threading

import numpy as np
import pytest
import tifffile
from gestures import LEFT, choose_file, click, colour_at, drop, on_screen, pixels_of
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication, QImage
from PySide6.QtWidgets import QLabel
from scenes import codes, halves, save

import kernelscope as ks
from kernelscope.core import progress
from kernelscope_app.state.jobs import Job
from kernelscope_app.ui.shell.export_dialog import ExportDialog
from kernelscope_app.ui.workspaces.segment import runs


@pytest.fixture
def segment(window, photo, settle):
    drop(window, photo)
    settle()
    return window.workspace


def statuses(window):
    return [window.file_list.item(i).text().split("\n")[1] for i in range(window.file_list.count())]


def test_a_dropped_photo_is_segmented_and_monitored(window, segment):
    assert QFontDatabase.families()
    assert statuses(window) == ["4 regions"]
    assert "Lanczos" in window.monitor.summary.text()
    assert "Merge tree" in window.monitor.bars.times
    assert (np.ptp(pixels_of(window.monitor.plot), axis=2) > 60).sum() > 1000  # coloured curves


def test_views_and_opacity(segment):
    panel, seen = segment.side_panel, {}
    for mode, choice in list(panel.modes.items())[:4]:
        click(choice)
        seen[mode] = pixels_of(segment.view).tobytes()
    assert len(set(seen.values())) == 4
    click(panel.modes["Mean colours"])
    np.testing.assert_allclose(colour_at(segment.view, 80, 10), (40, 170, 60), atol=2)
    click(panel.modes["Overlay"])
    assert np.abs(colour_at(segment.view, 10, 50) - (40, 60, 200)).max() > 30
    panel.opacity.setValue(0)
    np.testing.assert_allclose(colour_at(segment.view, 10, 50), (40, 60, 200), atol=15)


def test_the_slider_needs_no_solve_and_a_drag_undoes_as_one(window, segment, qtbot):
    slider, before, jobs = segment.side_panel.slider, pixels_of(segment.view), len(window.jobs.jobs)
    qtbot.mousePress(slider, LEFT, pos=QPoint(14, slider.height() // 2))
    for x in (30, 60, 90):
        qtbot.mouseMove(slider, QPoint(x, slider.height() // 2))
    qtbot.mouseRelease(slider, LEFT)
    assert segment.runs.current.regions > 10 and len(window.jobs.jobs) == jobs
    assert (pixels_of(segment.view) != before).any()
    window.menus.undo.trigger()
    assert segment.side_panel.automatic.isChecked()
    np.testing.assert_array_equal(pixels_of(segment.view), before)


def test_hover_names_the_pixel_after_zoom_and_pan(window, segment, qtbot):
    segment.view.zoom(1.3)
    qtbot.keyClick(segment.view, Qt.Key.Key_Right)
    qtbot.mouseMove(segment.view.viewport(), on_screen(segment.view, 70.5, 12.5))
    assert window.status.text().startswith("x 70, y 12")
    assert window.status.text().endswith("900 pixels")


def test_export_and_exported_settings_reproduce_on_the_command_line(
    window, segment, settle, command, photo, tmp_path
):
    segment.side_panel.count.setValue(9)
    segment.side_panel.advanced.fields["colour_width"].setValue(7)
    click(segment.side_panel.export_button)
    dialog = window.findChild(ExportDialog)
    dialog.folder.setText(str(tmp_path / "window"))
    click(dialog.kinds["masks"])
    click(dialog.confirm)
    settle()
    assert codes(window.notices.notices) == ["exported"]
    assert len(list((tmp_path / "window" / f"{photo.stem}.masks").iterdir())) == 9
    window.menus.export_settings.trigger()
    choose_file(window, tmp_path / "s.json")
    command("segment", photo, "-o", tmp_path, "--settings", tmp_path / "s.json", "--export", "all")
    for name in (photo.stem + end for end in (".labels.png", ".overlay.png", ".regions.csv")):
        assert (tmp_path / "window" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_stop_marks_the_result_out_of_date(window, segment, settle, qtbot):
    def block(job):
        while True:
            progress.checkpoint()
            threading.Event().wait(0.005)

    window.jobs.submit(Job("other", "other", block, interactive=True))
    segment.side_panel.advanced.fields["seed"].setValue(3)
    qtbot.waitUntil(window.monitor.stop_button.isEnabled)
    click(window.monitor.stop_button)
    settle()
    assert (statuses(window), codes(window.notices.notices)) == (["Out of date"], ["stopped"])
    click(segment.side_panel.run_button)
    settle()
    assert (statuses(window), window.notices.notices) == (["4 regions"], [])


def test_a_bad_file_is_named_as_plain_text_and_the_others_go_on(window, photo, settle, tmp_path):
    (bad := tmp_path / "<b>bad.png").write_text("no")
    drop(window, photo, bad, save(tmp_path / "c.png", halves(0, 200)))
    settle()
    assert statuses(window) == ["4 regions", "Cannot be read", "2 regions"]
    (shown,) = (each for each in window.notices.findChildren(QLabel) if each.isVisible())
    assert shown.text().startswith("<b>bad.png") and shown.textFormat() == Qt.TextFormat.PlainText


def test_pages_and_channels_can_be_picked(window, settle, tmp_path):
    stack = np.array([[halves(0, 0), halves(0, 0)], [halves(0, 0), halves(0, 99)]])
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    drop(window, tmp_path / "s.tif")
    panel, seen = window.workspace.side_panel, []
    for action in (lambda: None, panel.page.stepUp, lambda: click(panel.channels[1])):
        action()
        settle()
        seen += statuses(window)
    assert seen == ["1 region", "2 regions", "1 region"]
    assert window.notices.notices[0].text == "Page 2 of 2."


def test_paste_and_samples(window, photo, settle, qtbot):
    click(window.welcome.samples["Coins"])
    QGuiApplication.clipboard().setImage(QImage(str(photo)))
    window.menus.paste.trigger()
    settle()
    assert statuses(window) == ["25 regions", "4 regions"]
    pasted = ks.read_image(window.document.current.path)
    np.testing.assert_array_equal(pasted.pixels, ks.read_image(photo).pixels)


def test_closing_in_mid_run_and_undoing_it(window, photo, settle):
    drop(window, photo)
    window.menus.close.trigger()
    settle()
    assert window.welcome.isVisible() and not window.workspace.runs.entries
    window.menus.undo.trigger()
    settle()
    assert statuses(window) == ["4 regions"]


def test_an_image_dropped_from_memory_comes_back(window, segment, settle, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "MEMORY_BUDGET", 0)
    first, before = segment.runs.current, pixels_of(segment.view)
    drop(window, save(tmp_path / "b.png", halves(0, 200)))
    settle()
    assert first.loaded is None and statuses(window) == ["4 regions", "2 regions"]
    window.step_file(-1)
    settle()
    np.testing.assert_array_equal(pixels_of(segment.view), before)


def test_dark_theme_and_saving_a_plot(window, segment, tmp_path, qtbot):
    window.set_theme("Dark")
    qtbot.wait(10)
    window.monitor.plot.actions()[0].trigger()
    choose_file(window, tmp_path / "plot.png")
    assert np.median(ks.read_image(tmp_path / "plot.png").pixels) < 60


def test_two_methods_side_by_side(window, segment, settle):
    fields = segment.side_panel.solver.fields
    for name, value in (("graph", "pixels"), ("method", "separable"), ("compare", "dual-tree")):
        fields[name].setValue(value)
    settle()
    canvas = segment.canvas
    assert [caption.text().split(":")[0] for caption in canvas.captions] == [
        "Separable",
        "Dual trees",
    ]
    assert "agree on 100.0%" in canvas.verdict.text()
    click(segment.side_panel.modes["Eigenvectors"])
    canvas.views[0].zoom(1.5)
    np.testing.assert_allclose(*(view.box.viewRange() for view in canvas.views), atol=0.3)
    np.testing.assert_allclose(*(colour_at(view, 30, 35) for view in canvas.views), atol=25)
    fields["compare"].setValue("fgt")
    settle()
    assert "up to 3 dimensions" in window.notices.notices[0].text
