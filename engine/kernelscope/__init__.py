"""Kernelscope: Krylov solvers on fast kernel sums, for images and tables.

The names in `__all__` are the public interface; submodules may change. They are listed in
`__init__.pyi` and imported on first use, so that `import kernelscope` is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
