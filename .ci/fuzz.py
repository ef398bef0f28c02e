"""Feed damaged files to the parsers that Kernelscope has of its own.

    python .ci/fuzz.py [TARGET ...] [--seconds 120] [--seed 0]

A file may be read or refused with an `InputError`. Any other exception, a crash, or going over the
cap on memory or time is a finding, and its file is kept. The exit status is 1 if there is one.
The cap on memory needs Linux.
"""

import argparse
import faulthandler
import gzip
import io
import itertools
import json
import multiprocessing
import os
import re
import resource
import shutil
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

import kernelscope as ks

MOST_BYTES = 3 * 2**30  # of address space
MOST_SECONDS = 20  # for one file, the first one's imports included
FORMATS = Path(__file__).parents[1] / "tests" / "formats"
SHAPE = (40, 60)
NUMBERS = (0, -1, 1, 2, 0.5, 255, 70_000, 2**31, 2**63, 10**30, 1e308, -1e308, 1e-320)
VALUES: tuple[Any, ...] = (
    *NUMBERS,
    *(float("nan"), float("inf"), None, True, "", "x", "1", "\0", "\ud800", "9" * 400),
    *([], {}, [[]], [None], [1, 2], [[1, 2]], ["a", "a"], {"a": 1}),
)
TOKENS = (
    *(str(number).encode() for number in NUMBERS),
    *(bytes([byte]) for byte in b"\0\r\n\t ,;|\"'#=<>&{}[]:%-.\xff"),
    *(b"", b"nan", b"inf", b"NA", b"1,5", b"1e999", b"\xef\xbb\xbf", "²".encode(), b"9" * 5000),
)


class Target(NamedTuple):
    samples: Callable[[Path], dict[str, bytes]]  # by file name; it may fill the folder too
    read: Callable[[Path], object]


def mutate_bytes(content: bytes, random: Random) -> bytes:
    spans = [match.span() for match in re.finditer(rb"[\w.]+|\W", content[:20_000])] or [(0, 0)]
    start, end = random.choice(spans)
    lines = content.splitlines(keepends=True) or [b""]
    line = random.randrange(len(lines))
    match random.randrange(8):
        case 0:
            return content[:start]
        case 1:
            return content[:start] + random.randbytes(end - start) + content[end:]
        case 2:
            return content[:start] + random.choice(TOKENS) + content[start:]
        case 3:
            return b"".join(lines[:line] + lines[line + 1 :])
        case 4:
            return b"".join([*lines[:line], random.choice(lines), *lines[line:]])
    return content[:start] + random.choice(TOKENS) + content[end:]


def mutate_value(value: Any, random: Random) -> Any:
    """Replace, remove or repeat one part of parsed JSON."""
    if not (isinstance(value, dict | list) and value) or random.random() < 0.1:
        return random.choice(VALUES)
    value = value.copy()
    key: Any = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    chance = random.random()
    if chance < 0.1:
        del value[key]
    elif chance < 0.15 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = mutate_value(value[key], random)
    return value


def mutate_array(content: bytes, random: Random) -> bytes:
    array = np.load(io.BytesIO(content))
    if array.dtype.kind == "U" and array.ndim == 0:
        array = np.array(mutate(str(array).encode(), random).decode("latin-1"))
    elif array.dtype.kind in "iuf" and array.size and random.random() < 0.5:
        array = array.astype(float)
        array.flat[random.randrange(array.size)] = random.choice([*NUMBERS, np.nan])
    else:
        rows = np.atleast_1d(array)
        choices = [rows[:0], rows[:1], rows[1:], rows[..., 1:], rows[None], rows.T, rows.ravel()]
        array = random.choice([*choices, np.zeros_like(array), np.array("x")])
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def mutate_archive(content: bytes, random: Random) -> bytes:
    """Change a member and keep the checksums right, or no parser would see the change."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    favoured = [name for name in members if re.search(r"metadata|sheet\d", name)]
    name = random.choice([*members, *favoured * len(members)])
    if random.random() < 0.05:
        del members[name]
    else:
        members[name] = mutate(members[name], random)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return file.getvalue()


def mutate(content: bytes, random: Random) -> bytes:
    if random.random() < 0.1:
        return mutate_bytes(content, random)
    try:
        if content.startswith(b"PK"):
            return mutate_archive(content, random)
        if content.startswith(b"\x93NUMPY"):
            return mutate_array(content, random)
        return json.dumps(mutate_value(json.loads(content), random)).encode()
    except Exception:  # it is plain text, or has lost its structure to an earlier change
        return mutate_bytes(content, random)


def table_samples(folder: Path) -> dict[str, bytes]:
    rows = "".join(f"{row},{row / 7:.2f},{row % 5}e3,{'ab'[row % 2]}\n" for row in range(8))
    plain = f"id,width,height,class\n{rows}"
    attributes = "".join(f"@attribute {name} numeric\n" for name in "xyz")
    texts = {
        "plain.csv": plain,
        "bare.csv": rows,
        "short.csv": "x,y\n1,2\n3,4\n",
        "titled.csv": f'# made today\nA title,,,\n\n{plain}9,?,,"a, ""b"""\n',
        "two.csv": f"Image,Nuclei,Nuclei,Nuclei\n{plain}",
        "comma.csv": plain.replace(",", ";").replace(".", ","),
        "tabs.tsv": plain.replace(",", "\t"),
        "spaces.txt": plain.replace(",", "   "),
        "weka.arff": f"@relation r\n{attributes}@attribute class {{a,b}}\n@data\n{rows}",
    }
    samples = {name: text.encode() for name, text in texts.items()}
    return samples | {"wide.csv": plain.encode("utf-16"), "a.csv.gz": gzip.compress(rows.encode())}


def workbook_samples(folder: Path) -> dict[str, bytes]:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["width", "height", "sum", "class"])
    for row in range(6):
        sheet.append([row / 7, f"{row},5", "=A2+1", "ab"[row // 3]])
    sheet.merge_cells("D2:D4")
    book.create_sheet("hidden").sheet_state = "hidden"
    book.save(folder / "a.xlsx")
    return {"a.xlsx": (folder / "a.xlsx").read_bytes()}


def box_samples(folder: Path) -> dict[str, bytes]:
    from kernelscope.data.boxes import Box
    from kernelscope.io.exports.box_folders import write_box_folder
    from kernelscope.io.exports.boxes import Boxed, write_coco

    PIL.Image.new("L", SHAPE[::-1]).save(folder / "a.png")
    (folder / "b.png").write_bytes((folder / "a.png").read_bytes())
    (folder / "b.txt").write_text("0 0.5 0.5 0.2 0.2\n")  # for the lists of classes to apply to
    boxes = [Box(1, 2, 30, 20, "cat"), Box(9, 9, 60, 40, "dog")]
    images = [Boxed(folder / "a.png", SHAPE[::-1], boxes, complete=["cat"])]
    exports = folder.with_name("exports")
    for format in ("yolo", "voc"):
        write_box_folder(exports, format, images, ["cat", "dog"])
    write_coco(exports / "coco.json", images, ["cat", "dog"], found=False)
    coco = json.loads((exports / "coco.json").read_bytes())
    coco["annotations"][0] |= {"bbox": [], "segmentation": [[1, 1, 9, 1, 9, 9]]}
    coco["annotations"][1] |= {"attributes": {"rotation": 30}}
    shapes = [
        {"label": "cat", "points": [[5, 5], [9, 20]], "shape_type": kind, "group_id": group}
        for kind, group in [("rectangle", 1), ("circle", 1), ("line", None)]
    ]
    texts = {
        "cvat.json": json.dumps(coco),
        "a.json": json.dumps({"shapes": shapes, "imagePath": "a.png", "imageWidth": 60}),
        "found.csv": "image,class,score,x0,y0,x1,y1\na.png,cat,0.7,1,2,30,20\n",
        "pose.yaml": "kpt_shape: [2, 3]\nnames:\n  0: cat\n",
    }
    samples = {file.name: file.read_bytes() for file in sorted(exports.iterdir())}
    return samples | {name: text.encode() for name, text in texts.items()}


def read_boxes(path: Path) -> None:
    from kernelscope.io.annotations.examples import find_examples
    from kernelscope.io.kinds import are_detections, kind_of

    kind_of(path)
    are_detections(path)
    images = sorted(path.parent.glob("*.png"))
    for sources in ([], [path]):
        examples, _ = find_examples(images, sources, whole=True)
        for example in examples.values():
            assert all(box.within(*example.size) == box for box in example.boxes)


def outline_samples(folder: Path) -> dict[str, bytes]:
    from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

    from kernelscope.io.exports import outlines

    labels = np.zeros(SHAPE, np.int32)
    labels[2:20, 2:20] = 1
    labels[5:9, 5:9] = 2
    outlines.write_rois(folder / "a.zip", labels)
    outlines.write_geojson(folder / "a.geojson", labels)
    outlines.write_coco_outlines(folder / "a.json", labels, "a.png")
    np.save(folder / "a_seg.npy", {"masks": labels})  # type: ignore[arg-type]
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=2, top=2, right=20, bottom=30)
    spline = ImagejRoi.frompoints([[1.5, 1.0], [20.0, 3.0], [9.0, 30.0]])
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    samples = {file.name: file.read_bytes() for file in sorted(folder.iterdir())}
    return samples | {"oval.roi": oval.tobytes(), "spline.roi": spline.tobytes()}


def read_outlines(path: Path) -> None:
    from kernelscope.io.annotations.masks import read_mask

    assert read_mask(path, SHAPE).labels.shape == SHAPE


def model_samples(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted(FORMATS.glob("*.npz"))}


def read_model(path: Path) -> None:
    from kernelscope.io.kinds import kind_of
    from kernelscope.io.models.classifier import load_classifier

    loaders: dict[str, Callable[[Path], object]] = {
        "classes": ks.load_classes,
        "classifier": load_classifier,
        "detector": ks.load_detector,
        "metric": ks.load_metric,
        "objects": ks.load_model,
    }
    kind_of(path)
    loaders[path.name.partition("-")[0]](path)


def project_samples(folder: Path) -> dict[str, bytes]:
    files = sorted(FORMATS.glob("*/*.kscope"))
    return {f"{file.parent.name}.kscope": file.read_bytes() for file in files}


def read_project(path: Path) -> object:
    from kernelscope_app.state import project_file

    return project_file.read_project(path).notices


TARGETS = {
    "tables": Target(table_samples, ks.read_table),
    "workbooks": Target(workbook_samples, ks.read_table),
    "boxes": Target(box_samples, read_boxes),
    "outlines": Target(outline_samples, read_outlines),
    "models": Target(model_samples, read_model),
    "projects": Target(project_samples, read_project),
}


def cases(samples: dict[str, bytes], seeds: Iterator[int]) -> Iterator[tuple[int, str, bytes]]:
    for seed in seeds:
        random = Random(seed)
        name = random.choice(list(samples))
        content = samples[name]
        for _ in range(random.choice([1, 1, 2, 5])):
            content = mutate(content, random)
        yield seed, name, content


def run_cases(target: Target, folder: Path, seed: Any, deadline: float) -> None:
    """In the child. `seed` is shared, so that the parent knows which case ended it."""
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs")
        inputs.mkdir()
        samples = target.samples(inputs)
        for number, name, content in cases(samples, itertools.count(seed.value)):
            seed.value = number
            if time.time() > deadline:
                break
            (inputs / name).write_bytes(content)
            running = folder / f"running-{name}"
            running.write_bytes(content)
            faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
            try:
                target.read(inputs / name)
            except ks.InputError:
                pass
            except BaseException as error:  # a panic in a Rust library is no `Exception`
                keep_once(error, running, seed.value)
            faulthandler.cancel_dump_traceback_later()
            (inputs / name).unlink()
            running.unlink()


def keep_once(error: BaseException, file: Path, seed: int) -> None:
    """The first file for each kind of error and line of ours."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "kernelscope" in frame.filename] or frames
    place = file.with_name(f"{type(error).__name__}-{Path(ours[-1].filename).stem}")
    place = place.with_name(f"{place.name}-{ours[-1].lineno}")
    if not place.exists():
        place.mkdir()
        shutil.copy(file, place / file.name.removeprefix("running-"))
        trace = "".join(traceback.format_exception(error))
        (place / "traceback.txt").write_text(trace, errors="replace")
        print(f"{place}, seed {seed}: {error!r:.200}", flush=True)


def fuzz(name: str, folder: Path, first_seed: int, seconds: float) -> int:
    """The number of findings."""
    folder.mkdir()
    context = multiprocessing.get_context("spawn")
    seed = context.Value("q", first_seed, lock=False)
    deadline = time.time() + seconds
    while time.time() < deadline:
        child = context.Process(target=run_cases, args=(TARGETS[name], folder, seed, deadline))
        child.start()
        child.join()
        if child.exitcode:
            place = folder / f"ended-{seed.value}"
            place.mkdir()
            print(f"{place}: the child ended with status {child.exitcode}", flush=True)
            running = next(folder.glob("running-*"), None)
            if running is None:  # it failed before its first case
                break
            running.rename(place / running.name.removeprefix("running-"))
            seed.value += 1
    findings = len(list(folder.iterdir()))
    print(f"{name}: {seed.value - first_seed:,} files, {findings} findings", flush=True)
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=float, default=120, help="for each target")
    parser.add_argument("--seed", type=int, default=0, help="of the first file")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    kept = Path(tempfile.mkdtemp(prefix="kernelscope-fuzz-"))
    with tempfile.TemporaryDirectory() as home:
        # Reading a project unpacks files, which must not land among the user's own.
        os.environ |= {"XDG_DATA_HOME": home, "XDG_STATE_HOME": home, "OMP_NUM_THREADS": "1"}
        findings = sum(
            fuzz(name, kept / name, arguments.seed, arguments.seconds)
            for name in arguments.targets or TARGETS
        )
    if not findings:
        shutil.rmtree(kept)
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())
