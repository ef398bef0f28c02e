"""Kernelscope: Krylov solvers on fast kernel sums, for images and tables.

The names in `__all__` are the public interface; submodules may change. Each is imported on
first use, so that `import kernelscope` is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelscope.embedding.estimators import SNE as SNE
    from kernelscope.embedding.estimators import TSNE as TSNE
    from kernelscope.embedding.estimators import LaplacianEigenmaps as LaplacianEigenmaps
    from kernelscope.files.classes_file import load_classes as load_classes
    from kernelscope.files.classes_file import save_classes as save_classes
    from kernelscope.files.detector_file import load_detector as load_detector
    from kernelscope.files.images import read_image as read_image
    from kernelscope.files.images import read_labels as read_labels
    from kernelscope.files.metric_file import load_metric as load_metric
    from kernelscope.files.tables import read_table as read_table
    from kernelscope.image import Image as Image
    from kernelscope.krylov.arnoldi import arnoldi as arnoldi
    from kernelscope.krylov.functions import apply_function as apply_function
    from kernelscope.krylov.lanczos import lanczos as lanczos
    from kernelscope.krylov.linear import cg as cg
    from kernelscope.krylov.linear import gmres as gmres
    from kernelscope.krylov.linear import minres as minres
    from kernelscope.krylov.steps import ConvergenceError as ConvergenceError
    from kernelscope.krylov.steps import finish as finish
    from kernelscope.metrics.auto import AutoMetric as AutoMetric
    from kernelscope.metrics.igml import EIGML as EIGML
    from kernelscope.metrics.igml import IGML as IGML
    from kernelscope.metrics.sigml import SIGML as SIGML
    from kernelscope.notices import InputError as InputError
    from kernelscope.notices import Notice as Notice
    from kernelscope.regression import GaussianProcess as GaussianProcess
    from kernelscope.segmentation.pipeline import segment as segment
    from kernelscope.segmentation.result import Segmentation as Segmentation
    from kernelscope.sums.kernels import Gaussian as Gaussian
    from kernelscope.sums.kernels import Laplacian as Laplacian
    from kernelscope.sums.kernels import Matern as Matern
    from kernelscope.sums.kernels import Polynomial as Polynomial
    from kernelscope.sums.kernels import Sigmoid as Sigmoid
    from kernelscope.sums.kernels import StudentT as StudentT
    from kernelscope.sums.log_graph import LogAffinity as LogAffinity
    from kernelscope.sums.operator import KernelOperator as KernelOperator
    from kernelscope.tables.table import Table as Table

_MODULES = {
    "embedding.estimators": ("SNE", "TSNE", "LaplacianEigenmaps"),
    "files.classes_file": ("load_classes", "save_classes"),
    "files.detector_file": ("load_detector",),
    "regression": ("GaussianProcess",),
    "files.tables": ("read_table",),
    "files.metric_file": ("load_metric",),
    "metrics.auto": ("AutoMetric",),
    "metrics.igml": ("EIGML", "IGML"),
    "metrics.sigml": ("SIGML",),
    "tables.table": ("Table",),
    "files.images": ("read_image", "read_labels"),
    "image": ("Image",),
    "krylov.arnoldi": ("arnoldi",),
    "krylov.functions": ("apply_function",),
    "krylov.lanczos": ("lanczos",),
    "krylov.linear": ("cg", "gmres", "minres"),
    "krylov.steps": ("ConvergenceError", "finish"),
    "notices": ("InputError", "Notice"),
    "segmentation.pipeline": ("segment",),
    "segmentation.result": ("Segmentation",),
    "sums.kernels": ("Gaussian", "Laplacian", "Matern", "Polynomial", "Sigmoid", "StudentT"),
    "sums.log_graph": ("LogAffinity",),
    "sums.operator": ("KernelOperator",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kernelscope' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kernelscope.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
