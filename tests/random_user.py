"""A seeded user who does anything at any time, and the checks that must hold afterwards."""

import dataclasses
import json
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from driver import FIELDS, Driver
from exported import Exported
from gestures import cells_of, click_cell, drag, pause
from scenes import halves, nuclei_grid, quadrants, save, streets

import kernelscope as ks
from kernelscope_app.cli.main import main
from kernelscope_resources import SAMPLES

ACTIONS_BETWEEN_CHECKS = 20
TAB_WEIGHTS = {"Segment": 3, "Objects": 3, "Locate": 2}  # 1 for any other
SEGMENT_BUTTONS = (
    *("Move", "Brush", "Brush", "Brush", "Brush", "Brush", "Eraser", "Fill", "Merge"),
    *("Overlay", "Borders", "Mean colours", "Eigenvectors", "Uncertainty"),
    *("Learn a metric", "Count this class", "Objects of", "Add", "Remove"),
)
SEGMENT_SETTINGS = (("Regions", 3), ("Seed", 0), ("Seed", 1), ("Classify", "Pixels"))
SEGMENT_ENTRIES = ("Clear Strokes", "Apply These Classes", "Inspect the Metric", "Send the Regions")
OBJECTS_BUTTONS = (
    *("Select", "Add", "Draw", "Draw", "Split", "Join", "Delete", "Check"),
    *("Outlines", "Colours", "Measurements", "Overview", "This image is right", "Show Where"),
)
OBJECTS_SETTINGS = (("Diameter", 20), ("Diameter", 0), ("Least area", 50), ("Grow into", "Rings"))
OBJECTS_ENTRIES = (
    *(("More", "Clear This"), ("More", "Delete the Selected"), ("More", "Send the Objects")),
    *(("Model", "Use the Built-in"), ("Model", "Use the Trained")),
)
LOCATE_BUTTONS = (
    *("Holds no object", "Keep for testing"),
    *("Found", "Points", "Positive", "Centroid", "Heat map", "Uncertainty"),
)
# The names in an exported settings file that `ks.segment` does not take.
NOT_FOR_SEGMENT = (
    "matte_width",
    "crop_matte",
    "page",
    "axes",
    "channels",
    "joins",
    "styles",
    "objects",
    "min_size",
    "split_touching",
)


def _file_after(flag, words):
    return Path(words[words.index(flag) + 1]) if flag in words else None


class RandomUser:
    def __init__(self, window, folder, seed):
        self.user = Driver(window)
        self.exported = Exported(self.user, folder)
        self.random = random.Random(seed)
        self.errors = []
        self.project = folder / "random.kscope"
        self.paths = self._make_files(folder)
        images = [*folder.rglob("*.png"), *folder.rglob("*.tif"), SAMPLES["Coins"]]
        self.images = {path.name: path for path in images if path.name != "broken.png"}
        self.actions = {
            "drop": (3, lambda: self.user.drop(self.random.choice(self.paths))),
            "draw": (8, self.draw),
            "set": (5, self.set_something),
            "run": (2, partial(self.try_to_choose, "Run", "Run Again")),
            "stop": (1, partial(self.try_to_choose, "Run", "Stop")),
            "switch": (3, self.switch),
            "next file": (2, partial(self.try_to_choose, "View", "Next File")),
            "undo": (2, partial(self.try_to_choose, "Edit", "Undo")),
            "redo": (1, partial(self.try_to_choose, "Edit", "Redo")),
            "close": (1.5, self.close_file),
            "autosave": (0.3, self.user.autosave_now),
            "reopen": (0.15, self.reopen),
        }
        self._make_lab_quick()

    @staticmethod
    def _make_files(folder):
        (folder / "broken.png").write_text("no")
        iris = SAMPLES["Iris"].read_text().splitlines(keepends=True)
        (folder / "iris.csv").write_text("".join(iris[::4]))
        save(folder / "quadrants.png", quadrants(noise=6)[0])
        save(folder / "nuclei.png", nuclei_grid()[0][:80, :120])
        save(folder / "halves.tif", halves(1000, 3000, np.uint16))
        return [*sorted(folder.iterdir()), streets(folder / "streets", [0, 1]), SAMPLES["Coins"]]

    def _make_lab_quick(self):
        self.user.switch_to("Lab")
        self.user.set("Up to", 2000)
        self.user.set("Solve on", 500)
        self.user.switch_to("Segment")

    def try_to_choose(self, menu, text):
        if self.user.can_choose(menu, text):
            self.user.choose(menu, text)

    def try_to_press(self, text):
        if self.user.can_press(text):
            self.user.press(text)

    def try_to_set(self, label, value):
        self.user.unfold_to(label)
        if any(field.isEnabled() for field in self.user.all_named(label, FIELDS)):
            self.user.set(label, value)

    def switch(self):
        tabs = self.user.window.tabs
        titles = [tabs.tabText(index) for index in range(tabs.count())]
        (title,) = self.random.choices(titles, [TAB_WEIGHTS.get(title, 1) for title in titles])
        self.user.switch_to(title)

    def draw(self):
        count, uniform = self.random.randint(1, 3), self.random.uniform
        points = [(uniform(-5, 95), uniform(-5, 65)) for _ in range(count)]
        if views := self.user.all_named("Image"):
            drag(views[0], *points)

    def set_something(self):
        pick = self.random.choice
        if self.user.tab == "Segment":
            self.set_something_in_segment()
        elif self.user.tab == "Objects":
            self.set_something_in_objects()
        elif self.user.tab == "Locate":
            self.try_to_press(pick(LOCATE_BUTTONS))
            self.try_to_set("Most points", 500)
            self.try_to_set("Kernel width", 0.4)
            self.try_to_set("Noise", pick([1, 2]))
        else:
            self.try_to_set("Seed", pick([0, 1]))

    def set_something_in_segment(self):
        pick = self.random.choice
        self.try_to_press(pick(SEGMENT_BUTTONS))
        row = pick([0, 1])
        for classes in self.user.all_named("Classes"):
            click_cell(classes, row)
        if self.random.random() < 0.3:
            self.try_to_set(*pick(SEGMENT_SETTINGS))
        if self.random.random() < 0.1:
            self.try_to_choose("More", pick(SEGMENT_ENTRIES))

    def set_something_in_objects(self):
        pick = self.random.choice
        self.try_to_press(pick(OBJECTS_BUTTONS))
        if self.random.random() < 0.3:
            self.try_to_set(*pick(OBJECTS_SETTINGS))
        if self.random.random() < 0.2:
            self.try_to_choose(*pick(OBJECTS_ENTRIES))
        if self.random.random() < 0.1:
            self.try_to_press("Train")

    def close_file(self):
        self.try_to_choose("File", "Close File")
        if self.user.dialog:
            self.user.press("Discard")

    def reopen(self):
        user = self.user
        user.choose("File", "Save Project")
        if user.dialog:
            user.answer_file_dialog(self.project)
        user.settle()
        user.open(self.project)
        if user.dialog:  # a run ended after the save
            user.press("Discard")
            user.settle()

    def act(self, count):
        def record(*error):
            self.errors.append(error)
            usual_hook(*error)

        names = list(self.actions)
        weights = [weight for weight, _ in self.actions.values()]
        usual_hook = sys.excepthook
        sys.excepthook = record
        try:
            for number in range(1, count + 1):
                (name,) = self.random.choices(names, weights)
                _, action = self.actions[name]
                action()
                pause(self.random.choice([0, 0, 0.01, 0.03]))
                self.check_nothing_broke(name)
                if number % ACTIONS_BETWEEN_CHECKS == 0:
                    self.user.settle()
                    self.check_nothing_is_stale()
        finally:
            sys.excepthook = usual_hook

    def check_nothing_broke(self, action):
        failures = [job.error for job in self.user.window.jobs.jobs if job.error]
        unexpected = [n for n in (*self.user.notices, *failures) if n.code == "unexpected"]
        assert not self.errors and not unexpected, (action, self.errors, unexpected)

    def check_nothing_is_stale(self):
        """What is shown equals a fresh run on the exported settings, or is marked."""
        user = self.user
        if {"stopped", "out-of-date"} & set(user.codes):
            return
        if user.tab == "Segment" and user.can_choose("File", "Export…"):
            self.check_segmentation()
        elif user.tab == "Objects" and user.can_choose("File", "Export…"):
            self.check_objects()
        elif user.tab == "Locate" and user.can_choose("Export", "Detector"):
            self.check_found_boxes()

    def check_segmentation(self):
        user = self.user
        state = user.file_states[user.window.file_list.currentIndex().row()]
        fresh = self.fresh_segmentation()
        np.testing.assert_array_equal(self.exported.labels(), fresh.labels)
        # An export brings its result up to date by itself, so look at the screen as well.
        assert state.split()[1].startswith(("class", "object") if fresh.classes else "region")
        names = cells_of(user.named("Classes")) if fresh.classes else []
        user.choose("View", "Fit")  # a drag may have moved the image out of sight
        for x, y in ((5, 5), (50, 10), (20, 35), (55, 35)):
            label = int(fresh.labels[y, x])
            if fresh.classes:
                assert names[sorted(fresh.classes.names).index(label)] in user.status_at(x, y)
            else:
                assert f"region {label}:" in user.status_at(x, y)

    def fresh_segmentation(self):
        """The copied command names what belongs to the image: strokes, classes and merges."""
        stored = json.loads(self.exported.settings_file().read_text())["segment"]
        settings = {name: value for name, value in stored.items() if name not in NOT_FOR_SEGMENT}
        words = self.user.copy_command()
        if strokes := _file_after("--strokes", words):
            settings["strokes"] = ks.read_labels(strokes)
        if classes := _file_after("--classes", words):
            settings["classes"] = ks.load_classes(classes)
        fresh = ks.segment(ks.read_image(words[1]), **settings)
        if own := _file_after("--settings", words):
            joins = json.loads(own.read_text())["segment"].get("joins", ())
            return dataclasses.replace(fresh, joins=joins)
        return fresh

    def check_objects(self):
        """The copied command works every image out afresh."""
        user = self.user
        words = user.copy_command()
        folder = Path(tempfile.mkdtemp(dir=self.project.parent))
        words[words.index("-o") + 1] = str(folder)
        main([*words, "--json"])
        counts = pd.read_csv(folder / "counts.csv")["count"]
        names = user.file_names
        states = [
            state for name, state in zip(names, user.file_states, strict=True) if ".csv" not in name
        ]
        shown_counts = [int(state.split()[0]) for state in states if state[0].isdigit()]
        assert sorted(shown_counts) == sorted(counts.dropna())
        shown = Path(names[user.window.file_list.currentIndex().row()])
        written = folder / f"{shown.stem}.objects.tif"
        if written.exists() and user.all_named("Image"):
            labels = ks.read_labels(written)
            user.choose("View", "Fit")
            for x, y in ((20, 20), (50, 10), (20, 35), (55, 25)):
                if labels[y - 1 : y + 2, x - 1 : x + 2].std() == 0:
                    status = user.status_at(x, y)
                    assert (f"object {labels[y, x]}:" in status) == bool(labels[y, x]), status

    def check_found_boxes(self):
        detector = self.exported.detector()
        found = self.exported.found_boxes()
        threshold = self.user.named("Threshold").value() / 100
        for name in sorted(self.images.keys() & self.user.file_names):
            objects = detector.locate(ks.read_image(self.images[name])).objects(threshold)
            fresh = [each["box"] for each in objects]
            np.testing.assert_allclose(found.get(name, []), fresh, atol=0.01, err_msg=name)
