"""Reading an image: the first step of every operation on one."""

from dataclasses import replace
from typing import Any

from kernelscope.core import progress
from kernelscope.core.setting_kinds import Listing, Number, Text
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.axes import Layout, parse_axes
from kernelscope.data.image import Image
from kernelscope.data.source import ImageSource
from kernelscope.data.volume import Volume
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.workflows.steps import Node, Source, step


class _Axes(Text):
    metavar = "AXES"

    def checked(self, name: str, value: Any) -> str:
        parse_axes(super().checked(name, value))
        return str(value)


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
    axes: str | None = setting(
        None,
        _Axes(),
        title="Axes",
        help="What a stack's pages are: depth, time, pages (kept apart), or letters in the "
        "file's order such as TZCYX. By default, what the file says.",
        group=OWN_CONTROL,
    )


WHOLE_FIRST_PAGE = ImageReading()


@step("image", lays_out=True)
def _read(source: Source, reading: ImageReading) -> Image:
    from kernelscope.io.images.opening import open_image

    with progress.stage("Read") as stage:
        image = open_image(source.path, reading.axes).read(reading.page, channels=reading.channels)
        stage.detail = f"{image.format}, {image.width:,} × {image.height:,}"
    return image


def image_of(
    source: Source, reading: ImageReading = WHOLE_FIRST_PAGE, variant: str = "picked"
) -> Node[Image]:
    """Operations share the whole first page. Any other reading is held under `variant`."""
    if reading == WHOLE_FIRST_PAGE:
        variant = ""
    return _read.node(source=source, reading=reading, variant=variant)


@step("opened", quick=True)
def _open(source: Source, axes: str | None) -> ImageSource:
    from kernelscope.io.images.opening import open_image

    return open_image(source.path, axes)


def opened(source: Source, axes: str | None = None) -> Node[ImageSource]:
    return _open.node(source=source, axes=axes)


@step("layout", quick=True, summarise=lambda layout: layout)
def _layout(source: Source, axes: str | None) -> Layout:
    from kernelscope.io.images.opening import open_image

    return open_image(source.path, axes).layout


def layout_of(source: Source, axes: str | None = None) -> Node[Layout]:
    return _layout.node(source=source, axes=axes)


@step("volume", lays_out=True)
def _read_volume(source: Source, reading: ImageReading, measuring: MeasureSettings) -> Volume:
    from kernelscope.io.images.opening import open_image
    from kernelscope.measurement import units

    with progress.stage("Read") as stage:
        lazy = open_image(source.path, reading.axes)
        volume = lazy.read_volume(reading.page, channels=reading.channels)
        depth, height, width = volume.shape
        stage.detail = f"{lazy.format}, {width:,} × {height:,} × {depth:,}"
    spacing, _ = units.spacing_of(volume.spacing, measuring)  # measuring gives the notices
    return replace(volume, spacing=spacing or volume.spacing)


def volume_of(source: Source, reading: ImageReading, measuring: MeasureSettings) -> Node[Volume]:
    """The volume that the reading's page lies in, with the spacing that is stated or typed."""
    # Other ways to measure leave the volume, and so what is found in it, as it is.
    spacing_only = MeasureSettings(pixel_size=measuring.pixel_size, z_step=measuring.z_step)
    return _read_volume.node(source=source, reading=reading, measuring=spacing_only)
