"""Writing an experiment's figures."""

from pathlib import Path

from kernelscope.io.writing import write_csv
from kernelscope.lab.experiment import ExperimentResults, Timing


def residuals_beside(path: Path) -> Path:
    return path.parent / f"{path.stem}.residuals.csv"


def write_experiment(findings: ExperimentResults, path: Path) -> list[Path]:
    """The sums' times and errors go to `path`, and any residuals to <stem>.residuals.csv."""
    write_csv(path, Timing._fields, findings.timings)
    steps = [(solve, *step) for solve in findings.solves for step in solve.trace]
    if not steps:
        return [path]
    curve_names = list(dict.fromkeys(name for _, _, values in steps for name in values))
    rows = (
        [solve.method, solve.points, products, *(values.get(name) for name in curve_names)]
        for solve, products, values in steps
    )
    residuals_path = residuals_beside(path)
    write_csv(residuals_path, ["method", "points", "products", *curve_names], rows)
    return [path, residuals_path]
