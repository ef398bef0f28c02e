"""Tables whose format states what each column is: h5ad, FCS, ARFF and Parquet."""

import gzip
import sys

import anndata
import flowio
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import kernelscope as ks

COUNTS = np.random.default_rng(0).poisson(1.0, (12, 5)).astype(np.float32)
CELL_TYPES = ["B", "T", "NK"] * 4


def write_h5ad(path, matrix):
    # Older anndata cannot write pandas' own type of strings.
    cells = pd.Index([f"cell{number}" for number in range(12)], dtype=object)
    texts = {"phase": ["G1", "S"] * 6, "cell_type": CELL_TYPES}
    annotations = pd.DataFrame(texts, index=cells, dtype=object).assign(depth=np.arange(12.0))
    genes = pd.DataFrame(index=pd.Index(list("abcde"), dtype=object))
    anndata.AnnData(matrix, obs=annotations, var=genes).write_h5ad(
        path, convert_strings_to_categoricals=False
    )
    return path


def write_fcs(path):
    with path.open("wb") as file:
        flowio.create_fcs(
            file,
            event_data=COUNTS[:, :3].ravel().tolist(),
            channel_names=["FSC-A", "FL1-A", "Time"],
            opt_channel_names=["", "CD4", ""],
        )
    return path


@pytest.mark.parametrize("stored_as", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad_has_its_annotations_as_labels(tmp_path, stored_as):
    path = write_h5ad(tmp_path / "cells.h5ad", stored_as(COUNTS))
    table = ks.read_table(path)
    np.testing.assert_array_equal(table.features, COUNTS)
    assert table.feature_names == list("abcde")
    assert table.labels.tolist() == CELL_TYPES
    assert table.ids[:2] == ["cell0", "cell1"]
    assert ks.read_table(path, label="phase").class_names == ["G1", "S"]


def test_fcs_names_markers_and_leaves_time_out(tmp_path):
    table = ks.read_table(write_fcs(tmp_path / "tube.fcs"))
    assert table.roles == {"FSC-A": "feature", "FL1-A (CD4)": "feature", "Time": "ignored"}
    np.testing.assert_array_equal(table.features, COUNTS[:, :2])


ARFF_HEADER = """% A comment
@RELATION pets
@ATTRIBUTE 'body length'\tREAL
@ATTRIBUTE legs INTEGER
@ATTRIBUTE kind {cat,'big dog'}
@DATA
"""


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "rows",
    ["1.5,4,cat\n0,3,'big dog'\n", "{0 1.5, 1 4}\n{1 3, 2 'big dog'}\n"],
    ids=["dense", "sparse"],
)
def test_arff_takes_the_last_attribute_for_the_class(tmp_path, rows, packed):
    path = tmp_path / "pets.arff"
    path.write_bytes(packed((ARFF_HEADER + rows).encode()))
    table = ks.read_table(path)
    assert table.feature_names == ["body length", "legs"]
    assert table.features.tolist() == [[1.5, 4], [0, 3]]
    assert table.labels.tolist() == ["cat", "big dog"]


def test_a_wrong_row_of_arff_is_named(tmp_path):
    path = tmp_path / "pets.arff"
    path.write_text(ARFF_HEADER + "1.5,4,cat\n2,4,mouse\n")
    with pytest.raises(ks.InputError, match="data row 2"):
        ks.read_table(path)


def test_parquet_bytes_are_read_if_they_are_text(tmp_path):
    path = tmp_path / "hive.parquet"
    columns = {"size": [1.5, 2.5], "class": [b"cat", b"dog"], "photo": [b"\xff\xd8", b"\xff\xd9"]}
    pq.write_table(pa.table(columns), path)
    table = ks.read_table(path)
    assert table.labels.tolist() == ["cat", "dog"]
    assert any("'photo'" in notice.text for notice in table.notices)


@pytest.mark.parametrize("write", [write_fcs, lambda path: write_h5ad(path, COUNTS)])
def test_a_truncated_file_is_called_so(tmp_path, write):
    path = write(tmp_path / "cut.h5ad")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ks.InputError, match=r"cut\.h5ad is damaged or truncated"):
        ks.read_table(path)


def test_a_missing_reader_gives_the_install_command(tmp_path, monkeypatch):
    path = write_fcs(tmp_path / "tube.fcs")
    monkeypatch.setitem(sys.modules, "flowio", None)
    monkeypatch.delitem(sys.modules, "kernelscope.io.tables.fcs", raising=False)
    with pytest.raises(ks.InputError, match="pip install flowio"):
        ks.read_table(path)
