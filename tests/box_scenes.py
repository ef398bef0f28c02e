"""Small scenes with objects of two classes."""

import numpy as np
from scenes import save, street, voc

SIZE = (100, 80)


def scene(seed, boards=1):
    """A figure, and perhaps a chequered board; the pixels, and the boxes by class."""
    pixels, figures = street(seed, objects=1, shape=SIZE[::-1])
    boxes = {"figure": figures}
    if boards:
        x = 58 if figures[0][0] < 50 else 8
        squares = np.kron(np.indices((4, 4)).sum(0) % 2, np.ones((8, 8)))
        pixels[24:56, x : x + 32] = 255 * squares[..., None]
        boxes["board"] = [[x, 24, x + 32, 56]]
    return pixels, boxes


def annotated(folder, seeds, without_board=()):
    folder.mkdir()
    for seed in seeds:
        pixels, boxes = scene(seed, boards=seed not in without_board)
        save(folder / f"{seed}.png", pixels)
        parts = [voc("", SIZE, corners, name) for name, corners in boxes.items()]
        (folder / f"{seed}.xml").write_text("".join(parts).replace("</annotation><annotation>", ""))
    return folder
