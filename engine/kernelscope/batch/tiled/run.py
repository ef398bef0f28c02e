"""One image's tiled run: its workers, its progress, and the folder that keeps finished tiles."""

import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from kernelscope.batch import workers
from kernelscope.batch.tiled.field import Field, Survey, forget_sources, survey
from kernelscope.batch.tiled.pieces import tile_file
from kernelscope.core import progress
from kernelscope.core.digests import digest, program_digest
from kernelscope.core.notices import InputError, Notice, counted, duration
from kernelscope.io.images.opening import content_digest

T = TypeVar("T")

_PIXELS_A_MINUTE = 100_000_000  # that one worker does, very roughly
_WORTH_TELLING_SECONDS = 120
_DIGITS = 12  # of a digest, in a folder's name
_TILE_NOTICES = ("pages", "transparent", "not-finite")  # these would speak of one tile


@dataclass(frozen=True)
class Run:
    field: Field
    crew: workers.Crew
    scratch: Path

    def each(self, stage: str, works: Iterable[Callable[[], T]], count: int) -> Iterator[T]:
        """Their results in order, as a stage that shows progress and can be stopped."""
        has_told = False
        with progress.stage(stage, counted(count, "tile")) as shown:
            for done, result in enumerate(self.crew.results(works), start=1):
                progress.advance(done / count, "Tiles")
                left = (time.perf_counter() - shown.started) * (count - done) / done
                if not has_told and done >= 2 * self.crew.size and left > _WORTH_TELLING_SECONDS:
                    text = f"{self.field.path.name}: {stage} needs about {duration(left)} more."
                    progress.announce(Notice("info", "long-work", text))
                    has_told = True
                yield result

    def fill(self, stage: str, work: Callable[[Path, T], object], tiles: list[T]) -> None:
        """Have `work` save each tile's file, unless a stopped run has left it."""
        files = [tile_file(self.scratch, index) for index in range(len(tiles))]
        works = [
            partial(work, file, tile)
            for file, tile in zip(files, tiles, strict=True)
            if not file.exists()
        ]
        if kept := len(tiles) - len(works):
            text = f"{self.field.path.name}: {kept:,} of {len(tiles):,} tiles were done before."
            progress.announce(Notice("info", "tiles-kept", text))
        for _ in self.each(stage, works, len(works)):
            pass

    def surveys(self, overview_stride: int | None = None) -> list[Survey]:
        """Of each of the field's cores. So a damaged chunk shows before the long work."""
        cores = self.field.cores()
        works = (partial(survey, self.field, core, overview_stride) for core in cores)
        surveys = list(self.each("Survey", works, len(cores)))
        if sum(each.invalid for each in surveys) == math.prod(self.field.whole.shape):
            name = self.field.path.name
            text = f"Every pixel of {name} is transparent, NaN or infinite. Choose another image."
            raise InputError("empty-image", text)
        return surveys


def notices_of_reading(surveys: Sequence[Survey]) -> list[Notice]:
    by_code = {notice.code: notice for each in reversed(surveys) for notice in each.notices}
    notices = [notice for code, notice in by_code.items() if code not in _TILE_NOTICES]
    if invalid := sum(each.invalid for each in surveys):
        pixels = counted(invalid, "transparent, NaN or infinite pixel")
        notices.append(Notice("warning", "not-finite", f"Left out, with label 0: {pixels}."))
    return notices


@contextmanager
def running(
    field: Field,
    *,
    output: Path,
    settings: object,
    files: Iterable[Path | None],
    processes: int | None,
    scheduler: str | None,
) -> Iterator[Run]:
    """Tiles depend on the `settings` and `files`. They wait beside `output` until it is done."""
    contents = [content_digest(path) for path in (field.path, *files) if path]
    key = digest([program_digest(), contents, field.reading, field.cores()[0], settings])
    prefix = f".tiles-{digest(output.name)[:_DIGITS]}-"
    scratch = output.parent.absolute() / (prefix + key[:_DIGITS])
    for outdated in set(scratch.parent.glob(prefix + "*")) - {scratch}:
        shutil.rmtree(outdated, ignore_errors=True)
    try:
        with workers.crew(processes, scheduler, output.parent) as crew:
            pixels = math.prod(field.whole.shape)
            if pixels > _PIXELS_A_MINUTE * crew.size or field.is_volume:
                text = (
                    f"{field.path.name} has {pixels / 1e6:,.0f} million pixels, and may take "
                    "minutes. After a stop, the same run goes on from the tiles that were done."
                )
                progress.announce(Notice("info", "long-work", text))
            yield Run(field, crew, scratch)
    finally:
        forget_sources()
    shutil.rmtree(scratch, ignore_errors=True)
