"""The forward pass of DINOv2-small: twelve plain transformer blocks, in float32 numpy."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import THREADS, compiled, in_parallel, serial_blas, spans
from kernelscope.features.dinov2_weights import DIMENSIONS

PATCH = 14  # pixels on a side
_HEADS, _BLOCKS, _TRAINED_GRID = 6, 12, 37
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class _Linear(NamedTuple):
    weight: NDArray  # (outputs, inputs)
    bias: NDArray

    def __call__(self, rows: NDArray) -> NDArray:
        out = rows @ self.weight.T
        out += self.bias
        return out


class _Block(NamedTuple):
    """Each norm's gain and offset, and each residual's scale, are folded into its neighbour."""

    query_key_value: _Linear
    mix: _Linear
    widen: _Linear
    narrow: _Linear


def _block(weights: Mapping[str, NDArray], index: int) -> _Block:
    def pair(name: str) -> _Linear:
        return _Linear(*(weights[f"encoder.layer.{index}.{name}.{p}"] for p in _Linear._fields))

    def after(norm: _Linear, layer: _Linear) -> _Linear:
        return _Linear(layer.weight * norm.weight, layer(norm.bias))

    def scaled(layer: _Linear, name: str) -> _Linear:
        gain = weights[f"encoder.layer.{index}.{name}.lambda1"]
        return _Linear(layer.weight * gain[:, None], layer.bias * gain)

    query, key, value = (pair(f"attention.attention.{name}") for name in ("query", "key", "value"))
    query = _Linear(*(part * np.float32((DIMENSIONS / _HEADS) ** -0.5) for part in query))
    joined = _Linear(*map(np.concatenate, zip(query, key, value, strict=True)))
    return _Block(
        after(pair("norm1"), joined),
        scaled(pair("attention.output.dense"), "layer_scale1"),
        after(pair("norm2"), pair("mlp.fc1")),
        scaled(pair("mlp.fc2"), "layer_scale2"),
    )


class Transformer:
    def __init__(self, weights: Mapping[str, NDArray]) -> None:
        self._blocks = [_block(weights, index) for index in range(_BLOCKS)]
        stem = "embeddings.patch_embeddings.projection"
        filters = weights[f"{stem}.weight"].transpose(0, 2, 3, 1).reshape(DIMENSIONS, -1)
        self._embed = _Linear(filters, weights[f"{stem}.bias"])
        places = weights["embeddings.position_embeddings"][0]
        self._first = weights["embeddings.cls_token"][0] + places[0]
        self._places = places[1:].reshape(_TRAINED_GRID, -1)
        self._gain, self._offset = weights["layernorm.weight"], weights["layernorm.bias"]

    def __call__(self, rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The last layer, (rows, columns, DIMENSIONS), for an image of whole patches."""
        rows, columns = rgb.shape[0] // PATCH, rgb.shape[1] // PATCH
        pixels = (rgb * np.float32(1 / 255) - _MEAN) / _SPREAD
        patches = pixels.reshape(rows, PATCH, columns, -1).swapaxes(1, 2)
        with serial_blas():
            places = _bicubic(rows) @ self._places
            places = _bicubic(columns) @ places.reshape(rows, _TRAINED_GRID, DIMENSIONS)
            tokens = self._embed(patches.reshape(rows * columns, -1)) + places.reshape(
                -1, DIMENSIONS
            )
            tokens = np.vstack([self._first, tokens])
            for index, block in enumerate(self._blocks):
                _apply(block, tokens)
                progress.advance((index + 1) / _BLOCKS, "Layers")
        return (_standardised(tokens[1:]) * self._gain + self._offset).reshape(rows, columns, -1)


def _bicubic(size: int) -> NDArray:
    """The matrix that resamples one axis of the position grid."""
    identity = np.eye(_TRAINED_GRID, dtype=np.float32)
    return cv2.resize(identity, (_TRAINED_GRID, size), interpolation=cv2.INTER_CUBIC)


def _standardised(rows: NDArray) -> NDArray:
    centred = rows - rows.mean(1, keepdims=True)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred) / DIMENSIONS + 1e-6)[:, None]
    return centred


def _apply(block: _Block, tokens: NDArray) -> None:
    bands = spans(len(tokens), -(-len(tokens) // THREADS))
    projected = np.empty((len(tokens), 3, _HEADS, DIMENSIONS // _HEADS), np.float32)

    def project(band: slice) -> None:
        image = block.query_key_value(_standardised(tokens[band]))
        projected[band] = image.reshape(-1, *projected.shape[1:])

    def attend_and_mix(band: slice) -> None:
        heads = []
        for query, key, value in projected.transpose(2, 1, 0, 3):
            attention = query[band] @ key.T
            attention -= attention.max(1, keepdims=True)
            np.exp(attention, out=attention)
            heads.append(attention @ value / (attention @ np.ones((len(key), 1), np.float32)))
        tokens[band] += block.mix(np.hstack(heads))
        hidden = block.widen(_standardised(tokens[band]))
        _gelu(hidden.reshape(-1))
        tokens[band] += block.narrow(hidden)

    in_parallel(project, bands)
    in_parallel(attend_and_mix, bands)


@compiled
def _gelu(values: NDArray) -> None:
    """x Φ(x) in place, with erf to 3e-7 by Abramowitz and Stegun's 7.1.28, which needs no exp."""
    f = np.float32
    for i in range(len(values)):
        size = abs(values[i])
        t = min(size, f(8)) * f(0.70710678)
        p = f(0.0001520143) + t * (f(0.0002765672) + t * f(0.0000430638))
        p = f(1) + t * (f(0.0705230784) + t * (f(0.0422820123) + t * (f(0.0092705272) + t * p)))
        p *= p
        p *= p
        p *= p
        values[i] = f(0.5) * (values[i] + size - size / (p * p))
