import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from scenes import agreement, codes, halves, quadrants, save

import kernelscope as ks
from kernelscope.features.levels import to_rgb

RGB = quadrants()[0]
STACK = np.random.default_rng(0).integers(4000, size=(2, 3, 5, 20, 30), dtype=np.uint16)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotation_is_applied_once(tmp_path, suffix, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / f"turned.{suffix}", RGB, exif=exif)
    with path.open("rb") as file:
        expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(file)))
    assert expected.shape[0] == (90 if orientation > 4 else 60)
    np.testing.assert_array_equal(ks.read_image(path).pixels, expected)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", halves(1000, 3000, np.uint16)),
        ("grey.pgm", halves(1000, 3000, np.uint16)),
        ("grey.tif", halves(1000, 3000, ">u2")),
        ("signed.tif", halves(-1000, 30000, np.int16)),
        ("rgb.png", halves((1000, 1010, 1020), (1090, 1000, 1030), np.uint16)),
        ("rgb.ppm", halves((1000, 1010, 1020), (1090, 1000, 1030), np.uint16)),
        ("rgb.tif", halves((1000, 1010, 1020), (1090, 1000, 1030), np.uint16)),
        ("single.tif", halves(1e-9, 2e-9, np.float32)),
        ("double.tif", halves((1e12, 0, 0), (0, 1e12, 5), np.float64)),
    ],
)
def test_depth_is_kept_and_contrast_comes_from_the_data(tmp_path, name, pixels):
    path = tmp_path / name
    if name.endswith("tif"):
        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else None)
    else:
        cv2.imwrite(str(path), np.atleast_3d(pixels)[..., ::-1])
    image = ks.read_image(path)
    np.testing.assert_array_equal(image.pixels, np.atleast_3d(pixels))
    assert np.ptp(to_rgb(image)) == 255
    assert agreement(ks.segment(image).labels, halves(0, 1)) == 1


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.png", "P"), ("a.tif", "P"), ("a.gif", "P")],
        *[("a.png", "1"), ("a.tif", "1"), ("a.png", "LA"), ("a.tif", "LA"), ("a.tif", "RGBA")],
        *[("a.BMP", "RGB"), ("a.webp", "RGB"), ("a.jp2", "RGB"), ("größe 图 像.PNG", "RGB")],
    ],
)
def test_true_colours(tmp_path, name, mode):
    picture = PIL.Image.fromarray(RGB).convert(mode, dither=PIL.Image.Dither.NONE)
    options = {"quality": 98} if "jpg" in name else {}
    picture.save(tmp_path / name, **options)
    shown = to_rgb(ks.read_image(tmp_path / name))
    assert np.abs(shown - np.asarray(picture.convert("RGB"), int)).mean() < 3


@pytest.mark.parametrize("compression", ["tiff_lzw", "jpeg", "packbits"])
def test_compressed_tiff(tmp_path, compression):
    image = ks.read_image(save(tmp_path / "a.tif", RGB, compression=compression))
    assert np.abs(image.pixels - RGB.astype(int)).mean() < 4


def test_white_is_zero_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", halves(0, 200), photometric="miniswhite")
    np.testing.assert_array_equal(ks.read_image(tmp_path / "a.tif").pixels[..., 0], halves(255, 55))


@pytest.mark.parametrize("name", ["mask.png", "mask.tif"])
def test_a_palette_file_as_a_mask_gives_its_indices(tmp_path, name):
    picture = PIL.Image.fromarray(halves(1, 2))
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    picture.save(tmp_path / name)
    np.testing.assert_array_equal(ks.read_labels(tmp_path / name), halves(1, 2))


def test_a_photo_is_not_a_mask(tmp_path):
    with pytest.raises(ks.InputError, match="not label ids"):
        ks.read_labels(save(tmp_path / "a.png", RGB))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_alpha_marks_left_out_pixels(tmp_path, name):
    image = ks.read_image(save(tmp_path / name, halves((9, 9, 9, 0), (50, 60, 70, 255))))
    np.testing.assert_array_equal(image.valid, halves(0, 1))
    assert codes(image.notices) == ["transparent"]


def test_content_decides_the_format(tmp_path):
    assert ks.read_image(save(tmp_path / "a.jpg", RGB, format="PNG")).format == "PNG"


@pytest.mark.parametrize("writer", ["pillow", "tifffile", "one by one"])
def test_three_grey_pages_are_not_colour(tmp_path, writer):
    path = tmp_path / "stack.tif"
    pages = STACK[0, :, 0]
    if writer == "pillow":
        save(path, pages[0], save_all=True, append_images=map(PIL.Image.fromarray, pages[1:]))
    elif writer == "tifffile":
        tifffile.imwrite(path, pages, photometric="minisblack")
    else:
        for page in pages:
            tifffile.imwrite(path, page, append=True)
    assert ks.read_image(path).notices[0].text == "Page 1 of 3."
    np.testing.assert_array_equal(ks.read_image(path, page=3).pixels, pages[2][..., None])
    with pytest.raises(ks.InputError, match="3 pages"):
        ks.read_image(path, page=4)


@pytest.mark.parametrize("channels", [2, 3, 4, 5])
@pytest.mark.parametrize("flavour", ["imagej", "large imagej", "ome"])
def test_microscope_channels_pages_and_pixel_size(tmp_path, channels, flavour):
    path = tmp_path / "cells.tif"
    stack = STACK[:, :, :channels]
    names = ["DAPI", "GFP", "=Cy3", "Cy5", "<b>"][:channels]
    if flavour == "ome":
        metadata = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "Channel": {"Name": names}}
        options = {"ome": True, "photometric": "minisblack"}
    else:
        metadata = {"unit": "micron"}
        options = {"imagej": True, "resolution": (4, 2), "truncate": "large" in flavour}
    tifffile.imwrite(path, stack, metadata={"axes": "TZCYX", **metadata}, **options)
    image = ks.read_image(path, page=5)
    np.testing.assert_array_equal(image.pixels, np.moveaxis(stack[1, 1], 0, -1))
    assert (image.pages, image.is_colour, image.valid) == (6, False, None)
    assert image.pixel_size == (0.25, 0.5, "µm")
    picked = ks.read_image(path, channels=["gfp"] if flavour == "ome" else [2])
    np.testing.assert_array_equal(picked.pixels[..., 0], stack[0, 0, 1])
    with pytest.raises(ks.InputError, match="no channel '9'"):
        ks.read_image(path, channels=[9])


@pytest.mark.parametrize("channels", [2, 4, 5])
def test_channels_saved_from_a_plain_array(tmp_path, channels):
    pixels = np.moveaxis(STACK[0, 0, :channels], 0, -1)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb" if channels == 4 else None)
    np.testing.assert_array_equal(ks.read_image(tmp_path / "a.tif").pixels, pixels)


@pytest.mark.parametrize(("dpi", "size"), [(72, None), (300, None), (25400, (1, 1, "µm"))])
def test_a_print_resolution_is_not_a_pixel_size(tmp_path, dpi, size):
    assert ks.read_image(save(tmp_path / "a.tif", RGB, dpi=(dpi, dpi))).pixel_size == size


def refusal(path):
    with pytest.raises(ks.InputError) as caught:
        ks.read_image(path)
    assert path.name in str(caught.value)
    return caught.value.notice


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp", "gif"])
@pytest.mark.parametrize("kept", [0.002, 0.6])
def test_truncated_files_are_refused(tmp_path, suffix, kept):
    path = save(tmp_path / f"cut.{suffix}", quadrants((200, 300), noise=20)[0])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert refusal(path).code == "damaged"


def test_empty_missing_and_foreign_files(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.png").write_text("a,b\n1,2\n")
    found = [refusal(tmp_path / name).code for name in ("empty.png", "text.png", "gone.png")]
    assert found == ["empty", "not-an-image", "missing"]


def test_size_is_checked_before_decoding(tmp_path):
    data = bytearray(save(tmp_path / "huge.png", RGB).read_bytes())
    data[16:24] = struct.pack(">II", 20_000, 15_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    tifffile.imwrite(tmp_path / "huge.tif", halves(0, 1), metadata=None)
    with tifffile.TiffFile(tmp_path / "huge.tif", mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(20_000)
        tiff.pages[0].tags["ImageLength"].overwrite(15_000)
    for name in ("huge.png", "huge.tif"):
        assert "(300 megapixels); the limit is 250" in refusal(tmp_path / name).text
