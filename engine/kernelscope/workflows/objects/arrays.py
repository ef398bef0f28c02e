"""Finding objects from Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image, as_image
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.segmentation.objects.settings import (
    FindingSettings,
)
from kernelscope.workflows.objects.learning import Trained
from kernelscope.workflows.objects.planning import notices_of, plan
from kernelscope.workflows.objects.spec import Labels, ObjectsSpec
from kernelscope.workflows.steps import Evaluator, given

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.segmentation.objects.model import ObjectModel


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """The objects of one image, as `find_objects` returns them.

    Attributes
    ----------
    labels : ndarray of int32, shape (height, width)
        Each pixel's object, or 0. Objects that a filter left out leave gaps in the ids.
    count : int
        How many objects there are.
    diameter : float
        Of a typical object in pixels, as given or estimated; 0 if there is none.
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


_KEYWORDS = {
    name
    for part in (FindingSettings, MeasureSettings, FilterSettings, GrowthSettings)
    for name in part.declared()
}


def find_objects(
    image: Image | ArrayLike, model: ObjectModel | None = None, **settings: float | str | None
) -> FoundObjects:
    """Outline the nuclei in an image, or the objects that a model has learned.

    Parameters
    ----------
    image : Image or array_like
        From `read_image`, or an array: (H, W) is grey, (H, W, 3) RGB, uint8 (H, W, 4) RGBA, and
        any other (H, W, C) separate channels.
    model : ObjectModel, optional
        Fitted to examples, or from `load_model`. By default the bundled network looks for nuclei.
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
    """
    if unknown := settings.keys() - _KEYWORDS:
        raise TypeError(f"find_objects() got an unexpected keyword argument '{min(unknown)}'")
    spec = ObjectsSpec().with_values(settings)
    image = as_image(image)
    planned = plan(given(image), spec, model=None if model is None else given(_checked(model)))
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
