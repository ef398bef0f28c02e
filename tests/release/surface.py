"""What the product offers to programs, as plain data.

At a release, `python tests/release/surface.py > tests/release/COMMIT.json` records it. Such a
record is never regenerated: `test_release.py` holds every later version to each of them.
"""

import contextlib
import inspect
import io
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

sys.path.append(str(Path(__file__).parents[1]))

from scenes import quadrants, save, streets

import kernelscope as ks
from kernelscope_app.cli.main import COMMANDS, main
from kernelscope_resources import SAMPLES

FORMATS = Path(__file__).parents[1] / "formats"
CALLS = {
    "segment": "segment a.png b.png -o regions --export all",
    "segment, calibrated": "segment sized.tif -o sized --export table",
    "segment, painted": "segment a.png b.png -o painted --strokes s.png --objects 2 --export all",
    "segment, skipped": "segment a.png b.png -o regions --export all --skip-done",
    "train": "train streets -o detector.npz --most-points 500",
    "locate": "locate detector.npz streets -o found.csv --roc roc.csv",
    "locate, COCO": "locate detector.npz streets -o found.json",
    "learn": "learn iris.csv -o metric.npz --method igml --splits 2 --matrix matrix.csv "
    "--compare compare.csv --sweep sweep.csv",
    "transform": "transform metric.npz iris.csv -o rows.csv",
    "embed": "embed iris.csv -o map.csv --dimensions 3 --iterations 20 --plot map.svg",
    "lab": "lab --count 1000 --methods direct --solver-points 200 -o lab.csv",
    "inspect image": "inspect sized.tif",
    "inspect table": "inspect iris.csv",
    "inspect metric": "inspect metric.npz",
    "inspect detector": "inspect detector.npz",
    "inspect classes": "inspect painted/a.classes.npz",
    "inspect boxes": "inspect streets/0.xml",
    "inspect project": "inspect {formats}/project-v1/project.kscope",
}


def parameters(function):
    """Name, kind and default of each parameter."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Of each public name. Results and errors are read, never built, so they have none."""
    results = ("Segmentation", "Table", "ConvergenceError")
    return {name: [] if name in results else parameters(getattr(ks, name)) for name in ks.__all__}


def printed_by(words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        assert main(words) == 0, words
    return out.getvalue()


def flags():
    """Those in the usage line of each command."""
    usages = {name: printed_by([name, "--help"]).split("\n\n")[0] for name in COMMANDS}
    return {name: sorted(re.findall(r"(?<![\w-])--?[a-z][\w-]*", u)) for name, u in usages.items()}


def keys_of(value, prefix=""):
    """Dotted paths to every key of some JSON data."""
    if isinstance(value, list):
        return {path for item in value for path in keys_of(item, prefix)}
    if not isinstance(value, dict) or prefix == "timings.":
        return set()
    nested = (keys_of(item, f"{prefix}{key}.") for key, item in value.items())
    return {prefix + key for key in value}.union(*nested)


def _write_inputs(folder):
    pixels, truth = quadrants(noise=2)
    save(folder / "a.png", pixels)
    save(folder / "b.png", pixels)
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[8:12, 5:40] = strokes[40:44, 5:85] = 1
    strokes[8:12, 50:85] = 2
    save(folder / "s.png", strokes)
    calibration = {"resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(folder / "sized.tif", pixels[..., 0], imagej=True, **calibration)
    streets(folder / "streets", [0, 1])
    (folder / "iris.csv").write_text("".join(SAMPLES["Iris"].read_text().splitlines(True)[::3]))


def outputs(folder):
    """The JSON keys that each call prints, and the columns or keys of each file written."""
    _write_inputs(folder)
    inputs = set(folder.rglob("*"))
    keys = {}
    with contextlib.chdir(folder):
        for title, call in CALLS.items():
            words = [word.format(formats=FORMATS) for word in call.split()]
            lines = printed_by([*words, "--json"]).splitlines()
            keys[title] = sorted(keys_of([json.loads(line) for line in lines]))
    files = {}
    for path in sorted(set(folder.rglob("*")) - inputs):
        name = path.relative_to(folder).as_posix()
        if path.suffix == ".csv":
            files[name] = path.read_text("utf-8-sig").splitlines()[0].split(",")
        elif path.suffix == ".json":
            files[name] = sorted(keys_of(json.loads(path.read_text())))
        else:
            files[name] = []
    return {"keys": keys, "files": files}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        surface = {"signatures": signatures(), "flags": flags(), **outputs(Path(scratch))}
    sections = [
        f' "{title}": {{\n'
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in rows.items())
        + "\n }"
        for title, rows in surface.items()
    ]
    print("{\n" + ",\n".join(sections) + "\n}")
