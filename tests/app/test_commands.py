import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import halves, save

import kernelscope as ks
from kernelscope_app.cli.main import main

SETTINGS_V1 = Path(__file__).parents[1] / "formats" / "settings-v1.json"


def test_segment_writes_what_python_returns(command, photo, tmp_path):
    status, (record,), _ = command("segment", photo, "-o", tmp_path / "out", "--export", "table")
    assert (status, record["regions"], record["notices"]) == (0, 4, [])
    assert "Spectral embedding" in record["timings"]
    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == [f"phötö 1.{end}" for end in ("labels.png", "overlay.png", "regions.csv")]
    labels = ks.read_labels(record["outputs"]["labels"])
    np.testing.assert_array_equal(labels, ks.segment(ks.read_image(photo)).labels)


def test_a_bad_file_is_named_and_the_others_go_on(command, photo, tmp_path):
    (tmp_path / "bad.jpg").write_text("no")
    save(photo.with_suffix(".bmp"), halves(0, 255))
    status, records, errors = command("segment", tmp_path, "-o", tmp_path)
    assert (status, [record["ok"] for record in records]) == (1, [False, True, True])
    assert "bad.jpg is not an image" in errors
    assert [ks.read_labels(r["outputs"]["labels"]).max() for r in records[1:]] == [2, 4]


def test_all_pages(command, tmp_path):
    pages = np.stack([halves(0, 0), halves(0, 99), halves(5, 5)])
    tifffile.imwrite(tmp_path / "s.tif", pages, photometric="minisblack")
    _, records, _ = command("segment", tmp_path / "s.tif", "-o", tmp_path, "--page", "all")
    assert [record["regions"] for record in records] == [1, 2, 1]
    assert ks.read_labels(tmp_path / "s.page-2.labels.png").max() == 2


def test_stored_settings_apply_and_flags_override_them(command, photo, tmp_path):
    call = "segment", photo, "-o", tmp_path, "--settings", SETTINGS_V1
    assert command(*call)[1][0]["regions"] == 3
    _, (record,), _ = command(*call, "--regions", 20)
    image = ks.read_image(photo, channels=["red", "blue"])
    stored = {"superpixels": 500, "colour_width": 12, "space_width": 0.2, "eigenvectors": 8}
    expected = ks.segment(image, 20, tolerance=1e-5, seed=7, **stored).labels
    np.testing.assert_array_equal(ks.read_labels(record["outputs"]["labels"]), expected)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 9', "Update Kernelscope"),
        ('"seed"', '"sead"', "unknown setting 'sead'"),
        ('"regions": 3', '"regions": "3"', "regions must be"),
        ("{", "", "not valid JSON"),
    ],
)
def test_bad_settings_are_explained(command, photo, tmp_path, old, new, words):
    (path := tmp_path / "s.json").write_text(SETTINGS_V1.read_text().replace(old, new))
    status, _, errors = command("segment", photo, "-o", tmp_path, "--settings", path)
    assert status == 1 and words in errors


def test_an_unwritable_output_is_explained(command, photo):
    status, _, errors = command("segment", photo, "-o", photo / "out")
    assert status == 1 and "could not be written" in errors


def test_inspect(command, tmp_path):
    _, (record,), _ = command("inspect", save(tmp_path / "a.jpg", halves(7, 9, "u2"), format="PNG"))
    expected = {"format": "PNG", "dtype": "uint16", "width": 60, "intensity_range": [[7, 9]]}
    assert expected.items() <= record.items()


@pytest.mark.parametrize(
    "call",
    ["segment a", "segment a -o b --regions 0", "segment a -o b --export x", "segmnet a", "--what"],
)
def test_a_wrong_call_exits_with_2(call):
    with pytest.raises(SystemExit) as caught:
        main(call.split())
    assert caught.value.code == 2


def test_segment_needs_no_display_and_no_library_that_it_does_not_use(photo, tmp_path):
    script = (
        "import sys; from kernelscope_app.cli.main import main; "
        "sys.exit(main(sys.argv[1:]) or {'PySide6', 'pandas', 'sklearn'} & set(sys.modules) or 0)"
    )
    bare = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "QT_QPA_PLATFORM")}
    call = [sys.executable, "-c", script, "segment", photo, "-o", tmp_path]
    subprocess.run(call, env=bare, check=True)


def test_version_and_desktop_entry(command, capsys):
    with pytest.raises(SystemExit) as caught:
        main(["--version"])
    assert caught.value.code == 0 and capsys.readouterr().out.startswith("kernelscope 0.")
    entry = Path(command("desktop")[1][0]["entry"])
    assert f'Exec="{sys.executable}" -P -m kernelscope_app %F' in entry.read_text()
    assert command("desktop", "--remove")[0] == 0 and not entry.exists()


def test_an_unexpected_error_points_to_the_log(command, photo, tmp_path, monkeypatch):
    monkeypatch.setattr("kernelscope.segmentation.pipeline.find_regions", lambda *_: 1 / 0)
    status, _, said = command("segment", photo, "-o", tmp_path)
    log = Path(said.partition("the details are in ")[2].strip().removesuffix("."))
    assert status == 1 and "Traceback" not in said and "ZeroDivisionError" in log.read_text()
