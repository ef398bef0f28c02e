"""`describe`, `classify` and `similar`, and `embed` and `learn` on folders."""

import csv
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from scenes import nuclei_grid, save

from kernelscope.data.tables.settings import Describing
from kernelscope.io.models.classifier import load_classifier
from kernelscope.render.colouring import class_colours
from kernelscope.workflows import objects
from kernelscope.workflows.images import image_of
from kernelscope.workflows.rows import classify, parts
from kernelscope.workflows.rows.classify_exports import EXPORTS
from kernelscope.workflows.rows.label_sheet import labelled_by
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.cli.main import main

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
FORMATS = Path(__file__).parents[2] / "formats"


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def codes(record):
    return [notice["code"] for notice in record["notices"]]


def pictures(folder, place=lambda colour, number: colour, seed=0):
    """Six noisy squares of each colour, named as red3.png."""
    rng = np.random.default_rng(seed)
    for colour, rgb in COLOURS.items():
        for number in range(6):
            path = folder / place(colour, number) / f"{colour}{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            save(path, rng.normal(rgb, 12, (24, 24, 3)).clip(0, 255).astype(np.uint8))
    return folder


def blobs(seed=0):
    """Sixty rows of two measurements, and their classes."""
    classes = np.arange(60) % 3
    X = (
        np.random.default_rng(seed).normal(size=(60, 2))
        + np.array([[0, 0], [9, 0], [0, 9]])[classes]
    )
    return X.round(3).tolist(), ["abc"[code] for code in classes]


@pytest.fixture
def table(tmp_path):
    """Its first twelve rows are labelled."""
    X, y = blobs()
    rows = [[f"{i:03}", *X[i], y[i] if i < 12 else "", f"p{i // 6}"] for i in range(60)]
    return write(tmp_path / "t.csv", "id,length,width,class,patient", rows)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """What `objects` wrote of two images with dim and bright discs, an empty one and a bad one."""
    root = tmp_path_factory.mktemp("plate")
    for folder in ("images", "masks"):
        (root / folder).mkdir()
    for name, count in {"a": 12, "b": 7, "empty": 0}.items():
        pixels, labels = nuclei_grid(count)
        save(root / "images" / f"{name}.png", pixels + np.uint8(80) * (labels % 2))
        save(root / "masks" / f"{name}.png", labels)
    (root / "images" / "bad.png").write_text("no")
    main(["objects", str(root / "images"), "-o", str(root / "out"), "--masks", str(root / "masks")])
    return root / "out"


def test_labelled_rows_keep_their_labels_and_the_rest_are_predicted(command, table, tmp_path):
    out, counts, confusion = (tmp_path / f"{name}.csv" for name in ("out", "counts", "confusion"))
    status, (record,), _ = command(
        "classify", table, "-o", out, "--counts", counts, "--confusion", confusion
    )
    rows = read(out)
    assert status == 0
    assert list(rows[0]) == ["id", "label", "predicted", "confidence"]
    assert [row["id"] for row in rows] == [f"{i:03}" for i in range(60)]
    assert [row["label"] for row in rows] == [*"abc" * 4, *[""] * 48]
    assert [row["predicted"] for row in rows] == blobs()[1]
    assert (record["accuracy"], record["counts"]) == (1, {"a": 20, "b": 20, "c": 20})
    assert record["confusion"] == (4 * np.eye(3)).tolist()
    assert record["label_next"] and min(record["label_next"]) >= "012"
    assert read(counts)[0] == {"patient": "p0", "a": "2", "b": "2", "c": "2"}
    assert read(confusion)[1]["predicted b"] == "4"


def test_with_a_file_of_labels_the_label_column_has_no_part(command, tmp_path):
    """Without an id column, and with classes that are numbers under a name that says nothing."""
    X, y = blobs()
    labels = write(tmp_path / "labels.csv", "id,label", [[i + 1, y[i]] for i in range(9)])
    written = []
    for own in (np.arange(60) % 3, np.random.default_rng(0).integers(0, 3, 60)):
        source = write(
            tmp_path / "t.csv", "length,width,k", [[*x, k] for x, k in zip(X, own, strict=True)]
        )
        _, (record,), _ = command("classify", source, "--labels", labels, "-o", tmp_path / "o.csv")
        written.append(read(tmp_path / "o.csv"))
    assert written[0] == written[1]
    assert [row["label"] for row in written[0]] == [*y[:9], *[""] * 51]
    assert "--features 'k'" in str(record["notices"])
    model = tmp_path / "m.npz"
    call = "classify", source, "-o", tmp_path / "o.csv"
    command(*call, "--labels", labels, "--features", "k", "--save-model", model)
    assert load_classifier(model).encoding.names == ["length", "width", "k"]
    assert command(*call, "--model", model)[0] == 0
    assert {row["label"] for row in read(tmp_path / "o.csv")} == {""}


def test_with_a_file_of_labels_the_folder_names_have_no_part(command, tmp_path):
    results = []
    for place in (lambda colour, _: colour, lambda _, number: list(COLOURS)[number % 3]):
        folder = pictures(tmp_path / f"set{len(results)}", place)
        taught = [[f"{place(c, n)}\\{c}{n}.png", c.upper()[:2]] for c in COLOURS for n in (0, 1)]
        labels = write(tmp_path / "labels.csv", "id,label", taught)
        out = tmp_path / "o.csv"
        assert (
            command("classify", folder, "--labels", labels, "--describe=colour", "-o", out)[0] == 0
        )
        results.append({Path(row.pop("id")).stem: row for row in read(out)})
    for name, row in results[0].items():
        other = results[1][name]
        assert row["predicted"] == other["predicted"] == name.upper()[:2]
        assert row["label"] == other["label"] == (row["predicted"] if name[-1] in "01" else "")
        assert float(row["confidence"]) == pytest.approx(float(other["confidence"]), abs=0.02)


def test_labels_that_cannot_be_used_are_named_and_the_rest_teach(command, table, tmp_path):
    given = [["000", "+"], ["003", "+"], ["001", "b"], ["001", "B"], ["002", ""], ["999", "b"]]
    labels = write(tmp_path / "l.csv", "id,label", [*given, ["005", "+"], ["005", "b"]])
    status, (record,), errors = command("classify", table, "--labels", labels, "-o", tmp_path / "o")
    assert (status, record["labelled"]) == (1, 3)
    assert {"unknown-id", "conflicting-labels", "one-label-class"} <= set(codes(record))
    assert "'999'" in errors and "'005'" in errors
    # Predictions can be given back as labels, though "+" is written as text for spreadsheets.
    _, (again,), _ = command("classify", table, "--labels", tmp_path / "o", "-o", tmp_path / "p")
    assert (again["labelled"], again["classes"]) == (3, ["+", "b"])


def test_ids_and_labels_are_taken_as_they_were_typed(command, tmp_path):
    ids = ["mean", "1.1", "1.10", *(f"s{i}" for i in range(57))]
    rows = [[name, *x] for name, x in zip(ids, blobs()[0], strict=True)]
    source = write(tmp_path / "t.csv", "id,x,y", rows)
    given = {"1.10": "unsure", "1.1": "2"} | {f"s{i}": str(i % 3) for i in range(9)} | {"mean": "0"}
    labels = write(tmp_path / "l.csv", "ID,Label", given.items())
    assert command("classify", source, "--labels", labels, "-o", tmp_path / "o.csv")[0] == 0
    assert {row["id"]: row["label"] for row in read(tmp_path / "o.csv") if row["label"]} == given


@pytest.mark.parametrize(
    ("header", "rows", "code"),
    [
        ("id,label", [["000", "a"], ["001", "a"]], "one-class"),
        ("id,label", [["x", "a"], ["y", "b"]], "unknown-id"),
        ("id,label", [["000", ""], ["001", ""]], "no-labels"),
        ("name,kind", [["000", "a"], ["001", "b"]], "not-labels"),
    ],
)
def test_labels_that_teach_nothing_are_refused(command, table, tmp_path, header, rows, code):
    labels = write(tmp_path / "l.csv", header, rows)
    status, (record,), _ = command("classify", table, "--labels", labels, "-o", tmp_path / "o.csv")
    assert (status, codes(record)[-1]) == (1, code)
    assert not (tmp_path / "o.csv").exists()


def test_a_saved_classifier_describes_a_new_folder_as_it_did_the_old(command, table, tmp_path):
    model, out = tmp_path / "m.npz", tmp_path / "o.csv"
    old = pictures(tmp_path / "old")
    command("classify", old, "--describe=colour", "-o", out, "--save-model", model)
    new = pictures(tmp_path / "new", place=lambda *_: "red", seed=1)
    _, (record,), _ = command("classify", new, "--model", model, "-o", out)
    assert all(Path(row["id"]).name.startswith(row["predicted"]) for row in read(out))
    assert (record["description"], record["agreement"]) == ("colour", pytest.approx(1 / 3))
    for source, flags, way_out in (
        (new, ["--describe=deep"], "--describe"),
        (table, [], "pictures"),
    ):
        status, (record,), errors = command("classify", source, "--model", model, "-o", out, *flags)
        assert (status, codes(record)[-1]) == (1, "other-features")
        assert way_out in errors
    assert command("inspect", model)[1][0]["classes"] == sorted(COLOURS)


def test_a_stored_classifier_finds_its_columns_by_name(command, tmp_path):
    X, y = blobs(seed=5)
    rows = [[width, "xy"[i % 2], length if i else ""] for i, (length, width) in enumerate(X)]
    source = write(tmp_path / "new.csv", "Width,extra,length", rows)
    call = "classify", source, "--model", FORMATS / "classifier-v1.npz", "-o", tmp_path / "o.csv"
    assert "gaps" in codes(command(*call)[1][0])
    assert [row["predicted"] for row in read(tmp_path / "o.csv")] == y
    write(source, "width,depth", X)
    status, _, errors = command(*call)
    assert status == 1 and "'length'" in errors


def test_objects_are_counted_and_drawn_for_every_image(command, found, tmp_path):
    """One class is named as a column of the counts."""
    taught = [[f"a.png#{n}", "image" if n % 2 else "dim"] for n in range(1, 7)]
    labels = write(tmp_path / "l.csv", "id,label", taught)
    wells = [[f"{name}.png", name.upper()] for name in ("a", "b", "empty", "bad")]
    sheet = write(tmp_path / "wells.csv", "file,well", wells)
    call = ["classify", found, "--labels", labels, "--describe=colour", "-o", tmp_path / "o.csv"]
    command(
        *call, "--counts", tmp_path / "c.csv", "--metadata", sheet, "--overlays", tmp_path / "o"
    )
    counts = {row["image"]: row for row in read(tmp_path / "c.csv")}
    assert {name: (row["dim"], row["image (class)"]) for name, row in counts.items()} == {
        "a.png": ("6", "6"),
        "b.png": ("3", "4"),
        "empty.png": ("0", "0"),
        "bad.png": ("", ""),
    }
    assert [name for name, row in counts.items() if row["error"]] == ["bad.png"]
    assert (counts["b.png"]["well"], counts["empty.png"]["well"]) == ("B", "EMPTY")
    drawn = np.asarray(PIL.Image.open(tmp_path / "o" / "b.classes.overlay.png"))
    dim, bright = class_colours(2).tolist()
    assert (drawn[10, 20].tolist(), drawn[10, 60].tolist()) == (bright, dim)
    assert Counter(map(tuple, drawn[120:].reshape(-1, 3).tolist()))[tuple(dim)] > 50  # the legend
    command(*call, "--overlays", tmp_path / "o.zip")
    with zipfile.ZipFile(tmp_path / "o.zip") as archive:
        assert sorted(archive.namelist()) == sorted(p.name for p in (tmp_path / "o").iterdir())


def test_the_windows_images_are_counted_too_if_they_gave_no_row(found, tmp_path):
    """There no folder of results tells which images failed."""
    root = found.parent
    sheet = write(tmp_path / "wells.csv", "file,well", [["bad", "W1"], ["empty", "W2"]])
    describing = Describing(describe="colour", metadata=sheet)
    planes = []
    for name in ("bad.png", "b.png", "empty.png"):
        image = image_of(Source(root / "images" / name))
        plan = objects.plan(image, objects.ObjectsSpec(), mask=root / "masks" / name)
        planes.append(parts.object_rows(plan, name, describing))
    labels = write(tmp_path / "l.csv", "id,label", [[f"b.png#{n}", n % 2] for n in range(1, 8)])
    cells = parts.table_of_parts(planes, tmp_path / "all.csv", describing)
    plan = classify.plan(*labelled_by(cells, Source(labels)))
    EXPORTS["counts"].run(tmp_path / "c.csv", plan, Evaluator())
    counts = [(r["image"], r["1"], r["well"], bool(r["error"])) for r in read(tmp_path / "c.csv")]
    assert counts == [
        ("b.png", "4", "", False),
        ("empty.png", "0", "W2", False),
        ("bad.png", "", "W1", True),
    ]


def test_outputs_are_checked_before_the_work(command, table, found, tmp_path):
    out = tmp_path / "o.csv"
    folder = pictures(tmp_path / "set")
    copy = shutil.copytree(found, tmp_path / "found")
    bare = write(tmp_path / "bare.csv", "x,class", [[i / 3, "ab"[i % 2]] for i in range(9)])
    refused = [
        (["classify", table, "-o", table], "overwrites-input"),
        (["classify", copy, "-o", out, "--counts", copy / "counts.csv"], "overwrites-input"),
        (["describe", copy, "-o", copy / "all-objects.csv"], "overwrites-input"),
        (["embed", folder, "-o", out, "--plot", folder / "red" / "red0.png"], "overwrites-input"),
        (["classify", table, "-o", out, "--counts", out], "same-output"),
        (["classify", table, "-o", out, "--save-model", table / "m.npz"], "unwritable"),
        (["classify", table, "-o", out, "--overlays", tmp_path / "drawn"], "no-objects"),
        (["classify", bare, "-o", out, "--counts", tmp_path / "c.csv"], "no-groups"),
        (["classify", table, "-o", out, "--label", "width"], "too-many-classes"),
        (["similar", table, "--like", "000", "-o", tmp_path / "o.xlsx"], "bad-name"),
    ]
    for call, code in refused:
        status, (record,), _ = command(*call)
        assert (status, codes(record)[-1], out.exists()) == (1, code, False), call


def test_similar_takes_ids_with_commas_and_names_unknown_ones(command, tmp_path):
    X, y = blobs()
    source = write(tmp_path / "t.csv", "id,x,y", [[f"{y[i]},{i}", *X[i]] for i in range(60)])
    call = "similar", source, "-o", tmp_path / "o.csv"
    assert command(*call, "--like", "b,1", "--unlike", '"a,0","c,2"')[0] == 0
    rows = read(tmp_path / "o.csv")
    scores = [float(row["score"]) for row in rows]
    assert (len(rows), scores) == (60, sorted(scores, reverse=True))
    assert rows[0]["id"] == "b,1"
    assert {row["id"][0] for row in rows[:20]} == {"b"}
    status, (record,), errors = command(*call, "--like", "nobody")
    assert (status, codes(record)[-1]) == (1, "unknown-id") and "'nobody'" in errors


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_described_folder_ranks_as_the_folder_does(command, tmp_path, suffix):
    folder, described = pictures(tmp_path / "set"), tmp_path / f"rows{suffix}"
    assert command("describe", folder, "--describe=colour", "-o", described)[1][0]["rows"] == 18
    best = []
    for source in (folder, described):
        call = "similar", source, "--like", "red/red0.png", "-o", tmp_path / "o.csv"
        best.append(command(*call, "--describe=colour")[1][0]["best"][:5])
    assert best[0] == best[1]
    assert all(name.startswith("red/") for name in best[0])


def test_a_folder_teaches_a_metric_and_is_mapped_under_it(command, tmp_path):
    folder, metric = pictures(tmp_path / "set"), tmp_path / "m.npz"
    assert command("learn", folder, "--describe=colour", "--method=igml", "-o", metric)[0] == 0
    call = "embed", folder, "--metric", metric, "--method=eigenmaps", "-o", tmp_path / "map.csv"
    assert command(*call)[0] == 0
    assert Counter(row["label"] for row in read(tmp_path / "map.csv")) == dict.fromkeys(COLOURS, 6)
