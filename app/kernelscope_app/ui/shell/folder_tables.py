"""Opening tables of pictures: which folders are one, and how they are described at first."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.data.tables.settings import Describing
from kernelscope.io.paths import has_image_name, images_in
from kernelscope.workflows.objects_exports import EXPORTS
from kernelscope.workflows.rows.sources import holds_objects
from kernelscope_app.state.document import Item, Sections
from kernelscope_app.state.sections import TABLE
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.shell.features_field import remembered

DESCRIBING = "rows"  # under which the last choice of a description is remembered
_WRITTEN_BY_OBJECTS = tuple(export.suffix for export in EXPORTS.values())


def is_only_a_table(folder: Path) -> bool:
    """Whether `objects` wrote it, or its pictures are sorted into subfolders."""
    has_objects = holds_objects(folder)
    with suppress(InputError):
        if images_in(folder, _WRITTEN_BY_OBJECTS if has_objects else ()):
            return False
    # Not to any depth, since this runs on the window's thread.
    below = itertools.chain(folder.glob("[!.]*/*"), folder.glob("[!.]*/[!.]*/*"))
    return has_objects or any(map(has_image_name, below))


def described_as_last_time(dialogs: Dialogs) -> Callable[[Item], Sections]:
    """What a new table of pictures is opened with."""
    values = remembered(dialogs, DESCRIBING, Describing.declared()["describe"])
    return lambda item: {(item.id, TABLE.id): TABLE.default.with_values(values)} if values else {}
