"""Other programs' Parquet files, and what a table does with ids and looks."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.preprocessing import StandardScaler

import kernelscope as ks
from kernelscope.data.tables.column import text_column
from kernelscope.io.exports.tables import write_table
from kernelscope.io.tables import sources


def read(frame, tmp_path):
    frame.to_parquet(tmp_path / "table.parquet")
    return ks.read_table(tmp_path / "table.parquet")


def test_a_data_frame_reads_as_its_csv_does(tmp_path):
    frame = pd.DataFrame(
        {
            "size": [0.5, np.nan, 2.5, 4.0] * 2,
            "count": pd.array([1, None, 30, 4] * 2, "Int64"),
            "alive": [True, False, None, True] * 2,
            "when": pd.date_range("2024-01-01 10:30", periods=8),
            "day": [datetime.date(2024, 1, day) for day in range(1, 9)],
            "price": [decimal.Decimal("1.25"), None] * 4,
            "species": pd.Categorical(["b", "a", None, "b"] * 2),
        },
        index=pd.Index([f"00{row}" for row in range(8)], name="id"),
    )
    frame.to_csv(tmp_path / "table.csv")
    table, reference = read(frame, tmp_path), ks.read_table(tmp_path / "table.csv")
    assert table.roles == reference.roles and table.ids == frame.index.tolist()
    assert table.feature_names == reference.feature_names
    np.testing.assert_array_equal(table.features, reference.features)
    assert table.labels.tolist() == ["b", "a", None, "b"] * 2


def test_an_index_is_no_feature_and_lists_are_named(tmp_path):
    frame = pd.DataFrame({"a": [0.5, 1.5, 0.1], "v": [[1], [2, 3], []]}, index=[70, 3, 12])
    table = read(frame, tmp_path)
    assert table.roles == {"index": "id", "a": "feature"}
    assert "'v'" in next(each.text for each in table.notices if each.code == "nested-columns")
    with pytest.raises(ks.InputError, match="no plain column"):
        read(frame[["v"]].reset_index(drop=True), tmp_path)


def test_bad_parquet_files_get_a_message(tmp_path, monkeypatch):
    path = tmp_path / "table.parquet"
    frame = pd.DataFrame({"a": np.arange(50.0), "b": 1.5})
    with pytest.raises(ks.InputError, match="no rows"):
        read(frame[:0], tmp_path)
    pq.write_table(pa.table({"a": [1.5]}, metadata={"kernelscope": '{"version": 2}'}), path)
    with pytest.raises(ks.InputError, match="newer Kernelscope"):
        ks.read_table(path)
    frame.to_parquet(path)
    whole = path.read_bytes()
    for damaged in (whole[:-20], whole[:4] + bytes(200) + whole[204:]):
        path.write_bytes(damaged)
        with pytest.raises(ks.InputError, match="damaged"):
            ks.read_table(path)
    monkeypatch.setattr(sources, "MAX_CELLS", 99)  # refused before the damage is met
    with pytest.raises(ks.InputError, match="100 cells"):
        ks.read_table(path)


@pytest.fixture
def described(tmp_path):
    rng = np.random.default_rng(0)
    looks = rng.normal(3, np.linspace(0.01, 0.2, 40), (60, 40))
    frame = pd.DataFrame(looks).rename(columns=lambda index: f"look_deep_{index + 1}")
    frame.insert(0, "area_px", rng.normal(300, 50, 60))
    frame.insert(0, "solidity", rng.random(60))
    frame.insert(0, "id", [f"a/{row}.png" for row in range(60)])
    frame.loc[5, "area_px"] = np.nan
    return read(frame, tmp_path)


def test_the_look_is_one_block_as_heavy_as_the_measurements(described):
    rows = np.arange(10, 60)
    raw = described.raw_features[rows].astype(float)
    scaled = described.scaling("standard", rows).apply(raw)
    np.testing.assert_allclose(scaled[:, :2], StandardScaler().fit_transform(raw[:, :2]))
    centred = raw[:, 2:] - raw[:, 2:].mean(0)
    np.testing.assert_allclose(scaled[:, 2:], centred * np.sqrt(2 / centred.var(0).sum()))
    assert described.summary() == "60 rows, 2 feature columns and their look (deep), no label"


def test_labels_have_no_say_in_raw_features(described):
    labelled = described.with_column(text_column("kind", ["a"] * 3 + [""] * 57), "label")
    assert labelled.features[5, 1] != described.features[5, 1]
    np.testing.assert_array_equal(labelled.raw_features, described.raw_features)
    assert np.isfinite(labelled.raw_features).all()


def test_rows_are_found_by_id_or_else_by_number(described):
    assert described.rows_of(["a/7.png", " a\\3.png"]).tolist() == [7, 3]
    with pytest.raises(ks.InputError, match=r"'59\.png'.*such as 'a/59\.png'"):
        described.rows_of(["a/1.png", "59.png"])
    repeated = described.with_column(text_column("id", ["same"] * 60), "id")
    assert repeated.rows_of(["60"]).tolist() == [59]
    with pytest.raises(ks.InputError, match="from 1 to 60"):
        repeated.rows_of(["0"])


def test_parquet_keeps_a_plain_table_with_its_roles(tmp_path):
    (tmp_path / "a.csv").write_text("code;size;well;n\n007;1,5;=A;1\n008;?;B;2\n009;3 %;B;1\n")
    table = ks.read_table(tmp_path / "a.csv", roles={"code": "id", "well": "group", "n": "ignored"})
    write_table(tmp_path / "a.parquet", table)
    back = ks.read_table(tmp_path / "a.parquet")
    assert back.roles == table.roles and back.ids == ["007", "008", "009"]
    np.testing.assert_array_equal(back.features, table.features)
    write_table(tmp_path / "b.csv", table)
    assert pd.read_csv(tmp_path / "b.csv")["well"].tolist() == ["'=A", "B", "B"]
