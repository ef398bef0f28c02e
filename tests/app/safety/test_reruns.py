"""What --skip-done keeps, and what it does again."""

import errno
import io
import os
from pathlib import Path

import numpy as np
import pytest
from scenes import halves, save

from kernelscope.batch import journal, task
from kernelscope.batch.running import Batch
from kernelscope.io.exports.label_stacks import write_label_stack
from kernelscope_app.cli.reporting import Reporter


@pytest.fixture(autouse=True)
def images_and_masks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("in", "masks"):
        Path(folder).mkdir()
    for number in range(3):
        save(Path(f"in/{number}.png"), halves(20, 200 + number))
        save(Path(f"masks/{number}.png"), halves(0, 1))


SEGMENT = ("segment", "in", "-o", "out", "--table", "out/all-objects.csv", "--skip-done")
OBJECTS = ("objects", "in", "-o", "out", "--masks", "masks", "--skip-done")


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("call", [SEGMENT, OBJECTS], ids=["segment", "objects"])
@pytest.mark.parametrize("moment", [(Batch, "look_ahead"), (Reporter, "report")])
def test_a_stopped_rerun_keeps_the_finished_tables(command, monkeypatch, call, moment):
    assert command(*call)[0] == 0
    tables = {path: path.read_bytes() for path in Path("out").glob("*.csv")}
    monkeypatch.setattr(*moment, interrupt)
    assert command(*call)[0] == 130
    assert tables and {path: path.read_bytes() for path in tables} == tables


@pytest.mark.parametrize("call", [SEGMENT, OBJECTS], ids=["segment", "objects"])
def test_paths_may_be_spelled_another_way(command, tmp_path, monkeypatch, call):
    command(*call)
    monkeypatch.chdir("in")
    absolute = [tmp_path / word if (tmp_path / word).exists() else word for word in call]
    status, skipped, said = command(*absolute)
    assert status == 0 and "3 skipped" in said
    tables = {path: path.read_bytes() for path in tmp_path.glob("out/*.csv")}
    _, redone, _ = command(*absolute[:-1])
    assert {path: path.read_bytes() for path in tables} == tables
    for key in ("image", "outputs", "mask"):
        assert [each.get(key) for each in skipped] == [each.get(key) for each in redone]


def test_an_emptied_mask_in_a_folder_of_outputs_is_made_again(command):
    command(*SEGMENT, "--export", "masks")
    mask = next(Path("out/1.masks").glob("*.png"))
    content = mask.read_bytes()
    mask.write_bytes(b"")
    assert "1 done, 2 skipped" in command(*SEGMENT, "--export", "masks")[2]
    assert mask.read_bytes() == content


def test_a_change_in_a_folder_of_masks_that_is_read_is_seen():
    item = task.Item(Path("in/0.png"), "0", files=(Path("masks"),))
    before = item.content()
    save(Path("masks/1.png"), halves(0, 0))
    assert item.content() != before


def test_a_store_is_digested_once_for_all_of_its_frames(command, monkeypatch):
    frames = np.stack([halves(20, 200)] * 4)
    write_label_stack(Path("movie.ome.zarr"), frames, axes="TYX", spacing=None)
    digested = []
    monkeypatch.setattr(task, "content_digest", lambda path: digested.append(path) or "same")
    call = "segment", "movie.ome.zarr", "-o", "out", "--page", "all", "--skip-done"
    command(*call)
    assert len(digested) == 1
    os.unlink("out/movie.ome.page-3.labels.png")
    records = command(*call)[1]
    assert ["skipped" in each for each in records] == [True, True, False, True]
    assert len(digested) == 2


def test_a_batch_goes_on_when_the_caches_disk_is_full(command, monkeypatch):
    class FullAfterALine(io.BytesIO):
        def write(self, line):
            if self.getvalue():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(line)

    command(*SEGMENT)
    table = Path("out/all-objects.csv")
    whole = table.read_bytes()
    table.unlink()
    monkeypatch.setattr(journal, "_open", lambda _output: FullAfterALine())
    status, _, said = command(*SEGMENT)
    assert status == 0 and "disk is full" in said and table.read_bytes() == whole
