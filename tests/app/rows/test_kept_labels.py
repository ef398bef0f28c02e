"""A label stays with its row, whatever happens to the table around it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelscope as ks
from kernelscope.core.notices import InputError
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.table import Table
from kernelscope.workflows.steps import Evaluator, given
from kernelscope_app.state.labels import Labels, LabelsSection
from kernelscope_app.state.operations import labels
from kernelscope_app.state.row_keys import keys_of

FORMATS = Path(__file__).parents[2] / "formats"


@pytest.fixture
def read(tmp_path):
    def read_frame(frame):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return ks.read_table(tmp_path / "t.csv")

    return read_frame


def frame(rows=30):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)).round(3)).add_prefix("f")


def give(table, by_class, before=None):
    """As a project would keep them."""
    kept = before or Labels()
    for name, rows in by_class.items():
        kept = labels.give_class(table, kept, name, keys_of(table).of(np.array(rows)))
    return Labels(**json.loads(json.dumps(kept.changed_values())))


def labelled_rows(table, kept):
    result = Evaluator()(labels.labelled(given(table), LabelsSection(labels=kept)))
    return {row: name for row, name in enumerate(result.label_column.texts()) if name}


@pytest.mark.parametrize("ids", ["none", "names", "numbers", "renumbered", "repeated"])
def test_sorting_and_deleting_rows_moves_no_label(read, ids):
    before = frame()
    if ids != "none":
        names = {
            "names": [f"s{i}" for i in range(30)],
            "repeated": [f"s{i // 2}" for i in range(30)],
        }
        before.insert(0, "id", names.get(ids, range(1, 31)))
    kept = give(read(before), {"a": [0, 5, 9], "b": [7, 29]})
    after = before.drop(9).sort_values("f1").iloc[:, ::-1]
    if ids == "renumbered":
        after["id"] = range(1, 30)
    found = labelled_rows(read(after), kept)
    assert {after.index[row]: name for row, name in found.items()} == {
        0: "a",
        5: "a",
        7: "b",
        29: "b",
    }


@pytest.mark.parametrize("ids", [[f"s{i}" for i in range(30)], range(30)])
def test_an_id_keeps_the_label_of_an_edited_row(read, ids):
    before = frame().assign(id=ids)
    kept = give(read(before), {"a": [3], "b": [4]})
    before.loc[3, "f0"] = 9
    assert labelled_rows(read(before), kept) == {3: "a", 4: "b"}


def test_equal_rows_are_labelled_one_by_one_and_roles_do_not_matter(read):
    table = read(pd.concat([frame(10)] * 2))
    kept = give(table, {"a": [2], "b": [12]})
    assert labelled_rows(table.with_roles({"f0": "ignored"}), kept) == {2: "a", 12: "b"}


def test_the_label_column_is_overruled_renamed_removed_and_set_aside(read):
    table = read(frame(6).assign(label=["x", "x", "y", "y", "z", "z"]))
    kept = give(table, {"y": [0], None: [1], "new": [2]})
    kept = labels.rename_class(table, kept, 1, "a")
    assert [each.name for each in labels.classes_of(table, kept)] == ["x", "a", "z", "new"]
    assert labelled_rows(table, kept) == {0: "a", 2: "new", 3: "a", 4: "z", 5: "z"}
    assert labelled_rows(table, kept.with_values({"column_aside": True})) == {0: "a", 2: "new"}
    kept = labels.add_class(labels.remove_class(table, kept, 1), "later")
    assert labelled_rows(table, kept) == {2: "new", 4: "z", 5: "z"}
    for name in ("Z ", "n/a"):
        with pytest.raises(InputError, match=name.strip()):
            labels.rename_class(table, kept, 0, name)


def objects_in(images, outlined=True):
    """`images` has, for each file, its objects as x0, y0, x1, y1."""
    parts = []
    for path, boxes in images.items():
        pixels = np.zeros((40, 60), int)
        for number, (x0, y0, x1, y1) in enumerate(boxes, 1):
            pixels[y0:y1, x0:x1] = number
        plane = Plane(path, 1, path.name)
        if outlined:
            parts.append(Origins.of_labels(plane, pixels, np.arange(1, len(boxes) + 1)))
        else:
            parts.append(Origins((plane,), np.zeros(len(boxes), int), np.array(boxes, np.int32)))
    origins = Origins.joined(parts)
    columns = (Column("size", np.ones(len(origins.plane_of_row))),)
    return Table(columns, ("feature",), path, "made", origins=origins)


@pytest.fixture
def wells(tmp_path):
    paths = [tmp_path / "plate" / well / "image.tif" for well in ("A1", "A2")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(path.parent.name)
    return paths


LEFT, MIDDLE, RIGHT = (2, 2, 13, 13), (20, 2, 31, 13), (40, 20, 51, 31)


@pytest.mark.parametrize(
    ("corrected", "expected"),
    [
        ([RIGHT, LEFT, MIDDLE], {0: "b", 1: "a"}),  # renumbered
        ([(4, 4, 16, 15), MIDDLE, RIGHT], {0: "a", 2: "b"}),  # redrawn
        ([(2, 2, 5, 13), (5, 2, 13, 13), RIGHT], {1: "a", 2: "b"}),  # split
        ([(2, 2, 31, 13), RIGHT], {0: "a", 1: "b"}),  # joined
        ([LEFT, MIDDLE], {0: "a"}),  # deleted
    ],
)
def test_a_label_follows_its_corrected_object(wells, corrected, expected):
    kept = give(objects_in({wells[0]: [LEFT, MIDDLE, RIGHT]}), {"a": [0], "b": [2]})
    assert labelled_rows(objects_in({wells[0]: corrected}), kept) == expected


def test_a_label_follows_its_moved_image_and_not_a_namesake(wells, tmp_path):
    kept = give(objects_in({well: [LEFT] for well in wells}), {"a": [1]})
    assert labelled_rows(objects_in({wells[0]: [LEFT]}), kept) == {}
    moved = (tmp_path / "plate").rename(tmp_path / "moved")
    images = {moved / well / "image.tif": [LEFT] for well in ("A2", "A1")}
    assert labelled_rows(objects_in(images), kept) == {0: "a"}


def test_a_box_within_a_box_has_its_own_label(wells):
    outer = (0, 0, 30, 30)
    kept = give(objects_in({wells[0]: [outer, LEFT]}, outlined=False), {"a": [1]})
    assert labelled_rows(objects_in({wells[0]: [(3, 2, 14, 13), outer]}, False), kept) == {0: "a"}
    assert labelled_rows(objects_in({wells[0]: [outer]}, outlined=False), kept) == {}


def test_labels_in_their_first_stored_form_still_find_their_rows(read, wells):
    kept = json.loads((FORMATS / "labels-v1.json").read_text())
    plain = pd.DataFrame({"size": [2.5, 7, 4], "note": ["x", "y", "é"]})
    tables = {
        "plain": read(plain).with_roles({"note": "ignored"}),
        "ids": read(plain.assign(id=["p", "q", "r"], size=0.5)).with_roles({"note": "ignored"}),
        "objects": objects_in({wells[0]: [LEFT, MIDDLE, RIGHT]}),
    }
    for name, table in tables.items():
        assert labelled_rows(table, Labels(**kept[name])) == {0: "b", 2: "a"}
