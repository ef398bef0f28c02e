"""Rectangles of an image, which are worked on one at a time with a margin around them."""

from collections.abc import Iterator
from typing import NamedTuple


class Piece(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Piece":
        """As far as an image of this shape goes."""
        return Piece(
            top=max(self.top - margin, 0),
            left=max(self.left - margin, 0),
            bottom=min(self.bottom + margin, shape[0]),
            right=min(self.right + margin, shape[1]),
        )

    def within(self, outer: "Piece") -> tuple[slice, slice]:
        """Its place in the array of a piece around it."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def halves(self) -> tuple["Piece", "Piece"]:
        if self.bottom - self.top > self.right - self.left:
            middle = (self.top + self.bottom) // 2
            return self._replace(bottom=middle), self._replace(top=middle)
        middle = (self.left + self.right) // 2
        return self._replace(right=middle), self._replace(left=middle)


def tiles(shape: tuple[int, ...], side: int) -> Iterator[Piece]:
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            yield Piece(top, left, min(top + side, shape[0]), min(left + side, shape[1]))
