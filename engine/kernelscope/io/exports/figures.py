"""Writing a figure as PNG, SVG or PDF."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.io.writing import replacing
from kernelscope.render.figures.charts import Chart
from kernelscope.render.figures.confusion import confusion_chart
from kernelscope.render.figures.settings import FORMATS, FigureSettings


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        text = f"{path.name} names no plot format. End it in .png, .svg or .pdf."
        raise InputError("bad-name", text)


def write_figure(path: Path, chart: Chart, figure: FigureSettings) -> list[Notice]:
    """The name's suffix chooses the format."""
    check_plot_name(path)
    with progress.stage("Figure", path.name):
        from kernelscope.render.figures.drawing import rendered

        content, notices = rendered(chart, figure, kind=path.suffix.lower()[1:])
    with replacing(path) as file:
        file.write(content)
    return notices


def write_confusion(
    path: Path, confusion: NDArray, class_names: Sequence[str], figure: FigureSettings
) -> list[Notice]:
    """`confusion` counts rows by true class (down) and predicted class (across)."""
    return write_figure(path, confusion_chart(confusion, class_names), figure)
