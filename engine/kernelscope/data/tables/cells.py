"""Numbers and gaps as people type them."""

import math
import re
import unicodedata
from collections.abc import Iterable

GAPS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
_GAPS = {gap.casefold() for gap in GAPS}
_GAPS_AMONG_NUMBERS = _GAPS | {"-", "--", "–", "—", ".", "none", "n.a.", "missing", "<na>", "\\n"}
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_UNIT = r"\s?[%$€£¥]?\s?"
_NUMBER = re.compile(
    rf"(\()?([+-])?\s?[$€£¥]?\s?([+-])?(\d[\d.,' ]*?|[.,]\d+)([eE][+-]?\d+)?{_UNIT}(?(1)\)|(-)?)"
)
_PLAIN = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}}(?:[{mark}]\d*)?")
    for mark, other in ((".", ","), (",", "."))
}


def is_gap(cell: str) -> bool:
    return cell.strip().casefold() in _GAPS


def to_number(cell: str, decimal: str = ".") -> float | None:
    """NaN for a gap or an infinity, and None for text."""
    cell = (
        cell.translate(_PLAIN | _FULL_WIDTH if not cell.isascii() else {}).strip().removeprefix("'")
    )
    lower = cell.casefold()
    if (
        lower in _GAPS_AMONG_NUMBERS
        or lower.lstrip("+-") in ("inf", "infinity")
        or _SHEET_ERROR.fullmatch(cell)
    ):
        return math.nan
    if not (match := _NUMBER.fullmatch(cell)):
        return None
    digits = match[4].strip()
    if _GROUPED[decimal].fullmatch(digits):
        digits = re.sub(rf"[^\d{decimal}]", "", digits)
    try:
        value = float(digits.replace(",", ".") + (match[5] or ""))
    except ValueError:
        return None
    negative = match[1] or "-" in (match[2], match[3], match[6])
    return (-value if negative else value) if math.isfinite(value) else math.nan


def decimal_evidence(cells: Iterable[str]) -> tuple[int, int, str]:
    """How many cells need a decimal point, how many a comma, and one that reads two ways."""
    points = commas = 0
    unclear = ""
    for cell in cells:
        if ("," in cell or "." in cell) and (a := to_number(cell, ".")) != (
            b := to_number(cell, ",")
        ):
            points, commas = points + (b is None), commas + (a is None)
            unclear = unclear or (cell if a and b and a == a and "," in cell else "")
        elif re.fullmatch(r"\s*[^\d\s]?\d*[.,]\d+([eE][+-]?\d+)?\s?[^\d\s]?\s*", cell):
            points, commas = points + ("." in cell), commas + ("," in cell)
    return points, commas, unclear


def number_text(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.15g}"


def folded(text: str) -> str:
    """What two spellings of one name or class have in common."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_FULL_WIDTH)).split()).casefold()
