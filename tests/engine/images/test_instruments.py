"""What microscopes, scanners and cameras write is read with its values, axes and spacing."""

import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import mrcfile
import nd2
import nibabel
import numpy as np
import pytest
from instrument_files import write_czi, write_dicom, write_lif
from scenes import codes

import kernelscope as ks

VOLUME = np.random.default_rng(0).integers(250, size=(4, 10, 12), dtype=np.uint16)
CZI_XML = """<ImageDocument><Metadata><Information><Image><Dimensions><Channels>
<Channel Name="DAPI"/><Channel Name="GFP"/></Channels></Dimensions></Image></Information>
<Scaling><Items><Distance Id="X"><Value>2e-7</Value></Distance>
<Distance Id="Y"><Value>3e-7</Value></Distance><Distance Id="Z"><Value>1e-6</Value></Distance>
</Items></Scaling></Metadata></ImageDocument>"""


def refusal(path):
    with pytest.raises(ks.InputError) as caught:
        ks.open_image(path).read_volume()
    return caught.value.notice


def czi(path):
    tiles = [
        (VOLUME[z, :, x : x + 6] + c, {"Z": z, "C": c, "X": x - 100})
        for z in range(4)
        for c in range(2)
        for x in (0, 6)
    ]
    return write_czi(path, tiles, CZI_XML)


def lif(path):
    return write_lif(path, VOLUME.astype(np.uint8), step_metres=5e-7)


def mrc(path):
    mrcfile.write(path, VOLUME.astype(np.float32), voxel_size=(1.5, 2.5, 3.5))
    return path


def nifti(path):
    image = nibabel.Nifti1Image(VOLUME.T, np.diag([0.8, 0.9, 3, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(
    ("name", "write", "steps", "unit"),
    [
        ("a.czi", czi, (1, 0.3, 0.2), "µm"),
        ("a.lif", lif, (0.5, 0.5, 0.5), "µm"),
        ("a.mrc", mrc, (3.5, 2.5, 1.5), "Å"),
        ("a.nii", nifti, (3, 0.9, 0.8), "mm"),
        ("a.nii.gz", nifti, (3, 0.9, 0.8), "mm"),
    ],
)
def test_volumes_whole_in_part_and_cut_short(tmp_path, name, write, steps, unit):
    path = write(tmp_path / name)
    source = ks.open_image(path)
    assert source.spacing[:3] == pytest.approx(steps)
    assert source.spacing.unit == unit
    assert np.array_equal(source.read_volume().voxels[..., 0], VOLUME)
    part = source.read(depth=2, area=(3, 1, 9, 7))
    assert np.array_equal(part.pixels[..., 0], VOLUME[2, 1:7, 3:9])
    cut = tmp_path / f"cut-{name}"
    cut.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    assert refusal(cut).code == "damaged"


def test_czi_channels_have_their_names(tmp_path):
    path = czi(tmp_path / "a.czi")
    assert ks.open_image(path).axes == "ZCYX"
    assert np.array_equal(ks.read_image(path, 2, channels=["GFP"]).pixels[..., 0], VOLUME[1] + 1)


def test_nd2_positions_are_series(tmp_path, monkeypatch):
    """No library writes ND2, so the test gives what `nd2` would report."""
    frames = np.random.default_rng(0).integers(999, size=(3, 2, 4, 2, 5, 6), dtype=np.uint16)
    volume = SimpleNamespace(axesCalibrated=(True, True, True))
    names = ("DAPI", "GFP")
    channels = [SimpleNamespace(channel=SimpleNamespace(name=n), volume=volume) for n in names]
    file = SimpleNamespace(
        sizes=dict(zip("TPZCYX", frames.shape, strict=True)),
        dtype=frames.dtype,
        metadata=SimpleNamespace(channels=channels),
        experiment=[SimpleNamespace(type="TimeLoop", parameters=SimpleNamespace(periodMs=500))],
        attributes=SimpleNamespace(sequenceCount=23),
        voxel_size=lambda: SimpleNamespace(x=0.1, y=0.2, z=0.3),
        read_frame=frames.reshape(24, 2, 5, 6).__getitem__,
        is_rgb=False,
        close=lambda: None,
    )
    monkeypatch.setattr(nd2, "ND2File", lambda _path: file)
    (tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    source = ks.open_image(tmp_path / "a.nd2", series=1)
    assert (source.axes, source.channel_names) == ("TZCYX", names)
    assert source.spacing == (0.3, 0.2, 0.1, "µm")
    assert source.layout.series[1].time_step == 0.5
    assert np.array_equal(source.read(time=1, depth=2).pixels, np.dstack(frames[1, 1, 2]))
    with pytest.raises(ks.InputError, match="ends before frame 24"):
        source.read(time=2, depth=3)


def test_a_dicom_folder_is_a_rescaled_volume_in_the_order_of_its_positions(tmp_path):
    for name, depth in zip("cadb", range(4), strict=True):
        write_dicom(tmp_path / name, VOLUME[depth], z=2.5 * depth)
    source = ks.open_image(tmp_path)
    assert (source.axes, source.spacing) == ("ZYX", (2.5, 0.5, 0.25, "mm"))
    assert np.array_equal(source.read_volume().voxels[..., 0], 2.0 * VOLUME - 1000)
    assert np.array_equal(ks.read_image(tmp_path / "a").pixels[..., 0], 2.0 * VOLUME[1] - 1000)
    (tmp_path / "a").unlink()
    (gap,) = ks.open_image(tmp_path).notices
    assert "5 mm between c and d" in gap.text


def test_two_dicom_series_in_a_folder_are_kept_apart(tmp_path):
    for index in range(4):
        write_dicom(tmp_path / f"{index}.dcm", VOLUME[index], series=f"1.{index % 2}", z=index)
    source = ks.open_image(tmp_path)
    assert [series.shape for series in source.layout.series] == [(2, 10, 12)] * 2
    assert "mixed-series" in codes(source.notices)


def test_heic(tmp_path):
    """The file is 96 × 64 pixels, red on the left and blue on the right."""
    path = Path(__file__).with_name("red-blue.heic")
    (tmp_path / "cut.heic").write_bytes(path.read_bytes()[:-20])
    assert "ends before its pixels" in refusal(tmp_path / "cut.heic").text
    image = ks.read_image(path)
    assert image.pixels.shape == (64, 96, 3)
    assert np.allclose(image.pixels[32, [10, 80]], [(200, 30, 30), (30, 30, 200)], atol=5)


def test_video_is_a_time_series_in_any_order_of_reading(tmp_path):
    path = tmp_path / "a.mp4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 20, (96, 32))
    for time in range(90):
        frame = np.zeros((32, 96, 3), np.uint8)
        frame[:, time, 2] = 255
        frame[:, time, :2] = 120
        writer.write(frame)
    writer.release()
    source = ks.open_image(path)
    assert (source.axes, source.pages) == ("TCYX", 90)
    assert source.layout.series[0].time_step == pytest.approx(0.05)
    for time in (80, 3, 4, 65, 89, 0):
        pixels = source.read(time=time).pixels[16].astype(int)
        assert pixels.sum(1).argmax() == time
        assert pixels[time, 0] > pixels[time, 2]


def test_a_missing_reader_gives_the_install_command(tmp_path, monkeypatch):
    path = mrc(tmp_path / "a.mrc")
    monkeypatch.setitem(sys.modules, "mrcfile", None)
    monkeypatch.delitem(sys.modules, "kernelscope.io.images.instruments.mrc", raising=False)
    notice = refusal(path)
    assert notice.code == "no-reader"
    assert "pip install mrcfile" in notice.text
