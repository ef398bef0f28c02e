import csv
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import halves, save

import kernelscope as ks
from kernelscope.data.image import PixelSize, as_image
from kernelscope.io.paths import output_stems
from kernelscope.io.writing import replacing, write_csv
from kernelscope.workflows import segment
from kernelscope.workflows.segment_exports import EXPORTS, images_in, write_exports
from kernelscope.workflows.steps import Evaluator, given

IMAGE = replace(as_image(halves(1000, 3000, np.uint16)), pixel_size=PixelSize(0.5, 0.25, "µm"))
LABELS = halves(1, 2, np.int32)


def export(labels, folder, kinds, protected=()):
    result = given(SimpleNamespace(labels=labels, classes=None))
    plan = segment.plan(given(IMAGE), segment.SegmentSpec())
    table = plan.region_table.step.node(image=plan.image, result=result)
    plan = replace(plan, result=result, region_table=table)
    return write_exports(
        plan, Evaluator(), kinds=kinds, folder=folder, stem="a", protected=protected
    )


def test_every_kind_holds_the_same_regions(tmp_path):
    paths = export(LABELS, tmp_path / "new földer", EXPORTS)
    with PIL.Image.open(paths["labels"]) as picture:
        assert picture.mode == "P"
        np.testing.assert_array_equal(picture, LABELS)
    np.testing.assert_array_equal(tifffile.imread(paths["tiff"]), LABELS)
    assert ks.read_image(paths["tiff"]).pixel_size == IMAGE.pixel_size
    mask = ks.read_labels(paths["masks"] / "region-002.png")
    np.testing.assert_array_equal(mask, halves(0, 255))
    overlay = ks.read_image(paths["overlay"]).pixels
    assert (overlay[:, 29] == 255).all() and np.ptp(overlay[0, 0]) > 30
    with paths["table"].open() as file:
        second = list(csv.DictReader(file))[1]
    assert {name: float(value) for name, value in second.items()} == {
        "region": 2,
        "area_px": 1200,
        "area_um2": 150,
        "centre_x": 45,
        "centre_y": 20,
        "x0": 30,
        "y0": 0,
        "x1": 60,
        "y1": 40,
        "mean_grey": 3000,
    }


def test_more_than_255_regions_do_not_wrap(tmp_path):
    labels = np.arange(1, 2401, dtype=np.int32).reshape(40, 60)
    paths = export(labels, tmp_path, ["labels", "overlay"])
    np.testing.assert_array_equal(ks.read_labels(paths["labels"]), labels)


def test_a_second_export_leaves_no_stale_mask(tmp_path):
    export(LABELS, tmp_path, ["masks"])
    (tmp_path / "a.masks" / "notes.txt").touch()
    export(LABELS * 0 + 1, tmp_path, ["masks"])
    assert {p.name for p in (tmp_path / "a.masks").iterdir()} == {"notes.txt", "region-001.png"}


def test_an_input_is_never_overwritten(tmp_path):
    source = save(tmp_path / "a.overlay.png", halves(0, 9))
    before = source.read_bytes()
    with pytest.raises(ks.InputError, match="would overwrite"):
        export(LABELS, tmp_path, ["labels", "overlay"], [source])
    assert source.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(ks.InputError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", ["=name", "n"], [["@SUM(A1)", -1]])
    assert (tmp_path / "a.csv").read_text() == "'=name,n\n'@SUM(A1),-1\n"


def test_stems_differ_whatever_the_case():
    paths = map(Path, ["x/a.png", "y/A.jpg", "a-2.png", "a.tif"])
    assert output_stems(list(paths)) == ["a", "A-3", "a-2", "a-4"]


def test_a_folder_gives_its_images_in_natural_order(tmp_path):
    for name in ("10.PNG", "2.jpg", "._2.jpg", "2.labels.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in images_in(tmp_path)] == ["2.jpg", "10.PNG"]
