"""Describing small pictures beside `transformers` on PyTorch, and a second look at a folder.

Both sides start from the same decoded pictures, with the model loaded and all cores, and ours
with an empty cache. The peer resizes to 224 pixels and counts with the better of two batch sizes.
The second look hashes every file again and reads its description from the disk cache; it uses
colour and texture to fill the cache in time, which changes only the size of an entry.

The peer runs in an environment of its own:

    python3 -m venv peer
    peer/bin/pip install torch==2.13.0 transformers==5.27.1 pillow==13.0.0
"""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import parser, row, seconds
from PIL import Image

import kernelscope as ks
from kernelscope.core.digests import file_digest
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.features import dinov2_weights
from kernelscope.features.looks.describing import describe, describe_parts, describe_sources

FIELDS = 3

# Prints the pictures a second, for the files that are its arguments.
PEER = """
import sys, time
import numpy as np, torch
from PIL import Image
from transformers import AutoModel

network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
pictures = [Image.open(path).convert("RGB") for path in sys.argv[1:]]
mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

@torch.inference_mode()
def describe(batch):
    pixels = np.stack([each.resize((224, 224), Image.Resampling.BICUBIC) for each in batch])
    inputs = (torch.from_numpy(pixels) / 255 - mean) / deviation
    return network(inputs.permute(0, 3, 1, 2)).last_hidden_state[:, 1:].mean(1)

def rate(size):
    describe(pictures[:size])
    started = time.perf_counter()
    for first in range(0, len(pictures), size):
        describe(pictures[first : first + size])
    return len(pictures) / (time.perf_counter() - started)

print(max(rate(4), rate(16)))
"""


def speed(data: Path, count: int, peer_python: str | None) -> None:
    paths = sorted((data / "sorted" / "leukocytes").glob("*/*"))[:count]
    images = [ks.read_image(path) for path in paths]
    describe([np.eye(9)], "deep")  # loads the model
    ours = len(images) / seconds(describe, images, "deep")
    what = f"Describing {len(images)} small pictures, deep"
    if peer_python:
        theirs = float(subprocess.check_output([peer_python, "-c", PEER, *paths]).split()[-1])
        measured = f"{ours:.1f} a second against {theirs:.1f} for `transformers`"
        row(what, measured)
    else:
        row(what, f"{ours:.1f} a second (name the peer with --peer-python)")
    by_colour = len(images) / seconds(describe, images, "colour")
    row("The same, by colour and texture", f"{by_colour:.0f} a second")


def nuclei(data: Path) -> None:
    folder = data / "nuclei" / "crowded"
    count = 0
    total = 0.0
    for path in sorted(folder.glob("images/*"))[:FIELDS]:
        labels = ks.read_labels(folder / "truth" / f"{path.stem}.masks.png")
        numbers = np.unique(labels[labels > 0])
        origins = Origins.of_labels(Plane(path, 1, path.name), labels, numbers)
        total += seconds(describe_parts, ks.read_image(path), origins, "deep")
        count += len(numbers)
    row(f"Describing {count} nuclei, deep", f"{count / total:.0f} a second")


def second_look(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (120, 120, 3), dtype=np.uint8)).save(path)

    def look(files: list[Path]) -> None:
        sources = [(str(file_digest(f)), functools.partial(ks.read_image, f)) for f in files]
        describe_sources(sources, "colour")

    first = seconds(look, paths)
    # Under new names, no file's hash is remembered from the first look.
    again = seconds(look, [path.rename(path.with_suffix(".jpeg")) for path in paths])
    row(f"A second look at {count:,} images", f"{again:.1f} s, after {first:.0f} s for the first")


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--peer-python",
        default=os.environ.get("KERNELSCOPE_PEER_PYTHON"),
        help="the Python of the peer's environment (default: $KERNELSCOPE_PEER_PYTHON)",
    )
    options.add_argument("--pictures", type=int, default=128, help="how many are timed, deep")
    options.add_argument("--images", type=int, default=10_000, help="how many get a second look")
    arguments = options.parse_args()
    weights = dinov2_weights.checked(dinov2_weights.find_weights())
    with tempfile.TemporaryDirectory() as scratch:
        # Our cache starts empty. The model, and the peer's copy of it, are found as before.
        os.environ["KERNELSCOPE_MODEL"] = str(weights)
        user_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        os.environ.setdefault("HF_HOME", str(user_cache / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch) / "cache")
        speed(arguments.data, arguments.pictures, arguments.peer_python)
        nuclei(arguments.data)
        second_look(Path(scratch), arguments.images)


if __name__ == "__main__":
    main()
