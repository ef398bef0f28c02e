import numpy as np
import PIL.Image
import pytest

from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.workflows.rows import thumbnails as module
from kernelscope.workflows.rows.thumbnails import thumbnails


def plane_of(path, pixels):
    PIL.Image.fromarray(pixels).save(path)
    return Plane(path, 1, path.name)


@pytest.fixture
def squares(tmp_path):
    """A large bright square, one of half its side and brightness, and one in the corner."""
    labels = np.zeros((120, 200), np.int32)
    labels[40:80, 20:60] = 1
    labels[50:70, 120:140] = 2
    labels[110:, 190:] = 3
    pixels = np.array([0, 250, 125, 250], np.uint8)[labels]
    return Origins.of_labels(plane_of(tmp_path / "a.png", pixels), labels, np.arange(1, 4))


def test_objects_keep_their_relative_size_and_brightness(squares):
    large, small, corner = thumbnails(squares, [0, 1, 2], side=104)
    assert large.shape == small.shape == corner.shape == (104, 104, 3)
    assert (large[..., 2] > 60).sum() / (small[..., 2] > 60).sum() == pytest.approx(4, rel=0.1)
    assert (large[52, 52].tolist(), small[52, 52].tolist()) == ([250] * 3, [125] * 3)
    assert not large[0].any(), "some surroundings show"
    assert corner[-5, -5, 2] == 250 and not corner[:50].any()


def test_the_outline_lies_on_the_objects_edge(squares):
    (picture,) = thumbnails(squares, [1], side=104)
    is_tinted = picture[..., 0].astype(int) - picture[..., 2] > 40
    is_object = picture[..., 2] > 62
    for axis in (0, 1):
        outlined, covered = (np.flatnonzero(each.any(axis)) for each in (is_tinted, is_object))
        np.testing.assert_allclose(outlined[[0, -1]], covered[[0, -1]], atol=1)
    assert not is_tinted[45:60, 45:60].any()


def test_dim_objects_are_brightened_but_dim_pictures_are_not(tmp_path):
    labels = np.pad(np.ones((20, 20), np.int32), 20)
    plane = plane_of(tmp_path / "dim.png", (80 * labels).astype(np.uint8))
    (part,) = thumbnails(Origins.of_labels(plane, labels, np.array([1])), [0], side=32)
    (whole,) = thumbnails(Origins((plane,), np.array([0])), [0], side=32)
    assert (part[16, 16, 0], whole[16, 16, 0]) == (255, 80)


def test_a_picture_keeps_its_shape_and_matches_pillows(tmp_path):
    y, x = np.mgrid[:300, :600]
    pixels = np.dstack([x / 3, y / 2, (x + y) / 4]).astype(np.uint8)
    (picture,) = thumbnails(
        Origins((plane_of(tmp_path / "a.png", pixels),), np.array([0])), [0], 60
    )
    expected = PIL.Image.fromarray(pixels).resize((60, 30), PIL.Image.Resampling.BOX)
    np.testing.assert_allclose(picture.astype(int), np.asarray(expected), atol=2)


def test_each_image_is_read_once_and_the_order_is_kept(squares, monkeypatch):
    reads = []
    read_plane = module.read_plane
    monkeypatch.setattr(module, "read_plane", lambda plane: reads.append(1) or read_plane(plane))
    pictures = thumbnails(squares, [1, 0, 1], side=32)
    assert len(reads) == 1
    assert [picture[16, 16, 0] for picture in pictures] == [125, 250, 125]


@pytest.mark.parametrize("harm", ["deleted", "damaged", "shrunk"])
def test_a_lost_picture_is_crossed_out(squares, harm):
    path = squares.planes[0].source
    path.unlink()
    if harm == "damaged":
        path.write_bytes(b"\x89PNG")
    elif harm == "shrunk":
        plane_of(path, np.zeros((30, 30), np.uint8))
    (picture,) = thumbnails(squares, [1], side=32)
    assert picture[0, 5, 0] > picture[5, 5, 0] > 0
