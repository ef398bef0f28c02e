"""What can be set for an experiment."""

from dataclasses import dataclass

from kernelscope.core.settings import (
    SEED,
    SUM_CONTROL,
    Choice,
    Described,
    Number,
    Several,
    check_fields,
)
from kernelscope.numerics.sums.names import METHODS, SAMPLES, TIGHTEST_TOLERANCE

POINTS: Described = {
    "points": Choice(
        "Points",
        "Generated points, or those of a file: a table's rows, or an image's pixels.",
        {
            "clusters": "Clusters",
            "uniform": "Uniform",
            "sheet": "Curved sheet",
            "file": "Open file",
        },
    ),
    "dimensions": Number("Dimensions", "Of generated points.", 1, 256),
    "count": Number("Up to", "The largest number of points to time.", 100, 10_000_000),
}
SUMS: Described = {
    "kernel": Choice(
        "Kernel",
        "The function that is summed. The last two take no width.",
        {
            "gaussian": "Gaussian",
            "laplacian": "Laplacian",
            "matern": "Matérn 3/2",
            "student-t": "Student-t",
            "polynomial": "Polynomial",
            "sigmoid": "Sigmoid",
        },
    ),
    "width": Number("Width", "Of the kernel, as a share of the points' range.", 1e-3, 20.0),
    "tolerance": Number(
        "Tolerance", "The error that every method but Nyström promises.", TIGHTEST_TOLERANCE, 0.1
    ),
    "methods": Several("Methods", "The ways to sum that are compared.", METHODS),
}
SOLVER: Described = {
    "solver": Choice(
        "Solver",
        "CG, MINRES and GMRES solve (W + noise·I) x = b. Lanczos and Arnoldi find eight "
        "eigenpairs of the graph. f(A)B spreads heat over it.",
        {
            "none": "None",
            "cg": "CG",
            "minres": "MINRES",
            "gmres": "GMRES",
            "lanczos": "Lanczos",
            "arnoldi": "Arnoldi",
            "function": "f(A)B",
        },
    ),
    "sums": SUM_CONTROL,
}
ADVANCED: Described = {
    "solver_points": Number("Solve on", "How many points the solver runs on.", 10, 10_000_000),
    "residual": Number("Residual", "Where the solver stops.", 1e-12, 0.1),
    "noise": Number("Noise", "Added to the diagonal. Less makes the system harder.", 1e-8, 1e6),
    "rank": Number("Precond. rank", "Of the low-rank preconditioner; 0 for none.", 0, 2000),
    "samples": SAMPLES,
    "time_limit": Number(
        "Time limit",
        "Seconds for one sum; a solve gets five times that. Past it, the direct sum's time is "
        "scaled from a sample of rows, and other methods stop.",
        0.01,
        900.0,
    ),
    "seed": SEED,
}
DESCRIBED = {**POINTS, **SUMS, **SOLVER, **ADVANCED}


@dataclass(frozen=True)
class LabSettings:
    points: str = "clusters"
    dimensions: int = 3
    count: int = 100_000
    kernel: str = "gaussian"
    width: float = 0.05
    tolerance: float = 1e-6
    methods: tuple[str, ...] = ("direct", "fgt", "dual-tree")
    solver: str = "gmres"
    sums: str = "adaptive"
    solver_points: int = 5000
    residual: float = 1e-6
    noise: float = 1.0
    rank: int = 0
    samples: int = 1000
    time_limit: float = 2.0
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self, DESCRIBED)
