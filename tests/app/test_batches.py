import csv
import os
from pathlib import Path

import pytest
from scenes import Fatal, halves, quadrants, save, streets

from kernelscope.batch.running import Batch
from kernelscope.batch.task import items_of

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
    save(folder / "1.png", quadrants(noise=1)[0], compress_level=0)
    _, again, said = command(*call, "--skip-done")
    assert "2 done, 3 skipped as done before, 1 failed" in said and rows_of(table) == rows
    assert [r["image"] for r in again] == [r["image"] for r in records]
    assert "5 done" in command(*call, "--skip-done", "--regions", 2)[2]


def test_a_dying_worker_costs_only_its_image(folder):
    with Batch(Fatal("1.png"), items_of(sorted(folder.iterdir())[:3]), None) as batch:
        assert [records[0].ok for records in batch.run(None, 2)] == [True, False, True]


def test_on_a_local_dask_cluster(command, folder, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.chdir(tmp_path)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(1, threads_per_worker=2, **loopback) as cluster:
        address = cluster.scheduler_address
        status, records, _ = command(
            "segment", "in", "-o", "out", "--scheduler", address, "--export", "table"
        )
        assert cluster.scheduler.n_tasks >= 6
    assert status == 1 and [record.get("regions") for record in records] == [4, 4, None, 4, 4, 2]
    assert len(rows_of(tmp_path / "out" / "all-regions.csv")) == 18


def test_a_rerun_skips_nothing_that_another_version_did(command, photo, tmp_path, monkeypatch):
    call = "segment", photo, "-o", tmp_path / "out", "--skip-done"
    command(*call)
    assert command(*call)[1][0]["skipped"]
    monkeypatch.setattr("kernelscope.batch.journal.program_digest", lambda: "another")
    assert "skipped" not in command(*call)[1][0]


def test_a_rerun_sees_an_edit_that_keeps_the_size_and_the_date(command, tmp_path):
    path = save(tmp_path / "a.bmp", halves(20, 200))
    call = "segment", path, "-o", tmp_path / "out", "--skip-done"
    command(*call)
    before = path.stat()
    save(path, halves(200, 200))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert command(*call)[1][0]["regions"] == 1


def start_batch(user, source, output):
    user.choose("Run", "Apply to a Folder")
    user.set("The images in", source)
    user.set("Into the folder", output)
    user.press("Run")


def test_the_window_runs_stops_and_resumes_a_batch(user, photo, folder, tmp_path):
    for number in range(10, 40):
        save(folder / f"{number}.png", quadrants()[0])
    out = tmp_path / "out"
    user.open(photo)
    start_batch(user, folder, out)
    user.wait_until(lambda: user.texts_with(" of 36, "))
    user.press("Stop")
    user.settle()
    assert "not finished" in user.notices[0].text
    start_batch(user, folder, out)
    user.settle()
    said = " ".join(notice.text for notice in user.notices)
    assert "skipped as done before" in said and "2-bad.png is not" in said
    assert len({row["image"] for row in rows_of(out / "all-regions.csv")}) == 35


def test_the_window_applies_a_detector(user, photo, tmp_path):
    user.open(photo, DETECTOR)
    start_batch(user, streets(tmp_path / "streets", [50, 51]), tmp_path / "out")
    user.settle()
    assert len(rows_of(tmp_path / "out" / "detections.csv")) == 4
