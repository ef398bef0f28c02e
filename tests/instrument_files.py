"""Tiny files as instruments write them."""

import struct

import numpy as np
import pydicom
import zarr
from pydicom import uid


def write_dicom(path, values, *, series="1.2.3", z=0.0, **attributes):
    """A CT slice whose true values are twice the stored ones, less 1000."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = pydicom.Dataset()
    data.SOPClassUID = uid.CTImageStorage
    data.SeriesInstanceUID = series
    data.ImagePositionPatient = [0, 0, z]
    data.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    data.PixelSpacing = [0.5, 0.25]
    data.RescaleSlope = 2
    data.RescaleIntercept = -1000
    data.set_pixel_data(values, "MONOCHROME2", bits_stored=16)
    data.update(attributes)
    data.save_as(path, enforce_file_format=True)
    return path


def write_zarr(path, values, axes, *, scale=None, names=(), chunks=None, zarr_format=3):
    """With a second level of half the width and height."""
    scale = scale or [1.0] * len(axes)
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    datasets = []
    for level, step in enumerate((1, 2)):
        reduced = values[..., ::step, ::step]
        array = group.create_array(
            str(level), shape=reduced.shape, dtype=reduced.dtype, chunks=chunks or reduced.shape
        )
        array[...] = reduced
        steps = [*scale[:-2], scale[-2] * step, scale[-1] * step]
        transform = {"type": "scale", "scale": steps}
        datasets.append({"path": str(level), "coordinateTransformations": [transform]})
    kinds = {"t": {"type": "time", "unit": "second"}, "c": {"type": "channel"}}
    space = {"type": "space", "unit": "micrometer"}
    described = [{"name": axis} | kinds.get(axis, space) for axis in axes]
    facts = {
        "multiscales": [{"axes": described, "datasets": datasets}],
        "omero": {"channels": [{"label": name} for name in names]},
    }
    group.attrs.update({"ome": facts | {"version": "0.5"}} if zarr_format == 3 else facts)
    return path


def _czi_segment(name, body):
    return struct.pack("<16sqq", name, len(body), len(body)) + body


def write_czi(path, tiles, xml):
    """Each tile is 16-bit pixels, and where they start along the axes, such as {"Z": 1}."""
    header_bytes = 544
    content = b""
    entries = b""
    for number, (pixels, starts) in enumerate(tiles):
        sizes = {"X": pixels.shape[1], "Y": pixels.shape[0], "Z": 1, "C": 1, "S": 1, "M": 1}
        position = header_bytes + len(content)
        entry = struct.pack("<2siqiiB5si", b"DV", 1, position, 0, 0, 0, b"", len(sizes))
        for axis, size in sizes.items():
            start = number if axis == "M" else starts.get(axis, 0)
            entry += struct.pack("<4siifi", axis.encode(), start, size, 0, size)
        head = struct.pack("<iiq", 0, 0, pixels.nbytes) + entry
        content += _czi_segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + pixels.tobytes())
        entries += entry
    directory = header_bytes + len(content)
    content += _czi_segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + entries)
    metadata = header_bytes + len(content)
    content += _czi_segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml.encode())
    header = struct.pack("<ii40xiqqiq", 1, 0, 0, directory, metadata, 0, 0).ljust(512, b"\0")
    path.write_bytes(_czi_segment(b"ZISRAWFILE", header) + content)
    return path


def write_lif(path, volume, *, step_metres):
    """One image of 8-bit planes, with the same step along each axis."""
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{size}" Origin="0" Unit="m" '
        f'Length="{step_metres * (size - 1)}" BytesInc="{stride}" BitInc="0"/>'
        for number, size, stride in zip((3, 2, 1), volume.shape, volume.strides, strict=True)
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data/><Children>'
        '<Element Name="cells"><Data><Image><ImageDescription><Channels>'
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" '
        'Min="0" Max="255" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="0" BitInc="0"/>'
        f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{volume.nbytes}" MemoryBlockID="MemBlock_1"/></Element>'
        "</Children></Element></LMSDataContainerHeader>"
    )
    name = "MemBlock_1"
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml))
    block = struct.pack("<IIBQBI", 0x70, 2 * len(name) + 14, 0x2A, volume.nbytes, 0x2A, len(name))
    text, name = (each.encode("utf-16-le") for each in (xml, name))
    path.write_bytes(header + text + block + name + np.ascontiguousarray(volume).tobytes())
    return path
