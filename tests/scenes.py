"""Tiny generated images whose right segmentation is known."""

import os
from dataclasses import dataclass

import numpy as np
import PIL.Image

from kernelscope.batch.records import Record

# A script that opens the window on its arguments, and prints the first file's state at rest.
UNTIL_IDLE = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from kernelscope_app.cli.main import main

def look():
    (window,) = [w for w in application.topLevelWidgets() if hasattr(w, "jobs")]
    if not window.jobs.busy:
        assert not window.windowIcon().pixmap(32).isNull()
        print(window.file_list.model().index(0, 0).data())
        window.close()
        application.quit()

application = QApplication([])
timer = QTimer(interval=100, timeout=look)
timer.start()
sys.exit(main(sys.argv[1:]))
"""


def halves(left, right, dtype=np.uint8, shape=(40, 60)):
    pixels = np.empty(shape + np.shape(left), dtype)
    pixels[:, : shape[1] // 2], pixels[:, shape[1] // 2 :] = left, right
    return pixels


def quadrants(shape=(60, 90), noise=0.0):
    """RGB pixels and their four true regions."""
    y, x = np.indices(shape)
    truth = 2 * (y >= shape[0] // 3) + (x >= shape[1] // 2)
    colours = np.array([(200, 40, 40), (40, 170, 60), (40, 60, 200), (230, 220, 90)])
    pixels = colours[truth] + np.random.default_rng(0).normal(0, noise, (*shape, 3))
    return pixels.clip(0, 255).astype(np.uint8), truth


def save(path, pixels, **options):
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def agreement(labels, truth):
    """The share of pixels that are right, counting both splits and mergers as wrong."""
    a, b = (np.unique(each, return_inverse=True)[1].ravel() for each in (labels, truth))
    joint = np.zeros((a.max() + 1, b.max() + 1))
    np.add.at(joint, (a, b), 1)
    return min(joint.max(0).sum(), joint.max(1).sum()) / a.size


def codes(notices):
    return [notice.code for notice in notices]


def street(seed, objects=2, shape=(120, 200)):
    """Figures with a head, a striped body and legs, among blobs; RGB and their boxes."""
    import cv2

    random = np.random.default_rng(seed)
    ground = cv2.resize(random.normal(130, 22, (shape[0] // 6, shape[1] // 6)), shape[::-1])
    pixels, boxes = np.dstack([ground.clip(0, 255).astype(np.uint8)] * 3), []
    for slot in random.permutation(shape[1] // 50)[:objects].tolist():
        x, y = 50 * slot + int(random.integers(4, 16)), int(random.integers(4, shape[0] - 64))
        cv2.circle(pixels, (x + 15, y + 9), 9, (250, 230, 200), -1)
        for stripe in range(4):
            pixels[y + 18 + 6 * stripe : y + 24 + 6 * stripe, x : x + 30] = (20, 240)[stripe % 2]
        pixels[y + 42 : y + 60, x + 3 : x + 11] = pixels[y + 42 : y + 60, x + 19 : x + 27] = 10
        boxes.append([x, y, x + 30, y + 60])
    return pixels, boxes


def voc(name, size, boxes, label="figure"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{label}</name><bndbox>{corners.format(*box)}</bndbox></object>"
        for box in boxes
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{name}</filename>{stated}{objects}</annotation>"


def streets(folder, seeds):
    """A folder of such images, with PASCAL VOC boxes."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        pixels, boxes = street(seed)
        path = save(folder / f"{seed}.png", pixels)
        path.with_suffix(".xml").write_text(voc(path.name, (200, 120), boxes))
    return folder


def discs(seed, side=2048, count=300, radii=(6, 12), noise=0.25, light="times"):
    """Noisy, unevenly lit 16-bit discs; their mask; and strokes on five and on the ground."""
    import cv2

    random, truth, centres = np.random.default_rng(seed), np.zeros((side, side), np.uint8), []
    while len(centres) < count:
        centre = random.integers(20, side - 20, 2)
        if all(np.hypot(*(centre - other)) > 2 * radii[1] + 4 for other in centres):
            centres.append(centre)
            cv2.circle(truth, centre.tolist(), int(random.integers(*radii)), 1, -1)
    y, x = np.mgrid[:side, :side].astype(np.float32) / side - random.uniform(0.2, 0.8, (2, 1, 1))
    lamp = 0.5 + np.exp(-2.5 * (x**2 + y**2))
    signal = cv2.GaussianBlur(truth.astype(np.float32), (0, 0), 1.0)
    clean = lamp * (1.5 + signal) if light == "times" else 3 * lamp + signal
    pixels = 200 + 1500 * (clean + random.normal(0, noise, truth.shape))
    strokes = np.zeros_like(truth)
    cv2.line(strokes, (side // 8, side // 3), (side // 2, side // 3), 1, 7)
    strokes[cv2.dilate(truth, np.ones((9, 9), np.uint8)) > 0] = 0
    for centre in centres[:5]:
        cv2.circle(strokes, centre.tolist(), radii[0] - 2, 2, -1)
    return pixels.clip(0, 65535).astype(np.uint16), truth > 0, strokes


def two_stains():
    """Two RGB images with their strokes: four red squares, and then four blue ones as well."""
    images = []
    for seed, colours in enumerate(([(220, 40, 40)], [(220, 40, 40), (40, 60, 220)])):
        pixels = np.random.default_rng(seed).normal(20, 3, (96, 160, 3))
        for row, colour in enumerate(colours):
            for left in range(12, 160, 38):
                pixels[14 + 44 * row : 36 + 44 * row, left : left + 22] += colour
        strokes = np.zeros((96, 160), np.uint8)
        strokes[18 + 44 * row : 32 + 44 * row, 16:30] = 2
        if seed == 0:
            strokes[[4, 46, 88], 5:155] = strokes[5:90, [42, 80, 118]] = 1
        images.append((pixels.clip(0, 255).astype(np.uint8), strokes))
    return images


@dataclass(frozen=True)
class Fatal:
    """A batch's task that kills its process on one image. Here, so that workers can import it."""

    name: str
    files = ()

    def __call__(self, item, _watch):
        return os._exit(9) if item.path.name == self.name else [Record(item.path.name)]


def nuclei_grid(count=12, seed=0):
    """Bright discs of radius 11, four in a row and 40 apart from (20, 20); and their labels."""
    y, x = np.mgrid[:120, :160]
    labels = (y // 40 * 4 + x // 40 + 1) * (np.hypot(x % 40 - 20, y % 40 - 20) < 11)
    labels[labels > count] = 0
    pixels = np.random.default_rng(seed).normal(25 + 120 * (labels > 0), 5)
    return pixels.clip(0, 255).astype(np.uint8), labels.astype(np.uint8)
