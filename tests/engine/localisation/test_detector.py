from pathlib import Path

import numpy as np
import pytest
from scenes import codes, save, street, streets, voc

import kernelscope as ks
from kernelscope.data.boxes import Box, Example, overlaps
from kernelscope.data.image import as_image
from kernelscope.features.points import Framing, feature_points
from kernelscope.io.annotations.examples import read_examples
from kernelscope.io.models.detector import save_detector
from kernelscope.localisation.detector import Finding
from kernelscope.localisation.evaluation import evaluate
from kernelscope.localisation.settings import TrainSettings
from kernelscope.localisation.training import train

FORMATS = Path(__file__).parents[2] / "formats"


def examples_in(folder):
    return list(read_examples(folder)[0].values())


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return examples_in(streets(tmp_path_factory.mktemp("streets"), range(5)))


@pytest.fixture(scope="module")
def detector(examples):
    return train(examples, None, TrainSettings())[0]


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


def test_a_mirrored_descriptor_is_that_of_the_mirror_image():
    pixels = street(0)[0]
    framing = Framing(pixels=10**6, object_size=18.0)
    own, other = (feature_points(as_image(p), "sift", framing) for p in (pixels, pixels[:, ::-1]))
    likeness = own.only(own.mirrored).descriptors @ other.only(~other.mirrored).descriptors.T
    assert np.quantile(likeness.max(1), 0.75) > 0.98


def test_uncertainty_is_higher_on_the_unfamiliar(detector):
    stripes = np.indices((120, 200)).sum(0) // 9 % 2 * 200
    board = (stripes + street(9, 0)[0][..., 0] // 5).astype(np.uint8)
    familiar, strange = (detector.uncertainty(as_image(p)).mean() for p in (street(0)[0], board))
    assert strange > familiar + 0.1


def test_dual_trees_give_the_same_roc(examples, tmp_path):
    tests = examples_in(streets(tmp_path, [30, 31]))
    curves = []
    for method in ("auto", "dual-tree"):
        found = train(examples[:3], None, TrainSettings(method=method, width=0.4, noise=1.0))[0]
        curves.append(evaluate([(e, found.locate(e.read())) for e in tests], "figure"))
    assert (found.method, found.width, found.noise) == ("dual-tree", 0.4, 1.0)
    assert curves[0].auc > 0.9 and curves[0].auc == pytest.approx(curves[1].auc, abs=1e-4)


def test_featureless_images_are_named_and_skipped(tmp_path):
    save(streets(tmp_path, [0]) / "wall.png", np.zeros((40, 60), np.uint8))
    (tmp_path / "wall.xml").write_text(voc("wall.png", (60, 40), [(5, 5, 30, 30)]))
    found, notices = train(examples_in(tmp_path), "FIGURE", TrainSettings())
    assert codes(notices) == ["featureless", "nothing-held-out"] and "wall.png" in notices[0].text
    assert found.facts["images"] == 1
    with pytest.raises(ks.InputError, match=r"No box has the class 'cat'.*'figure'"):
        train(examples_in(tmp_path), "cat", TrainSettings())


def test_figures_on_a_worked_example():
    truth = [Box(0, 0, 10, 10, "a"), Box(20, 0, 30, 10, "a"), Box(50, 0, 60, 10, "a", True)]
    corners = np.array([[0, 0, 10, 10], [1, 0, 10, 10], [50, 0, 60, 10], [20, 0, 30, 9]], float)
    places = np.array([[5, 5], [25, 5], [15, 5], [40, 5], [55, 5]], float)
    finding = Finding(
        notices=(),
        size=(70, 10),
        places=places,
        point_scores=np.array([0.9, 0.2, 0.3, 0.1, 0.0]),
        heat=None,
        corners=corners,
        scores=np.array([0.9, 0.8, 0.7, 0.4]),
    )
    summary = evaluate([(Example("", (70, 10), truth, None), finding)], "a").summary(0.5)
    assert summary["average_precision"] == pytest.approx((1 + 2 / 3) / 2)
    assert (summary["auc"], summary["recall"], summary["false_boxes_per_image"]) == (0.75, 0.5, 1)
    assert summary["hit_rate"] == summary["centroid_hit_rate"] == 1


def test_a_saved_detector_finds_the_same(detector, tmp_path):
    path = tmp_path / "d.npz"
    save_detector(detector, path)
    pixels = street(40)[0]
    assert ks.load_detector(path).locate(pixels).objects(0) == detector.locate(pixels).objects(0)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ks.InputError, match="damaged or truncated"):
        ks.load_detector(path)
    with pytest.raises(ks.InputError, match="not a Kernelscope detector but a metric"):
        ks.load_detector(FORMATS / "metric-dense-v1.npz")


def test_version_1_opens():
    assert_finds(ks.load_detector(FORMATS / "detector-v1.npz"), *street(41))
