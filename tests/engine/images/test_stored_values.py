"""Files whose pages, values or calibration are easily misread."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import codes, save

import kernelscope as ks

RAMP = np.arange(0, 4000, 10, dtype=np.uint16).reshape(20, 20)
IDS = (RAMP % 3).astype(np.uint8)


def test_each_page_has_its_own_size_and_tags_in_the_files_order(tmp_path):
    pages = [((40, 48), 1.0), ((40, 48), 0.25), ((20, 24), 0.5), ((48, 40), 1.0), ((40, 48), 1.0)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for number, (shape, size) in enumerate(pages, 1):
            per_cm = (1e4 / size, 1e4 / size)
            pixels = np.full(shape, number, np.uint8)
            tiff.write(pixels, resolution=per_cm, resolutionunit="CENTIMETER", metadata=None)
    for number, (shape, size) in enumerate(pages, 1):
        image = ks.read_image(tmp_path / "a.tif", page=number)
        assert (image.pixels.shape[:2], image.pixels.max()) == (shape, number)
        assert image.pixel_size == (size, size, "µm")


def test_imagej_units_and_signed_values(tmp_path):
    metadata = {"unit": "um", "yunit": "nm", "cf": 0, "c0": -32768, "c1": 1}
    stored = np.array([[-500, 300]]) + 32768
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, stored.astype("u2"), imagej=True, resolution=(2, 0.002), metadata=metadata
    )
    image = ks.read_image(path)
    assert image.pixels.ravel().tolist() == [-500, 300]
    assert image.pixel_size[:2] == pytest.approx((0.5, 0.5))


def test_no_data_is_left_out(tmp_path):
    pixels = np.where(IDS > 0, RAMP, np.float32(-9999))
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(42113, "s", 0, "-9999", True)])
    assert np.array_equal(ks.read_image(tmp_path / "a.tif").valid, IDS > 0)


@pytest.mark.parametrize("codec", ["jpeg2k", "avif"])
def test_twelve_bits_are_not_scaled(tmp_path, codec):
    encode = getattr(imagecodecs, f"{codec}_encode")
    lossless = {"jpeg2k": {"reversible": True}, "avif": {"level": 100}}[codec]
    (tmp_path / "a").write_bytes(encode(RAMP, bitspersample=12, **lossless))
    assert np.array_equal(ks.read_image(tmp_path / "a").pixels[..., 0], RAMP)


def test_label_ids_are_neither_scaled_nor_inverted(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 20 20 3\n" + IDS.tobytes())
    tifffile.imwrite(tmp_path / "a.tif", IDS, photometric="miniswhite")
    for name in ("a.pgm", "a.tif"):
        assert np.array_equal(ks.read_labels(tmp_path / name), IDS)


def test_frames_of_a_deep_animation(tmp_path):
    frames = np.stack([np.dstack([RAMP + frame] * 3) for frame in range(3)])
    (tmp_path / "a.png").write_bytes(imagecodecs.apng_encode(frames))
    assert np.array_equal(ks.read_image(tmp_path / "a.png", page=3).pixels, frames[2])


def test_premultiplied_colours_are_restored(tmp_path):
    pixels = np.full((8, 8, 4), (40, 20, 10, 51), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert ks.read_image(tmp_path / "a.tif").pixels[0, 0].tolist() == [200, 100, 50]


def test_bad_exif_costs_a_notice_at_most(tmp_path):
    PIL.Image.new("RGB", (12, 8)).save(tmp_path / "a.jpg", exif=b"Exif\0\0nonsense")
    image = ks.read_image(tmp_path / "a.jpg")
    assert image.pixels.shape == (8, 12, 3)
    assert set(codes(image.notices)) <= {"damaged-metadata"}


def test_threads_leave_pillows_guard_and_the_warning_filters_alone(tmp_path):
    paths = [save(tmp_path / f"a.{suffix}", IDS) for suffix in ("png", "jpg", "tif")]
    for path in paths:
        ks.read_image(path)  # a library may add a filter as it is imported
    guard = PIL.Image.MAX_IMAGE_PIXELS
    filters = list(warnings.filters)

    def guard_after_reading(path):
        ks.read_image(path)
        return PIL.Image.MAX_IMAGE_PIXELS

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(guard_after_reading, paths * 40)) == {guard}
    assert warnings.filters == filters
