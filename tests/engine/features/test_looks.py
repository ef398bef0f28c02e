import cv2
import numpy as np
import pytest
from dinov2_reference import GRIDS, REFERENCE, picture, some

import kernelscope as ks
from kernelscope.core import cache, progress
from kernelscope.data.image import as_image
from kernelscope.data.objects import Area
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.features.dinov2 import stack_transformer
from kernelscope.features.looks import colour, views
from kernelscope.features.looks.describing import (
    chosen_kind,
    describe,
    describe_parts,
    describe_sources,
    look_width,
)

PLANE = Plane("field.png", 1, "field.png")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """Call it to start again with nothing cached."""

    def move(name="again"):
        monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / name)

    move("first")
    return move


@pytest.fixture(params=["colour", "deep"])
def kind(request):
    if request.param == "deep":
        request.getfixturevalue("weights")
    return request.param


@pytest.fixture
def described(monkeypatch):
    """The views that were described by colour, as opposed to found in the cache."""
    seen = []
    looks = colour.colour_looks
    monkeypatch.setattr(colour, "colour_looks", lambda some: seen.extend(some) or looks(some))
    return seen


def grain(seed, blur=0.5, shape=(60, 60)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), blur)
    return (128 + 35 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def nearest(rows):
    distances = np.linalg.norm(rows[:, None] - rows, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(1).tolist()


def parts(labels):
    return Origins.of_labels(PLANE, labels, np.unique(labels[labels > 0]))


def ellipses(*each):
    labels = np.zeros((90, 70 * len(each)), np.int32)
    for index, (axes, angle) in enumerate(each):
        cv2.ellipse(labels, (35 + 70 * index, 45), axes, angle, 0, 360, index + 1, cv2.FILLED)
    return labels


def test_a_stack_matches_transformers(weights):
    network = stack_transformer(weights)
    rgb = picture(*GRIDS["tall"])
    *_, last = network.layers(np.stack([255 - rgb, rgb]))
    ours = network.normalised(last)[1, 1:]
    np.testing.assert_allclose(some(ours), np.load(REFERENCE)["tall"], atol=2e-3)


def test_like_textures_are_nearest_and_no_row_depends_on_the_others(kind, empty_cache):
    pictures = [grain(0), grain(1, blur=3), grain(2, shape=(66, 58)), grain(3, 3, (56, 64))]
    together = describe(pictures, kind)
    assert together.dtype == np.float32
    assert nearest(together) == [2, 3, 0, 1]
    np.testing.assert_array_equal(describe(pictures[::-1], kind), together[::-1])  # cached
    empty_cache()
    np.testing.assert_array_equal(describe(pictures[3:], kind), together[3:])


def test_any_size_type_and_channels():
    rng = np.random.default_rng(0)
    pictures = [
        np.zeros((1, 1), np.uint8),
        rng.random((1, 3000)),
        rng.random((20, 20)) > 0.5,
        rng.integers(-900, 0, (30, 20, 2), dtype=np.int16),
        rng.integers(0, 256, (20, 30, 4), dtype=np.uint8),
        rng.random((20, 20, 9)) * 1e30,
        np.where(np.eye(20), np.nan, 0.0),
    ]
    rows = describe(iter(pictures), "colour")
    assert rows.shape == (len(pictures), look_width("colour"))
    assert np.isfinite(rows).all()
    assert describe([], "colour").shape == (0, look_width("colour"))


def test_dim_and_bright_16_bit_pictures_differ():
    gains = (10, 80, 11, 85)
    pictures = [grain(index // 2).astype(np.uint16) * gain for index, gain in enumerate(gains)]
    assert nearest(describe(pictures, "colour")) == [2, 3, 0, 1]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((9, 9)), r"describe\(\[picture\]\)"),
        (np.zeros((9, 9, 3)), r"describe\(\[picture\]\)"),
        (as_image(np.zeros((9, 9))), r"describe\(\[picture\]\)"),
        ("folder", "read_image"),
        ([np.zeros((9, 9)), "a.png"], r"images\[1\].*read_image"),
    ],
)
def test_what_is_no_list_of_pictures_is_refused(images, message):
    with pytest.raises(ks.InputError, match=message):
        describe(images, "colour")


def test_without_the_model(monkeypatch):
    monkeypatch.setenv("KERNELSCOPE_MODEL", "absent")
    kind, (notice,) = chosen_kind(None)
    assert kind == "colour"
    assert "model --download" in notice.text
    assert describe([grain(0)]).shape == (1, look_width("colour"))
    with pytest.raises(ks.InputError, match="model --download"):
        describe([grain(0)], "deep")
    with pytest.raises(ks.InputError, match="colour, deep"):
        describe([grain(0)], "sift")


def test_sources_are_read_once_and_failures_are_named(tmp_path):
    def unreadable():
        raise ks.InputError("unreadable", "b.png is damaged.")

    sources = [("a", lambda: as_image(grain(0))), ("b", unreadable), ("a", None)]
    first, failure, twin = describe_sources(sources, "colour")
    assert failure.text == "b.png is damaged."
    np.testing.assert_array_equal(twin, first)
    np.testing.assert_array_equal(describe_sources([("a", None)], "colour")[0], first)

    (entry,) = tmp_path.glob("first/*/*")
    entry.write_bytes(entry.read_bytes()[:-2] + b"??")
    np.testing.assert_array_equal(describe_sources(sources[:1], "colour")[0], first)
    np.testing.assert_array_equal(describe([grain(0)], "colour")[0], first)


def test_a_stopped_run_keeps_what_it_did(described):
    pictures = [grain(seed, shape=(9, 9)) for seed in range(50)]

    def stopping(watcher):
        yield from pictures[:49]
        watcher.stop()
        yield pictures[49]

    with pytest.raises(progress.Stopped), progress.Watcher() as watcher:
        describe(stopping(watcher), "colour")
    assert described
    describe(pictures, "colour")
    assert len(described) == len(pictures)


def test_parts_are_alike_by_shape_whatever_their_direction(kind):
    labels = ellipses(((20, 8), 0), ((14, 14), 0), ((20, 8), 65), ((15, 15), 0))
    image = as_image(np.where(labels, 200, 30).astype(np.uint8))
    assert nearest(describe_parts(image, parts(labels), kind)) == [2, 3, 0, 1]


def test_a_correction_describes_only_what_changed(described):
    labels = ellipses(((20, 8), 0), ((14, 14), 0), ((9, 9), 0))
    image = as_image(grain(0, shape=labels.shape))
    before = describe_parts(image, parts(labels), "colour")
    labels[45:][labels[45:] == 2] = 0
    after = describe_parts(image, parts(labels), "colour")
    assert len(described) == 4
    assert (before != after).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("side", [12, 600])
def test_a_view_is_centred_on_its_part(side):
    rgb = np.full((3 * side, 4 * side, 3), 40, np.uint8)
    area = Area(0, side, side, side + side // 2)  # at the image's edge
    rgb[area.window] = 240
    view = views.part_view(rgb, area, np.ones(area.shape, bool))
    y, x = np.nonzero(view.cover > 127)
    assert (x.mean(), y.mean()) == pytest.approx((41.5, 41.5), abs=0.6)
    assert np.ptp(x) / np.ptp(y) == pytest.approx(2, abs=0.1)
    inside = cv2.erode(view.cover, np.ones((3, 3))) == 255
    assert (view.rgb[inside] >= 239).all()
    assert (view.rgb[:, :3] == 40).all()


def test_tiny_whole_and_stray_parts(kind):
    boxes = np.array([(0, 0, 1, 1), (0, 0, 60, 60), (50, 50, 90, 70), (300, 0, 310, 9)], np.int32)
    origins = Origins((PLANE,), np.zeros(len(boxes), np.intp), boxes)
    rows = describe_parts(as_image(grain(0)), origins, kind)
    assert rows.shape == (len(boxes), look_width(kind))
    assert np.isfinite(rows).all()
