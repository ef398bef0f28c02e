import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import save

import kernelscope as ks
from kernelscope.batch.object_finding import ObjectsTask, write_tables
from kernelscope.batch.object_items import items_for, micrographs_in
from kernelscope.batch.running import Batch
from kernelscope.core.digests import file_digest
from kernelscope.core.progress import Watcher
from kernelscope.segmentation.objects import corrections
from kernelscope.segmentation.objects.settings import CorrectionSettings, LearningSettings
from kernelscope.workflows import command_line, objects
from kernelscope.workflows.images import image_of
from kernelscope.workflows.objects_corrections import CorrectedImage
from kernelscope.workflows.steps import Evaluator, Source, given
from kernelscope_app.cli.main import main


def nuclei(count, seed=0):
    """Up to twelve discs on a grid, the first around (20, 20); and their labels."""
    y, x = np.mgrid[:120, :160]
    labels = (y // 40 * 4 + x // 40 + 1) * (np.hypot(x % 40 - 20, y % 40 - 20) < 11)
    labels[labels > count] = 0
    pixels = np.random.default_rng(seed).normal(25 + 120 * (labels > 0), 5)
    return pixels.clip(0, 255).astype(np.uint8), labels.astype(np.uint8)


def field(path, count, with_mask=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels, labels = nuclei(count)
    if with_mask:
        save(path.with_suffix(".masks.png"), labels)
    return save(path, pixels)


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def counts_in(folder):
    return {row["name"]: row["count"] for row in rows_of(folder / "counts.csv")}


def codes_of(record):
    return [notice["code"] for notice in record["notices"]]


def deleting(path, *points, page=1):
    """The objects at these points of a `field` are deleted."""
    labels = nuclei(12)[1].astype(np.int32)
    made = tuple(corrections.delete(labels, [point]) for point in points)
    return CorrectedImage(path, file_digest(path), CorrectionSettings(corrections=made), page)


def flags_for(folder, *corrected):
    spec = objects.for_batch(objects.ObjectsSpec(), corrected)
    return command_line.flags(objects.COMMAND, spec, lambda: folder)


@pytest.fixture
def plate(tmp_path):
    field(tmp_path / "plate" / "a.png", 5, with_mask=True)
    field(tmp_path / "plate" / "b.png", 8, with_mask=True)
    return tmp_path / "plate"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_one_image_gives_what_python_does(command, plate, out):
    status, (record,), _ = command("objects", plate / "a.png", "-o", out, "--pixel-size", "500nm")
    assert (status, record["objects"], record["notices"]) == (0, 5, [])
    assert {path.name for path in out.iterdir()} == {
        "a.objects.tif",
        "all-objects.csv",
        "counts.csv",
    }
    found = ks.find_objects(ks.read_image(plate / "a.png"), pixel_size="0.5um")
    np.testing.assert_array_equal(ks.read_labels(out / "a.objects.tif"), found.labels)
    assert ks.read_image(out / "a.objects.tif").pixel_size[:2] == (0.5, 0.5)
    rows = rows_of(out / "all-objects.csv")
    assert list(rows[0]) == ["image", "page", *found.measure()]
    areas = [(found.labels == int(row["object"])).sum() / 4 for row in rows]
    assert [float(row["area_um2"]) for row in rows] == areas


def test_every_image_has_a_row_of_counts(command, plate, out):
    save(plate / "blank.png", np.zeros((120, 160), np.uint8))
    (plate / "broken.png").write_text("no")
    status, _, said = command("objects", plate, "-o", out)
    assert status == 1
    assert "not taken for images: 'a.masks.png', 'b.masks.png'" in said
    assert counts_in(out) == {"a.png": "5", "b.png": "8", "blank.png": "0", "broken.png": ""}
    first, *_, broken = rows_of(out / "counts.csv")
    assert float(first["diameter_px"]) == pytest.approx(22, abs=3)
    assert Path(first["path"]).samefile(plate / "a.png") and (out / first["labels"]).exists()
    assert "not an image" in broken["error"]

    status, _, said = command("objects", plate / "slip", "-o", out)
    assert status == 1 and "does not exist" in said and len(counts_in(out)) == 4
    command("objects", plate / "broken.png", "-o", out)
    assert (out / "all-objects.csv").read_text() == "image,page,object\n"


def test_a_stopped_batch_names_what_was_not_done(plate, out):
    spec = objects.BatchSpec()
    items, _ = items_for(micrographs_in(plate), spec, masks=plate)
    task = ObjectsTask(spec=spec.shared, folder=out, kinds=("labels",))
    with Batch(task, items, output=out) as batch:
        next(batch.run(lambda _name: Watcher()))
        write_tables(batch, out)
    assert counts_in(out) == {"a.png": "5", "b.png": ""}
    assert "stopped" in rows_of(out / "counts.csv")[1]["error"]


def test_other_channels_and_units_keep_their_own_columns(command, plate, out):
    pixels, labels = nuclei(3)
    stack = np.stack([pixels, np.full_like(pixels, 7)])
    metadata = {"axes": "CYX", "unit": "um"}
    tifffile.imwrite(plate / "a2.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    save(plate / "a2.masks.png", labels)
    _, _, said = command("objects", plate, "-o", out, "--masks", plate)
    assert "Only some images state a pixel size" in said
    rows = rows_of(out / "all-objects.csv")
    assert len(rows) == 16
    for row in rows:
        cells = row["mean_grey"] != "", row["mean_channel 2"], row["area_um2"]
        if row["image"].endswith(".tif"):
            assert cells == (False, "7.0", str(int(row["area_px"]) / 4))
        else:
            assert cells == (True, "", "")


def test_exports_are_not_taken_for_images_on_a_rerun(command, plate):
    call = "objects", plate, "-o", plate, "--export", "all", "--grow", "rings", "--recursive"
    _, records, _ = command(*call)
    written = records[0]["outputs"]
    assert list(written) == [
        "labels",
        "overlay",
        "table",
        "rois",
        "geojson",
        "coco",
        "grown",
        "ome-zarr",
    ]
    assert len(zipfile.ZipFile(written["rois"]).namelist()) == 5
    assert len(json.loads(Path(written["geojson"]).read_text())["features"]) == 5
    assert len(json.loads(Path(written["coco"]).read_text())["annotations"]) == 5
    assert len(rows_of(Path(written["table"]))) == 5
    labels = ks.read_labels(written["labels"])
    rings = ks.read_labels(written["grown"])
    assert rings.max() == 5 and not rings[labels > 0].any()
    overlay = np.asarray(PIL.Image.open(written["overlay"]))
    is_yellow = overlay[..., 0] > overlay[..., 2]
    assert set(labels[is_yellow]) == {1, 2, 3, 4, 5}
    assert [record["image"] for record in command(*call)[1]] == [r["image"] for r in records]
    assert len(command("objects", *sorted(plate.glob("*.png")), "-o", plate)[1]) == 2


def test_subfolders_are_mirrored(command, tmp_path, out):
    field(tmp_path / "tree" / "day 1" / "x.png", 2)
    field(tmp_path / "tree" / "day 2" / "x.png", 3)
    field(tmp_path / "tree" / "masks" / "x.png", 1)
    (tmp_path / "tree" / "day 1" / "back").symlink_to(tmp_path / "tree")
    status, _, said = command("objects", tmp_path / "tree", "-o", out)
    assert status == 1 and "--recursive" in said
    command("objects", tmp_path / "tree", "-o", out, "--recursive")
    assert counts_in(out) == {"day 1/x.png": "2", "day 2/x.png": "3"}
    assert ks.read_labels(out / "day 2" / "x.objects.tif").max() == 3


def test_unnamed_pages_are_kept_apart(command, tmp_path, out):
    stack = tmp_path / "s.tif"
    tifffile.imwrite(stack, [nuclei(count)[0] for count in (2, 7, 4)], photometric="minisblack")
    settings = flags_for(tmp_path, deleting(stack, (20, 20), page=3))
    _, (record,), _ = command("objects", stack, "-o", out, "--page", 1, *settings)
    assert record["objects"] == 2 and "corrections-do-not-fit" in codes_of(record)
    assert "page 1 of 3" in rows_of(out / "counts.csv")[0]["warnings"]

    command("objects", stack, "-o", out, *settings)
    rows = rows_of(out / "counts.csv")
    assert [row["count"] for row in rows] == ["2", "7", "3"]
    assert "--axes" in rows[0]["warnings"] and rows[1]["labels"] == "s.page-2.objects.tif"

    save(tmp_path / "s.masks.png", nuclei(6)[1])
    _, records, _ = command("objects", stack, "-o", out, "--page", "all", "--masks", tmp_path)
    assert [record["objects"] for record in records] == [6, 6, 6]


def test_unusable_masks_are_named(command, plate, tmp_path, out):
    (masks := tmp_path / "other tool").mkdir()
    for name in "cde":
        field(plate / f"{name}.png", 2)
    labels = nuclei(4)[1]
    save(masks / "a.png", (labels > 0).astype(np.uint8) * 255)
    save(masks / "b.png", labels[:50])
    save(masks / "c.png", labels * 0)
    save(masks / "d.png", labels * 9)
    save(masks / "orphan.png", labels)
    status, records, said = command("objects", plate, "-o", out, "--masks", masks)
    assert status == 1 and "no image of their name are not used: 'orphan.png'." in said
    expected = [["binary-mask"], ["wrong-size"], ["empty-mask"], [], ["no-mask"]]
    assert list(map(codes_of, records)) == expected
    assert list(counts_in(out).values()) == ["4", "", "0", "4", ""]
    np.testing.assert_array_equal(ks.read_labels(out / "d.objects.tif"), labels * 9)


def test_a_mask_is_never_overwritten(command, plate, out):
    command("objects", plate, "-o", out)
    before = (out / "a.objects.tif").read_bytes()
    status, _, said = command("objects", plate, "-o", out, "--masks", out, "--min-area", 9999)
    assert status == 1 and "would overwrite the input" in said
    assert (out / "a.objects.tif").read_bytes() == before


def test_corrections_reach_their_own_image_alone(command, plate, tmp_path, out):
    shutil.copy(plate / "a.png", plate / "copy of a.png")
    settings = flags_for(tmp_path, deleting(plate / "a.png", (20, 20), (60, 20)))
    command("objects", plate, "-o", out, *settings, "--workers", 2)
    assert counts_in(out) == {"a.png": "3", "b.png": "8", "copy of a.png": "5"}
    assert [row["corrections"] for row in rows_of(out / "counts.csv")] == ["2", "0", "0"]

    moved = shutil.copytree(plate, tmp_path / "moved")
    _, records, _ = command("objects", plate / "a.png", moved / "a.png", "-o", out, *settings)
    assert [record["objects"] for record in records] == [3, 5]
    assert command("objects", moved / "a.png", "-o", out, *settings)[1][0]["objects"] == 3

    field(moved / "a.png", 6)
    _, (record,), said = command("objects", moved / "a.png", "-o", out, *settings)
    assert record["objects"] == 6 and "Not among the inputs" in said
    field(plate / "a.png", 6)
    _, (record,), _ = command("objects", plate / "a.png", "-o", out, *settings)
    assert (record["objects"], codes_of(record)) == (6, ["corrections-do-not-fit"])


def test_corrections_that_name_no_image_are_not_applied(command, plate, tmp_path, out):
    spec = objects.ObjectsSpec(corrections=deleting(plate / "a.png", (20, 20)).corrections)
    settings = command_line.flags(objects.COMMAND, spec, lambda: tmp_path)
    _, _, said = command("objects", plate, "-o", out, *settings)
    assert "name no image" in said and counts_in(out) == {"a.png": "5", "b.png": "8"}


def test_a_rerun_redoes_just_what_has_changed(command, plate, tmp_path, out):
    def skipped(*more):
        _, records, _ = command("objects", plate, "-o", out, "--masks", plate, "--skip-done", *more)
        return ["skipped" in record for record in records]

    assert skipped() == [False, False]
    tables = [(out / name).read_text() for name in ("counts.csv", "all-objects.csv")]
    assert skipped() == [True, True]
    assert tables == [(out / name).read_text() for name in ("counts.csv", "all-objects.csv")]
    save(plate / "b.masks.png", nuclei(7)[1])
    assert skipped() == [True, False]
    assert skipped(*flags_for(tmp_path, deleting(plate / "a.png", (20, 20)))) == [False, True]
    assert counts_in(out) == {"a.png": "4", "b.png": "7"}
    assert skipped("--pixel-size", "2um") == [False, False]


def test_a_correction_leaves_the_detection_as_it_is(plate):
    image = image_of(Source(plate / "a.png"))
    plain = objects.plan(image, objects.ObjectsSpec())
    spec = objects.ObjectsSpec(corrections=deleting(plate / "a.png", (20, 20)).corrections)
    corrected = objects.plan(image, spec)
    assert corrected.detection.digest == plain.detection.digest
    get = Evaluator()
    assert (len(get(plain.analysis).table), len(get(corrected.analysis).table)) == (5, 4)

    detection = get(plain.detection)
    codec = plain.detection.step.codec
    np.testing.assert_equal(vars(codec.unpack(codec.pack(detection))), vars(detection))


def test_examples_teach_a_model_that_is_saved_and_checked(command, plate, tmp_path, out):
    field(plate / "c.png", 3)
    save(plate / "c.masks.png", nuclei(3)[1][:50])
    save(plate / "lost.masks.png", nuclei(3)[1])
    model = tmp_path / "discs.npz"
    call = "objects", plate, "-o", out, "--skip-done"
    status, (taught, *records), _ = command(*call, "--examples", plate, "--save-model", model)
    assert (status, codes_of(taught)) == (1, ["mask-without-image", "wrong-size"])
    assert taught["images"] == ["a.png", "b.png"]
    assert taught["held_out"] == ks.load_model(model).held_out_._asdict()
    assert [record["objects"] for record in records] == [5, 8, 3]

    assert all("skipped" in record for record in command(*call, "--model", model)[1])
    changed = ks.load_model(model)
    changed.random_state += 1
    ks.save_model(changed, model)
    tifffile.imwrite(plate / "d.tif", np.stack([nuclei(2)[0]] * 2), imagej=True)
    _, records, said = command(*call, "--model", model)
    assert not any("skipped" in record for record in records)
    assert codes_of(records[-1]) == ["other-channels"] and "discs.npz has grey" in said


def test_a_rerun_does_not_learn_from_its_own_results(command, plate):
    field(plate / "c.png", 3)
    call = "objects", plate, "-o", plate, "--examples", plate, "--skip-done"
    command(*call)
    _, (taught, *records), _ = command(*call)
    assert taught["images"] == ["a.png", "b.png"]
    assert [record.get("skipped") for record in records] == [True, True, True]


def test_nothing_is_searched_without_a_usable_example(command, plate, out):
    save(plate / "a.masks.png", nuclei(0)[1])
    (plate / "b.masks.png").write_text("no")
    status, (record,), said = command("objects", plate, "-o", out, "--examples", plate)
    assert (status, codes_of(record), out.exists()) == (1, ["no-examples"], False)
    assert "a.masks.png holds no objects" in said and "b.masks.png is not" in said


def test_corrected_images_teach_a_model_that_a_project_can_keep(plate):
    pixels, labels = nuclei(12)
    checked = CorrectionSettings(checked=[(0, 0, 160, 120)])
    image = image_of(Source(save(plate / "full.png", pixels)))
    lesson = objects.Lesson(image, seen=given(labels.astype(np.int32)), corrections=checked)
    node = objects.model_from([lesson], [], LearningSettings())
    trained = Evaluator()(node)
    kept = node.step.codec.unpack(node.step.codec.pack(trained))
    assert kept.examples == ("full.png",)
    found = [ks.find_objects(nuclei(7, seed=1)[0], each.model) for each in (trained, kept)]
    assert found[0].count == 7
    np.testing.assert_array_equal(found[0].labels, found[1].labels)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--save-model", "m.npz"], "needs --examples"),
        (["--model", "m.npz", "--masks", "."], "not allowed with"),
        (["--export", "grown"], "needs --grow"),
        (["--pixel-size", "0.5"], "needs a unit"),
    ],
)
def test_wrong_calls(words, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["objects", "x.png", "-o", "out", *words])
    assert said in capsys.readouterr().err
