import io
import zipfile

import numpy as np
import pytest

import kernelscope as ks
from kernelscope.io.kinds import kind_of

TEXT = io.BytesIO()
np.save(TEXT, np.array("abc"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"}", b" "),  # a header that never ends
        (b"a\0\0\0", b"\xff\xff\xff\x7f"),  # no character
        (b"(), }" + b" " * 16, b"(999999999999999,), }"),  # more than any memory holds
    ],
)
def test_a_damaged_array_in_a_sound_archive_is_named(tmp_path, old, new):
    assert old in TEXT.getvalue()
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("metadata.npy", TEXT.getvalue().replace(old, new))
    assert kind_of(tmp_path / "a.npz") == "metric"
    with pytest.raises(ks.InputError, match=r"a\.npz is damaged"):
        ks.load_detector(tmp_path / "a.npz")
