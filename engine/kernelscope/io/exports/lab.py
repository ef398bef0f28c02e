"""Writing an experiment's figures."""

from pathlib import Path

from kernelscope.io.writing import write_csv
from kernelscope.lab.experiment import ExperimentResults, Timing


def write_experiment(findings: ExperimentResults, path: Path) -> list[Path]:
    """The sums' times and errors go to `path`, and any residuals to <stem>.residuals.csv."""
    write_csv(path, Timing._fields, findings.timings)
    steps = [(solve, *step) for solve in findings.solves for step in solve.trace]
    if not steps:
        return [path]
    names = list(dict.fromkeys(name for _, _, values in steps for name in values))
    rows = (
        [s.method, s.points, products, *map(values.get, names)] for s, products, values in steps
    )
    residuals = path.with_name(f"{path.stem}.residuals.csv")
    write_csv(residuals, ["method", "points", "products", *names], rows)
    return [path, residuals]
