import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from scenes import codes, save, street, streets, voc

import kernelscope as ks
from kernelscope.core.progress import Stopped, Watcher
from kernelscope.data.boxes import Box, Example, overlaps
from kernelscope.data.image import as_image
from kernelscope.io.annotations.examples import read_examples
from kernelscope.localisation.settings import SearchSettings, TrainSettings
from kernelscope.localisation.training import train
from kernelscope.workflows import locate

FORMATS = Path(__file__).parents[2] / "formats"
QUICK = TrainSettings(most_points=700)


def examples_in(folder):
    return list(read_examples(folder)[0].values())


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return examples_in(streets(tmp_path_factory.mktemp("streets"), range(3)))


@pytest.fixture(scope="module")
def detector(examples):
    return train(examples, None, QUICK)[0]


def assert_finds(detector, pixels, boxes):
    found = np.array([item["box"] for item in detector.locate(pixels).objects()])
    assert len(found) == len(boxes)
    assert all(overlaps(np.array(box), found)[0].max() > 0.6 for box in boxes)


@pytest.mark.parametrize("objects", [0, 1, 4])
def test_each_object_gets_one_box_and_none_gets_none(detector, objects):
    assert_finds(detector, *street(20 + objects, objects))


def test_a_flat_or_tiny_image_gives_a_notice_and_no_box(detector):
    for pixels in (np.zeros((50, 70), np.uint8), np.ones((1, 1)), np.ones((1, 5000))):
        finding = detector.locate(pixels)
        assert (finding.objects(0), finding.centroid) == ([], None)
        assert codes(finding.notices) == ["featureless"]


def test_uncertainty_is_higher_on_the_unfamiliar(detector):
    stripes = np.indices((120, 200)).sum(0) // 9 % 2 * 200
    board = (stripes + street(9, 0)[0][..., 0] // 5).astype(np.uint8)
    familiar, strange = (detector.uncertainty(as_image(p)).mean() for p in (street(0)[0], board))
    assert strange > familiar + 0.1


def test_featureless_images_are_named_and_skipped(tmp_path):
    save(streets(tmp_path, [0]) / "wall.png", np.zeros((40, 60), np.uint8))
    (tmp_path / "wall.xml").write_text(voc("wall.png", (60, 40), [(5, 5, 30, 30)]))
    found, notices = train(examples_in(tmp_path), "FIGURE", QUICK)
    assert codes(notices) == ["featureless", "nothing-held-out", "scale"]
    assert "wall.png" in notices[0].text
    assert found.facts["images"] == 1
    with pytest.raises(ks.InputError, match=r"No box has the class 'cat'.*'figure'"):
        train(examples_in(tmp_path), "cat", QUICK)


def rings_and_crosses(*kinds):
    """A row of shapes, each a "ring" or a "cross" in any case of letters, and their boxes."""
    y, x = np.indices((60, 60)) - 30
    ring = abs(np.hypot(x, y) - 14) < 5
    cross = (np.minimum(abs(x), abs(y)) < 5) & (np.maximum(abs(x), abs(y)) < 19)
    row = np.hstack([ring if kind.lower() == "ring" else cross for kind in kinds])
    pixels = np.pad(np.where(row, 220, 40), ((20, 20), (0, 0)), constant_values=40)
    boxes = [Box(60 * at + 10, 30, 60 * at + 50, 70, kind) for at, kind in enumerate(kinds)]
    return pixels.astype(np.uint8), boxes


def shapes(*kinds, boxed=None, complete=None):
    pixels, boxes = rings_and_crosses(*kinds)
    boxes = [box for box in boxes if boxed in (None, box.label)]
    return Example("shapes", pixels.shape[::-1], boxes, lambda: as_image(pixels), complete)


def classes_found(detector, *kinds):
    objects = detector.locate(rings_and_crosses(*kinds)[0]).objects()
    return [each["class"] for each in sorted(objects, key=lambda each: each["box"])]


@pytest.fixture(scope="module")
def of_shapes():
    """Most crosses have no box, in images that are not complete for them."""
    partly_boxed = [shapes("cross", "ring", "cross", boxed="ring")] * 2
    examples = [shapes("ring", "cross", "Ring"), shapes("cross", "ring"), *partly_boxed]
    return train(examples, None, QUICK, all_classes=True)


def test_one_detector_finds_every_class(of_shapes):
    detector, notices = of_shapes
    assert detector.classes == ("ring", "cross") and "classes-merged" in codes(notices)
    kinds = ["cross", "cross", "ring", "cross"]
    assert classes_found(detector, *kinds) == kinds


def test_counts_follow_each_threshold_and_survive_packing(of_shapes):
    finding = of_shapes[0].locate(rings_and_crosses("ring", "cross", "ring")[0])
    codec = locate.search.codec
    tally = locate.tally_of(codec.unpack(codec.pack(finding)))
    assert tally.counts(SearchSettings()) == {"ring": 2, "cross": 1}
    strict = SearchSettings(thresholds={"cross": 1.0})
    assert tally.counts(strict) == {"ring": 2, "cross": 0}
    assert [each["class"] for each in finding.objects_by(strict)] == ["ring", "ring"]
    assert SearchSettings().with_values(json.loads(json.dumps(strict.values()))) == strict
    with pytest.raises(ks.InputError, match="threshold from 0 to 1"):
        SearchSettings(thresholds={"cross": 2})


def test_without_all_classes_the_others_are_background():
    examples = [shapes("ring", "cross", "ring"), shapes("ring"), shapes("cross")]
    detector, notices = train(examples, None, QUICK)
    assert "class-chosen" in codes(notices) and detector.facts["images"] == 3
    assert classes_found(detector, "cross", "ring") == ["ring"]


def test_classes_with_too_little_to_learn_from_are_named():
    example = shapes("ring", "cross", "ring", complete=frozenset({"ring"}))
    _, notices = train([example], None, QUICK, all_classes=True)
    texts = {notice.code: notice.text for notice in notices}
    assert "cross" in texts["single-box"] and "cross" in texts["never-complete"]
    with pytest.raises(ks.InputError, match="No image is fully boxed"):
        train([example._replace(complete=frozenset())], None, QUICK)


def test_an_image_of_another_size_than_its_boxes_is_skipped():
    examples = [shapes("ring"), shapes("ring", "ring")._replace(size=(240, 200))]
    detector, notices = train(examples, None, QUICK)
    assert "wrong-size" in codes(notices) and detector.facts["boxes"] == 1


def test_a_mosaic_holds_more_objects_of_the_same_size(detector):
    pixels, boxes = street(22)
    moves = [(x, y, x, y) for x in (0, 200) for y in (0, 120)]
    moved = [np.add(box, move) for box in boxes for move in moves]
    assert_finds(detector, np.tile(pixels, (2, 2, 1)), moved)


def test_in_photos_objects_grow_and_shrink_with_the_image(tmp_path):
    detector = ks.train_detector(streets(tmp_path, [0]), features="sift", scale="photo")
    assert detector.summary()["scale"] == "photo" and "grow with" in detector.notices[-1].text
    pixels, boxes = street(22)
    for zoom, expected in ((0.6, []), (5, ["scaled-with-photo"])):
        zoomed = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        assert_finds(detector, zoomed, np.multiply(boxes, zoom))
        assert codes(detector.locate(zoomed).notices) == expected


def test_turned_copies_find_objects_that_lie_down(tmp_path, detector):
    turned = ks.train_detector(streets(tmp_path, [0]), features="sift", turns=True)
    assert (turned.facts["images"], turned.facts["boxes"]) == (1, 2)
    pixels, boxes = street(22)
    lying = [(y0, 200 - x1, y1, 200 - x0) for x0, y0, x1, y1 in boxes]
    assert_finds(turned, np.rot90(pixels), lying)
    with pytest.raises(AssertionError):
        assert_finds(detector, np.rot90(pixels), lying)


def test_a_long_search_says_so_before_it_starts(detector):
    class Impatient(Watcher):
        def on_announcement(self, notice):
            raise Stopped(notice.text)

        def on_step(self):
            raise Stopped("it has started")

    with Impatient(), pytest.raises(Stopped, match=r"20,000 × 10,000 .* \d+ minutes"):
        detector.locate(np.broadcast_to(np.uint8(9), (10_000, 20_000, 3)))


def stack(path, channels):
    """Its second page has these channels, and its first is blank."""
    planes = np.array(list(channels.values()), np.uint16)
    metadata = {"axes": "ZCYX", "Channel": {"Name": list(channels)}}
    tifffile.imwrite(path, np.array([0 * planes, planes]), ome=True, metadata=metadata)
    return path


def test_a_detector_picks_the_channels_that_it_learned_from(tmp_path):
    rings, boxes = rings_and_crosses("ring", "cross")
    others = rings[:, ::-1]
    stack(tmp_path / "a.tif", {"DAPI": others, "GFP": rings})
    (tmp_path / "a.xml").write_text(voc("a.tif", (120, 100), [boxes[0][:4]]))
    trained = ks.train_detector(tmp_path, features="sift", page=2, channels=["gfp"])
    ks.save_detector(trained, str(tmp_path / "d.npz"))
    detector = ks.load_detector(tmp_path / "d.npz")

    reordered = stack(tmp_path / "b.tif", {"GFP": rings, "RFP": others, "DAPI": others})
    for image in (ks.read_image(reordered, page=2), rings.astype(np.uint16)):
        assert_finds(detector, image, [boxes[0][:4]])
    with pytest.raises(ks.InputError, match=r"'GFP', but b\.tif is read with 'RFP'"):
        detector.locate(ks.read_image(reordered, page=2, channels=["RFP", "DAPI"]))


def rewritten(path, target, arrays=None, **changes):
    with np.load(path) as stored:
        metadata = json.loads(str(stored["metadata"])) | changes
        changed = {"metadata": np.array(json.dumps(metadata)), **(arrays or {})}
        np.savez(target, **(dict(stored) | changed))
    return target


def test_a_saved_detector_finds_the_same(of_shapes, tmp_path):
    detector, _ = of_shapes
    path = tmp_path / "d.npz"
    ks.save_detector(detector, path)
    loaded = ks.load_detector(path)
    pixels, _ = rings_and_crosses("cross", "ring")
    assert loaded.locate(pixels).objects(0) == detector.locate(pixels).objects(0)
    assert loaded.summary() == detector.summary()

    for change in ({"classes": ["ring"]}, {"classes": "ab"}, {"framing": {}}, {"channels": 1}):
        with pytest.raises(ks.InputError, match="damaged or truncated"):
            ks.load_detector(rewritten(path, tmp_path / "changed.npz", **change))
    with pytest.raises(ks.InputError, match="Update Kernelscope"):
        ks.load_detector(rewritten(path, tmp_path / "changed.npz", version=3))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ks.InputError, match="damaged or truncated"):
        ks.load_detector(path)
    with pytest.raises(ks.InputError, match="not a Kernelscope detector but a metric"):
        ks.load_detector(FORMATS / "metric-dense-v1.npz")


@pytest.mark.parametrize("name", ["detector-v2.npz", "detector-v2-deep.npz"])
def test_version_2_opens(name, request):
    detector = ks.load_detector(FORMATS / name)
    if detector.features == "deep":
        request.getfixturevalue("weights")
    pixels, boxes = rings_and_crosses("cross", "ring")
    assert_finds(detector, pixels, [box[:4] for box in boxes])
    assert classes_found(detector, "cross", "ring") == ["cross", "ring"]


def test_version_1_gives_its_very_boxes_and_is_saved_unchanged(tmp_path):
    detector = ks.load_detector(FORMATS / "detector-v1.npz")
    finding = detector.locate(street(41)[0])
    best = finding.objects()[0]  # commit 6c6fd70 gives these values
    assert best["box"] == pytest.approx([154.32, 13.21, 184.46, 73.48], abs=0.011)
    assert best["score"] == pytest.approx(0.7215, abs=2e-4) and not finding.notices
    ks.save_detector(detector, tmp_path / "again.npz")
    with np.load(FORMATS / "detector-v1.npz") as old, np.load(tmp_path / "again.npz") as new:
        np.testing.assert_equal(dict(new), dict(old))


def test_version_1_says_when_an_image_is_too_large(tmp_path):
    path = rewritten(FORMATS / "detector-v1.npz", tmp_path / "small.npz", pixels=200 * 120)
    finding = ks.load_detector(path).locate(np.tile(street(41)[0], (2, 2, 1)))
    assert codes(finding.notices) == ["image-too-large"] and "50%" in finding.notices[0].text


def test_version_1_does_not_warn_of_the_size_that_it_was_trained_on(tmp_path):
    shrunk = {"box_sizes": np.array([[52, 104]]) / 3**0.5}
    path = rewritten(FORMATS / "detector-v1.npz", tmp_path / "d.npz", shrunk, pixels=200 * 120)
    detector = ks.load_detector(path)
    pixels = street(41)[0]
    assert not detector.locate(np.tile(pixels, (1, 3, 1))).notices
    assert codes(detector.locate(np.tile(pixels, (3, 3, 1))).notices) == ["image-too-large"]
