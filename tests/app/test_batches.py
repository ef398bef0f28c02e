import csv
from pathlib import Path

import pytest
from gestures import click, drop, switch_to
from scenes import Fatal, halves, quadrants, save, streets

from kernelscope_app.ui.shell.export_dialog import BatchDialog

DETECTOR = Path(__file__).parents[1] / "formats" / "detector-v1.npz"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number in range(4):
        save(folder / f"{number}.png", quadrants(noise=number)[0])
    save(folder / "grey.png", halves(20, 200))
    (folder / "2-bad.png").write_text("not a picture")
    return folder


def rows_of(path):
    return list(csv.DictReader(path.open()))


def test_processes_give_what_one_does_and_a_rerun_skips(command, folder, tmp_path):
    call = "segment", folder, "-o", tmp_path / "out", "--table", (table := tmp_path / "all.csv")
    status, records, said = command(*call, "--workers", 2)
    assert status == 1 and "5 done, 1 failed ('2-bad.png')" in said
    rows = rows_of(table)
    assert len(rows) == 18 and rows[0]["mean_grey"] == "" and rows[-1]["mean_red"] == ""
    (tmp_path / "out" / "0.labels.png").unlink()
    save(folder / "1.png", quadrants(noise=1)[0])
    _, again, said = command(*call, "--skip-done")
    assert "2 done, 3 skipped as done before, 1 failed" in said and rows_of(table) == rows
    assert [r["image"] for r in again] == [r["image"] for r in records]
    assert "5 done" in command(*call, "--skip-done", "--regions", 2)[2]


def test_a_dying_worker_costs_only_its_image(folder):

    from kernelscope.batch.running import Batch
    from kernelscope.batch.tasks import items_of

    with Batch(Fatal("1.png"), items_of(sorted(folder.iterdir())[:3]), None) as batch:
        assert [records[0].ok for records in batch.run(None, 2)] == [True, False, True]


def test_on_a_local_dask_cluster(command, folder, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.chdir(tmp_path)
    with LocalCluster(1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        status, records, _ = command(
            "segment", "in", "-o", "out", "--scheduler", address, "--export", "table"
        )
        assert cluster.scheduler.n_tasks >= 6
    assert status == 1 and [record.get("regions") for record in records] == [4, 4, None, 4, 4, 2]
    assert len(rows_of(tmp_path / "out" / "all-regions.csv")) == 18


def start_batch(window, source, output):
    window.menus.batch.trigger()
    dialog = window.findChild(BatchDialog)
    dialog.source.setText(str(source))
    dialog.folder.setText(str(output))
    click(dialog.confirm)


def test_the_window_runs_stops_and_resumes_a_batch(window, photo, settle, qtbot, folder, tmp_path):
    for number in range(10, 40):
        save(folder / f"{number}.png", quadrants()[0])
    drop(window, photo)
    settle()
    start_batch(window, folder, out := tmp_path / "out")
    qtbot.waitUntil((out / "3.labels.png").exists, timeout=120_000)
    click(window.monitor.stop_button)
    settle()
    assert "not finished" in window.notices.notices[0].text
    start_batch(window, folder, out)
    settle()
    said = " ".join(notice.text for notice in window.notices.notices)
    assert "skipped as done before" in said and "2-bad.png is not" in said
    assert len({row["image"] for row in rows_of(out / "all-regions.csv")}) == 35


def test_the_window_applies_a_detector(window, photo, settle, tmp_path):
    drop(window, photo, DETECTOR)
    switch_to(window, "Locate")
    settle()
    start_batch(window, streets(tmp_path / "streets", [50, 51]), tmp_path / "out")
    settle()
    assert len(rows_of(tmp_path / "out" / "detections.csv")) == 4
