import os
import tempfile

import pytest
from hypothesis import settings

from kernelscope.features.dinov2_weights import find_weights

os.environ["QT_QPA_PLATFORM"] = "offscreen"
# The layer that aborts when numba is entered from two threads, so that such a bug cannot hide.
os.environ["NUMBA_THREADING_LAYER"] = "workqueue"
# Two test processes share the cores, on which idle BLAS threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Nothing is written into the user's own folders. The model is still found where it is.
os.environ.setdefault("KERNELSCOPE_MODEL", str(find_weights() or "absent"))
_home = tempfile.TemporaryDirectory()
for _name in ("CACHE", "CONFIG", "DATA", "STATE"):
    os.environ[f"XDG_{_name}_HOME"] = os.path.join(_home.name, _name.lower())

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def weights():
    if (path := find_weights()) is None:
        assert not os.environ.get("KERNELSCOPE_REQUIRE_MODEL"), "the model was not fetched"
        pytest.skip("needs facebook/dinov2-small: run 'kernelscope model --download'")
    return path
