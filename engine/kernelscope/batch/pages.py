"""The pages of a batch's images: listing them, and saying which were done."""

from collections.abc import Iterable

from kernelscope.batch.records import Record
from kernelscope.batch.task import Item
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import Layout

NOT_FINISHED = Notice("error", "stopped", "The batch was stopped before the end of this image.")


def layout_of(item: Item, axes: str | None) -> Layout | None:
    """None if it cannot be opened. The work on it then says why, and the batch goes on."""
    from kernelscope.io.images.opening import open_image

    try:
        return open_image(item.path, axes=axes).layout
    except (InputError, OSError):
        return None


def each_page(item: Item, layout: Layout | None) -> list[Item]:
    if layout is None or layout.pages == 1:
        return [item]
    return [item._replace(page=page) for page in range(1, layout.pages + 1)]


def title_of(item: Item) -> str:
    """For a progress bar."""
    return item.path.name if item.page is None else f"{item.path.name}, page {item.page}"


def place_of(record: Record, all_pages: bool) -> str:
    """For the line that reports a result."""
    image, page, pages = (record.fields[key] for key in ("image", "page", "pages"))
    return f"{image}, page {page}" if all_pages and pages > 1 else image


def telling_of_others(
    notices: Iterable[Notice], page: int, pages: int, all_pages: bool
) -> list[Notice]:
    """The notice of which page was read also says how to get the others, unless they follow."""
    others = [notice for notice in notices if notice.code != "pages"]
    if all_pages or pages == 1:
        return others
    text = (
        f"Page {page} of {pages}. The other pages were not done; "
        "for them, use --page N or --page all."
    )
    return [Notice("info", "pages", text), *others]
