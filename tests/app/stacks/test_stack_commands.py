"""`objects`, `segment` and the commands on rows, given volumes and time series."""

import csv

import numpy as np
import pytest
import tifffile
import zarr
from scenes import save

import kernelscope as ks
from kernelscope.batch import object_finding
from kernelscope.batch.tiled import choice
from kernelscope.io.annotations.masks import pair_masks
from kernelscope.io.exports.label_stacks import write_label_stack

SHAPE = (10, 24, 72)
CENTRE_DEPTHS = (6, 3, 5)


def balls(count):
    """Side by side at several depths. Planes are two pixels apart."""
    z, y, x = np.indices(SHAPE)
    labels = np.zeros(SHAPE, np.uint16)
    for index, depth in enumerate(CENTRE_DEPTHS[:count]):
        labels[np.hypot(2 * (z - depth), np.hypot(y - 12, x - 12 - 24 * index)) < 6.5] = index + 1
    return labels


def write_stack(path, labels, axes):
    """With its mask beside it. Each object is brighter than the one before."""
    path.parent.mkdir(exist_ok=True)
    pixels = np.random.default_rng(0).normal(100 + 300.0 * labels, 5).astype(np.uint16)
    metadata = {"axes": axes, "unit": "um", "spacing": 1.0, "finterval": 30}
    for file, values in ((path, pixels), (path.with_suffix(".masks.tif"), labels)):
        tifffile.imwrite(file, values, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def cells_of(path, *names):
    return [tuple(row[name] for name in names) for row in rows_of(path)]


FRAMES = np.stack([balls(3), balls(0), balls(2)])


@pytest.fixture
def movie(tmp_path):
    return write_stack(tmp_path / "in" / "m.tif", FRAMES, "TZYX")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_volumes_over_time_give_one_calibrated_stack_and_one_table(command, movie, out):
    status, _, _ = command(
        "objects", movie, "-o", out, "--masks", movie.parent, "--export", "ome-zarr"
    )
    assert status == 0
    assert sorted(file.name for file in out.iterdir()) == [
        *("all-objects.csv", "counts.csv", "m.objects.ome.zarr", "m.objects.tif")
    ]
    counts = cells_of(out / "counts.csv", "frame", "time", "count")
    assert counts == [("1", "0.0", "3"), ("2", "30.0", "0"), ("3", "60.0", "2")]
    first = rows_of(out / "all-objects.csv")[0]
    assert float(first["volume_um3"]) == np.count_nonzero(FRAMES[0] == 1) * 0.25
    with tifffile.TiffFile(out / "m.objects.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), FRAMES)
        stated = tiff.imagej_metadata
        assert (tiff.series[0].axes, stated["spacing"], stated["finterval"]) == ("TZYX", 1, 30)
    np.testing.assert_array_equal(zarr.open(out / "m.objects.ome.zarr", mode="r")["0"], FRAMES)


def test_a_page_is_one_plane_and_all_pages_get_their_own_files(command, movie, out):
    words = ("objects", movie, "-o", out, "--masks", movie.parent, "--page")
    _, (plane,), _ = command(*words, 22)
    _, (volume,), _ = command(*words, 22, "--no-flat")
    assert (plane["page"], plane["objects"], plane["frame"]) == (22, 1, 3)
    assert (volume["page"], volume["objects"], volume["planes"]) == (21, 2, 10)
    command(*words, "all")
    np.testing.assert_array_equal(tifffile.imread(out / "m.page-21.objects.tif"), FRAMES[2])


def test_a_stopped_run_resumes_in_mid_stack(command, movie, out, monkeypatch):
    prepare = object_finding.ObjectsTask.prepare

    def stop_at_the_third(task, item, page, record):
        if record.fields["frame"] == 3:
            raise KeyboardInterrupt
        return prepare(task, item, page, record)

    words = ("objects", movie, "-o", out, "--masks", movie.parent, "--skip-done")
    with monkeypatch.context() as patch:
        patch.setattr(object_finding.ObjectsTask, "prepare", stop_at_the_third)
        assert command(*words)[0] == 130
    assert cells_of(out / "counts.csv", "count", "labels") == [("3", ""), ("0", ""), ("", "")]

    _, records, _ = command(*words)
    assert [record.get("skipped") for record in records] == [True, True, None]
    np.testing.assert_array_equal(tifffile.imread(out / "m.objects.tif"), FRAMES)
    assert len(rows_of(out / "all-objects.csv")) == 5
    assert all(record["skipped"] for record in command(*words)[1])


def test_objects_of_volumes_are_rows_pictured_by_their_largest_section(command, movie, out):
    command("objects", movie, "-o", out, "--masks", movie.parent)
    rows = out.parent / "rows.parquet"
    assert command("describe", out, "-o", rows, "--describe", "colour")[0] == 0
    table = ks.read_table(rows)
    pages = [table.origins.plane(row).page for row in range(len(table))]
    assert dict(zip(table.columns[0].texts(), pages, strict=True)) == {
        "m.tif#1#1": 7,
        "m.tif#1#2": 4,
        "m.tif#1#3": 6,
        "m.tif#3#1": 27,
        "m.tif#3#2": 24,
    }
    assert {"volume_um3", "surface_um2", "sphericity"} <= set(table.feature_names)
    assert not {"z", "z0", "frame", "time", "top_page", "volume_px"} & set(table.feature_names)

    labels = out.parent / "labels.csv"
    labels.write_text("id,label\nm.tif#1#1,dim\nm.tif#1#2,bright\nm.tif#1#3,bright\n")
    counts = out.parent / "classes.csv"
    for source in (rows, out / "all-objects.csv"):
        words = ("-o", out.parent / "all.csv", "--labels", labels, "--counts", counts)
        assert command("classify", source, *words)[0] == 0
        totals = {row["page"]: int(row["dim"]) + int(row["bright"]) for row in rows_of(counts)}
        assert totals == {"1": 3, "11": 0, "21": 2}


@pytest.mark.parametrize(("axes", "flags"), [("TYX", ()), ("ZYX", ("--flat",))])
def test_rows_of_flat_planes_come_from_their_own_page(command, tmp_path, out, axes, flags):
    stack = write_stack(tmp_path / "in" / "s.tif", FRAMES[:, 5], axes)
    command("objects", stack, "-o", out, "--masks", stack.parent, *flags)
    rows = tmp_path / "rows.csv"
    _, (record,), _ = command("describe", out, "-o", rows, "--describe", "colour")
    assert not record["notices"]
    assert [row["id"][6:] for row in rows_of(rows)] == ["1#1", "1#2", "1#3", "3#1", "3#2"]


def test_a_changed_volume_is_left_out_and_flat_images_mix_with_volumes(command, tmp_path, out):
    folder = tmp_path / "in"
    write_stack(folder / "flat.tif", balls(3)[5], "YX")
    write_stack(folder / "kept.tif", balls(2), "ZYX")
    changed = write_stack(folder / "changed.tif", balls(2), "ZYX")
    command("objects", folder, "-o", out, "--masks", folder)
    write_stack(changed, balls(1), "ZYX")
    rows = tmp_path / "rows.csv"
    _, (record,), _ = command("describe", out, "-o", rows, "--describe", "colour")
    assert record["rows"] == 5
    assert {"left-out", "mixed-units"} <= {notice["code"] for notice in record["notices"]}
    features = ks.read_table(rows).feature_names
    assert "mean_grey" in features and not {"area_um2", "volume_um3"} & set(features)


def test_segment_pools_strokes_of_pages_and_applies_classes_in_tiles(
    command, tmp_path, out, monkeypatch
):
    stack = write_stack(tmp_path / "in" / "s.tif", FRAMES[[0, 2], 5].clip(0, 1), "TYX")
    for page, place, number in ((1, np.s_[:3], 1), (2, np.s_[10:15, 10:15], 2)):
        strokes = np.zeros(SHAPE[1:], np.uint8)
        strokes[place] = number
        strokes[-2:] = 1
        save(stack.with_name(f"s.page-{page}.strokes.png"), strokes)
    counting = ("--page", "all", "--objects", 2, "--classify", "pixels")
    teaching = ("--strokes", stack.parent, "--export", "tiff,ome-zarr")
    _, whole, _ = command("segment", stack, "-o", out, *teaching, *counting)
    assert [record["objects"] for record in whole] == [3, 2]
    planes = [tifffile.imread(record["outputs"]["tiff"]) for record in whole]
    np.testing.assert_array_equal(tifffile.imread(out / "s.labels.tif"), planes)
    joined = ks.open_image(whole[-1]["outputs"]["ome-zarr-stack"])
    assert (joined.axes, joined.spacing.x) == ("TYX", 0.5)
    np.testing.assert_array_equal(joined.read(time=1).pixels[..., 0], planes[1])

    _, (record,), _ = command("segment", stack, "-o", out, "--regions", 2)
    assert "--page all" in record["notices"][0]["text"]

    monkeypatch.setattr(choice, "MAX_PIXELS", 1000)
    status, (record,), _ = command("segment", stack, "-o", out)
    assert status == 1 and record["notices"][0]["code"] == "too-large"
    table = tmp_path / "all.csv"
    applying = ("--classes", out / "pooled.classes.npz", "--table", table, "--workers", 1)
    _, tiled, _ = command("segment", stack, "-o", tmp_path / "tiled", *applying, *counting)
    assert [record["objects"] for record in tiled] == [3, 2]
    assert "tiff" in tiled[0]["outputs"] and "overlay" not in tiled[0]["outputs"]
    assert [row["page"] for row in rows_of(table)] == ["1", "1", "1", "2", "2"]


@pytest.mark.parametrize("axes", ["YX", "ZYX"])
def test_zarr_stores_pair_as_images_and_masks(command, tmp_path, out, axes):
    folder = tmp_path / "in"
    labels = balls(3) if axes == "ZYX" else balls(3)[5]
    for name, values in (("a.ome.zarr", 100 + 50 * labels), ("a.masks.ome.zarr", labels)):
        write_label_stack(folder / name, values, axes=axes, spacing=None)
    assert pair_masks(folder, recursive=True).pairs == [
        (folder / "a.ome.zarr", folder / "a.masks.ome.zarr")
    ]
    _, (record,), _ = command("objects", folder, "-o", out, "--masks", folder)
    np.testing.assert_array_equal(tifffile.imread(record["outputs"]["labels"]), labels)


def test_a_size_that_is_estimated_differently_in_the_frames_is_told(command, tmp_path, out):
    y, x = np.mgrid[:96, :96]
    frames = np.array([np.hypot(x % 48 - 24, y % 48 - 24) < radius for radius in (7, 15)])
    stack = write_stack(tmp_path / "in" / "s.tif", frames.astype(np.uint8), "TYX")
    assert "estimated in each frame" in command("objects", stack, "-o", out)[2]
    assert "estimated" not in command("objects", stack, "-o", out, "--diameter", 20)[2]
