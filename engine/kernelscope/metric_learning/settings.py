"""What can be set for learning a metric from a table."""

from kernelscope.core.setting_kinds import Choice, Number
from kernelscope.core.settings import MAIN, Settings, seed_setting, setting
from kernelscope.data.tables.settings import scaling_setting

METHODS = {"auto": "Automatic", "igml": "IGML", "eigml": "EIGML", "sigml": "SIGML"}


class LearnSettings(Settings):
    scaling: str = scaling_setting(group=MAIN)
    method: str = setting(
        "auto",
        Choice(METHODS),
        title="Method",
        help="Automatic tries several on held-out rows, and keeps plain distance if none helps.",
        group=MAIN,
    )
    dimensions: int | None = setting(
        None,
        Number(1, 10**6),
        title="Dimensions",
        help="Keep only this many axes of the learned space.",
    )
    basis: int = setting(
        20,
        Number(1, 1000),
        title="Basis size",
        help="For EIGML: how many directions it may reshape.",
    )
    kernel_rank: int | None = setting(
        None,
        Number(1, 10**6),
        title="Kernel rank",
        help="For SIGML: eigenpairs of the graph to keep; auto keeps all.",
    )
    sigma: float | None = setting(
        None,
        Number(1e-3, 1e3),
        title="σ",
        help="For SIGML: how far apart two rows of a class still count as near.",
    )
    sigma_d: float | None = setting(
        None,
        Number(1e-3, 1e3),
        title="σ_d",
        help="For SIGML: how strongly uneven directions are penalised.",
    )
    splits: int = setting(
        10,
        Number(2, 100),
        title="Splits",
        help="For comparisons and sweeps: how many times a fifth is held out.",
    )
    seed: int = seed_setting()
