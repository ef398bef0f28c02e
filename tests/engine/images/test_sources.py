"""OME-Zarr and TIFF by plane and by area; images in several files; what the user says of axes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from instrument_files import write_dicom, write_zarr
from scenes import codes

import kernelscope as ks
from kernelscope.data import image as image_limits
from kernelscope.io.images.opening import content_digest
from kernelscope.io.kinds import kind_of
from kernelscope.io.paths import find_again, images_below, images_in, output_stems

TCZYX = np.random.default_rng(0).integers(1, 4000, size=(2, 2, 3, 40, 48), dtype=np.uint16)
PLANE = TCZYX[0, 0, 0]


def refusal(path, **options):
    with pytest.raises(ks.InputError) as caught:
        ks.read_image(path, **options)
    return caught.value.notice


def write_ome_set(folder, names=("z0.ome.tif", "z1.ome.tif")):
    """A plane in each file."""
    folder.mkdir(exist_ok=True)
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(names)
    )
    for z in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}" '
            'xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
            '<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="48" SizeY="40" SizeZ="2" '
            'SizeC="1" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeY="0.5" PhysicalSizeZ="2">'
            f'<Channel Name="DAPI" SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(folder / f"z{z}.ome.tif", TCZYX[0, 0, z], description=xml, metadata=None)
    return folder / "z0.ome.tif", folder / "z1.ome.tif"


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr(tmp_path, zarr_format):
    path = write_zarr(
        tmp_path / "a.zarr",
        TCZYX,
        "tczyx",
        scale=[30, 1, 2, 0.5, 0.25],
        names=["DAPI", "GFP"],
        chunks=(1, 1, 2, 32, 32),
        zarr_format=zarr_format,
    )
    source = ks.open_image(path)
    assert (source.axes, source.shape) == ("TZCYX", (2, 3, 2, 40, 48))
    assert (source.spacing, source.channel_names) == ((2, 0.5, 0.25, "µm"), ("DAPI", "GFP"))
    assert source.layout.series[0].time_step == 30
    assert np.array_equal(source.read_volume(time=1).voxels, np.moveaxis(TCZYX[1], 0, -1))
    part = source.read(time=1, depth=2, area=(5, 3, 20, 18), level=1, channels=["GFP"])
    assert np.array_equal(part.pixels[..., 0], TCZYX[1, 1, 2, ::2, ::2][3:18, 5:20])
    assert part.pixel_size == (0.5, 1, "µm")


def test_a_missing_or_broken_part_of_a_zarr_is_named(tmp_path):
    path = write_zarr(tmp_path / "a.zarr", PLANE, "yx", chunks=(32, 32))
    before = content_digest(path)
    (path / "0/c/1/0").unlink()
    assert content_digest(path) != before
    (notice,) = ks.read_image(path).notices
    assert (notice.code, "0/c/1/0" in notice.text) == ("missing-chunk", True)
    (path / "0/c/0/1").write_bytes(b"cut")
    assert "0/c/0/1" in refusal(path).text
    shutil.rmtree(path / "1")
    assert "lacks its part 1" in refusal(path).text
    (path / "zarr.json").write_text("{")
    assert "not valid JSON" in refusal(path).text


@pytest.mark.parametrize("layout", [{"tile": (16, 16)}, {"rowsperstrip": 7}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_areas_of_a_pyramid_past_the_limit(tmp_path, monkeypatch, layout, compression):
    path = tmp_path / "slide.ome.tif"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PLANE, subifds=1, compression=compression, **layout)
        tiff.write(PLANE[::2, ::2], subfiletype=1, compression=compression, **layout)
    monkeypatch.setattr(image_limits, "MAX_PIXELS", 1000)
    assert refusal(path).code == "too-large"
    source = ks.open_image(path)
    assert source.pages == 1
    assert np.array_equal(source.read(level=1).pixels[..., 0], PLANE[::2, ::2])
    for x, y in np.random.default_rng(0).integers(39, size=(10, 2)):
        part = source.read(area=(x, y, x + 20, y + 20))
        assert np.array_equal(part.pixels[..., 0], PLANE[y : y + 20, x : x + 20])


def test_an_ome_tiff_in_several_files_is_one_image(tmp_path):
    first, second = write_ome_set(tmp_path)
    source = ks.open_image(second)
    assert (source.spacing, source.channel_names) == ((2, 0.5, 0.5, "µm"), ("DAPI",))
    assert np.array_equal(source.read_volume().voxels[..., 0], TCZYX[0, 0, :2])
    assert images_in(tmp_path) == [first]
    before = content_digest(first)
    second.unlink()
    assert content_digest(first) != before
    notice = refusal(first, page=2)
    assert (notice.code, second.name in notice.text) == ("missing-partner", True)


def test_a_cut_imagej_stack_says_what_is_left(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, TCZYX[0, 0], imagej=True, metadata={"axes": "ZYX"})
    path.write_bytes(path.read_bytes()[:6000])
    (notice,) = ks.read_image(path).notices
    assert "should have 3 planes" in notice.text


def test_a_companion_file_describes_the_set(tmp_path):
    first, second = write_ome_set(tmp_path)
    companion = tmp_path / "z.companion.ome"
    companion.write_text(tifffile.tiffcomment(first).replace('UUID="urn:uuid:0"', 'UUID="all"'))
    for z, path in enumerate((first, second)):
        pointer = f'<BinaryOnly MetadataFile="{companion.name}" UUID="all"/>'
        namespace = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}" xmlns="{namespace}">{pointer}</OME>'
        tifffile.tiffcomment(path, xml)
    for path in (second, companion):
        assert np.array_equal(ks.open_image(path).read_volume().voxels[..., 0], TCZYX[0, 0, :2])
    assert images_in(tmp_path) == [first]
    companion.unlink()
    assert companion.name in ks.read_image(second).notices[0].text


def test_a_slide_has_levels_and_its_pixel_size(tmp_path):
    rgb = np.random.default_rng(0).integers(255, size=(128, 192, 3), dtype=np.uint8)
    aperio = "Aperio Image Library v10\n192x128|AppMag = 20|MPP = 0.499"
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        tiff.write(rgb, tile=(32, 32), description=aperio, metadata=None)
        tiff.write(rgb[::8, ::8], description=aperio, metadata=None)  # the thumbnail
        tiff.write(rgb[::4, ::4], tile=(32, 32), description=aperio, metadata=None)
    source = ks.open_image(tmp_path / "a.svs")
    assert (source.pages, source.spacing) == (1, (None, 0.499, 0.499, "µm"))
    assert np.array_equal(source.read(level=1).pixels, rgb[::4, ::4])


def test_unnamed_pages_stay_apart_until_the_user_says(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, TCZYX[0, 0], photometric="minisblack")
    assert (ks.open_image(path).axes, codes(ks.open_image(path).notices)) == (
        "QYX",
        ["unnamed-axes"],
    )
    for said, axes in {"depth": "ZYX", "time": "TYX", "CYX": "CYX", "pages": "QYX"}.items():
        source = ks.open_image(path, axes=said)
        assert (source.axes, source.notices) == (axes, ())
    assert refusal(path, axes="TZYX").code == "wrong-axes"
    assert refusal(path, axes="sideways").code == "bad-setting"


def test_addresses_are_refused_by_their_name(tmp_path):
    address = "https://example.invalid/a.zarr"
    assert refusal(address).code == refusal(Path(address)).code == "remote"
    path = write_zarr(tmp_path / "a.zarr", PLANE, "yx")
    group = json.loads((path / "zarr.json").read_text())
    for reference in (address, "../b.zarr/0"):
        group["attributes"]["ome"]["multiscales"][0]["datasets"][0]["path"] = reference
        (path / "zarr.json").write_text(json.dumps(group))
        assert refusal(path).code == "remote"
    first, _ = write_ome_set(tmp_path / "set", names=("z0.ome.tif", address))
    assert refusal(first).code == "remote"


def test_folders_that_are_one_image(tmp_path):
    store = write_zarr(tmp_path / "a.zarr", PLANE, "yx")
    series = tmp_path / "1.2.840"
    for z in range(2):
        write_dicom(series / f"IM{z}", PLANE, z=z)
    x_rays = [write_dicom(tmp_path / f"rays/{n}", PLANE, series=f"1.{n}") for n in range(2)]
    assert images_in(tmp_path) == [series, store]
    assert images_in(store) == images_in(store / "zarr.json") == [store]
    assert images_in(tmp_path / "rays") == x_rays
    assert images_below(tmp_path, (), lambda _folder: False) == [series, store, *x_rays]
    assert {kind_of(path) for path in (store, series, x_rays[0])} == {"image"}
    assert output_stems([store, series, tmp_path / "b.nii.gz"]) == ["a", "1.2.840", "b"]
    assert find_again(Path("/moved/a.zarr"), near=tmp_path) == store
    before = content_digest(series)
    (series / "work.kscope").write_text("saved among the slices")
    assert content_digest(series) == before
