import numpy as np
import pytest
import tifffile
import zarr

from kernelscope import InputError
from kernelscope.data.axes import Spacing
from kernelscope.data.volume import Volume
from kernelscope.io.annotations.mask_volumes import read_mask_volume
from kernelscope.io.exports import label_stacks
from kernelscope.io.exports.label_stacks import open_label_stack, write_label_stack

SPACING = Spacing(2000, 500, 250, "nm")


@pytest.fixture
def frames():
    frames = np.zeros((2, 3, 20, 40), np.int32)
    frames[0, :2, 2:9, 3:19] = 7
    frames[1, 1:, 10:, 30:] = 70_000
    return frames


def volume_like(labels, **fields):
    return Volume(np.zeros((*labels.shape, 1)), ("grey",), **fields)


def test_a_tiff_has_imagejs_axes_and_calibration(tmp_path, frames):
    write_label_stack(tmp_path / "a.tif", frames, axes="TZYX", spacing=SPACING, time_step=30)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.series[0].axes == "TZYX"
        assert np.array_equal(tiff.asarray(), frames)
        assert tiff.pages[0].resolution == pytest.approx((1 / 250, 1 / 500))
        stated = tiff.imagej_metadata
        assert (stated["spacing"], stated["unit"], stated["finterval"]) == (2000, "nm", 30)


def test_a_large_tiff_is_a_tiled_pyramid(tmp_path, frames, monkeypatch):
    monkeypatch.setattr(label_stacks, "_TILE", 16)
    monkeypatch.setattr(label_stacks, "_MOST_IMAGEJ_PIXELS", 100)
    write_label_stack(tmp_path / "a.tif", frames[1], axes="ZYX", spacing=SPACING)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        full, half, _ = tiff.series[0].levels
        assert np.array_equal(full.asarray(), frames[1])
        assert np.array_equal(half.asarray(), frames[1, :, ::2, ::2])
        assert 'PhysicalSizeZ="2.0"' in tiff.ome_metadata


def test_a_zarr_takes_blocks_and_replaces_the_last_one_whole(tmp_path, frames, monkeypatch):
    monkeypatch.setattr(label_stacks, "_TILE", 32)
    path = tmp_path / "a.ome.zarr"
    write_label_stack(path, frames[0], axes="ZYX", spacing=None)
    with open_label_stack(path, axes="TZYX", shape=frames.shape, spacing=SPACING) as writer:
        writer.write(frames[1, 1:, 10:, 30:], time=1, corner=(1, 10, 30))
        writer.write(frames[0, :2, :10, :20])
    with pytest.raises(ZeroDivisionError), open_label_stack(path, axes="YX", shape=(4, 4)):
        raise ZeroDivisionError
    group = zarr.open_group(path, mode="r")
    assert np.array_equal(group["0"], frames)
    assert group["0"].nchunks_initialized == group["0"].nchunks
    half = group.attrs["multiscales"][0]["datasets"][1]
    assert half["coordinateTransformations"][0]["scale"] == [1, 2, 1, 0.5]
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_of_other_things_is_not_replaced(tmp_path, frames):
    (tmp_path / "mine.zarr").mkdir()
    with pytest.raises(InputError, match="Choose another name"):
        write_label_stack(tmp_path / "mine.zarr", frames[0], axes="ZYX", spacing=None)


def test_a_volume_takes_the_labels_of_its_own_frame(tmp_path, frames):
    path = tmp_path / "a.objects.tif"
    write_label_stack(path, frames, axes="TZYX", spacing=None)
    second = volume_like(frames[1], plane_pages=(4, 5, 6), pages=6)
    assert np.array_equal(read_mask_volume(path, second).labels, frames[1])
    with pytest.raises(InputError, match=r"6 planes of 40 × 20 .* 3 planes"):
        read_mask_volume(path, volume_like(frames[1]))


def test_an_example_may_be_outlined_on_a_few_planes(tmp_path):
    labels = np.zeros((7, 20, 20), np.int32)
    labels[[1, 4], 2:9, 2:9] = 1
    labels[[1, 4], 11:19, 2:9] = 2
    write_label_stack(tmp_path / "a.tif", labels, axes="ZYX", spacing=None)
    mask = read_mask_volume(tmp_path / "a.tif", volume_like(labels), as_example=True)
    assert np.flatnonzero(mask.known.all(axis=(1, 2))).tolist() == [1, 4]
    assert mask.labels.max() == 4

    labels[1:5] = labels[1]
    write_label_stack(tmp_path / "a.tif", labels, axes="ZYX", spacing=None)
    assert read_mask_volume(tmp_path / "a.tif", volume_like(labels), as_example=True).known is None
