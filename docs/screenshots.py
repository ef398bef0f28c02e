"""Follow the walk-throughs in the window, and retake the pictures in docs/images.

    xvfb-run -a -s "-screen 0 1280x720x24" uv run python docs/screenshots.py [NAME…]

`path_picture.py` draws path.png, and `benchmarks/chooser.py --plot` draws methods.png.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
import tifffile
from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from kernelscope.features.dinov2_weights import find_weights
from kernelscope_app.ui.assembly import build_window
from kernelscope_resources import SAMPLES, SAMPLES_FOLDER

sys.path.extend(str(Path(__file__).parents[1] / name) for name in ("tests", "benchmarks"))
from driver import Driver
from gestures import Key, click_cell, drag, pause, press_key, type_over
from stacks.ellipsoids import ellipsoids

IMAGES = Path(__file__).parent / "images"
THUMBNAILS_MS = 1500  # they load after the jobs have ended


def press(user: Driver, key: Key) -> None:
    user.window.activateWindow()
    pause()
    press_key(QApplication.focusWidget() or user.window, key)
    user.settle()


def label_rows(user: Driver, labels: Path) -> None:
    """Give each listed row its class by a key, and then name the classes."""
    for index, (name, rows) in enumerate(pd.read_csv(labels).groupby("label")):
        for row_id in rows["id"]:
            user.set("Find", row_id)
            press(user, Key(Key.Key_1 + index))
        classes = user.named("Classes")
        click_cell(classes, index, column=1)
        press_key(classes, Key.Key_F2)
        editor = QApplication.focusWidget()
        assert isinstance(editor, QLineEdit)
        type_over(editor, name)
        press(user, Key.Key_Return)
    user.press("✕ All rows")


def objects(user: Driver, scratch: Path) -> None:
    user.choose("Open Sample", "Nuclei")


def labels(user: Driver, scratch: Path) -> None:
    user.choose("Open Sample", "Nuclei")
    user.settle()
    user.press("Sort into Kinds")
    user.settle()
    label_rows(user, SAMPLES_FOLDER / "nucleus-labels.csv")
    user.press("Ask Me")


def pictures(user: Driver, scratch: Path) -> None:
    user.switch_to("Embed")
    user.open(SAMPLES_FOLDER / "surfaces")
    label_rows(user, SAMPLES_FOLDER / "surface-labels.csv")


def locate(user: Driver, scratch: Path) -> None:
    user.switch_to("Locate")
    user.open(SAMPLES_FOLDER / "coin-boxes")
    user.press("Train")
    user.settle()
    user.show("bottom.png", "Locate")


def segment(user: Driver, scratch: Path) -> None:
    user.choose("Open Sample", "Coffee")


def painting(user: Driver, scratch: Path) -> None:
    user.open(SAMPLES["Coffee"])
    user.press("Brush")
    drag(user.image, (290, 28), (290, 200), (200, 290), (110, 220), (150, 130))
    drag(user.image, (200, 290), (280, 360), (360, 290), (455, 200), (430, 130))
    drag(user.image, (345, 235), (410, 190))
    user.paint("Background", (130, 30), (30, 30), (30, 370), (120, 385))
    user.paint("Background", (450, 30), (570, 30), (570, 370), (450, 380))
    user.paint("Background", (120, 345), (190, 390))
    user.paint("Background", (440, 355), (380, 393))


def cut_out(user: Driver, scratch: Path) -> None:
    painting(user, scratch)
    user.settle()
    user.press("Cut-out")


def learn(user: Driver, scratch: Path) -> None:
    user.open(SAMPLES["Tumours"])
    user.press("Learn")


def embed(user: Driver, scratch: Path) -> None:
    user.open(SAMPLES["Tumours"])
    user.switch_to("Embed")
    user.press("Embed")


def stacks(user: Driver, scratch: Path) -> None:
    voxels, _ = ellipsoids(0, diameter=20, z_step=2, noise=0.2)
    path = scratch / "ellipsoids.tif"
    calibration = {"axes": "ZYX", "spacing": 0.8, "unit": "um"}
    tifffile.imwrite(
        path, voxels.astype("float32"), imagej=True, resolution=(2.5, 2.5), metadata=calibration
    )
    user.switch_to("Objects")
    user.open(path)
    user.tick("Side views")
    user.slide("Depth", len(voxels) // 2)


def lab(user: Driver, scratch: Path) -> None:
    user.switch_to("Lab")
    user.press("Run")


WALK_THROUGHS = (objects, labels, pictures, locate, painting, cut_out, learn)
SCENES = {scene.__name__: scene for scene in (*WALK_THROUGHS, segment, embed, stacks, lab)}


def take(name: str, scratch: Path) -> None:
    window = build_window(QSettings(str(scratch / f"{name}.ini"), QSettings.Format.IniFormat))
    window.resize(1280, 720)
    window.show()
    user = Driver(window)
    SCENES[name](user, scratch)
    user.settle()
    QTest.qWait(THUMBNAILS_MS)
    window.grab().save(str(IMAGES / f"{name}.png"))
    window.close_without_asking()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENES))
    names = parser.parse_args().names or SCENES
    with tempfile.TemporaryDirectory() as scratch:
        # Keeps autosaves out of the user's own folder. The model is still found where it is.
        os.environ["KERNELSCOPE_MODEL"] = str(find_weights() or "absent")
        os.environ["XDG_DATA_HOME"] = scratch
        application = QApplication([])
        for name in names:
            take(name, Path(scratch))
        application.quit()


if __name__ == "__main__":
    main()
