"""The frames of DICOM files, and their order in depth and time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kernelscope.core.notices import Notice, listed
from kernelscope.data.axes import DEPTH, TIME, UNNAMED

_PLACE_DECIMALS = 3  # of a millimetre
_UNEVEN_SHARE = 0.1  # of the usual step; scanners round their positions


@dataclass(frozen=True, eq=False)
class Frame:
    file: Path
    header: Any  # a pydicom Dataset without its pixels
    index: int

    def get(self, keyword: str, group: str = "") -> Any:
        """An attribute, or None. An enhanced file keeps it in a functional group."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or []
        shared = self.header.get("SharedFunctionalGroupsSequence") or []
        groups = (*own[self.index : self.index + 1], *shared) if group else ()
        holders = [item for each in groups for item in each.get(group) or []]
        values = (holder.get(keyword) for holder in (*holders, self.header))
        return next((value for value in values if value not in (None, "")), None)

    @property
    def orientation(self) -> Any:
        return self.get("ImageOrientationPatient", "PlaneOrientationSequence")

    @property
    def place(self) -> float | None:
        """Millimetres along the normal of the plane."""
        corner = self.get("ImagePositionPatient", "PlanePositionSequence")
        if corner is None:
            return None
        cosines = np.array(self.orientation or (1, 0, 0, 0, 1, 0), float)
        place = float(np.cross(cosines[:3], cosines[3:]) @ np.array(corner, float))
        if frame_count(self.header) == 1 or "PerFrameFunctionalGroupsSequence" in self.header:
            return place
        offsets = self.get("GridFrameOffsetVector")  # of a dose grid
        return place + float(offsets[self.index] - offsets[0]) if offsets else None

    @property
    def moment(self) -> float | None:
        """It rises with time, in no particular unit."""
        values = (
            self.get("TemporalPositionIndex", "FrameContentSequence"),
            self.get("TemporalPositionIdentifier"),
            self.get("TriggerTime"),
            str(self.get("AcquisitionTime") or "").replace(":", "") or None,
        )
        return next((float(value) for value in values if value is not None), None)

    @property
    def rescaling(self) -> tuple[float, float]:
        slope = self.get("RescaleSlope", "PixelValueTransformationSequence")
        intercept = self.get("RescaleIntercept", "PixelValueTransformationSequence")
        return float(slope or 1), float(intercept or 0)


@dataclass
class Stack:
    frames: list[Frame]  # in the order of the pages
    page_sizes: dict[str, int]
    z_step: float | None = None
    notices: list[Notice] = field(default_factory=list)


def frame_count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def stacks_of(frames: Sequence[Frame]) -> Iterator[Stack]:
    """One for each series. Frames of another size or direction, such as scouts, are kept apart."""
    keywords = ("SeriesInstanceUID", "Rows", "Columns", "PhotometricInterpretation")
    groups = defaultdict(list)
    for frame in sorted(frames, key=_acquisition_order):
        direction = tuple(round(float(cosine), 2) for cosine in frame.orientation or ())
        groups[*map(frame.get, keywords), direction].append(frame)
    return map(_stack, groups.values())


def _acquisition_order(frame: Frame) -> tuple[int, int, int, str, int]:
    name = frame.file.name
    series, instance = (int(frame.get(key) or 0) for key in ("SeriesNumber", "InstanceNumber"))
    return series, instance, len(name), name, frame.index


def _stack(frames: list[Frame]) -> Stack:
    at_place = defaultdict(list)
    for frame in frames:
        if (place := frame.place) is None:
            return _stack_without_places(frames)
        at_place[round(place, _PLACE_DECIMALS)].append(frame)
    slices = [at_place[place] for place in sorted(at_place)]
    counts = [len(each) for each in slices]
    if min(counts) < max(counts):
        crowded = [frame.file.name for frame in slices[int(np.argmax(counts))]]
        text = (
            f"Some positions have more slices than others, such as {listed(crowded)}, so the "
            "slices stay separate pages. Remove any copies, or add the missing files."
        )
        notice = Notice("warning", "repeated-slices", text)
        in_order = [frame for each in slices for frame in each]
        return Stack(in_order, {UNNAMED: len(frames)}, notices=[notice])
    repeats = counts[0]
    # Repeats at one moment are echoes, or directions of diffusion.
    is_timed = len({frame.moment for frame in slices[0]} - {None}) == repeats
    if is_timed:
        slices = [sorted(each, key=lambda frame: frame.moment or 0) for each in slices]
    stack = Stack(
        frames=[each[repeat] for repeat in range(repeats) for each in slices],
        page_sizes={TIME if is_timed else UNNAMED: repeats, DEPTH: len(slices)},
    )
    if len(slices) > 1:
        stack.z_step, stack.notices = _slice_step([each[0] for each in slices])
    return stack


def _slice_step(slices: list[Frame]) -> tuple[float, list[Notice]]:
    steps = np.diff([frame.place or 0.0 for frame in slices])
    usual = round(float(np.quantile(steps, 0.5, method="lower")), 6)
    uneven = np.flatnonzero(np.abs(steps - usual) > _UNEVEN_SHARE * usual)
    if not len(uneven):
        return round(float(steps.mean()), 6), []
    gaps = [
        f"{steps[i]:g} mm between {slices[i].file.name} and {slices[i + 1].file.name}"
        for i in uneven[:3]
    ]
    more = f", and {len(uneven) - len(gaps)} more" if len(uneven) > len(gaps) else ""
    text = (
        f"The slices are {usual:g} mm apart, but there is a gap of {', '.join(gaps)}{more}. "
        "Depths and volumes across a gap are wrong. Add any missing files."
    )
    return usual, [Notice("warning", "slice-gap", text)]


def _stack_without_places(frames: list[Frame]) -> Stack:
    first = frames[0]
    if len(frames) == frame_count(first.header):
        if first.get("FrameTime") or first.get("FrameTimeVector"):
            return Stack(frames, {TIME: len(frames)})
        if step := first.get("SpacingBetweenSlices", "PixelMeasuresSequence"):
            return Stack(frames, {DEPTH: len(frames)}, z_step=abs(float(step)))
    return Stack(frames, {UNNAMED: len(frames)})
