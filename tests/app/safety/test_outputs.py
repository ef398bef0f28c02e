"""No output replaces an input or another output, and writing keeps what the user set up."""

import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from scenes import halves, save, streets

from kernelscope.io.paths import output_stems
from kernelscope.io.writing import replacing, write_csv

posix = pytest.mark.skipif(sys.platform == "win32", reason="links, modes and signals")
DETECTOR = Path(__file__).parents[2] / "formats" / "detector-v1.npz"


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if os.path.isfile(path)}


@posix
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("segment a.png -o out --strokes m/a.png --table m/a.png", "overwrite the input"),
        ("segment a.png -o out --table link.csv", "overwrite the input"),
        ("segment a.png -o linked", "overwrite the input"),
        ("segment a.png -o out --table out/a.labels.png", "image's own export"),
        ("segment a.png -o out --table out", "two outputs"),
        ("segment a.png -o out/sub --table out", "two outputs"),
        ("segment a.png -o out --table t.csv/all.csv", "not a folder"),
        ("segment a.png -o t.csv", "not a folder"),
        (f"segment {'n' * 246}.png -o out", "too long"),
        (f"segment {'n' * 300}.png -o out", "too long"),
        (f"segment a.png -o {'n' * 300}", "too long"),
        (f"objects {'n' * 246}.png -o out --masks m", "too long"),
        ("objects a.png -o linked --masks m", "overwrite the input"),
        ("locate d.npz a.png -o link.csv", "overwrite the input"),
        ("locate d.npz a.png -o x.csv --counts ./x.csv", "two outputs"),
        ("train s -o s/0.xml", "holds boxes"),
        ("learn t.csv -o m.npz --matrix m.npz", "two outputs"),
        (f"learn t.csv -o {'n' * 300}.npz", "too long"),
        ("embed t.csv -o hard.csv", "overwrite the input"),
        ("lab t.residuals.csv -o t.csv", "overwrite the input"),
        ("lab -o t.csv/x.csv", "not a folder"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_it_is_refused_before_anything_is_written(command, call, cause):
    for folder in ("m", "linked"):
        Path(folder).mkdir()
    for name in ("a.png", "n" * 246 + ".png"):
        save(Path(name), halves(20, 200))
        save(Path("m", name), halves(1, 2))
    next(streets(Path("s"), [0]).glob("*.xml")).rename("s/0.xml")
    next(Path("s").glob("*.png")).rename("s/0.png")
    shutil.copy(DETECTOR, "d.npz")
    for name in ("t.csv", "t.residuals.csv"):
        Path(name).write_text("x,y,kind\n1.5,2.5,a\n2.5,3.5,b\n")
    os.link("t.csv", "hard.csv")
    os.symlink("a.png", "link.csv")
    os.symlink("../a.png", "linked/a.labels.png")
    os.symlink("../m/a.png", "linked/a.objects.tif")
    before = contents()
    status, _, said = command(*call.split())
    assert status == 1 and cause in said and "unexpected" not in said
    after = contents()
    assert {path: after[path] for path in before} == before
    assert {path.name for path in after.keys() - before.keys()} <= {"all-objects.csv", "counts.csv"}


def test_an_image_does_not_take_the_names_of_anothers_pages():
    assert output_stems([Path("a.tif"), Path("a.page-2.png")]) == ["a", "a.page-2-2"]
    assert output_stems([Path("x.ome.tif")]) == output_stems([Path("x.ome.zarr")])


@posix
def test_a_link_is_written_through_and_the_mode_is_kept():
    private = Path("private.csv")
    private.write_text("old")
    private.chmod(0o600)
    os.symlink(private, "link.csv")
    with replacing(Path("link.csv")) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert os.path.islink("link.csv") and private.read_text() == "new"
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_stays_one():
    os.mkfifo(pipe := Path("pipe"))
    read = []
    reader = threading.Thread(target=lambda: read.append(pipe.read_text()), daemon=True)
    reader.start()
    write_csv(pipe, ["x"], [[1]])
    reader.join(5)
    assert pipe.is_fifo() and read == ["x\n1\n"]


@posix
def test_only_partial_files_that_nobody_writes_are_cleared(tmp_path):
    killed = (
        "import os, pathlib; from kernelscope.io.writing import replacing, scratch_beside\n"
        "with replacing(pathlib.Path('a')), scratch_beside(pathlib.Path('b')): os._exit(0)"
    )
    with replacing(tmp_path / "ours"):
        (being_written,) = os.listdir()
        subprocess.run([sys.executable, "-c", killed], check=True)
        assert len(os.listdir()) == 3 and os.path.exists(being_written)
    old, recent, foreign = (".0123456789ab.part", ".ba9876543210.part", "film.part")
    for name in (old, recent, foreign):
        Path(name).touch()
    for name in (old, foreign):
        os.utime(name, (0, 0))
    subprocess.run([sys.executable, "-c", killed.replace("os._exit(0)", "1")], check=True)
    assert set(os.listdir()) == {"a", "ours", recent, foreign}
