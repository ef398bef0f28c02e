"""Reading an image: the first step of every operation on one."""

from kernelscope.core.setting_kinds import Listing, Number
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.image import Image
from kernelscope.workflows.steps import Node, Source, step


class ImageReading(Settings):
    page: int = setting(
        1, Number(1, 10**9), title="Page", help="Page of a stack, from 1.", group=OWN_CONTROL
    )
    channels: tuple[int | str, ...] | None = setting(
        None,
        Listing(),
        title="Channels",
        help="Which to use, by name or by number from 1; all unless some are given.",
        group=OWN_CONTROL,
    )


WHOLE_FIRST_PAGE = ImageReading()


@step("image", lays_out=True)
def _read(source: Source, reading: ImageReading) -> Image:
    from kernelscope.io.images.reading import read_image

    return read_image(source.path, page=reading.page, channels=reading.channels)


def image_of(
    source: Source, reading: ImageReading = WHOLE_FIRST_PAGE, variant: str = "picked"
) -> Node[Image]:
    """Operations share the whole first page. Any other reading is held under `variant`."""
    if reading == WHOLE_FIRST_PAGE:
        variant = ""
    return _read.node(source=source, reading=reading, variant=variant)
