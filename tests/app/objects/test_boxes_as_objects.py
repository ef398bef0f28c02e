"""Boxes outlined and measured by the command and the window, and boxes as rows."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile
from gestures import drag
from scenes import nuclei_grid, save

from kernelscope.data.boxes import Box
from kernelscope.data.tables.settings import Describing
from kernelscope.localisation.finding import Finding
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.rows import parts
from kernelscope.workflows.steps import Evaluator, given
from kernelscope_app.state import migrations
from kernelscope_app.state.operations.box_outlines import boxes_in
from kernelscope_app.state.sections import ImageMarks, Marks

KEPT = Path(__file__).parents[2] / "formats" / "project-v3"
TRUTH = nuclei_grid(3)[1]
BOXES = [([8, 8, 24, 24], "red"), ([48, 8, 24, 24], "=white"), ([88, 8, 24, 24], "red")]


@pytest.fixture
def folder(tmp_path):
    """Two images of four discs. Three discs of the first have boxes."""
    folder = tmp_path / "in"
    folder.mkdir()
    for name in ("a.png", "b.png"):
        save(folder / name, nuclei_grid(4)[0])
    names = ["red", "=white"]
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 160, "height": 120}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": [
            {"id": number, "image_id": 1, "bbox": box, "category_id": names.index(name)}
            for number, (box, name) in enumerate(BOXES)
        ],
    }
    (folder / "boxes.json").write_text(json.dumps(coco))
    return folder


def classes_in(folder):
    return pd.read_csv(folder / "all-objects.csv")["class"].fillna("").tolist()


def test_the_command_outlines_drawn_boxes(command, folder, tmp_path):
    out = tmp_path / "out"
    status, (a, b), _ = command("objects", folder, "--boxes", folder / "boxes.json", "-o", out)
    assert status and a["objects"] == 3 and b["notices"][0]["code"] == "no-boxes"
    assert classes_in(out) == ["red", "'=white", "red"]
    assert (tifffile.imread(out / "a.objects.tif") != TRUTH).sum() < 0.05 * (TRUTH > 0).sum()


def test_the_command_outlines_detections_and_refuses_other_files(command, folder, tmp_path):
    found = tmp_path / "found.csv"
    words = ("objects", folder, "--boxes", found, "-o", tmp_path / "out")
    status, (refusal,), _ = command(*words)
    assert status and "found.csv" in refusal["notices"][0]["text"]
    found.write_text("image,class,score,x0,y0,x1,y1\n" + "b.png,red,0.9,8,8,32,32\n" * 2)
    status, (a, b), _ = command(*words)
    assert (status, a["objects"], b["objects"]) == (0, 0, 1)
    assert "box-without-outline" in [notice["code"] for notice in b["notices"]]


def test_outlines_are_corrected_copied_and_left_again(user, command, folder):
    user.switch_to("Objects")
    user.open(folder)
    user.show("a.png", "Objects")
    user.choose("Model", "Outline Locate's Boxes")
    user.settle()
    assert user.file_states == ["3 objects", "No boxes"]
    user.press("Split")
    drag(user.image, (60, 4), (60, 36))
    user.settle()
    assert user.file_states[0] == "4 objects, corrected"
    words = user.copy_command()
    command(*words)
    assert classes_in(folder / "results") == ["red", "red", "'=white", "'=white"]
    user.choose("Model", "Use the Built-in Network")
    user.settle()
    assert user.file_states[1] == "4 nuclei"


def test_rows_are_the_drawn_boxes_and_the_found_ones_besides(folder):
    names = ("red", "white")
    found = Finding(
        size=(160, 120),
        corners=np.array([[x, 8.0, x + 24, 32] for x in (9, 48, 88, 128, 70)]),
        scores=np.array([0.9, 0.8, 0.7, 0.4, 0.4]),
        classes=np.array([0, 0, 0, 1, 0]),
        class_names=names,
        notices=(),
        **dict.fromkeys(["places", "point_scores", "heat"]),
    )
    detector = SimpleNamespace(classes=names, locate=lambda _image: found)
    marks = {"boxes": [Box(8, 8, 32, 32, "white")], "rejected": [Box(48, 8, 72, 32, "red")]}
    boxes = boxes_in(
        folder / "a.png",
        ImageReading(),
        ImageMarks(pages=(Marks().with_values(marks),)),
        given(SimpleNamespace(detector=detector)),
        SearchSettings(thresholds={"white": 0.3}),
    )
    colour = Describing(describe="colour")
    rows = parts.box_rows(boxes, "a.png", colour, labelled=True)
    table = Evaluator()(parts.table_of_parts([rows], folder / "rows", colour))
    cells = {column.name: column.texts() for column in table.columns}
    assert table.origins.boxes[:, 0].tolist() == [8, 88, 128]
    assert (cells["class"], cells["label"]) == (["white", "red", "white"], ["white", "", ""])


def test_a_kept_project_outlines_its_boxes_on_the_page_that_all_tabs_share(user):
    user.open(KEPT / "project.kscope")
    assert (user.tab, user.file_states) == ("Objects", ["3 objects (page 2 of 2)"])
    assert "on page 2 of 2" in user.texts() and not user.unsaved
    user.set("Page", 1)
    user.settle()
    assert user.file_states == ["No boxes"]
    user.undo()
    for tab in ("Locate", "Segment"):
        user.show("stack.tif", tab)
        assert user.field("Page").value() == 2


def test_older_projects_keep_their_page_and_channels():
    values = {"page": 2, "channels": [1], "regions": 3}
    metadata = {
        "version": 2,
        "items": [],
        "sections": [{"item": 1, "section": "Segment", "values": values}],
    }
    migrations.migrate(metadata, {})
    assert {each["section"]: each["values"] for each in metadata["sections"]} == {
        "Segment": {"regions": 3},
        "Reading": {"page": 2, "channels": [1]},
    }
