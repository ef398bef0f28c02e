import numpy as np
import pandas as pd
import pytest
import tifffile
from scenes import halves, street

import kernelscope as ks
from kernelscope_app.state import migrations

DETECTOR = "detector-v1.npz"
DARK, BRIGHT = 20, 200


def save_stack(path, planes, axes="ZYX"):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, np.array(planes), imagej=True, metadata={"axes": axes})
    return path


def go_to(user, depth):
    user.set("Depth", depth)
    user.settle()


def run_batch(user, source, output):
    user.choose("Run", "Apply to a Folder")
    user.set("The images in", source)
    user.set("Into the folder", output)
    user.press("Run")
    user.settle()
    assert not [notice for notice in user.notices if notice.level == "error"]


@pytest.fixture
def formats(request):
    return request.config.rootpath / "tests" / "formats"


def test_strokes_stay_on_their_plane_and_teach_all(user, exported, tmp_path):
    planes = [halves(DARK, BRIGHT), halves(BRIGHT, DARK), halves(BRIGHT, DARK)]
    user.open(save_stack(tmp_path / "in" / "s.tif", planes))
    user.press("Brush")
    user.paint("Object", (40, 10), (55, 10))
    go_to(user, 2)
    user.paint("Background", (40, 30), (55, 30))
    user.settle()
    assert user.texts_with("Strokes on other planes teach the classes too: depth 1.")
    assert set(np.unique(exported.strokes())) == {0, 1}
    go_to(user, 3)
    np.testing.assert_array_equal(exported.labels(), halves(2, 1))

    run_batch(user, tmp_path / "in", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out" / "all-regions.csv")
    assert rows["page"].tolist() == [1, 1, 2, 2, 3, 3]
    first = ks.read_labels(tmp_path / "out" / "s.page-1.labels.png")
    np.testing.assert_array_equal(first, halves(1, 2))


def test_locate_names_the_page_and_its_batch_takes_all(user, exported, formats, tmp_path):
    planes = [street(50, objects)[0].mean(axis=2).astype(np.uint8) for objects in (0, 2)]
    user.open(save_stack(tmp_path / "in" / "s.tif", planes), formats / DETECTOR)
    go_to(user, 2)
    shown = exported.table("Found objects (CSV)…")
    assert set(shown["page"]) == {2}
    run_batch(user, tmp_path / "in", tmp_path / "out")
    counts = pd.read_csv(tmp_path / "out" / "detection-counts.csv")
    assert counts["page"].tolist() == [1, 2] and counts["total"][1] == len(shown)


def test_version_1_strokes_go_to_the_page_that_was_shown(user, exported, formats):
    expected = np.load(formats / "project-v1-stack" / "expected.npz")
    user.open(formats / "project-v1-stack" / "project.kscope")
    assert user.field("Depth").value() == 2 and not user.unsaved
    np.testing.assert_array_equal(exported.strokes(), expected["strokes"])
    np.testing.assert_array_equal(exported.labels(), expected["classes"])
    assert "Spread" not in user.new_stage_names()
    go_to(user, 1)  # its halves are swapped, so under the strokes lies the other class
    np.testing.assert_array_equal(exported.labels(), expected["classes"][:, ::-1])


@pytest.mark.parametrize(
    ("in_front", "page", "kept"), [("Objects", 5, "Objects/1/a"), ("Segment", 2, "Segment/1/a")]
)
def test_of_version_3s_two_pages_the_one_in_front_stays(in_front, page, kept):
    corrected = [{"page": 5, "checked": [[0, 0, 9, 9]]}]
    sections = {
        "Reading": {"page": 2},
        "Segment": {"joins": [[1, 1, 9, 9]], "regions": 3},
        "Boxes": {"page": 4, "empty": True, "test": True},
        "Corrections": {"page": 5, "pages": corrected},
    }
    metadata = {
        "version": 3,
        "workspace": in_front,
        "current": 1,
        "items": [{"id": 1, "kind": "image", "made_of": None, "derivation": None}],
        "sections": [{"item": 1, "section": key, "values": sections[key]} for key in sections],
        "stale": [],
    }
    blobs = {"Objects/1/a": b"", "Segment/1/a": b""}
    migrations.migrate(metadata, blobs)
    assert list(blobs) == [kept]
    assert {each["section"]: each["values"] for each in metadata["sections"]} == {
        "Reading": {"page": page},
        "Segment": {"pages": [{"page": 2, "joins": [[1, 1, 9, 9]]}], "regions": 3},
        "Boxes": {"pages": [{"page": 4, "empty": True}], "test": True},
        "Corrections": {"pages": corrected},
        "Objects": {"flat": True},
    }
