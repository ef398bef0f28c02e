"""The methods by name. Importing this loads none of them."""

from kernelscope.core.settings import Number

TIGHTEST_TOLERANCE = 1e-12
SAMPLES = Number("Samples", "How many points Nyström samples. Other methods ignore it.", 1, 20_000)

METHODS = {
    "auto": "Automatic",
    "direct": "Direct",
    "fgt": "FGT",
    "ifgt": "IFGT",
    "dual-tree": "Dual trees",
    "separable": "Separable",
    "nystrom": "Nyström baseline",
}
