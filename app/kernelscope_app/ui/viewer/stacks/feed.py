"""What a `StackView` reads for itself: planes, tiles, levels and sections. No Qt."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from kernelscope.core.notices import Notice
from kernelscope.data.axes import Series
from kernelscope.data.source import ImageSource
from kernelscope.render import stacks
from kernelscope_app.state.operations.pictures import is_drawn_in_tiles
from kernelscope_app.ui.viewer.backdrop import Backdrop
from kernelscope_app.ui.viewer.stacks.fetcher import Fetcher

if TYPE_CHECKING:
    from kernelscope.render.pyramid import Drawable, Viewport
    from kernelscope.render.tiled import TiledPlane

_READS_BEFORE_SHOWING = 4  # of a tiled plane that replaces another


class Place(NamedTuple):
    source: ImageSource
    page: int
    channels: tuple[int | str, ...] | None

    @property
    def series(self) -> Series:
        return self.source.layout.series_of(self.page)

    @property
    def is_tiled(self) -> bool:
        return is_drawn_in_tiles(self.series, self.source.format)

    @property
    def top(self) -> "Place":
        """The same for all planes of a volume."""
        layout = self.source.layout
        return self._replace(page=layout.page_at(layout.position(self.page)._replace(depth=0)))


def _plane(place: Place) -> "Drawable":
    from kernelscope.render.pyramid import Pyramid

    return Pyramid(place.source.read(place.page, channels=place.channels))


def _projection(place: Place) -> "Drawable":
    from kernelscope.render.pyramid import Pyramid

    return Pyramid(stacks.maximum_projection(*place))


def _tiled_plane(place: Place, view: "Viewport | None") -> "TiledPlane":
    from kernelscope.render.tiled import TiledPlane

    plane = TiledPlane(*place)
    if view:
        plane.fill(view, most_reads=_READS_BEFORE_SHOWING)
    return plane


class Feed:
    def __init__(self) -> None:
        self._whole: Fetcher[Drawable] = Fetcher()
        self._tiled: Fetcher[TiledPlane] = Fetcher()
        self._tiles: Fetcher[None] = Fetcher()
        self._levels: Fetcher[dict[str, tuple[float, float]]] = Fetcher()
        self._sections: Fetcher[stacks.Sections] = Fetcher()
        self._fetchers = (self._whole, self._tiled, self._tiles, self._levels, self._sections)
        self._slicer: tuple[Place, stacks.Slicer] | None = None
        self._place: Place | None = None
        self._projects = False

    @property
    def busy(self) -> bool:
        return any(fetcher.busy for fetcher in self._fetchers)

    @property
    def tiled(self) -> "TiledPlane | None":
        return self._tiled.value

    @property
    def sections(self) -> stacks.Sections | None:
        return self._sections.value

    @property
    def is_projecting(self) -> bool:
        return self._projects and self._whole.busy

    @property
    def problem(self) -> Notice | None:
        """Not that of a plain plane, which its workspace reports."""
        fetchers: list[Fetcher[Any]] = [self._tiled, self._tiles, self._sections]
        if self._projects:
            fetchers.append(self._whole)
        problems = [self.tiled.problem if self.tiled else None]
        problems += [fetcher.problem for fetcher in fetchers]
        return next(filter(None, problems), None)

    @property
    def backdrop(self) -> Backdrop:
        place = self._place
        if place is None:
            return Backdrop()
        pictures = self._tiled if place.is_tiled else self._whole
        is_sound = pictures.problem is None
        return Backdrop(
            picture=pictures.value,
            stands_in_for=place.source.path if is_sound else None,
            covers=is_sound and (place.is_tiled or self._projects),
            levels=self._levels.value,
        )

    def clear(self) -> None:
        for fetcher in self._fetchers:
            fetcher.clear()
        self._place = self._slicer = None

    def show(
        self, place: Place, *, has_plane: bool, projects: bool, cuts_at: tuple[int, int] | None
    ) -> None:
        """With `has_plane`, the workspace has read that plane already."""
        series = place.source.layout.position(place.page).series
        if self._place and self._place.series is not place.series:
            self._levels.clear()
            self._sections.clear()
        if projects != self._projects:
            self._whole.clear()
        self._place = place
        self._projects = projects
        if place.series.pages > 1:
            levels = partial(stacks.steady_levels, place.source, series)
            self._levels.want((place.source, series), levels)
        self._want_picture(place, has_plane)
        self._want_sections(place.top, cuts_at)

    def _want_picture(self, place: Place, has_plane: bool) -> None:
        if place.is_tiled:
            self._whole.clear()
            view = self.tiled.view if self.tiled else None
            self._tiled.want(place, partial(_tiled_plane, place, view), interrupt=False)
            return
        self._tiled.clear()
        self._tiles.clear()
        if self._projects:
            self._whole.want((place.top, "projected"), partial(_projection, place.top))
        elif has_plane:
            self._whole.clear()
        else:
            self._whole.want(place, partial(_plane, place), interrupt=False)

    def _want_sections(self, top: Place, point: tuple[int, int] | None) -> None:
        if point is None:
            self._sections.clear()
            self._slicer = None
            return
        is_new = self._slicer is None or self._slicer[0] != top
        if self._slicer is None or is_new:
            self._slicer = top, stacks.Slicer(*top)
        self._sections.want((top, point), partial(self._slicer[1].at, *point), interrupt=is_new)

    def poll(self) -> bool:
        """Whether there is something new. It also asks for the tiles that were last in view."""
        news = [fetcher.poll() for fetcher in self._fetchers]
        if (tiled := self.tiled) and tiled.view:
            self._tiles.want((tiled, tiled.view), partial(tiled.fill, tiled.view))
        return any(news)
