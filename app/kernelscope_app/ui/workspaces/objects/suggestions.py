"""The places where a correction would teach the most, and the user's way through them."""

from typing import NamedTuple

import numpy as np

from kernelscope.data.objects import Area
from kernelscope.segmentation.objects.detection import Detection
from kernelscope_app.state.operations.objects import ObjectsWork, ShownObjects

_MOST_IN_VOLUME = 5
_MARGIN = 0.25  # of an object's longer side


class Suggestion(NamedTuple):
    area: Area
    depth: int = 0


def _in_volume(detection: Detection, measured: ShownObjects) -> list[Suggestion]:
    """The most doubtful objects, each in its middle plane. Corrected ones have later numbers."""
    table = measured.table[measured.table["object"] < len(detection.doubts)]
    doubts = detection.doubts[table["object"].to_numpy()]
    worst = np.argsort(-doubts, kind="stable")[: min(_MOST_IN_VOLUME, np.count_nonzero(doubts))]
    suggestions = []
    for *corners, depth in table[["x0", "y0", "x1", "y1", "z"]].to_numpy(int)[worst].tolist():
        area = Area(*corners)
        margin = round(_MARGIN * max(area.shape))
        suggestions.append(Suggestion(area.grown(margin, detection.labels.shape[1:]), depth))
    return suggestions


def _is_checked(place: Suggestion, work: ObjectsWork) -> bool:
    return any(Area.around([place.area, each]) == each for each in work.checked_at(place.depth))


class Suggestions:
    def __init__(self) -> None:
        self.places: list[Suggestion] = []
        self.current: Suggestion | None = None

    def follow(
        self, work: ObjectsWork, detection: Detection | None, measured: ShownObjects | None
    ) -> None:
        places = []
        if detection and not work.is_volume:
            places = [Suggestion(area) for area in detection.suggestions]
        elif detection and measured:
            places = _in_volume(detection, measured)
        self.places = [place for place in places if not _is_checked(place, work)]
        if self.current not in self.places:
            self.current = None

    def step(self) -> Suggestion | None:
        """To the next place. After the last there is none, and then it starts again."""
        following = self.places.index(self.current) + 1 if self.current else 0
        self.current = next(iter(self.places[following:]), None)
        return self.current

    def areas_at(self, depth: int) -> list[Area]:
        return [self.current.area] if self.current and self.current.depth == depth else []

    @property
    def title(self) -> str:
        """Of the button that steps."""
        if self.current is None:
            return "Show Where to Correct"
        place = f"{self.places.index(self.current) + 1} of {len(self.places)}"
        return f"Place {place}: {'Finish' if self.current == self.places[-1] else 'Next'}"
