"""The caches of learned features, with a stand-in for the network."""

import hashlib
import os
from collections import OrderedDict

import numpy as np
import pytest

from kernelscope.core import cache
from kernelscope.core.notices import InputError
from kernelscope.features import dinov2, dinov2_weights
from kernelscope.features.dinov2_network import PATCH


@pytest.fixture(autouse=True)
def empty_caches(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(dinov2, "_in_memory", OrderedDict())


@pytest.fixture
def use_weights(monkeypatch, tmp_path):
    """Makes the given bytes the expected model."""

    def use(content):
        path = tmp_path / f"{content.decode()}.safetensors"
        path.write_bytes(content)
        monkeypatch.setenv("KERNELSCOPE_MODEL", str(path))
        monkeypatch.setattr(dinov2_weights, "_BYTES", len(content))
        monkeypatch.setattr(dinov2_weights, "SHA256", hashlib.sha256(content).hexdigest())
        return path

    return use


@pytest.fixture
def passes(monkeypatch, use_weights):
    """The images that went through the network."""
    seen = []

    def network(rgb):
        seen.append(rgb)
        shape = (rgb.shape[0] // PATCH, rgb.shape[1] // PATCH, dinov2_weights.DIMENSIONS)
        return np.random.default_rng(len(seen)).normal(size=shape)

    use_weights(b"first")
    monkeypatch.setattr(dinov2, "_transformer", lambda _weights: network)
    return seen


def features(level=0, shape=(20, 30)):
    return dinov2.patch_features(np.full((*shape, 3), level, np.uint8), patches=6)


def test_the_key_names_the_pixels_the_weights_and_the_version(passes, use_weights, monkeypatch):
    first = features()
    dinov2._in_memory.clear()
    np.testing.assert_array_equal(features(), first)
    assert len(passes) == 1
    features(level=1)
    assert len(passes) == 2
    features(shape=(30, 20))  # the same bytes
    assert len(passes) == 3
    use_weights(b"second")
    features()
    assert len(passes) == 4
    monkeypatch.setattr(dinov2_weights, "FEATURES_VERSION", dinov2_weights.FEATURES_VERSION + 1)
    features()
    assert len(passes) == 5


@pytest.mark.parametrize("kept_bytes", [0, 20, 500])
def test_a_truncated_entry_is_computed_again(passes, tmp_path, kept_bytes):
    features()
    dinov2._in_memory.clear()
    (entry,) = tmp_path.glob("cache/*/*")
    entry.write_bytes(entry.read_bytes()[:kept_bytes])
    features()
    assert len(passes) == 2


def test_memory_is_bounded_in_bytes(passes, monkeypatch):
    each = features().astype(np.float16).nbytes
    monkeypatch.setattr(dinov2, "_MOST_BYTES_IN_MEMORY", 2.5 * each)
    for level in range(5):
        features(level)
    assert len(dinov2._in_memory) == 2


def test_the_weights_are_hashed_once_until_they_change(passes, use_weights, monkeypatch):
    hashed = []
    file_digest = hashlib.file_digest

    def counting(file, name):
        hashed.append(file.name)
        return file_digest(file, name)

    monkeypatch.setattr(hashlib, "file_digest", counting)
    path = use_weights(b"sound")
    dinov2_weights.checked(path)
    features()
    assert len(hashed) == 1
    path.write_bytes(b"wrong")
    os.utime(path, (1, 1))
    with pytest.raises(InputError, match="damaged"):
        features()


def test_the_disk_is_bounded_in_bytes_and_drops_the_longest_unused(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "MOST_BYTES", 350)
    monkeypatch.setattr(cache, "_TRIM_INTERVAL", 1)
    for second, (shelf, key) in enumerate([("a", "read"), ("b", "unused"), ("a", "newer")]):
        cache.write(shelf, key, bytes(100))
        os.utime(cache.path_of(shelf, key), (second, second))
    assert cache.read("a", "read") == bytes(100)
    cache.write("a", "newest", bytes(100))
    assert {path.name for path in tmp_path.glob("cache/*/*")} == {"read", "newer", "newest"}
    assert cache.read("b", "unused") is None
