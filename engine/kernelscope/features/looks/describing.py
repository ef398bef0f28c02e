"""A row of numbers for the look of each picture, or of each part of an image.

The window imports this at its start, so OpenCV, numba and the model load inside functions.
"""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core import progress
from kernelscope.core.checks import check_choice
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.image import Image, as_image
from kernelscope.data.tables.looks import LOOKS
from kernelscope.data.tables.origins import Origins
from kernelscope.features import dinov2_weights
from kernelscope.features.looks import store

if TYPE_CHECKING:
    from kernelscope.features.looks.views import View

_VIEWS_AT_ONCE = 48  # then they are stored, so a run that is stopped loses little
_MOST_USUAL_CHANNELS = 4  # a narrower stack of grey pictures is taken for one picture


class _Describer(NamedTuple):
    width: int
    looks: Callable[[Sequence["View"]], NDArray[np.float32]]


def describe(
    images: Iterable[Image | ArrayLike], features: str | None = None
) -> NDArray[np.float32]:
    """Describe the look of each picture by a row of numbers.

    A row depends on its picture alone, and is cached on disk by the picture's content. The
    columns share one scale: compare rows by Euclidean distance, or by cosine after centring, and
    do not standardise the columns.

    Parameters
    ----------
    images : iterable of Image or array-like
        Pictures of any sizes, types and channels. An array is (height, width) or (height, width,
        channels). 8-bit grey and colour keep their brightness; other pictures are each scaled to
        their own range. A generator is read a few pictures at a time.
    features : {"deep", "colour"}, optional
        "deep" needs the DINOv2 model (``kernelscope model --download``); "colour" is colour and
        texture, and needs none. The default is "deep" if the model is on this computer. Name the
        kind if rows from different computers must be comparable.

    Returns
    -------
    ndarray of float32, shape (pictures, columns)
        Ready for `FewLabelClassifier` and `rank`.

    Raises
    ------
    InputError
        If a picture cannot be used, or "deep" is asked for without the model.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> rng = np.random.default_rng(0)
    >>> grain = rng.integers(0, 256, (60, 60), dtype=np.uint8)
    >>> more_grain = rng.integers(0, 256, (64, 56), dtype=np.uint8)
    >>> orange = np.full((30, 90, 3), (255, 165, 0), dtype=np.uint8)
    >>> X = ks.describe([grain, more_grain, orange], features="colour")
    >>> len(X)
    3
    >>> bool(np.linalg.norm(X[0] - X[1]) < np.linalg.norm(X[0] - X[2]))
    True
    """
    from kernelscope.features.looks.views import picture_view

    _check_is_collection(images)
    kind, notices = chosen_kind(features)
    for notice in notices:
        progress.announce(notice)
    views = (picture_view(image) for image in _as_images(images))
    with progress.stage("Describe", LOOKS[kind]):
        count = len(images) if isinstance(images, Sequence | np.ndarray) else None
        return _describe_views(views, count, kind)


def chosen_kind(asked: str | None) -> tuple[str, list[Notice]]:
    """The kind that was asked for. If none was, the best that this computer has."""
    if asked is not None:
        return check_choice("features", asked, LOOKS), []
    if dinov2_weights.find_weights() is not None:
        return "deep", []
    text = (
        "The pictures are described by colour and texture. Deep features tell them apart better: "
        f"get their model ({dinov2_weights.MEGABYTES} MB) with 'kernelscope model --download', "
        "or choose deep features in the window."
    )
    return "colour", [Notice("info", "described-by-colour", text)]


def look_width(kind: str) -> int:
    """The number of columns in a description."""
    return _describer(kind).width


def describe_sources(
    sources: Sequence[tuple[str, Callable[[], Image]]], kind: str
) -> list[NDArray[np.float32] | Notice]:
    """For each digest of content and its reader, a description or why there is none.

    A digest must cover all that the reader's pixels depend on, such as the page. A picture that
    was described before is not read.
    """
    from kernelscope.features.looks.views import picture_view

    def view_of(read: Callable[[], Image]) -> "View | Notice":
        try:
            return picture_view(read())
        except InputError as error:
            return error.notice

    subjects = ((content, functools.partial(view_of, read)) for content, read in sources)
    with progress.stage("Describe", f"{LOOKS[kind]}, {counted(len(sources), 'picture')}"):
        return _described(subjects, len(sources), kind)


def describe_parts(image: Image, origins: Origins, kind: str) -> NDArray[np.float32]:
    """The rows of one plane. Each is cached by its own view, which no other part enters."""
    from kernelscope.features.levels import to_rgb
    from kernelscope.features.looks.views import part_view, picture_view

    rgb = to_rgb(image)

    def view_of(row: int) -> "View":
        area = origins.area(row)
        return picture_view(image) if area is None else part_view(rgb, area, origins.mask(row))

    count = len(origins.plane_of_row)
    with progress.stage("Describe", f"{LOOKS[kind]}, {counted(count, 'part')}"):
        return _describe_views(map(view_of, range(count)), count, kind)


def _check_is_collection(images: object) -> None:
    """One picture would pass for a list of its rows."""
    is_one_picture = isinstance(images, Image)
    if isinstance(images, np.ndarray) and images.dtype != object:
        is_one_picture = images.ndim == 2 or (
            images.ndim == 3 and images.shape[2] <= _MOST_USUAL_CHANNELS
        )
    if is_one_picture:
        text = "describe takes a list of pictures. For one picture, use describe([picture])."
        raise InputError("bad-array", text)
    if isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        text = f"describe takes a list of pictures, not {images!r}. For files, use read_image."
        raise InputError("bad-array", text)


def _as_images(pictures: Iterable[Image | ArrayLike]) -> Iterator[Image]:
    for index, picture in enumerate(pictures):
        try:
            yield as_image(picture)
        except InputError as error:
            raise InputError(error.notice.code, f"images[{index}]: {error}") from None


def _describer(kind: str) -> _Describer:
    from kernelscope.features.looks import colour, deep

    if kind == "deep":
        return _Describer(deep.WIDTH, deep.deep_looks)
    return _Describer(colour.WIDTH, colour.colour_looks)


def _describe_views(views: Iterable["View"], count: int | None, kind: str) -> NDArray[np.float32]:
    subjects = ((store.pixels_digest(view), lambda view=view: view) for view in views)
    looks = _described(subjects, count, kind)
    return np.array(looks, np.float32).reshape(len(looks), look_width(kind))


def _described(
    subjects: Iterable[tuple[str, Callable[[], "View | Notice"]]], count: int | None, kind: str
) -> list[NDArray[np.float32] | Notice]:
    """Each subject is a digest of its content, and a way to see it if the cache lacks it."""
    describer = _describer(kind)
    if kind == "deep":  # also when all is cached, so that the outcome does not depend on the cache
        dinov2_weights.checked(dinov2_weights.find_weights())
    contents = []
    known: dict[str, NDArray[np.float32] | Notice] = {}
    waiting: dict[str, View] = {}

    def describe_waiting() -> None:
        looks = store.rounded(describer.looks(list(waiting.values())))
        for content, look in zip(waiting, looks, strict=True):
            store.write(content, kind, look)
            known[content] = look
        waiting.clear()

    failures: dict[int, Notice] = {}  # by row: equal files have their own names in the message
    for row, (content, see) in enumerate(subjects):
        contents.append(content)
        if content not in known and content not in waiting:
            if (look := store.read(content, kind, describer.width)) is not None:
                known[content] = look
            elif isinstance(view := see(), Notice):
                failures[row] = view
            else:
                waiting[content] = view
        if len(waiting) == _VIEWS_AT_ONCE:
            describe_waiting()
        if count:
            progress.advance((row + 1 - len(waiting)) / count, "Pictures")
        else:
            progress.checkpoint()
    if waiting:
        describe_waiting()
    return [failures.get(row) or known[content] for row, content in enumerate(contents)]
