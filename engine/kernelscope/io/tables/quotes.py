"""Quotes that quote nothing, as in `"big one` and `5"`. Two would swallow the rows between."""

import itertools
from collections import Counter
from collections.abc import Container, Iterable, Iterator

_SAMPLE_LINES = 400


def lines_with_stray_quotes(lines: Iterable[str], separator: str) -> set[int]:
    """Their numbers, from 0. Unlike the lines of a truly quoted cell, each is a whole row."""
    lines = iter(lines)
    first = list(itertools.islice(lines, _SAMPLE_LINES))
    counts = Counter(line.count(separator) for line in first if separator in line)
    if not counts or separator == " ":
        return set()
    ((usual, _),) = counts.most_common(1)
    stray = set()
    opens_a_cell = False
    for number, line in enumerate(itertools.chain(first, lines)):
        if line.count('"') % 2:
            if line.count(separator) != usual:
                return set()
            stray.add(number)
            opens_a_cell |= any(map(_is_left_open, line.split(separator)))
    # A lone one may be where a file was cut short. But tabbed text is seldom quoted at all.
    is_clear = len(stray) > 1 or separator == "\t"
    return stray if opens_a_cell and is_clear else set()


def _is_left_open(cell: str) -> bool:
    return cell.lstrip().startswith('"') and cell.count('"') % 2 == 1


def with_quotes_as_text(
    lines: Iterable[str], separator: str, numbers: Container[int]
) -> Iterator[str]:
    """The lines, of which those with these numbers have their stray quotes escaped."""
    for number, line in enumerate(lines):
        if number in numbers:
            line = separator.join(map(_escaped, line.rstrip("\n").split(separator))) + "\n"
        yield line


def _escaped(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if cell.count('"') % 2 else cell
