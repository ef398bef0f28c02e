"""The pages of a batch's images: listing them, and saying which were done."""

from collections.abc import Iterable

from kernelscope.batch.task import Item
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import Layout
from kernelscope.data.image import Image

NOT_FINISHED = Notice("error", "stopped", "The batch was stopped before the end of this image.")


def layout_of(item: Item, axes: str | None) -> Layout | None:
    """None if it cannot be opened. The work on it then says why, and the batch goes on."""
    from kernelscope.io.images.opening import open_image

    try:
        return open_image(item.path, axes=axes).layout
    except (InputError, OSError):
        return None


def each_page(item: Item, axes: str | None) -> list[Item]:
    layout = layout_of(item, axes)
    if layout is None or layout.pages == 1:
        return [item]
    return [item._replace(page=page) for page in range(1, layout.pages + 1)]


def title_of(item: Item) -> str:
    """For a progress bar."""
    return item.path.name if item.page is None else f"{item.path.name}, page {item.page}"


def place_of(image: Image, all_pages: bool) -> str:
    """For the line that reports a result."""
    return f"{image.path}, page {image.page}" if all_pages and image.pages > 1 else str(image.path)


def telling_of_others(notices: Iterable[Notice], image: Image, all_pages: bool) -> list[Notice]:
    """The notice of which page was read also says how to get the others, unless they follow."""
    others = [notice for notice in notices if notice.code != "pages"]
    if all_pages or image.pages == 1:
        return others
    text = (
        f"Page {image.page} of {image.pages}. The other pages were not done; "
        "for them, use --page N or --page all."
    )
    return [Notice("info", "pages", text), *others]
