"""Fit the bundled nucleus network, and write it as ONNX. See fitting/README.md."""

import argparse
import copy
import itertools
import time
from pathlib import Path

import torch
from crops import SIDE, Crops, read_library
from torch import Tensor, nn
from torch.nn import functional

from kernelscope.segmentation.objects.fields import DEPTH, FIELDS, INSIDE, VECTORS
from kernelscope.segmentation.objects.levels import PLANES

WIDTHS = (32, 64, 88, 96)  # channels at a half, a quarter, an eighth and a sixteenth of the size
BATCH = 8
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 100
STEPS_BETWEEN_REPORTS = 500


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    """It works at half the size and below, where a CPU gets the most from each product."""

    def __init__(self) -> None:
        super().__init__()
        finer = (PLANES, *WIDTHS[:-1])
        sizes = (4, 3, 3, 3)
        self.shrink = nn.ModuleList(
            _layer(inputs, outputs, size, stride=2)
            for inputs, outputs, size in zip(finer, WIDTHS, sizes, strict=True)
        )
        self.encode = nn.ModuleList(_layer(width, width) for width in WIDTHS)
        self.bottom = _layer(WIDTHS[-1], WIDTHS[-1])
        self.narrow = nn.ModuleList(
            _layer(coarse, fine, size=1) for fine, coarse in itertools.pairwise(WIDTHS)
        )
        self.decode = nn.ModuleList(_layer(width, width) for width in WIDTHS[:-1])
        self.last = _layer(WIDTHS[0], WIDTHS[0])
        self.head = nn.Conv2d(WIDTHS[0], 4 * FIELDS, 3, padding=1)  # for each of 2 × 2 pixels

    def forward(self, values: Tensor) -> Tensor:
        """The fields at half the size, with inside as a logit."""
        skipped = []
        for shrink, encode in zip(self.shrink, self.encode, strict=True):
            values = shrink(values)
            values = values + encode(values)
            skipped.append(values)
        values = values + self.bottom(values)
        for level in reversed(range(len(self.decode))):
            values = functional.interpolate(self.narrow[level](values), scale_factor=2.0)
            values = self.decode[level](values + skipped[level])
        values = values + self.last(values)
        return self.head(values)


def loss_of(predicted: Tensor, truth: Tensor) -> Tensor:
    predicted = functional.pixel_shuffle(predicted.float(), 2)
    inside = functional.binary_cross_entropy_with_logits(predicted[:, INSIDE], truth[:, INSIDE])
    depth = functional.mse_loss(predicted[:, DEPTH], truth[:, DEPTH])
    vectors = functional.mse_loss(predicted[:, VECTORS], truth[:, VECTORS])
    return inside + 2 * depth + 4 * vectors


def fit(crops: Crops, steps: int, output: Path) -> None:
    network = UNet().to(memory_format=torch.channels_last)
    # Muon takes matrices, so it steps a flat view of each inner convolution's weights.
    outer = (network.shrink[0][0].weight, network.head.weight)
    inner = [
        weight
        for weight in network.parameters()
        if weight.ndim == 4 and not any(weight is each for each in outer)
    ]
    others = [each for each in network.parameters() if not any(each is one for one in inner)]
    matrices = [_as_matrix(weight.detach()) for weight in inner]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.0, fused=True),
    ]
    started = time.monotonic()
    total = 0.0
    for step in range(1, steps + 1):
        planes, truth = map(torch.from_numpy, crops.batch(BATCH))
        with torch.autocast("cpu", torch.bfloat16):
            predicted = network(planes.contiguous(memory_format=torch.channels_last))
        loss = loss_of(predicted, truth)
        network.zero_grad()
        loss.backward()
        for matrix, weight in zip(matrices, inner, strict=True):
            matrix.grad = _as_matrix(weight.grad)
        share = min(step / WARM_UP_STEPS, 1, (1 - step / steps) / 0.8 + 0.01)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * share
            optimiser.step()
        total += loss.item()
        if step % STEPS_BETWEEN_REPORTS == 0 or step == steps:
            seconds = time.monotonic() - started
            print(f"{step} steps, {seconds:.0f} s, loss {total / STEPS_BETWEEN_REPORTS:.4f}")
            total = 0.0
            export(network, output)


def _as_matrix(weight: Tensor) -> Tensor:
    """A view, since the channels are last in memory."""
    return weight.permute(0, 2, 3, 1).flatten(1)


def export(network: UNet, path: Path) -> None:
    free_sides = {2: "height", 3: "width"}
    torch.onnx.export(
        copy.deepcopy(network).eval().to(memory_format=torch.contiguous_format),
        (torch.zeros(1, PLANES, SIDE, SIDE),),
        path,
        input_names=["planes"],
        output_names=["fields"],
        dynamic_axes={"planes": free_sides},
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="<look>-<id>.png and their .masks.png")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    fit(Crops(read_library(arguments.library), arguments.seed), arguments.steps, arguments.output)


if __name__ == "__main__":
    main()
