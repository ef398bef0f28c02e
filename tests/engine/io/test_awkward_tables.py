"""Tables as other tools write them, each with its right values."""

import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import codes

import kernelscope as ks
from kernelscope.data.tables.cells import is_missing
from kernelscope.data.tables.column import Column, text_column
from kernelscope.io.exports.tables import write_rows, write_table

ROWS = [[1.234 + row, 50.5 - row * 3 % 7, "ab"[row % 2]] for row in range(12)]
VALUES = [row[:2] for row in ROWS]
NAMES = ["x", "level", "label"]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return ks.read_table(tmp_path / "t.csv", **options)

    return run


@pytest.fixture
def read_book(tmp_path):
    def run(book, replacing=(), **options):
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "t.xlsx", "w") as changed,
        ):
            for name in plain.namelist():
                content = plain.read(name)
                for old, new in replacing:
                    content = content.replace(old, new)
                changed.writestr(name, content)
        return ks.read_table(tmp_path / "t.xlsx", **options)

    return run


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "5,27", "1,5"], [1.234, 5.27, 1.5]),
        (["1.137", "1.251,25", "980,5"], [1137, 1251.25, 980.5]),
        ([1.137, "1.251,25", "5,27"], [1.137, 1251.25, 5.27]),
        (["1,137", "1,251.25", 2.5], [1137, 1251.25, 2.5]),
    ],
)
def test_a_sheets_text_reads_as_in_a_csv_and_its_numbers_stay(read_book, cells, expected):
    table = read_book(book_of([["x", "label"], *([cell, "a"] for cell in cells)]))
    assert table.features[:, 0].tolist() == expected


def test_a_merged_cell_holds_for_its_range(read_book):
    rows = [["My title"], ["kind", "Nuclei"], [None, "area", "mean"]]
    rows += [[label, row, row * 1.5] for row, label in enumerate(["a", None, None, "b", None])]
    book = book_of(rows)
    for cells in ("A1:C1", "A2:A3", "B2:C2", "A4:A6", "A7:A8", "C7:C8"):
        book.active.merge_cells(cells)
    table = read_book(book, roles={"Nuclei area": "feature"})
    assert table.labels.tolist() == list("aaabb")
    assert table.feature_names == ["Nuclei area", "Nuclei mean"]
    assert table.features[:, 1].tolist() == [0, 1.5, 3, 4.5, 4.5]


def test_a_hidden_sheet_is_read_only_by_name(read_book):
    book = book_of([NAMES, *ROWS, *ROWS])
    book.active.sheet_state = "hidden"
    book.active = shown = book.create_sheet("Shown")
    for row in [NAMES, *ROWS]:
        shown.append(row)
    assert (len(read_book(book)), len(read_book(book, sheet="Sheet"))) == (12, 24)


def test_styles_and_strictness_never_matter(read_book):
    book = book_of([NAMES, *ROWS])
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    changes = [
        (b"<fill><patternFill /></fill>", b"<fill />"),
        (b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"),
    ]
    assert read_book(book, replacing=changes).features.tolist() == VALUES


def test_sheets_that_cannot_be_read_name_the_cause(read_book):
    with pytest.raises(ks.InputError, match="no rows of data"):
        read_book(book_of([NAMES]))
    book = book_of([NAMES, *ROWS])
    book.active["XFD1048576"] = 1
    with pytest.raises(ks.InputError, match="reaches to XFD1048576"):
        read_book(book)


def test_formulas_without_values_are_named(read_book):
    table = read_book(book_of([[*NAMES, "ratio"], *([*row, "=A2/B2"] for row in ROWS)]))
    assert "formulas in 'ratio' have no saved values" in table.notices[0].text


@pytest.mark.parametrize("separator", ",\t;")
def test_stray_quotes_swallow_no_rows(read, separator):
    rows = [[*row, "fine"] for row in ROWS]
    rows[0][3], rows[8][3] = '"big one', 'about 5"'
    table = read(lines([[*NAMES, "note"], *rows], separator), roles={"note": "ignored"})
    assert table.features.tolist() == VALUES
    assert table.columns[3].texts()[0] == '"big one'
    assert "stray-quotes" in codes(table.notices)


def test_a_quoted_cell_may_span_lines(read):
    rows = [[*row, "fine"] for row in ROWS]
    rows[3][3] = '"one, two\nthree"'
    table = read(lines([[*NAMES, "note"], *rows]))
    assert (len(table), table.columns[3].texts()[3]) == (12, "one, two\nthree")
    rows[3][3] = '"one, two\n1,2,a,three"'
    assert "rows-in-quotes" in codes(read(lines([[*NAMES, "note"], *rows])).notices)


@pytest.mark.parametrize("names", [[NAMES], []], ids=["header", "no header"])
@pytest.mark.parametrize("text", ["<0.5", "ND"])
def test_text_in_the_first_row_drops_no_row(read, names, text):
    table = read(lines([*names, [0.5, text, "a"], *ROWS]))
    assert len(table) == 13 and table.columns[1].missing_count == 1


def test_a_first_row_that_starts_like_a_comment_is_data(read):
    rows = [[f"{'#%s'[min(number, 2)]}{number}", *row] for number, row in enumerate(ROWS)]
    assert read(lines([["id", *NAMES], ["# a remark"], *rows])).features.tolist() == VALUES


def test_a_first_row_that_starts_with_a_gap_does_not_shift(read):
    table = read(lines([NAMES, ["", 5.5, "a"], *ROWS]).replace("\n", "\r"))
    assert table.features[0, 1] == 5.5


def test_one_long_cell_and_one_late_accent(read):
    rows = [[*row, "w" * (300_000 if row is ROWS[2] else 1)] for row in ROWS]
    rows[-1][3] = "é"
    table = read(lines([[*NAMES, "note"], *rows]), encoding="cp1252")
    assert (len(table), table.columns[3].texts()[-1]) == (12, "é")


def test_decimal_commas_that_come_late(read):
    table = read("x;y\n" + "1;2\n" * 500 + "1,234;5,27\n")
    assert table.features[-1].tolist() == [1.234, 5.27]


@pytest.mark.parametrize("groups", ["Image,Nuclei,Nuclei,Cells", "Image,Nuclei,,Cells"])
def test_two_header_rows_are_joined(read, groups):
    rows = [[1 + row // 6, 1 + row % 6, *values] for row, values in enumerate(VALUES)]
    table = read(f"{groups}\nImageNumber,ObjectNumber,Area,Area\n" + lines(rows))
    assert table.roles == {
        "Image ImageNumber": "id",
        "Nuclei ObjectNumber": "id",
        "Nuclei Area": "feature",
        "Cells Area": "feature",
    }


@pytest.mark.parametrize("name", ["label", "Class", "type"])
@pytest.mark.parametrize("form", ["{}", "cell {}"])
def test_a_label_that_never_repeats_is_an_id(read, name, form):
    rows = [[form.format(number * 7 % 13), *row] for number, row in enumerate(ROWS)]
    table = read(lines([[name, "x", "level", "treated"], *rows]))
    assert list(table.roles.values()) == ["id", "feature", "feature", "label"]


def test_na_is_named_and_can_be_kept(read):
    text = lines([NAMES, *([*row, ["Na", "None", "K"][i % 3]] for i, row in enumerate(VALUES))])
    assert read(text).class_names == ["K", "Na", "None"]
    text = text.replace("Na", "NA")
    assert "'NA' in 'label'" in read(text).notices[0].text
    assert read(text, keep_na=True).class_names == ["K", "NA", "None"]


def test_constant_columns_equal_rows_and_empty_rows_are_counted(read):
    rows = [[0, *row] for row in [*ROWS, [*VALUES[0], "b"], ROWS[1]]]
    table = read(lines([["zero", *NAMES], *rows[:5], [""] * 4, *rows[5:]]))
    empty, constant, equal = (notice.text for notice in table.notices)
    assert empty.startswith("1 row without") and "'zero'" in constant
    assert equal.startswith("2 rows equal") and "rows 1 and 13" in equal


@pytest.mark.parametrize("kind", ["range", "standard"])
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_scaling_does_not_depend_on_the_unit(read, kind, size):
    table = read(lines([["x", "y"], *([x, x * size] for x, _ in VALUES)]))
    plain, extreme = table.scaling(kind).apply(table.features).T
    np.testing.assert_allclose(extreme, plain)


def test_ids_stay_as_they_were_typed(read):
    ids = ["1.1", "1.10", "1E5", "2.0"]
    assert read(lines([["id", "x"], *zip(ids, range(4), strict=True)])).ids == ids


def test_our_table_of_objects_has_ids_and_groups(read):
    names = ["image", "page", "object", "area_px", "x", "x0", "y0", "x1", "y1", "neighbours"]
    rows = [
        [f"{i // 6}.tif", 0, i % 6 + 1, 40 + i % 5, i * 1.5, i, i, i + 5, i + 5, i % 2]
        for i in range(12)
    ]
    table = read(lines([names, *rows]))
    assert (table.feature_names, table.labels) == (["area_px", "neighbours"], None)
    assert (table.roles["image"], table.roles["object"], table.roles["x"]) == ("group", "id", "id")
    assert table.ids[:2] == ["1", "2"]


TEXTS = st.text("=+-@'\"#,;\t\n <>aZé細.1", min_size=1, max_size=6).filter(
    lambda text: text == text.strip() and not is_missing(text)
)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9999, 9999)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(TEXTS, NUMBERS, NUMBERS), min_size=1, max_size=8),
    name=st.sampled_from(["rows.csv", "table.csv", "table.parquet"]),
)
def test_exported_tables_read_back_the_same(tmp_path_factory, rows, name):
    path = tmp_path_factory.mktemp("round") / name
    labels = text_column("label", [f"{row[0]}k" for row in rows])
    values = np.array([row[1:] for row in rows], float)
    if name == "rows.csv":
        write_rows(path, [labels], ["=a", "größe"], values)
    else:
        columns = (labels, Column("=a", values[:, 0]), Column("größe", values[:, 1]))
        write_table(path, ks.Table(columns, ("label", "feature", "feature"), path, "made"))
    label, *numbers = ks.read_table(path).columns
    assert [column.name for column in numbers] == ["=a", "größe"]
    assert label.texts() == labels.texts()
    read_back = np.column_stack([column.numbers for column in numbers])
    np.testing.assert_allclose(read_back, values, rtol=1e-15, atol=0)
