"""The window's results as a user gets them: exported through its dialogs, and read back."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from gestures import click
from PySide6.QtWidgets import QCheckBox

import kernelscope as ks


class Exported:
    """Each export is of the shown file and tab, and goes into a new folder below `folder`."""

    def __init__(self, user, folder):
        self._user = user
        self._folder = folder

    def _new_folder(self):
        return Path(tempfile.mkdtemp(prefix="export-", dir=self._folder))

    def file(self, entry, name, menu="Export"):
        path = self._new_folder() / name
        self._user.choose(menu, entry)
        if self._user.dialog and self._user.dialog.windowTitle() == "Save Figure":
            self._user.press("Save…")
        self._user.choose_file(path)
        return path

    def table(self, entry):
        return pd.read_csv(self.file(entry, "table.csv"))

    def settings_file(self):
        return self.file("Export Settings…", "settings.json", menu="File")

    # Segment

    def segment_file(self, kind):
        """The file that one box of the export dialog stands for."""
        user, folder = self._user, self._new_folder()
        user.choose("File", "Export…")
        wanted = user.button(kind)
        for box in user.visible(QCheckBox):
            if box.isChecked() != (box is wanted):
                click(box)
        user.set("Into the folder", folder)
        user.press("Export")
        user.settle()
        (path,) = folder.iterdir()
        return path

    def labels(self):
        return ks.read_labels(self.segment_file("Label image (PNG)"))

    def strokes(self):
        return ks.read_labels(self.segment_file("Strokes (PNG)"))

    # Objects

    def object_folder(self, *more_kinds):
        """For all open images: the tables, the label images, and these further kinds."""
        user, folder = self._user, self._new_folder()
        user.choose("File", "Export…")
        for box in user.visible(QCheckBox):
            wanted = box.text().startswith(("Label image (TIFF)", "For all", *more_kinds))
            if box.isChecked() != wanted:
                click(box)
        user.set("Into the folder", folder)
        user.press("Export")
        user.settle()
        return folder

    def object_labels(self, stem):
        return ks.read_labels(self.object_folder() / f"{stem}.objects.tif")

    # Locate

    def detector(self):
        return ks.load_detector(self.file("Detector (.npz)…", "detector.npz"))

    def found_boxes(self):
        """Corners, by the name of each image in which something was found."""
        rows = self.table("Found objects (CSV)…")
        return {
            Path(image).name: own[["x0", "y0", "x1", "y1"]].to_numpy()
            for image, own in rows.groupby("image")
        }

    def drawn_boxes(self):
        """Corners, by the name of each annotated image."""
        coco = json.loads(self.file("Drawn boxes (COCO JSON)…", "boxes.json").read_text())
        names = {image["id"]: Path(image["file_name"]).name for image in coco["images"]}
        corners = {name: [] for name in names.values()}
        for annotation in coco["annotations"]:
            x, y, width, height = annotation["bbox"]
            corners[names[annotation["image_id"]]].append((x, y, x + width, y + height))
        return corners

    # Learn and Embed

    def metric(self):
        return ks.load_metric(self.file("Metric, to apply later (.npz)…", "metric.npz"))

    def transformed_rows(self):
        return np.array(self.table("Transformed rows (CSV)…").filter(like="axis_"))

    def coordinates(self):
        """Of a pair of maps, the Euclidean one's columns come first."""
        return np.array(self.table("Coordinates (CSV)…").filter(regex="^[xyz](_learned)?$"))
