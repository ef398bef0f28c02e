"""Results as bytes, for projects: a compressed .npz with JSON under "metadata"."""

import io
import json
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from kernelscope.core.notices import Notice

T = TypeVar("T")
_packed: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


def pack(metadata: Mapping[str, Any], **arrays: Any) -> bytes:
    """Arrays that are None are left out."""
    text = np.array(json.dumps(metadata, default=lambda value: value.tolist()))
    present = {name: array for name, array in arrays.items() if array is not None}
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, metadata=text, **present)
    return buffer.getvalue()


def unpack(blob: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as stored:
        arrays = dict(stored)
    metadata = json.loads(str(arrays.pop("metadata")))
    if "notices" in metadata:
        metadata["notices"] = tuple(map(Notice._make, metadata["notices"]))
    return metadata, arrays


def once(make: Callable[[T], bytes], result: T) -> bytes:
    """Autosave asks again and again, so the bytes are kept for as long as the result is."""
    if result not in _packed:
        _packed[result] = make(result)
    return _packed[result]


def as_file(save: Callable[[T, Path], None], model: T) -> bytes:
    """A model in its own file format, whose versions then cover it inside a project too."""
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.npz"))
        return path.read_bytes()


def from_file(load: Callable[[Path], T], content: bytes) -> T:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.npz")).write_bytes(content)
        return load(path)
