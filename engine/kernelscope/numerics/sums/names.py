"""The methods by name. Importing this loads none of them."""

from typing import Any

from kernelscope.core.setting_kinds import Number
from kernelscope.core.settings import setting

TIGHTEST_TOLERANCE = 1e-12

METHODS = {
    "auto": "Automatic",
    "direct": "Direct",
    "fgt": "FGT",
    "ifgt": "IFGT",
    "dual-tree": "Dual trees",
    "separable": "Separable",
    "nystrom": "Nyström baseline",
}


def samples_setting() -> Any:
    return setting(
        1000,
        Number(1, 20_000),
        title="Samples",
        help="How many points Nyström samples. Other methods ignore it.",
    )
