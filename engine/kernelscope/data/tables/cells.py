"""Numbers and missing values as people type them."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING_MARKERS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
_MISSING = {*MISSING_MARKERS, "na", "N/a", "NAN"}  # but not Na, which is sodium
# In a column of text, these further ones could be categories.
_MISSING_NUMBER = {
    *map(str.casefold, _MISSING),
    *("-", "--", "–", "—", ".", "none", "n.a.", "missing", "<na>", "\\n"),
}
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # such as #DIV/0!
_NUMBER = re.compile(
    r"(?P<bracket>\()?"  # accountants write a negative number in brackets
    r"(?P<sign>[+-])?\s?[$€£¥]?\s?(?P<sign_after_currency>[+-])?"
    r"(?P<digits>\d[\d.,' ]*?|[.,]\d+)"
    r"(?P<exponent>[eE][+-]?\d+)?"
    r"\s?[%$€£¥]?\s?"
    r"(?(bracket)\)|(?P<trailing_sign>-)?)"
)
_SIMPLE_DECIMAL = re.compile(r"\s*[^\d\s]?\d*[.,]\d+([eE][+-]?\d+)?\s?[^\d\s]?\s*")
# Digits with thousands separators, for each decimal mark.
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}}(?:[{mark}]\d*)?")
    for mark, other in ((".", ","), (",", "."))
}
_TYPOGRAPHIC = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TO_ASCII = str.maketrans(_TYPOGRAPHIC) | _FULL_WIDTH


def is_missing(cell: str) -> bool:
    return cell.strip() in _MISSING


def to_number(cell: str, decimal: str = ".") -> float | None:
    """NaN for a missing value or an infinity, and None for text."""
    if not cell.isascii():
        cell = cell.translate(_TO_ASCII)
    cell = cell.strip().removeprefix("'")  # a spreadsheet's mark for "keep as text"
    lower = cell.casefold()
    is_infinite = lower.lstrip("+-") in ("inf", "infinity")
    if lower in _MISSING_NUMBER or is_infinite or _SHEET_ERROR.fullmatch(cell):
        return math.nan
    match = _NUMBER.fullmatch(cell)
    if not match:
        return None
    bracket, sign, sign_after_currency, digits, exponent, trailing_sign = match.groups()
    digits = digits.strip()
    if _GROUPED[decimal].fullmatch(digits):
        digits = re.sub(rf"[^\d{decimal}]", "", digits)
    try:
        value = float(digits.replace(",", ".") + (exponent or ""))
    except ValueError:
        return None
    if not math.isfinite(value):
        return math.nan
    is_negative = bracket or "-" in (sign, sign_after_currency, trailing_sign)
    return -value if is_negative else value


def decimal_evidence(cells: Iterable[str]) -> tuple[int, int, str]:
    """How many cells need a decimal point, how many a comma, and the first ambiguous cell."""
    points = commas = 0
    ambiguous = ""
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        with_point = to_number(cell, decimal=".")
        with_comma = to_number(cell, decimal=",")
        if with_point == with_comma:
            if _SIMPLE_DECIMAL.fullmatch(cell):
                points += "." in cell
                commas += "," in cell
        elif with_comma is None:
            points += 1
        elif with_point is None:
            commas += 1
        elif "," in cell and with_point and with_comma and not math.isnan(with_point):
            ambiguous = ambiguous or cell
    return points, commas, ambiguous


def number_text(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.15g}"


def folded(text: str) -> str:
    """A key for comparing names or classes without regard to case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_FULL_WIDTH)).split()).casefold()
