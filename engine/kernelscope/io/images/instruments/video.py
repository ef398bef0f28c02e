"""Video as a time series, through OpenCV's FFmpeg."""

import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import TIME, Layout, Position
from kernelscope.io.images.instruments.adapter import PlaneAdapter, series_of
from kernelscope.io.libraries import damaged

_FFMPEG_QUIET = "-8"
_OPENCV_ERRORS_ONLY = 2
_NEAR_FRAMES = 30  # decoding this many takes about as long as a seek
_SAME_TIME_MS = 0.01
_UNEVEN_SHARE = 0.25  # of the usual step; containers round their times to a millisecond
_COMPLETE_SHARE = 0.95  # of the stated duration, which may be the sound's


class VideoReader(PlaneAdapter):
    format = "video"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _FFMPEG_QUIET)
        logging = getattr(cv2.utils, "logging", cv2)  # OpenCV 4.11 has it at the top
        logging.setLogLevel(_OPENCV_ERRORS_ONLY)  # we name the cause
        self._rewind()
        is_decoded, first = self._capture.read()
        if not is_decoded:
            text = (
                f"No frame of {path.name} can be decoded: it is damaged, or its codec is not "
                "supported. Export it again as MP4 with H.264."
            )
            raise InputError("damaged", text)
        self._current = 0
        self._times = self._frame_times()
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._check_times(rate)
        series = series_of(
            height=first.shape[0],
            width=first.shape[1],
            dtype=np.uint8,
            page_sizes={TIME: len(self._times)},
            samples=3,
            time_step=1 / rate if rate > 0 else None,
        )
        self.layout = Layout((series,))

    def _open(self) -> cv2.VideoCapture:
        # FFmpeg cannot take an absolute path for an address.
        text = str(self.path.absolute())
        # A name that is not Unicode must go as bytes, which older releases of OpenCV refuse.
        name = text if text.isprintable() else os.fsencode(text)
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)  # type: ignore[arg-type]
        if not capture.isOpened():
            raise damaged(self.path, "no video is found in it")
        return capture

    def _rewind(self) -> None:
        self._capture = self._open()
        self._current = -1  # the frame that was grabbed last

    def _frame_times(self) -> NDArray[np.float64]:
        """In milliseconds, from the packets without decoding them. A header's count is a guess."""
        packets = self._open()
        packets.set(cv2.CAP_PROP_FORMAT, -1)
        times = []
        while packets.grab():
            progress.checkpoint()
            times.append(packets.get(cv2.CAP_PROP_POS_MSEC))
        # A trimmed clip keeps packets from before its start, which are never shown.
        return np.sort([time for time in times if time >= 0])

    def _check_times(self, rate: float) -> None:
        stated = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        reached = max(len(self._times), self._times[-1] / 1000 * rate + 1)
        if reached < _COMPLETE_SHARE * stated - 1:
            text = (
                f"{self.path.name} holds {counted(len(self._times), 'frame')} of the {stated:,.0f} "
                "that it states. If it is truncated, copy it again."
            )
            self.notices.append(Notice("warning", "frames-missing", text))
        steps = np.diff(self._times)
        if len(steps) and steps.min() > 0 and np.ptp(steps) > _UNEVEN_SHARE * np.median(steps) + 1:
            text = (
                f"The frames are from {steps.min():.0f} to {steps.max():.0f} ms apart. "
                "Times are counted by the mean frame rate."
            )
            self.notices.append(Notice("warning", "uneven-times", text))

    def _seek(self, frame: int) -> None:
        """Go to a frame at or before this one.

        OpenCV's seek may miss, so the time stamp has to say where it landed.
        """
        for target in (frame, frame - _NEAR_FRAMES):
            if target < _NEAR_FRAMES:
                break
            self._capture.set(cv2.CAP_PROP_POS_MSEC, self._times[target])
            if self._capture.grab():
                time = self._capture.get(cv2.CAP_PROP_POS_MSEC)
                matches = np.flatnonzero(np.abs(self._times - time) < _SAME_TIME_MS)
                if len(matches) == 1 and 0 < matches[0] <= frame:
                    self._current = int(matches[0])
                    return
        self._rewind()

    def _read_plane(self, position: Position) -> NDArray:
        if not self._current <= position.time <= self._current + _NEAR_FRAMES:
            self._seek(position.time)
        while self._current < position.time:
            if not self._capture.grab():
                self._rewind()
                raise damaged(self.path, f"frame {position.time + 1} cannot be decoded")
            self._current += 1
            progress.checkpoint()
        return cv2.cvtColor(self._capture.retrieve()[1], cv2.COLOR_BGR2RGB)
