import gzip
import zipfile

import numpy as np
import openpyxl
import pytest
from scenes import codes

import kernelscope as ks
from kernelscope.io.tables import delimited
from kernelscope.io.tables import sources as table_sources

VALUES = (np.random.default_rng(0).normal([0, 0, 1500], 40, (12, 3))).round(2)
NAMES = ["größe", "b", "c", "kind"]
LABELS = ["x", "y", "z"] * 4
ROWS = [[*map(str, row), label] for row, label in zip(VALUES, LABELS, strict=True)]


def text(separator=",", rows=ROWS, names=NAMES):
    return "".join(separator.join(row) + "\n" for row in ([names] if names else []) + rows)


CLEAN = text()


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ks.read_table(path, **options)

    return run


def grouped(row):
    return [f"{float(cell):,.2f}" for cell in row[:3]]


SAME = {
    "semicolons and decimal commas": text(";").replace(".", ","),
    "points for thousands": text(";", [[*grouped(r), r[3]] for r in ROWS]).translate(
        str.maketrans(".,", ",.")
    ),
    "quoted thousands": text(",", [[*(f'"{c}"' for c in grouped(r)), r[3]] for r in ROWS]),
    "tabs": text("\t"),
    "aligned spaces": "".join("".join(f"{c:>12}" for c in row) + "\n" for row in [NAMES, *ROWS]),
    "spaces after commas": text(", "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": "My data, second run\n\n# by hand; 2020\n" + CLEAN,
    "padded title": "My data,,,\n,,,\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "units": text(rows=[["cm", "kg", "s", ""], *ROWS]),
    "units in a few columns": text(rows=[["", "kg", "s", ""], *ROWS]),
    "empty rows": CLEAN.replace("y\n", "y\n\n,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data alone": text(rows=[[*row, ""] for row in ROWS]),
    "a total and a note": CLEAN + "Total,1,2,\nSource: me\n",
    "padded by an old program": CLEAN + "\0" * 200,
    "ended by an old program": CLEAN + "\x1a",
    "utf-32": CLEAN.encode("utf-32"),
    "two files joined": text(rows=ROWS[:6]) + text(rows=ROWS[6:]),
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table_however_it_was_saved(read, name):
    table = read(SAME[name])
    assert (table.feature_names, table.labels.tolist()) == (NAMES[:3], LABELS)
    np.testing.assert_allclose(table.features, VALUES)


def test_no_header_loses_no_row(read):
    np.testing.assert_allclose(read(text(names=None)).features, VALUES)
    assert len(read("?,1.5,2.5,x\n" + text(names=None))) == 13


def test_tables_of_text_alone_or_of_one_column(read):
    assert [len(read(head + "r,u,x\ng,v,y\n" * 4)) for head in ("", "c,d,e\n")] == [8, 8]
    assert read("x\n1,5\n2,25\n0,2\n").features.tolist() == [[1.5], [2.25], [0.2]]


def test_a_header_of_numbers(read):
    assert read(text(names=["400", "410", "420", "kind"])).feature_names == ["400", "410", "420"]
    assert len(read(text(names=["7", "1", "3", "kind"]), header="yes")) == 12


def test_excel_and_numpy(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Title"],
        [],
        NAMES,
        *([*v, k] for v, k in zip(VALUES.tolist(), LABELS, strict=True)),
    ]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    np.save(tmp_path / "t.npy", np.column_stack([VALUES, np.arange(12) % 3]))
    for name, labels in (("t.xlsx", LABELS), ("t.npy", [0, 1, 2] * 4)):
        table = ks.read_table(tmp_path / name)
        np.testing.assert_allclose(table.features, VALUES)
        assert table.labels.tolist() == labels


def test_missing_values_are_counted_and_filled_with_the_training_median(read):
    rows = [list(row) for row in ROWS]
    for row, marker in zip(rows, ["?", "NA", "n/a", "", " - "], strict=False):
        row[1] = marker
    table = read(text(rows=[*rows, ["1", "9999", "1", ""]]))
    np.testing.assert_allclose(table.features[:5, 1], np.median(VALUES[5:, 1]))
    assert table.notices[0].text.startswith("5 gaps in 'b'") and table.labels[-1] is None


def test_text_among_numbers_and_unclear_commas_are_reported(read):
    table = read(CLEAN.replace(ROWS[4][0], "<0.1"))
    assert "'<0.1' in data row 5" in table.notices[-1].text
    unclear = "a\tb\n1,234\t2,500\n3,100\t4,750\n"
    assert codes(read(unclear).notices) == ["unclear-decimals"]
    assert read(unclear, decimal="point").features[0, 0] == 1234


def test_roles_are_guessed_and_can_be_changed(read):
    names = ["n", "code", "subject", "x", "colour", "comment", "label"]
    rows = [
        [
            str(i + 1),
            f"{i * 7 % 20:03}",
            f"s{i // 4}",
            str(i * 7 % 5 / 2),
            "rgb"[i % 3],
            f"seen {i % 15}",
            "ab"[i > 9],
        ]
        for i in range(20)
    ]
    table = read(text(rows=rows, names=names))
    assert list(table.roles.values()) == [
        "id",
        "id",
        "group",
        "feature",
        "feature",
        "ignored",
        "label",
    ]
    assert table.feature_names == ["x", "colour=b", "colour=g", "colour=r"]
    assert codes(table.notices) == [
        "id-columns",
        "ignored-columns",
        "categories",
        "conflicting-rows",
    ]
    assert table.columns[1].texts()[:2] == ["000", "007"]
    changed = read(text(rows=rows, names=names), label="Colour", roles={"n": "feature"})
    assert (changed.feature_names, changed.labels[0]) == (["n", "x"], "r")


def test_labels_that_differ_in_case_or_spaces_are_one_class(read):
    table = read(CLEAN.replace("x\n", " X \n", 1))
    assert table.labels.tolist() == LABELS and codes(table.notices) == ["labels-merged"]


def test_a_class_called_average_is_not_a_closing_total(read):
    rows = [[["good", "average"][i % 2], *row[:3]] for i, row in enumerate(ROWS)]
    assert len(read(text(rows=rows))) == 12


def test_repeated_names_stay_apart(read):
    assert read(text(names=["a", "a", "", "kind"])).feature_names[:2] == ["a", "a (2)"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        ("\n\n", "no rows"),
        ("a,b,c\n", "no rows"),
        (b"\0\1\2\3\0\0\7" * 9, "not a table"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated"),
        (CLEAN + "1,2,3,x,5,6\n", "more cells than columns in data row 13"),
        (CLEAN + '1,2,3,"x\n1,2,3,y\n', "never closed"),
    ],
)
def test_bad_files_name_their_cause(read, content, words):
    with pytest.raises(ks.InputError, match=words):
        read(content)


def test_limits_are_checked_before_parsing(read, tmp_path, monkeypatch):
    monkeypatch.setattr(table_sources, "MAX_CELLS", 10_000)
    monkeypatch.setattr(table_sources, "_UNPACKED_BYTES", 1_000_000)
    monkeypatch.setattr(delimited, "encoding_of", None)
    with zipfile.ZipFile(tmp_path / "z", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 2_000_000)
    long = text(rows=ROWS * 1000).encode()
    for content in (long, gzip.compress(long), (tmp_path / "z").read_bytes()):
        with pytest.raises(ks.InputError, match=r"the limit is (10|1,000),000"):
            read(content)


def test_names_that_end_in_numbers_do_not_make_spaces_the_separator(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\na1,stage 2\na2,stage 3\n")
    assert ks.read_table(tmp_path / "labels.csv").labels.tolist() == ["stage 2", "stage 3"]
