"""Users' names in a figure: their length, their fonts, and the legend that lists them."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

FONT = "DejaVu Sans"  # comes with matplotlib
FONT_POINTS = 8
POINTS_PER_INCH = 72
CHARACTER_POINTS = 0.58 * FONT_POINTS  # a usual width

_UNPRINTABLE = ("Cc", "Cs", "Cn")  # Unicode's categories that XML refuses
_LONGEST_TITLE = 60
_NAME_SHARE = 0.25  # of the figure's width, at most
_LEGEND_LINE_POINTS = 1.5 * FONT_POINTS
_NARROW_INCHES = 4.0  # in a narrower figure, the legend goes below


def printable(text: str, longest: int = _LONGEST_TITLE) -> str:
    """A long text loses its middle, since names often differ only at their ends."""
    text = "".join(" " if unicodedata.category(c) in _UNPRINTABLE else c for c in text)
    if len(text) <= longest:
        return text
    tail = (longest - 1) // 2
    return f"{text[: longest - 1 - tail]}…{text[-tail:]}"


def fitted(names: Sequence[str], figure: Figure, share: float = _NAME_SHARE) -> list[str]:
    """Names short enough to leave room for the plot."""
    room = share * figure.get_figwidth() * POINTS_PER_INCH
    return [printable(name, max(8, int(room / CHARACTER_POINTS))) for name in names]


def add_legend(
    figure: Figure, keys: Sequence[Artist], names: Sequence[str], title: str = ""
) -> None:
    """Outside the plot, so that it hides nothing."""
    width, height = figure.get_size_inches()
    if width < _NARROW_INCHES:
        place = "outside lower center"
        names = fitted(names, figure, share=0.35)
        entry_points = CHARACTER_POINTS * (max(map(len, names)) + 5)
        columns = max(1, int(width * POINTS_PER_INCH / entry_points))
    else:
        place = "outside right upper"
        lines = max(1, int(height * POINTS_PER_INCH / _LEGEND_LINE_POINTS) - 2)
        columns = -(-len(names) // lines)
        names = fitted(names, figure, share=_NAME_SHARE / columns)
    figure.legend(
        keys,
        names,
        title=fitted([title], figure)[0] or None,
        loc=place,
        ncols=columns,
        alignment="left",
    )


def _covered(characters: set[str], font_file: str) -> set[str]:
    with suppress(OSError, RuntimeError):  # a font that was removed or is damaged
        font = FT2Font(font_file)
        return {character for character in characters if font.get_char_index(ord(character))}
    return set()


def choose_fonts(figure: Figure) -> set[str]:
    """Add installed fonts for the scripts that ours lacks. Gives the characters that none has."""
    texts = figure.findobj(Text)
    lacking = {character for text in texts for character in text.get_text()} - {"\n"}
    lacking -= _covered(lacking, font_manager.findfont(FONT))
    families = ["sans-serif"]
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        if not lacking:
            break
        is_regular = font.style == "normal" and font.weight == 400
        is_placeholder = font.name.startswith("Last Resort")  # it has a box for everything
        if is_regular and not is_placeholder and (found := _covered(lacking, font.fname)):
            families.append(font.name)
            lacking -= found
    for text in texts:
        text.set_fontfamily(families)
    return lacking
