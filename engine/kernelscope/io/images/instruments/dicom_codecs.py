"""A pydicom plugin that decodes lossless JPEG and JPEG-LS with imagecodecs.

Scanners often write these, and pydicom's usual plugin for them is under the GPL.
"""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

_CODECS = {
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}


def is_available(syntax: str) -> bool:
    return syntax in _CODECS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    pixels = _CODECS[runner.transfer_syntax](encoded)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


def register() -> None:
    for syntax in _CODECS:
        get_decoder(syntax).add_plugin("kernelscope", (__name__, decode_frame.__name__))
