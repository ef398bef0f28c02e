"""Which folders open as one table, with a row for each picture or object."""

import itertools
from contextlib import suppress
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.io.paths import IMAGE_SUFFIXES, images_in
from kernelscope.workflows.objects_exports import EXPORTS
from kernelscope_app.state.sources import OBJECT_TABLES

_WRITTEN_BY_OBJECTS = tuple(export.suffix for export in EXPORTS.values())


def is_only_a_table(folder: Path) -> bool:
    """Whether `objects` wrote it, or its pictures are sorted into subfolders."""
    has_objects = (folder / OBJECT_TABLES[0]).is_file()
    with suppress(InputError):
        if images_in(folder, _WRITTEN_BY_OBJECTS if has_objects else ()):
            return False
    # Not to any depth, since this runs on the window's thread.
    below = itertools.chain(folder.glob("[!.]*/*"), folder.glob("[!.]*/[!.]*/*"))
    return has_objects or any(file.suffix.lower() in IMAGE_SUFFIXES for file in below)
