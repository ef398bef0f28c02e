import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from dinov2_reference import GRIDS, REFERENCE, picture, some
from scenes import agreement, quadrants, street, streets

import kernelscope as ks
from kernelscope.features import dinov2 as deep
from kernelscope.features import dinov2_weights as model
from kernelscope.features.dinov2_network import Transformer
from kernelscope.io.annotations.examples import read_examples
from kernelscope.localisation.settings import TrainSettings
from kernelscope.localisation.training import train


@pytest.mark.parametrize("shape", GRIDS)
def test_the_forward_pass_matches_transformers(weights, shape):
    ours = deep._transformer(weights)(picture(*GRIDS[shape]))
    np.testing.assert_allclose(some(ours), np.load(REFERENCE)[shape], atol=2e-3)


def test_features_are_computed_once_and_give_the_same_result(weights, monkeypatch):
    pixels, truth = quadrants(noise=5)
    first = ks.segment(pixels, 4, features="deep")
    assert agreement(first.labels, truth) > 0.97
    deep._in_memory.clear()  # as in a later process
    monkeypatch.setattr(Transformer, "__call__", None)
    np.testing.assert_array_equal(
        ks.segment(pixels, 4, features="deep").eigenvalues, first.eigenvalues
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000)])
def test_odd_shapes(weights, shape):
    assert ks.segment(np.zeros(shape), features="deep").labels.min() == 1


def test_deep_classes_carry_over_and_are_refused_with_colour(weights, tmp_path):
    pixels, boxes = street(0)
    x, y, *_ = boxes[0]
    strokes = np.zeros(pixels.shape[:2], int)
    strokes[1:3] = 1
    strokes[y + 20 : y + 40, x + 5 : x + 25] = 2
    classes = ks.segment(pixels, strokes=strokes, features="deep", metric="learned").classes
    path = tmp_path / "figures.npz"
    ks.save_classes(classes, path)
    other, boxes = street(1)
    labels = ks.segment(other, classes=ks.load_classes(path)).labels
    assert all(labels[y + 30, x + 15] == 2 for x, y, *_ in boxes) and (labels == 1).mean() > 0.7
    with pytest.raises(ks.InputError, match=r"figures.npz.*deep features, not colour"):
        ks.segment(other, classes=ks.load_classes(path), features="colour")


def test_a_deep_detector(weights, tmp_path):
    examples = list(read_examples(streets(tmp_path, range(2)))[0].values())
    detector = train(examples, None, TrainSettings(features="deep"))[0]
    pixels, boxes = street(7, 3)
    found = sorted(item["box"] for item in detector.locate(pixels).objects())
    np.testing.assert_allclose(found, sorted(boxes), atol=6)


@pytest.mark.parametrize(("content", "code"), [(None, "no-model"), (b"cut short", "damaged-model")])
def test_without_a_sound_model_colour_still_works(monkeypatch, tmp_path, content, code):
    monkeypatch.setenv("KERNELSCOPE_MODEL", str(tmp_path))
    if content:
        (tmp_path / model.FILE).write_bytes(content)
    with pytest.raises(ks.InputError) as caught:
        ks.segment(quadrants()[0], features="deep")
    assert caught.value.notice.code == code and ks.segment(quadrants()[0]).regions == 4


def test_offline_the_download_says_so(tmp_path):
    with socket.socket() as deaf:  # ours, and never listening
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        env = os.environ | hub | {"KERNELSCOPE_MODEL": "", "no_proxy": "127.0.0.1"}
        call = [sys.executable, "-m", "kernelscope_app", "model", "--download"]
        run = subprocess.run(call, env=env, capture_output=True, text=True, timeout=100)
    assert run.returncode == 1 and "could not be fetched" in run.stderr
    assert "Traceback" not in run.stderr
