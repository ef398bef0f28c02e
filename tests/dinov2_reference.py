"""Write dinov2-reference.npz with the `transformers` implementation.

Run it in an environment of its own, with torch and transformers; the tests need neither.
"""

from pathlib import Path

import numpy as np

REFERENCE = Path(__file__).with_name("dinov2-reference.npz")
GRIDS = {"square": (16, 16), "wide": (9, 41), "tall": (23, 6)}


def picture(rows, columns):
    y, x = np.indices((14 * rows, 14 * columns))
    return (np.dstack([x * y // 9, (x // 23 + y // 17) * 60, (x * x + y * y) // 50]) % 256).astype(
        "u1"
    )


def some(features):
    return features.reshape(-1, 384)[::17]


if __name__ == "__main__":
    import torch
    from transformers import AutoModel

    network, outputs = AutoModel.from_pretrained("facebook/dinov2-small").eval(), {}
    for name, grid in GRIDS.items():
        pixels = (picture(*grid) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        with torch.no_grad():
            tokens = network(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state
        outputs[name] = some(tokens[0, 1:].numpy())
    np.savez_compressed(REFERENCE, **outputs)
