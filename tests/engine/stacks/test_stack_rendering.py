from pathlib import Path

import numpy as np
import pytest

from kernelscope.core.notices import InputError
from kernelscope.data.axes import Layout, Series
from kernelscope.data.source import Decoded, ImageSource
from kernelscope.render import stacks, tiled
from kernelscope.render.channels import ChannelLook
from kernelscope.render.pyramid import Viewport

GREY = [ChannelLook(shown=True, colour=(255, 255, 255), black=0, white=255)]


class ArrayReader:
    """Planes (depth, height, width), with a level for each stride. It notes what is read."""

    format = "array"
    notices = ()

    def __init__(self, planes, strides=(), lost=None):
        self.levels = [planes, *(planes[:, s // 2 :: s, s // 2 :: s] for s in strides)]
        self.reads = []
        self.lost = lost
        series = Series(
            height=planes.shape[1],
            width=planes.shape[2],
            dtype=planes.dtype.name,
            channel_names=("grey",),
            page_axes="Z" if len(planes) > 1 else "",
            page_shape=planes.shape[:1] if len(planes) > 1 else (),
            reduced_shapes=tuple(level.shape[1:] for level in self.levels[1:]),
        )
        self.layout = Layout((series,))

    def read(self, page, area, level):
        self.reads.append((level, area))
        plane = self.levels[level][page - 1]
        if area and (area.x0, area.y0) == self.lost:
            raise InputError("missing-chunk", "A chunk is missing.")
        return Decoded((plane[area.y0 : area.y1, area.x0 : area.x1] if area else plane)[..., None])


def source_of(reader):
    return ImageSource(Path("a"), reader)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiled, "TILE", 32)
    monkeypatch.setattr(stacks, "_SAMPLE_SIDE", 16)


def waves(y, x):
    return 128 + 60 * np.sin(x / 40) + 60 * np.cos(y / 30)


@pytest.mark.parametrize("strides", [(), (2, 4, 8), (3, 9)])
@pytest.mark.parametrize("step", [0.2, 1, 2.7, 9])
def test_tiles_show_the_plane_at_any_zoom(strides, step):
    plane = waves(*np.ogrid[:432, :648]).astype(np.float32)
    picture = tiled.TiledPlane(source_of(ArrayReader(plane[None], strides)), 1)
    view = Viewport(left=648 - 60 * step, top=432 - 40 * step, step=step, width=60, height=40)
    picture.fill(view)
    y, x = np.ogrid[:40, :60]
    expected = waves(view.top + (y + 0.5) * step - 0.5, view.left + (x + 0.5) * step - 0.5)
    errors = abs(picture.render(view, GREY)[..., 0] - expected)
    assert errors.mean() < 1 + step / 6 and errors.max() < 3 + 1.5 * step


def test_only_the_tiles_in_view_are_read_and_few_are_kept(monkeypatch):
    monkeypatch.setattr(tiled, "CACHE_BYTES", 8 * 32**2)
    plane = np.random.default_rng(0).integers(256, size=(1, 640, 640), dtype=np.uint8)
    reader = ArrayReader(plane, lost=(608, 64))
    picture = tiled.TiledPlane(source_of(reader), 1)
    reader.reads.clear()
    for left in range(0, 608, 32):
        view = Viewport(left, 64, 1, 32, 32)
        picture.fill(view)
        picture.fill(view)
        assert (picture.render(view, GREY)[..., 0] == plane[0, 64:96, left : left + 32]).all()
        assert picture.held_bytes <= tiled.CACHE_BYTES
    assert len(reader.reads) == 19 and picture.problem is None
    picture.fill(Viewport(608, 64, 1, 32, 32))
    assert picture.problem.code == "missing-chunk"


@pytest.mark.parametrize("held_bytes", [0, 10**6])
def test_sections_and_projection_match_numpy(monkeypatch, held_bytes):
    monkeypatch.setattr(stacks, "HELD_VOLUME_BYTES", held_bytes)
    volume = np.random.default_rng(0).normal(size=(4, 9, 7))
    volume[1] = np.nan
    source = source_of(ArrayReader(volume))
    across, down = stacks.Slicer(source, 3).at(x=2, y=8)
    np.testing.assert_array_equal(across[..., 0], volume[:, 8])
    np.testing.assert_array_equal(down[..., 0], volume[:, :, 2])
    projected = stacks.maximum_projection(source, 3).pixels[..., 0]
    np.testing.assert_array_equal(projected, np.nanmax(volume, axis=0))
    assert stacks.steady_levels(source, 0) == {"grey": (np.nanmin(volume), np.nanmax(volume))}
