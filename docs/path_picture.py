"""Draw the README's picture, from the results of the commands of the walk-through "Count cells"."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope_app.cli.main import main as kernelscope

PICTURE = Path(__file__).resolve().parent / "images" / "path.png"
COLOURS = {"bright": "#e69f00", "dim": "#0072b2"}
COMMANDS = (
    "samples .",
    "objects nuclei.png -o found",
    "embed found --describe colour -o map.csv",
    "classify found --describe colour --labels nucleus-labels.csv -o kinds.csv",
)


def draw_outlines(axes: Axes, labels: NDArray) -> None:
    for number in np.unique(labels[labels > 0]):
        axes.contour(labels == number, levels=[0.5], colors="#ffe14d", linewidths=0.8)


def draw_map(axes: Axes, rows: pd.DataFrame) -> None:
    colours = rows["predicted"].map(COLOURS)
    given = rows["label"].notna()
    axes.scatter(rows["x"], rows["y"], c=colours, s=22, alpha=0.55, linewidths=0)
    axes.scatter(rows["x"][given], rows["y"][given], c=colours[given], s=60, edgecolors="black")
    axes.set_box_aspect(1)


def draw_classes(axes: Axes, labels: NDArray, rows: pd.DataFrame) -> None:
    numbers = rows["id"].str.partition("#")[2].astype(int)
    tints = np.zeros((labels.max() + 1, 4))
    tints[numbers] = to_rgba_array(rows["predicted"].map(COLOURS), alpha=0.55)
    axes.imshow(tints[labels])


def draw(pixels: NDArray, labels: NDArray, rows: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 3.35), layout="constrained")
    panels = figure.subplots(1, 4)
    micrograph, outlines, layout, classes = panels
    for axes in (micrograph, outlines, classes):
        axes.imshow(pixels, cmap="gray")
    draw_outlines(outlines, labels)
    draw_map(layout, rows)
    draw_classes(classes, labels, rows)
    counts = rows["predicted"].value_counts()
    titles = (
        "1. Drop a micrograph",
        f"2. Get {len(rows)} outlined nuclei",
        f"3. Label {rows['label'].count()} on their map",
        f"4. Count {counts['bright']} bright, {counts['dim']} dim",
    )
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=13)
        axes.set(xticks=[], yticks=[])
    return figure


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for command in COMMANDS:
            if status := kernelscope(command.split()):
                raise SystemExit(status)
        pixels = ks.read_image("nuclei.png").pixels[..., 0]
        labels = ks.read_labels("found/nuclei.objects.tif")
        rows = pd.read_csv("kinds.csv").merge(pd.read_csv("map.csv")[["id", "x", "y"]])
    draw(pixels, labels, rows).savefig(PICTURE, dpi=130)


if __name__ == "__main__":
    main()
