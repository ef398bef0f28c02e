"""What can be set for learning a metric from a table."""

from dataclasses import dataclass

from kernelscope.core.settings import SEED, Choice, Described, Number, check_fields
from kernelscope.data.tables.settings import SCALING

METHODS = {"auto": "Automatic", "igml": "IGML", "eigml": "EIGML", "sigml": "SIGML"}
MAIN: Described = {
    "scaling": SCALING,
    "method": Choice(
        "Method",
        "Automatic tries several on held-out rows, and keeps plain distance if none helps.",
        METHODS,
    ),
}
ADVANCED: Described = {
    "dimensions": Number("Dimensions", "Keep only this many axes of the learned space.", 1, 10**6),
    "basis": Number("Basis size", "For EIGML: how many directions it may reshape.", 1, 1000),
    "kernel_rank": Number(
        "Kernel rank", "For SIGML: eigenpairs of the graph to keep; auto keeps all.", 1, 10**6
    ),
    "sigma": Number(
        "σ", "For SIGML: how far apart two rows of a class still count as near.", 1e-3, 1e3
    ),
    "sigma_d": Number("σ_d", "For SIGML: how strongly uneven directions are penalised.", 1e-3, 1e3),
    "splits": Number(
        "Splits", "For comparisons and sweeps: how many times a fifth is held out.", 2, 100
    ),
    "seed": SEED,
}
DESCRIBED = {**MAIN, **ADVANCED}


@dataclass(frozen=True)
class LearnSettings:
    scaling: str = "range"
    method: str = "auto"
    dimensions: int | None = None
    basis: int = 20
    kernel_rank: int | None = None
    sigma: float | None = None
    sigma_d: float | None = None
    splits: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self, DESCRIBED)
