"""What can be set for an experiment."""

from kernelscope.core.setting_kinds import Choice, Number, Several
from kernelscope.core.settings import MAIN, Settings, seed_setting, setting
from kernelscope.numerics.sums.names import METHODS, TIGHTEST_TOLERANCE, samples_setting

POINTS = {
    "clusters": "Clusters",
    "uniform": "Uniform",
    "sheet": "Curved sheet",
    "file": "Open file",
}
KERNELS = {
    "gaussian": "Gaussian",
    "laplacian": "Laplacian",
    "matern": "Matérn 3/2",
    "student-t": "Student-t",
    "polynomial": "Polynomial",
    "sigmoid": "Sigmoid",
}
SOLVERS = {
    "none": "None",
    "cg": "CG",
    "minres": "MINRES",
    "gmres": "GMRES",
    "lanczos": "Lanczos",
    "arnoldi": "Arnoldi",
    "function": "f(A)B",
}


class LabSettings(Settings):
    points: str = setting(
        "clusters",
        Choice(POINTS),
        title="Points",
        help="Generated points, or those of a file: a table's rows, or an image's pixels.",
        group=MAIN,
    )
    dimensions: int = setting(
        3, Number(1, 256), title="Dimensions", help="Of generated points.", group=MAIN
    )
    count: int = setting(
        100_000,
        Number(100, 10_000_000),
        title="Up to",
        help="The largest number of points to time.",
        group=MAIN,
    )
    kernel: str = setting(
        "gaussian",
        Choice(KERNELS),
        title="Kernel",
        help="The function that is summed. The last two take no width.",
        group=MAIN,
    )
    width: float = setting(
        0.05,
        Number(1e-3, 20.0),
        title="Width",
        help="Of the kernel, as a share of the points' range.",
        group=MAIN,
    )
    tolerance: float = setting(
        1e-6,
        Number(TIGHTEST_TOLERANCE, 0.1),
        title="Tolerance",
        help="The error that every method but Nyström promises.",
        group=MAIN,
    )
    methods: tuple[str, ...] = setting(
        ("direct", "fgt", "dual-tree"),
        Several(METHODS),
        title="Methods",
        help="The ways to sum that are compared.",
        group=MAIN,
    )
    solver: str = setting(
        "gmres",
        Choice(SOLVERS),
        title="Solver",
        help="CG, MINRES and GMRES solve (W + noise·I) x = b. Lanczos and Arnoldi find eight "
        "eigenpairs of the graph. f(A)B spreads heat over it.",
        group=MAIN,
    )
    sums: str = setting(
        "adaptive",
        Choice({"fixed": "Fixed", "refined": "Refined", "adaptive": "Adaptive"}),
        title="Sums",
        help="Fixed: all at the tolerance, checked at the end. Refined: corrected by accurate sums "
        "at each restart. Adaptive: each as loose as the stability bounds allow.",
        group=MAIN,
    )
    solver_points: int = setting(
        5000, Number(10, 10_000_000), title="Solve on", help="How many points the solver runs on."
    )
    residual: float = setting(
        1e-6, Number(1e-12, 0.1), title="Residual", help="Where the solver stops."
    )
    noise: float = setting(
        1.0,
        Number(1e-8, 1e6),
        title="Noise",
        help="Added to the diagonal. Less makes the system harder.",
    )
    rank: int = setting(
        0,
        Number(0, 2000),
        title="Precond. rank",
        help="Of the low-rank preconditioner; 0 for none.",
    )
    samples: int = samples_setting()
    time_limit: float = setting(
        2.0,
        Number(0.01, 900.0),
        title="Time limit",
        help="Seconds for one sum; a solve gets five times that. Past it, the direct sum's time is "
        "scaled from a sample of rows, and other methods stop.",
    )
    seed: int = seed_setting()
