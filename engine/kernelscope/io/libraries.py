"""Calling the optional libraries that read instruments' files."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kernelscope.core.notices import InputError

_PACKAGE_OF_MODULE = {"arff": "liac-arff", "pi_heif": "pi-heif"}
_IGNORE_ALL = ("ignore", None, Warning, None, 0)
_LONGEST_CAUSE = 100  # characters; some libraries quote the bytes that they met


def damaged(path: Path, cause: object) -> InputError:
    text = f"{path.name} is damaged or truncated ({cause}). Copy or export it again."
    return InputError("damaged", text)


@contextmanager
def warnings_ignored() -> Iterator[None]:
    """Safe in threads, where `catch_warnings` would put back another thread's filters for good."""
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_ALL)
    try:
        yield
    finally:
        with suppress(ValueError):  # the filters were reset meanwhile
            filters.remove(_IGNORE_ALL)


@contextmanager
def failures_explained(path: Path) -> Iterator[None]:
    """Turn a missing library, and whatever one raises on a damaged file, into an `InputError`.

    Its warnings are dropped: instruments break their standards in many harmless ways.
    """
    try:
        with warnings_ignored():
            yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise _no_reader(path, error) from error
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(":") or type(error).__name__
        raise damaged(path, textwrap.shorten(cause, _LONGEST_CAUSE, placeholder=" …")) from error


def _no_reader(path: Path, error: ImportError) -> InputError:
    every_reader = 'in Kernelscope\'s folder, run: pip install ".[formats]"'
    if isinstance(error, ModuleNotFoundError) and error.name:
        module = error.name.partition(".")[0]
        package = _PACKAGE_OF_MODULE.get(module, module)
        text = f"Reading {path.name} needs the package {package} (pip install {package})."
        return InputError("no-reader", f"{text} To install every reader, {every_reader}")
    text = f"The reader for {path.name} cannot be loaded ({error}). To install it, {every_reader}"
    return InputError("no-reader", text)
