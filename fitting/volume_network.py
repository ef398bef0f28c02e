"""Fits the bundled volume network on generated scenes. See README.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from volume_scenes import scene

from kernelscope.segmentation.objects.volumes.fields import (
    DEPTH,
    FIELDS,
    INSIDE,
    VECTORS,
    fields_of,
)

WIDTH = 32
DILATIONS = (1, 2, 1, 2, 1)
BATCH = 3
RATE = 0.02  # of Muon
ADAM_RATE = 0.006
WARM_STEPS = 20
REPORT_STEPS = 100


class Network(nn.Module):
    """Residual layers at half the size. Each place gives the fields of its 2 × 2 × 2 voxels."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv3d(1, WIDTH, 4, stride=2, padding=1), nn.BatchNorm3d(WIDTH), nn.ReLU()
        )
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv3d(WIDTH, WIDTH, 3, padding=each, dilation=each),
                nn.BatchNorm3d(WIDTH),
                nn.ReLU(),
            )
            for each in DILATIONS
        )
        self.head = nn.Sequential(
            nn.Conv3d(WIDTH, 2 * WIDTH, 1), nn.ReLU(), nn.Conv3d(2 * WIDTH, 8 * FIELDS, 1)
        )

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        hidden = self.stem(values)
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return self.head(hidden)


def loss_of(network: Network, random: np.random.Generator) -> torch.Tensor:
    is_thin = random.random() < 0.15
    shape = (2 * int(random.integers(2, 7)), 48, 48) if is_thin else (32, 32, 32)
    values, labels = zip(*(scene(shape, random) for _ in range(BATCH)), strict=True)
    inputs = torch.from_numpy(np.stack(values)[:, None])
    truth = torch.from_numpy(np.stack([fields_of(each) for each in labels]))
    with torch.autocast("cpu", torch.bfloat16):
        blocks = network(inputs.contiguous(memory_format=torch.channels_last_3d))
    blocks = blocks.float().reshape(BATCH, FIELDS, 2, 2, 2, *blocks.shape[2:])
    fields = blocks.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(truth.shape)
    inside = functional.binary_cross_entropy_with_logits(fields[:, INSIDE], truth[:, INSIDE])
    depth = functional.mse_loss(fields[:, DEPTH], truth[:, DEPTH])
    # Vectors are followed only inside, so there they should not fade with doubt.
    errors = (fields[:, VECTORS] - truth[:, VECTORS]).square().sum(1)
    return inside + 6 * depth + 3 * (errors * (0.02 + truth[:, INSIDE])).mean()


def fit(state: Path, steps: int, seconds: float) -> Network:
    """Goes on from `state`, until the steps are done or the time is up."""
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last_3d)
    kernels = [layer[0].weight for layer in network.layers]
    # Muon takes matrices, so it is given views of the kernels.
    matrices = [each.detach().permute(0, 2, 3, 4, 1).view(WIDTH, -1) for each in kernels]
    others = [each for each in network.parameters() if not any(each is one for one in kernels)]
    muon = torch.optim.Muon(matrices, lr=RATE, weight_decay=0.02, momentum=0.9)
    adam = torch.optim.AdamW(others, lr=ADAM_RATE, betas=(0.9, 0.98))
    parts = {"network": network, "muon": muon, "adam": adam}
    step = 0
    if state.exists():
        saved = torch.load(state)
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    end = time.monotonic() + seconds
    losses = []
    while step < steps and time.monotonic() < end:
        share = min((step + 1) / WARM_STEPS, 1, (1 - step / steps) / 0.6)
        muon.param_groups[0]["lr"] = RATE * share
        adam.param_groups[0]["lr"] = ADAM_RATE * share
        network.zero_grad()
        loss = loss_of(network, np.random.default_rng(step))
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = kernel.grad.permute(0, 2, 3, 4, 1).reshape(WIDTH, -1)
        muon.step()
        adam.step()
        losses.append(loss.item())
        step += 1
        if step % REPORT_STEPS == 0:
            print(f"step {step}: loss {np.mean(losses[-REPORT_STEPS:]):.3f}", flush=True)
    torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, state)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("state", type=Path, help="a checkpoint, which is made or continued")
    parser.add_argument("output", type=Path, help="the ONNX file")
    parser.add_argument("--steps", type=int, default=1350)
    parser.add_argument("--seconds", type=float, default=np.inf, help="pause after this long")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    network = fit(arguments.state, arguments.steps, arguments.seconds)
    sides = {2: "depth", 3: "height", 4: "width"}
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 1, 32, 32, 32),),
        arguments.output,
        input_names=["values"],
        output_names=["fields"],
        dynamic_axes={"values": sides},
        dynamo=False,
    )


if __name__ == "__main__":
    main()
