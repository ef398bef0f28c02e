import subprocess
import sys

import numpy as np
import pytest
from scenes import street

from kernelscope.core.notices import InputError
from kernelscope.data.image import as_image
from kernelscope.features.extractors import EXTRACTORS, FOR_POINTS, FOR_REGIONS


def test_the_stored_ids_stay():
    assert list(FOR_REGIONS) == ["colour", "deep"]
    assert list(FOR_POINTS) == ["sift", "deep"]


def test_the_import_is_light():
    code = "import sys, kernelscope.features.extractors; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cv2", "numba", "scipy", "huggingface_hub"} & set(loaded)


@pytest.mark.parametrize("extractor", EXTRACTORS.values(), ids=EXTRACTORS)
def test_an_extractor_gives_what_it_declares(extractor, request):
    if extractor.needs_model:
        request.getfixturevalue("weights")
    extractor.require()
    pixels, _ = street(0)
    grid = extractor.dense(as_image(pixels))
    if extractor.is_learned:
        assert grid.shape[2] == extractor.dimensions
    else:
        assert grid is None
    if extractor.for_points:
        points = extractor.points(pixels, object_size=60)
        assert points.descriptors.shape == (len(points.places), extractor.dimensions)
        np.testing.assert_allclose(np.linalg.norm(points.descriptors, axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("extractor", EXTRACTORS.values(), ids=EXTRACTORS)
def test_only_those_with_a_model_miss_it(extractor, monkeypatch, tmp_path):
    monkeypatch.setenv("KERNELSCOPE_MODEL", str(tmp_path))
    if extractor.needs_model:
        with pytest.raises(InputError, match="not here"):
            extractor.require()
    else:
        extractor.require()
