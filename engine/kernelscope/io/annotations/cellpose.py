"""Labels in a `.npy` file: a plain array, or the `_seg.npy` in which Cellpose saves its work.

The latter is a pickle, and loading a pickle runs code. So it is never loaded. Its instructions
are parsed into a tree of plain values, and the labels' bytes are taken from that.
"""

import os
import pickletools
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import check_size
from kernelscope.io.images.decoded import Decoded, check_page

NPY_START = b"\x93NUMPY"
SESSION = "Cellpose"

_CONSTANTS = {"NEWTRUE": True, "NEWFALSE": False}


class _Instruction(NamedTuple):
    """One that was not carried out."""

    name: str
    operands: list[Any]


def decode_npy(path: Path, page: int) -> Decoded:
    try:
        with path.open("rb") as file:
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            if is_first_version:
                dtype = np.lib.format.read_array_header_1_0(file)[2]
            else:
                dtype = np.lib.format.read_array_header_2_0(file)[2]
            values = _masks(file) if dtype.hasobject else np.load(path, mmap_mode="r")
        if values.ndim not in (2, 3) or values.dtype.kind not in "buif":
            raise ValueError("it is no image of numbers")
    except MemoryError:
        raise
    except Exception as error:  # the parsers raise all sorts on damaged files
        text = (
            f"{path.name} holds no masks that can be read safely. In Cellpose, choose "
            "File > Save masks as PNG/tif, or run it with --save_tif."
        )
        raise InputError("bad-mask", text) from error
    planes = values if values.ndim == 3 else values[None]
    check_page(path.name, page, len(planes))
    check_size(path.name, *planes.shape[1:])
    pixels = np.array(planes[page - 1, :, :, None])
    return Decoded(pixels, format=SESSION if dtype.hasobject else "NumPy", pages=len(planes))


def compare_with_session(path: Path, labels: NDArray, page: int) -> list[Notice]:
    """Cellpose saves corrections to `_seg.npy` alone, which leaves exported masks behind."""
    exported = re.fullmatch(r"(.+?)(_cp)?_masks", path.stem)
    if not exported or not os.path.isfile(session := path.with_name(f"{exported[1]}_seg.npy")):
        return []
    with suppress(InputError):  # the exported masks serve without it
        if not np.array_equal(decode_npy(session, page).pixels[..., 0], labels):
            text = (
                f"{path.name} is used, but {session.name} holds other masks. "
                f"If those are the corrected ones, remove {path.name}."
            )
            return [Notice("warning", "masks-differ", text)]
    return []


def _masks(file: BinaryIO) -> NDArray:
    """The array under the key "masks". NumPy stores its state as a tuple, and that of its type."""
    _, shape, described_type, is_fortran, content = _state(_entries(file)["masks"])
    construction = described_type.operands[0]
    code = construction.operands[1].operands[0]
    byte_order = _state(described_type)[1]
    if not re.fullmatch(r"[<>|][buif][1248]", byte_order + code):
        raise ValueError("the masks are not numbers")
    values = np.frombuffer(content, byte_order + code)
    return values.reshape(shape.operands, order="F" if is_fortran else "C")


def _state(built: _Instruction) -> list[Any]:
    return list(built.operands[1].operands)


def _entries(file: BinaryIO) -> dict[Any, Any]:
    """The entries of the last dictionary in a pickle that has the key "masks"."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    entries: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(file):
        name = opcode.name
        if name == "MARK":
            marks.append(len(stack))
        elif name == "MEMOIZE":
            memo[len(memo)] = stack[-1]
        elif name.endswith("PUT"):
            memo[argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name == "BUILD":  # in place, since the memo refers to what is built
            state = stack.pop()
            stack[-1].operands[:] = [_Instruction(stack[-1].name, stack[-1].operands[:]), state]
        elif not opcode.stack_before and opcode.arg is not None:
            stack += [argument] * len(opcode.stack_after)
        else:
            if pickletools.markobject in opcode.stack_before:
                first = marks.pop() - opcode.stack_before.index(pickletools.markobject)
            else:
                first = len(stack) - len(opcode.stack_before)
            operands = stack[first:]
            result = _CONSTANTS.get(name, _Instruction(name, operands))
            stack[first:] = [result] * len(opcode.stack_after)
            if name in ("SETITEM", "SETITEMS") and "masks" in operands[1::2]:
                pairs = zip(operands[1::2], operands[2::2], strict=True)
                entries = {key: value for key, value in pairs if isinstance(key, str)}
    return entries
