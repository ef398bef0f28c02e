import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFilter
import pytest

import kernelscope as ks
from kernelscope.io.annotations.masks import read_mask
from kernelscope.io.exports.label_stacks import write_label_stack
from kernelscope.io.exports.segmentation import write_label_png
from kernelscope.io.images.strokes import read_strokes
from kernelscope.render.overlays import palette


def painted(mode, paper, paints, *, width, blur):
    """Two slanted strokes, one in each half, drawn large and shrunk as a brush smooths them."""
    picture = PIL.Image.new(mode, (480, 320), paper)
    for left, paint in zip((60, 300), paints, strict=True):
        line = [(left, 40), (left + 70, 150), (left + 90, 280)]
        PIL.ImageDraw.Draw(picture).line(line, paint, width=4 * width, joint="curve")
    return picture.reduce(4).filter(PIL.ImageFilter.GaussianBlur(blur))


@pytest.mark.parametrize(("width", "blur"), [(6, 0), (1, 0), (2, 1), (12, 1.5)])
@pytest.mark.parametrize(
    ("mode", "paper", "paints"),
    [
        ("L", 0, (128, 255)),
        ("RGB", "black", ("lime", "red")),
        ("RGB", "white", ("blue", "red")),
        ("RGBA", (0, 0, 0, 0), ("black", "red")),
    ],
)
def test_two_soft_strokes_are_two_classes(tmp_path, mode, paper, paints, width, blur):
    painted(mode, paper, paints, width=width, blur=blur).save(tmp_path / "a.png")
    halves = np.hsplit(read_strokes(tmp_path / "a.png"), 2)
    (left,), (right,) = (np.unique(half[half > 0]) for half in halves)
    assert left < right
    assert all(30 < np.count_nonzero(half) < 90 * (width + 2) for half in halves)


@pytest.mark.parametrize("ids", [(1, 2, 3), (80, 160, 240), (1000, 30_000, 65_535)])
def test_hard_strokes_keep_their_ids_though_thin_or_touching(tmp_path, ids):
    strokes = np.zeros((30, 30), np.uint8 if max(ids) < 256 else np.uint16)
    strokes[5, 2:20] = ids[0]
    strokes[6:12, 2:20] = ids[2]
    strokes[20, 20] = ids[1]
    PIL.Image.fromarray(strokes).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_strokes(tmp_path / "a.png"), strokes)


@pytest.mark.parametrize("seed", range(12))
def test_exported_labels_read_back_as_labels_strokes_and_masks(tmp_path, seed):
    random = np.random.default_rng(seed)
    ids = [*random.integers(1, [3, 255, 65_535][seed % 3], random.integers(1, 40)), 0, 0]
    side = random.integers(1, 4)
    labels = random.choice(ids, random.integers(1, 30, 2)).repeat(side, 0).repeat(side, 1)
    labels = labels.astype(np.int32)
    for name in ("a.labels.png", "a.strokes.png"):
        write_label_png(tmp_path / name, labels, palette(256))
    for name in ("a.labels.tif", "a.objects.tif"):
        write_label_stack(tmp_path / name, labels, axes="YX", spacing=None)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(ks.read_labels(path), labels)
        np.testing.assert_array_equal(read_strokes(path), labels)
        if "strokes" not in path.name:
            np.testing.assert_array_equal(read_mask(path, labels.shape).labels, labels)
