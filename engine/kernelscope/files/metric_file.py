"""Saved metrics: .npz with JSON metadata, and never a pickle."""

import json
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np

from kernelscope.files.finding import first_bytes
from kernelscope.files.writing import replacing
from kernelscope.metrics.factor import DenseFactor, Factor, SubspaceFactor
from kernelscope.metrics.table_metric import TableMetric
from kernelscope.notices import InputError
from kernelscope.tables.preparation import Encoding, Scaling
from kernelscope.tables.settings import MAX_CELLS

_FORMAT, _VERSION = "kernelscope-metric", 1


def save_metric(metric: TableMetric, path: Path) -> None:
    metadata = {
        "format": _FORMAT,
        "version": _VERSION,
        "description": metric.description,
        "label": metric.label,
        "columns": metric.encoding.names,
        "categories": metric.encoding.categories,
    }
    arrays = {
        "metadata": np.array(json.dumps(metadata)),
        "feature_names": np.array(metric.feature_names),
    }
    arrays |= metric.scaling._asdict() | vars(metric.factor)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_metric(path: str | os.PathLike[str]) -> TableMetric:
    """A metric saved by the window or by `kernelscope learn`. Raises `InputError`."""
    path = Path(path)
    advice = "Save one from the Learn workspace or with 'kernelscope learn'."
    foreign = InputError("not-a-metric", f"{path.name} is not a Kernelscope metric. {advice}")
    if not first_bytes(path).startswith(b"PK"):
        raise foreign
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if (size := sum(member.file_size for member in stored.zip.infolist())) > 8 * MAX_CELLS:
                text = f"{path.name} unpacks to {size:,} bytes; the limit is {8 * MAX_CELLS:,}."
                raise InputError("too-large", f"{text} {advice}")
            metadata = json.loads(str(stored["metadata"])) if "metadata" in stored else {}
            if metadata.get("format") != _FORMAT:
                raise foreign
            if metadata["version"] != _VERSION:
                text = f"{path.name} has format version {metadata['version']}, not {_VERSION}."
                raise InputError("newer-format", text + " Update Kernelscope.")
            return _assemble(metadata, stored)
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        text = f"{path.name} is damaged or truncated ({error}). Copy or save it again."
        raise InputError("damaged", text) from error


def _assemble(metadata: dict, stored: np.lib.npyio.NpzFile) -> TableMetric:
    encoding = Encoding(list(metadata["columns"]), dict(metadata["categories"]))
    scaling = Scaling(*(stored[name].astype(float) for name in Scaling._fields))
    factor: Factor
    if "components" in stored:
        factor = DenseFactor(stored["components"].astype(float))
    else:
        factor = SubspaceFactor(
            *(stored[name].astype(float) for name in ("weights", "basis", "factor"))
        )
    with np.errstate(all="ignore"):
        probe = factor.apply(scaling.apply(np.full((1, len(encoding.feature_names)), np.nan)) + 1)
    if not np.isfinite(probe).all():
        raise ValueError("it holds NaN or infinity")
    return TableMetric(
        encoding, scaling, factor, str(metadata["description"]), str(metadata["label"])
    )
