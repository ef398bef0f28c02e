"""Finding objects from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import DEPTH, TIME, UNNAMED
from kernelscope.data.image import Image, as_image
from kernelscope.data.source import ImageSource
from kernelscope.data.volume import Volume, as_volume
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.segmentation.objects.settings import (
    FindingSettings,
)
from kernelscope.workflows.objects.learning import Trained
from kernelscope.workflows.objects.planning import notices_of, plan
from kernelscope.workflows.objects.spec import Labels, ObjectsSpec
from kernelscope.workflows.steps import Evaluator, Given, given

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.segmentation.objects.model import ObjectModel


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """The objects of one image or volume, as `find_objects` returns them.

    Attributes
    ----------
    labels : ndarray of int32, shape (height, width) or (depth, height, width)
        Each pixel's object, or 0. Objects that a filter left out leave gaps in the ids.
    count : int
        How many objects there are.
    diameter : float
        Of a typical object in pixels of a plane, as given or estimated; 0 if there is none.
    notices : tuple of Notice
        What the user should know about the result.
    """

    labels: Labels = field(repr=False)
    count: int
    diameter: float
    notices: tuple[Notice, ...]
    _table: pd.DataFrame = field(repr=False)

    def measure(self) -> pd.DataFrame:
        """A row for each object, with the columns of `kernelscope.measure`."""
        return self._table.copy()


_MOST_CHANNELS_FIRST = 5  # `as_image` refuses so few planes as channels that come first
_FEW_CHANNELS = 16
_KEYWORDS = {
    name
    for part in (FindingSettings, MeasureSettings, FilterSettings, GrowthSettings)
    for name in part.declared()
}


def find_objects(
    image: Image | Volume | ImageSource | ArrayLike,
    model: ObjectModel | None = None,
    *,
    spacing: float | Sequence[float] | str | None = None,
    **settings: float | str | None,
) -> FoundObjects:
    """Outline the nuclei in an image or a volume, or the objects that a model has learned.

    Parameters
    ----------
    image : Image, ImageSource or array_like
        From `read_image` or `open_image`, or an array: (H, W) is grey, (H, W, 3) RGB, uint8
        (H, W, 4) RGBA, and any other (H, W, C) separate channels. (Z, H, W, C) is a volume. So is
        (Z, H, W) if `spacing` has three numbers, or if Z is over 5 and W is over 16 and no shorter
        than both other sides. Of a time series, the first frame is taken.
    model : ObjectModel, optional
        Fitted to examples, or from `load_model`. By default the bundled network looks for nuclei.
    spacing : float, sequence of float or str, optional
        A pixel's size in µm, as for `measure`: one number, ``(y, x)`` or ``(z, y, x)``. The default
        is what `image` states; a volume without any has cubes for voxels.
    **settings
        `diameter` in pixels, `channel`, `pixel_size` such as ``"0.5um"``, and the filters and other
        settings that ``kernelscope objects --help`` lists, with underscores.

    Returns
    -------
    FoundObjects
        With `labels`, `count`, `diameter`, `notices` and `measure()`.

    Raises
    ------
    InputError
        If the image or a setting cannot be used, or the model was made for other channels.

    Examples
    --------
    >>> import kernelscope as ks, numpy as np
    >>> y, x = np.mgrid[:80, :120]
    >>> discs = np.hypot(x % 40 - 20, y % 40 - 20) < 10
    >>> image = np.random.default_rng(0).normal(20 + 100 * discs, 5)
    >>> found = ks.find_objects(image)
    >>> found.count, found.labels.shape
    (6, (80, 120))
    >>> len(found.measure())
    6
    >>> z, y, x = np.mgrid[:16, :40, :80]
    >>> balls = np.hypot(2 * (z - 8), np.hypot(x % 40 - 20, y - 20)) < 10
    >>> stack = np.random.default_rng(0).normal(20 + 100 * balls, 5)
    >>> found = ks.find_objects(stack, spacing=(1.0, 0.5, 0.5), diameter=20)
    >>> found.count, "volume_um3" in found.measure()
    (2, True)
    """
    if unknown := settings.keys() - _KEYWORDS:
        raise TypeError(f"find_objects() got an unexpected keyword argument '{min(unknown)}'")
    spec = ObjectsSpec().with_values(settings)
    trained = None if model is None else _checked(model)
    held = _calibrated(_held(image, spacing), spacing, spec.measuring)
    if isinstance(held, Volume) and spec.finding.flat:
        planes = [_find(held.plane(depth), spec, trained) for depth in range(held.shape[0])]
        return _stacked(planes, held.notices)
    return _find(held, spec, trained)


def _held(image: Image | Volume | ImageSource | ArrayLike, spacing: Any) -> Image | Volume:
    if isinstance(image, Image | Volume):
        return image
    if isinstance(image, ImageSource):
        return _first_of(image)
    pixels = as_array("The image", image)
    has_three_sides = (
        not isinstance(spacing, str) and hasattr(spacing, "__len__") and len(spacing) > 2
    )
    if pixels.ndim == 4 or (pixels.ndim == 3 and (has_three_sides or _is_deep(pixels.shape))):
        return as_volume(pixels)
    return as_image(pixels)


def _is_deep(shape: tuple[int, ...]) -> bool:
    """Whether the last of three sides is too long for channels, and the first too."""
    first, second, last = shape
    return first > _MOST_CHANNELS_FIRST and last > _FEW_CHANNELS and last >= min(first, second)


def _first_of(source: ImageSource) -> Image | Volume:
    held = source.read_volume() if DEPTH in source.axes else source.read()
    if TIME not in source.axes and UNNAMED not in source.axes:
        return held
    text = (
        f"Only the first frame or page of {source.path.name} was done. Pass each of the others "
        "from read or read_volume, or if they are one volume, open it with axes='depth'."
    )
    return replace(held, notices=(*held.notices, Notice("warning", "one-page", text)))


def _calibrated(held: Image | Volume, spacing: Any, measuring: MeasureSettings) -> Image | Volume:
    from kernelscope.measurement import units

    if isinstance(held, Image):
        return held if spacing is None else replace(held, pixel_size=units.from_spacing(spacing))
    stated = held.spacing if spacing is None else units.from_volume_spacing(spacing)
    resolved, _ = units.spacing_of(stated, measuring)
    return replace(held, spacing=resolved or stated)


def _stacked(planes: Sequence[FoundObjects], notices: Sequence[Notice]) -> FoundObjects:
    """Each plane's objects are numbered on from those above it."""
    import pandas as pd

    labels = np.stack([found.labels for found in planes])
    tables = []
    before = 0
    for depth, found in enumerate(planes):
        labels[depth][found.labels > 0] += before
        tables.append(found._table.assign(object=found._table["object"] + before, page=depth + 1))
        before += int(found.labels.max())
    diameters = [found.diameter for found in planes if found.count]
    of_planes = (notice for found in planes for notice in found.notices)
    return FoundObjects(
        labels=labels,
        count=sum(found.count for found in planes),
        diameter=float(np.median(diameters)) if diameters else 0.0,
        notices=tuple(dict.fromkeys([*notices, *of_planes])),
        _table=pd.concat(tables, ignore_index=True),
    )


def _find(image: Image | Volume, spec: ObjectsSpec, trained: Trained | None) -> FoundObjects:
    source: Given[Any] = given(image)
    planned = plan(source, spec, model=None if trained is None else given(trained))
    get = Evaluator()
    detection = get(planned.detection)
    analysis = get(planned.analysis)
    return FoundObjects(
        labels=np.asarray(analysis.labels, np.int32),
        count=len(analysis.table),
        diameter=detection.diameter,
        notices=tuple(notices_of(image, detection, analysis)),
        _table=analysis.table,
    )


def _checked(model: object) -> Trained:
    from kernelscope.segmentation.objects.model import ObjectModel

    if not isinstance(model, ObjectModel):
        kind = type(model).__name__
        text = f"model must be an ObjectModel, not a {kind}. For a file, use load_model."
        raise InputError("not-a-model", text)
    return Trained(model)
