"""Calling the optional libraries that read instruments' files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelscope.core.notices import InputError


def damaged(path: Path, cause: object) -> InputError:
    text = f"{path.name} is damaged or truncated ({cause}). Copy or export it again."
    return InputError("damaged", text)


@contextmanager
def failures_explained(path: Path) -> Iterator[None]:
    """Turn a missing library, and whatever one raises on a damaged file, into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        text = (
            f"Reading {path.name} needs the package {error.name}. "
            "In the project's folder, run: pip install '.[formats]'"
        )
        raise InputError("no-reader", text) from error
    except Exception as error:
        raise damaged(path, str(error).partition("\n")[0] or type(error).__name__) from error
