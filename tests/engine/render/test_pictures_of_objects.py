import numpy as np
import pytest
from skimage.segmentation import find_boundaries

from kernelscope.data.image import as_image
from kernelscope.render.channels import ChannelLook, auto_levels, default_looks
from kernelscope.render.outlines import (
    GROWN_COLOUR,
    OBJECT_COLOUR,
    SPOT_COLOUR,
    draw_outlines,
    outline_mask,
    outline_thumbnail,
)
from kernelscope.render.pyramid import Pyramid, Viewport


def blocks(shape, side):
    ids = np.random.default_rng(0).integers(0, 4, shape).astype(np.int32)
    return ids.repeat(side, axis=0).repeat(side, axis=1)


def test_outlines_are_scikit_images_inner_boundaries_also_across_bands():
    labels = blocks((40, 1000), side=7)  # more than one band of rows
    expected = find_boundaries(labels, mode="inner")
    assert np.array_equal(outline_mask(labels), expected)
    black = np.zeros((*labels.shape, 3), np.uint8)
    assert np.array_equal(draw_outlines(black, labels).any(axis=2), expected)
    assert not black.any()


def test_grown_cells_and_spots_have_their_own_colours():
    labels, grown = np.zeros((2, 40, 60), np.int32)
    labels[15:25, 15:25] = 9
    grown[10:30, 10:30] = 9
    black = np.zeros((40, 60, 3), np.uint8)
    picture = draw_outlines(black, labels, grown=grown, spots=np.array([[50.5, 20.5]]))
    assert tuple(picture[20, 15]) == OBJECT_COLOUR
    assert tuple(picture[20, 10]) == GROWN_COLOUR
    assert np.argwhere((picture == SPOT_COLOUR).all(axis=2)).mean(axis=0).tolist() == [20, 50]


def test_a_thumbnail_keeps_the_shape_and_shows_outlines_where_the_objects_are():
    labels = np.zeros((400, 800), np.int32)
    labels[100:300, 500:700] = 1
    thumbnail = outline_thumbnail(np.zeros((50, 100, 3), np.uint8), labels, side=80)
    assert thumbnail.shape == (40, 80, 3)
    drawn = np.argwhere(thumbnail.any(axis=2))
    assert (drawn.min(axis=0).tolist(), drawn.max(axis=0).tolist()) == ([10, 50], [29, 69])
    sliver = outline_thumbnail(np.zeros((1, 900, 3), np.uint8), np.ones((1, 900), np.int32))
    assert sliver.shape == (1, 192, 3)


@pytest.mark.parametrize("step", [0.1, 1.0, 3.0, 9.0])
def test_a_viewport_samples_the_nearest_pixel(step):
    array = np.arange(200 * 300).reshape(200, 300)
    view = Viewport(left=-0.4, top=7.2, step=step, width=50, height=30)
    y, x = np.indices((30, 50)) + 0.5
    rows = (7.2 + y * step).astype(int).clip(0, 199)
    columns = (-0.4 + x * step).astype(int).clip(0, 299)
    assert np.array_equal(view.sample(array), array[rows, columns])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("step", [1, 2])
def test_channels_are_added_in_their_colours_between_their_levels(dtype, step):
    coarse = np.random.default_rng(0).integers(0, 120, (150, 110, 4))
    pixels = coarse.repeat(2, axis=0).repeat(2, axis=1).astype(dtype)[..., :2]
    looks = [
        ChannelLook(shown=True, colour=(255, 0, 255), black=10, white=90),
        ChannelLook(shown=True, colour=(128, 255, 0), black=-20, white=100),
    ]
    view = Viewport(0, 0, step, 220 // step, 300 // step)
    shown = Pyramid(as_image(pixels)).render(view, looks)
    values = pixels[::step, ::step].astype(float)
    shares = ((values - (10, -20)) / (80, 120)).clip(0, 1)
    expected = (shares @ [look.colour for look in looks]).clip(0, 255)
    assert np.abs(shown[..., :3] - expected).max() <= 1.5


def test_a_dim_part_of_a_16_bit_channel_keeps_its_shades():
    pixels = np.tile(np.arange(256, dtype=np.uint16), (300, 1))
    pixels[200:] = 60_000
    image = as_image(pixels)
    pyramid = Pyramid(image)
    view = Viewport(0, 0, 1, 256, 1)
    assert len(np.unique(pyramid.render(view)[..., 0])) == 2
    stretched = default_looks(image)[0]._replace(white=255)
    assert pyramid.render(view, [stretched])[0, :, 0].tolist() == list(range(256))


@pytest.mark.parametrize(("black", "white"), [(1e12, 1e12 + 4), (0, 1e-60), (0, 1e200)])
def test_extreme_values_are_shown_between_their_levels(black, white):
    pixels = np.full((300, 4), black + (white - black) * 0.75)
    grey = ChannelLook(shown=True, colour=(255, 255, 255), black=black, white=white)
    assert Pyramid(as_image(pixels)).render(Viewport(0, 0, 2, 2, 2), [grey])[0, 0, 0] == 191


def test_left_out_pixels_keep_their_checkerboard_and_do_not_spread():
    pixels = np.full((400, 400), 5.0, np.float32)
    pixels[:, :200] = np.nan
    pixels[0, :2] = np.inf, -np.inf
    pyramid = Pyramid(as_image(pixels))
    red = [ChannelLook(shown=True, colour=(255, 0, 0), black=0, white=5)]
    for step in (1, 4):
        side = 400 // step
        shown = pyramid.render(Viewport(0, 0, step, side, side), red)
        assert (shown[:, side // 2 + 1 :, :3] == (255, 0, 0)).all()
        assert 110 <= shown[:, : side // 2, :3].min() <= shown[:, : side // 2, :3].max() <= 150


def test_auto_levels_pass_over_hot_pixels_but_not_over_a_few_spots():
    assert auto_levels(np.r_[np.tile([100.0, 200.0], 500), 60_000]) == (100, 200)
    assert auto_levels(np.r_[np.zeros(1000), 40]) == (0, 40)
    assert auto_levels(np.ones(10)) is None
