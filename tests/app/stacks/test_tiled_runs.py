"""Images that are worked in tiles, against the same images done whole. The tiles are tiny here."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scenes import discs, nuclei_grid
from scipy import ndimage
from skimage.metrics import contingency_table

import kernelscope as ks
from kernelscope.batch.tiled import choice, field, finding
from kernelscope.batch.tiled.classes import classify_in_tiles
from kernelscope.segmentation.objects.volumes import search
from kernelscope.workflows.segment import SegmentSpec


@pytest.fixture
def objects(command, tmp_path, monkeypatch):
    """Runs the command; gives its record, labels and table. With a `side`, it works in tiles."""

    def run(image, *flags, side=None, depth=128):
        out = tmp_path / ("tiled" if side else "whole")
        with monkeypatch.context() as patch:
            if side:
                patch.setattr(choice, "LEAST_TILED", 1)
                patch.setattr(field, "MOST_SIDE", side)
                patch.setattr("kernelscope.segmentation.objects.finding._TILE_SIDE", side)
                patch.setattr(field, "MOST_DEPTH", depth)
                patch.setattr(field, "_LEAST_SIDE_IN_MARGINS", 0)
            status, (record,), said = command(
                "objects", image, "-o", out, "--workers", 1, "--export", "table", *flags
            )
        assert status == 0, record["notices"]
        assert ("Survey" in record["timings"]) == bool(side)
        assert not list(out.glob(".*"))
        table = pd.read_csv(record["outputs"]["table"]).sort_values("object", ignore_index=True)
        return record | {"said": said}, tifffile.imread(record["outputs"]["labels"]), table

    return run


def saved(path, pixels, axes="YX"):
    path.parent.mkdir(exist_ok=True)
    metadata = {"axes": axes, "unit": "um", "spacing": 1.5}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def are_alike(labels, others, least_iou=0.9):
    shared = contingency_table(labels, others).toarray()
    ious = shared / (shared.sum(0) + shared.sum(1)[:, None] - shared)
    return labels.max() == others.max() and (ious.max(1) >= least_iou).all()


def blobs(shape):
    """Winding objects, some of which cross several tiles, and a noisy picture of them."""
    random = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(random.normal(size=shape), 2)
    labels = ndimage.label(smooth > np.quantile(smooth, 0.85))[0].astype(np.uint16)
    return random.poisson(20 + 80 * (labels > 0)).astype(np.uint16), labels


def test_nuclei_on_the_seams_are_found_once_and_whole(objects, tmp_path):
    image = saved(tmp_path / "a.tif", nuclei_grid()[0])
    _, whole, _ = objects(image, "--diameter", 22)
    record, tiled, table = objects(image, "--diameter", 22, "--export", "ome-zarr", side=100)
    assert record["objects"] == 12 and are_alike(tiled, whole)
    assert table["area_px"].tolist() == np.bincount(tiled.ravel())[1:].tolist()
    store = ks.open_image(record["outputs"]["ome-zarr"])
    assert (store.read().pixels[..., 0] == tiled).all() and store.spacing.x == 0.5
    assert len(pd.read_csv(tmp_path / "tiled" / "all-objects.csv")) == 12


@pytest.mark.parametrize("blocks_fit", [True, False])
def test_balls_on_the_seams_of_a_volume_are_found_once(objects, tmp_path, monkeypatch, blocks_fit):
    if blocks_fit:
        monkeypatch.setattr(search, "_SIDE", 14)
    else:
        monkeypatch.setattr(finding, "MOST_VOXELS", 0)
    z, y, x = np.mgrid[:12, :48, :48]
    inside = (3 * (z - 5.5)) ** 2 + (y % 24 - 12) ** 2 + (x % 24 - 12) ** 2 < 9**2
    voxels = np.random.default_rng(0).normal(100 + 100 * inside, 8).astype(np.uint16)
    image = saved(tmp_path / "a.tif", voxels, "ZYX")
    _, whole, _ = objects(image, "--diameter", 18)
    record, tiled, _ = objects(image, "--diameter", 18, side=36, depth=6)
    assert record["objects"] == 4 and are_alike(tiled, whole, least_iou=1 if blocks_fit else 0.9)


@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        ((70, 90), ("--grow", "cells", "--grow-distance", 3, "--spot-channel", 1)),
        ((70, 90), ("--exclude-border", "--min-area", 4)),
        ((14, 40, 50), ()),
    ],
)
def test_every_measure_is_that_of_the_whole_image(objects, tmp_path, shape, flags):
    axes = "ZYX"[-len(shape) :]
    pixels, labels = blobs(shape)
    image = saved(tmp_path / "a.tif", pixels, axes)
    flags = ("--masks", saved(tmp_path / "masks" / "a.tif", labels, axes).parent, *flags)
    of_whole, whole, expected = objects(image, *flags)
    record, tiled, table = objects(image, *flags, side=32, depth=8)
    assert len(table) > 5 and (tiled == whole).all()
    assert record["left_out"] == of_whole["left_out"]
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-6)


def test_tiles_on_a_local_dask_cluster(objects, tmp_path):
    from distributed import LocalCluster

    image = saved(tmp_path / "a.tif", nuclei_grid()[0])
    _, whole, _ = objects(image)
    threads = {"processes": False, "threads_per_worker": 2, "protocol": "tcp"}
    with LocalCluster(1, host="127.0.0.1", dashboard_address=None, **threads) as cluster:
        _, tiled, _ = objects(image, "--scheduler", cluster.scheduler_address, side=100)
        assert cluster.scheduler.n_tasks >= 16  # four tiles, in four stages
    assert are_alike(tiled, whole)


def test_a_binary_mask_is_split_across_tiles(objects, tmp_path):
    pixels, labels = blobs((70, 90))
    masks = saved(tmp_path / "masks" / "a.tif", (labels > 0).astype(np.uint8)).parent
    image = saved(tmp_path / "a.tif", pixels)
    _, whole, _ = objects(image, "--masks", masks)
    _, tiled, _ = objects(image, "--masks", masks, side=32)
    assert whole.max() > 5 and are_alike(tiled, whole, least_iou=1)


def test_a_stopped_run_goes_on_from_its_tiles(objects, tmp_path, monkeypatch):
    image = saved(tmp_path / "a.tif", nuclei_grid()[0])
    save_objects = finding._save_objects
    tried = []

    def stopping_at_the_third(*arguments):
        tried.append(arguments[-1])
        if len(tried) == 3:
            raise KeyboardInterrupt
        save_objects(*arguments)

    monkeypatch.setattr(finding, "_save_objects", stopping_at_the_third)
    with pytest.raises(ValueError, match="not enough values"):  # no record
        objects(image, "--diameter", 22, side=100)
    assert not list(tmp_path.glob("tiled/*.tif"))
    record, _, _ = objects(image, "--diameter", 22, side=100)
    assert "2 of 4 tiles were done before" in record["said"]
    assert len(tried) == 5 and record["objects"] == 12


def test_what_needs_the_whole_image_is_refused_past_the_limit(command, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MAX_PIXELS", 1000)
    image = saved(tmp_path / "a.tif", nuclei_grid()[0])
    status, _, said = command("objects", image, "-o", tmp_path / "out", "--export", "rois")
    assert status == 1 and "too many to hold whole" in said and "'rois'" in said


def test_pixel_classes_in_tiles_are_those_of_the_whole_image(command, tmp_path, monkeypatch):
    pixels, _, strokes = discs(0, side=300, count=30)
    image = saved(tmp_path / "a.tif", pixels)
    _, (record,), _ = command(
        *("segment", image, "-o", tmp_path / "whole", "--classify", "pixels", "--objects", 2),
        *("--strokes", saved(tmp_path / "strokes.tif", strokes)),
        *("--export", "classes,tiff,table,objects,object-labels"),
    )
    whole = record["outputs"]
    monkeypatch.setattr(field, "MOST_SIDE", 128)
    tiled = classify_in_tiles(
        image,
        SegmentSpec().with_values({"objects": "2"}),
        classes=tmp_path / "whole" / "a.classes.npz",
        folder=tmp_path / "tiled",
        stem="a",
        kinds=("tiff", "table", "object-labels"),
        protected=(),
        processes=1,
    ).outputs
    assert (tifffile.imread(whole["tiff"]) == tifffile.imread(tiled["tiff"])).mean() > 0.999
    assert are_alike(*(tifffile.imread(each["object-labels"]) for each in (whole, tiled)))
    for kind, own_number in (("table", []), ("objects", ["object"])):
        expected, table = (
            pd.read_csv(each[kind])
            .drop(columns=own_number)
            .sort_values(["y0", "x0"], ignore_index=True)
            for each in (whole, tiled)
        )
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=0.01)
