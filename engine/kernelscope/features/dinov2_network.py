"""The forward pass of DINOv2-small: twelve plain transformer blocks, in float32 numpy."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import THREADS, compiled, in_parallel, serial_blas, spans
from kernelscope.features.dinov2_weights import DIMENSIONS

PATCH = 14  # pixels on a side
_HEADS = 6
_BLOCKS = 12
_TRAINED_GRID = 37  # patches on a side, for which the position embeddings are stored
_NORM_EPSILON = 1e-6
# ImageNet's statistics, by which the model's inputs are standardised.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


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
    attention_output: _Linear
    mlp_input: _Linear
    mlp_output: _Linear


def _block(weights: Mapping[str, NDArray], index: int) -> _Block:
    prefix = f"encoder.layer.{index}"

    def stored(name: str) -> _Linear:
        return _Linear(weights[f"{prefix}.{name}.weight"], weights[f"{prefix}.{name}.bias"])

    def after_norm(norm: _Linear, layer: _Linear) -> _Linear:
        return _Linear(layer.weight * norm.weight, layer(norm.bias))

    def scaled(layer: _Linear, name: str) -> _Linear:
        gain = weights[f"{prefix}.{name}.lambda1"]
        return _Linear(layer.weight * gain[:, None], layer.bias * gain)

    query = stored("attention.attention.query")
    key = stored("attention.attention.key")
    value = stored("attention.attention.value")
    attention_scale = np.float32((DIMENSIONS / _HEADS) ** -0.5)
    query_key_value = _Linear(
        np.concatenate([query.weight * attention_scale, key.weight, value.weight]),
        np.concatenate([query.bias * attention_scale, key.bias, value.bias]),
    )
    return _Block(
        query_key_value=after_norm(stored("norm1"), query_key_value),
        attention_output=scaled(stored("attention.output.dense"), "layer_scale1"),
        mlp_input=after_norm(stored("norm2"), stored("mlp.fc1")),
        mlp_output=scaled(stored("mlp.fc2"), "layer_scale2"),
    )


def _column_major(layer: _Linear) -> _Linear:
    """BLAS packs such weights faster, which saves a seventh of the time for a small picture."""
    return _Linear(np.asfortranarray(layer.weight), layer.bias)


class Transformer:
    def __init__(self, weights: Mapping[str, NDArray], *, few_tokens: bool = False) -> None:
        """`few_tokens` is faster for small pictures, and may change the last bits of a result."""
        self._blocks = [_block(weights, index) for index in range(_BLOCKS)]
        if few_tokens:
            self._blocks = [_Block._make(map(_column_major, block)) for block in self._blocks]
        stem = "embeddings.patch_embeddings.projection"
        filters = weights[f"{stem}.weight"].transpose(0, 2, 3, 1).reshape(DIMENSIONS, -1)
        self._embed = _Linear(filters, weights[f"{stem}.bias"])
        positions = weights["embeddings.position_embeddings"][0]
        self._class_token = weights["embeddings.cls_token"][0] + positions[0]
        self._positions = positions[1:].reshape(_TRAINED_GRID, -1)
        self._grid_positions = functools.lru_cache(maxsize=8)(self._resampled_positions)
        self._gain = weights["layernorm.weight"]
        self._offset = weights["layernorm.bias"]

    def __call__(self, rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The last layer, (rows, columns, DIMENSIONS), for an image of whole patches."""
        rows = rgb.shape[0] // PATCH
        columns = rgb.shape[1] // PATCH
        with serial_blas():
            tokens = self._first_tokens(rgb)
            for index, block in enumerate(self._blocks):
                _apply(block, tokens)
                progress.advance((index + 1) / _BLOCKS, "Layers")
        return self.normalised(tokens[1:]).reshape(rows, columns, -1)

    def layers(self, pictures: NDArray[np.uint8]) -> Iterator[NDArray[np.float32]]:
        """The tokens after each block, (pictures, 1 + patches, DIMENSIONS), the class token first.

        This is for a stack of small pictures, on one thread. The stack shares each pass over the
        weights, but a picture has matrix products of its own: BLAS may round a row by its place
        in a product, and the result must not depend on the other pictures.
        """
        tokens = np.stack([self._first_tokens(rgb) for rgb in pictures])
        for block in self._blocks:
            tokens = _applied_to_stack(block, tokens)
            yield tokens

    def normalised(self, tokens: NDArray) -> NDArray[np.float32]:
        """The model's last norm."""
        return _standardised(tokens) * self._gain + self._offset

    def _first_tokens(self, rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
        rows = rgb.shape[0] // PATCH
        columns = rgb.shape[1] // PATCH
        pixels = (rgb * np.float32(1 / 255) - _MEAN) / _DEVIATION
        patches = pixels.reshape(rows, PATCH, columns, -1).swapaxes(1, 2)
        tokens = self._embed(patches.reshape(rows * columns, -1))
        return np.vstack([self._class_token, tokens + self._grid_positions(rows, columns)])

    def _resampled_positions(self, rows: int, columns: int) -> NDArray[np.float32]:
        positions = _bicubic(rows) @ self._positions
        positions = _bicubic(columns) @ positions.reshape(rows, _TRAINED_GRID, DIMENSIONS)
        return positions.reshape(-1, DIMENSIONS)


def _bicubic(size: int) -> NDArray:
    """The matrix that resamples one axis of the position grid."""
    identity = np.eye(_TRAINED_GRID, dtype=np.float32)
    return cv2.resize(identity, (_TRAINED_GRID, size), interpolation=cv2.INTER_CUBIC)


def _standardised(tokens: NDArray) -> NDArray:
    centred = tokens - tokens.mean(-1, keepdims=True)
    variances = np.einsum("...j,...j->...", centred, centred) / DIMENSIONS
    centred /= np.sqrt(variances + _NORM_EPSILON)[..., None]
    return centred


def _apply(block: _Block, tokens: NDArray) -> None:
    """Pass the tokens through one block, in place."""
    bands = spans(len(tokens), math.ceil(len(tokens) / THREADS))
    projected = np.empty((len(tokens), 3, _HEADS, DIMENSIONS // _HEADS), np.float32)

    def project(band: slice) -> None:
        joined = block.query_key_value(_standardised(tokens[band]))
        projected[band] = joined.reshape(-1, *projected.shape[1:])

    def attend_and_feed_forward(band: slice) -> None:
        heads = []
        for query, key, value in projected.transpose(2, 1, 0, 3):
            attention = query[band] @ key.T
            attention -= attention.max(1, keepdims=True)
            np.exp(attention, out=attention)
            totals = attention @ np.ones((len(key), 1), np.float32)
            heads.append(attention @ value / totals)
        tokens[band] += block.attention_output(np.hstack(heads))
        hidden = block.mlp_input(_standardised(tokens[band]))
        _gelu(hidden.reshape(-1))
        tokens[band] += block.mlp_output(hidden)

    in_parallel(project, bands)
    in_parallel(attend_and_feed_forward, bands)


def _applied_to_stack(block: _Block, tokens: NDArray) -> NDArray:
    """As `_apply`, for (pictures, tokens, DIMENSIONS)."""
    projected = block.query_key_value(_standardised(tokens))
    by_head = projected.reshape(*tokens.shape[:2], 3, _HEADS, -1)
    query, key, value = by_head.transpose(2, 0, 3, 1, 4)
    attention = query @ key.swapaxes(2, 3)
    attention -= attention.max(3, keepdims=True)
    np.exp(attention, out=attention)
    heads = attention @ value
    heads /= attention.sum(3, keepdims=True)
    tokens = tokens + block.attention_output(heads.swapaxes(1, 2).reshape(tokens.shape))
    hidden = block.mlp_input(_standardised(tokens))
    _gelu(hidden.reshape(-1))
    tokens += block.mlp_output(hidden)
    return tokens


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
        p *= p  # the eighth power; erf(t) is 1 - 1 / p² from here
        values[i] = f(0.5) * (values[i] + size - size / (p * p))
