"""From each older version of the project file to the next.

A migration edits the file's metadata and its named blobs in place. It works on their plain data,
so that it holds whatever becomes of today's classes.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from kernelscope.io import packing

Metadata = dict[str, Any]
Blobs = dict[str, bytes]

_V1_TRAINING_DEFAULTS = {
    "features": "sift",
    "width": None,
    "noise": None,
    "method": "auto",
    "tolerance": 1e-3,
    "most_points": 100_000,
    "seed": 0,
}
_V1_LAB_DEFAULTS = {
    "points": "clusters",
    "dimensions": 3,
    "count": 100_000,
    "kernel": "gaussian",
    "width": 0.05,
    "tolerance": 1e-6,
    "methods": ["direct", "fgt", "dual-tree"],
    "solver": "gmres",
    "sums": "adaptive",
    "solver_points": 5000,
    "residual": 1e-6,
    "noise": 1.0,
    "rank": 0,
    "samples": 1000,
    "time_limit": 2.0,
    "seed": 0,
}


def _from_version_1(metadata: Metadata, blobs: Blobs) -> None:
    """Version 2 lists files apart from items, and says in one place which results are stale."""
    document = metadata.pop("document")
    sections = {(each["file"], each["section"]): each["values"] for each in document["settings"]}
    for (_, section), values in sections.items():
        if section == "Link":
            values["page"], values["channels"] = values.pop("reading")
    stale = _v1_detector(document["files"], sections, blobs) + _v1_maps(blobs)
    for name, blob in blobs.items():
        if name.startswith("Learn/") and not packing.unpack(blob)[0]["current"]:
            stale.append(name)
    lab = blobs.get("Lab/0/findings")
    lab_settings = _V1_LAB_DEFAULTS | sections.get((0, "Lab"), {})
    if lab and packing.unpack(lab)[0]["settings"] != lab_settings:
        stale.append("Lab/0/findings")

    files = {
        file["path"]: {
            "path": file["path"],
            "relative": file["relative"],
            "mark": file["fingerprint"],
        }
        for file in document["files"]
    }
    for name, blob in blobs.items():
        if name.startswith("attached:"):
            path = name.removeprefix("attached:")
            files.setdefault(path, {"path": path, "relative": path, "mark": _v1_fingerprint(blob)})
    metadata |= {
        "origin": [metadata["origin"], None] if metadata["origin"] else None,
        "current": document["current"],
        "items": [file | {"made_of": None, "derivation": None} for file in document["files"]],
        "sections": [
            {"item": item, "section": section, "values": values}
            for (item, section), values in sections.items()
        ],
        "files": list(files.values()),
        "stale": stale,
    }


def _v1_fingerprint(content: bytes) -> str:
    end_bytes = 1 << 20
    ends = content[:end_bytes] + content[max(end_bytes, len(content) - end_bytes) :]
    return f"{len(content)}-{hashlib.sha256(ends).hexdigest()[:32]}"


def _v1_maps(blobs: Blobs) -> list[str]:
    """A pair of maps was one blob. Gives the names of the stale ones."""
    stale = []
    for name in [name for name in blobs if name.startswith("Embed/")]:
        facts, arrays = packing.unpack(blobs.pop(name))
        distances = [
            each for each in ("euclidean", "learned") if facts["distance"] in (each, "both")
        ]
        for index, distance in enumerate(distances):
            if (points := arrays.get(f"map_{index}")) is not None:
                new_name = name.removesuffix("maps") + distance
                blobs[new_name] = packing.pack({"quality": facts["quality"][index]}, points=points)
                if not facts["current"]:
                    stale.append(new_name)
    return stale


def _v1_detector(files: list[dict], sections: dict, blobs: Blobs) -> list[str]:
    """A loaded detector becomes an attached file. Gives a trained one's name if it is stale."""
    if "Locate/0/origin" not in blobs:
        return []
    origin, _ = packing.unpack(blobs.pop("Locate/0/origin"))
    if origin["source"]:
        path = f"/{origin['source']}"
        blobs[f"attached:{path}"] = blobs.pop("Locate/0/detector")
        sections.setdefault((0, "Locate"), {})["detector"] = path
        return []
    fresh = origin["trained_on"] == _v1_training_hash(files, sections)
    return [] if fresh else ["Locate/0/detector"]


def _v1_training_hash(files: list[dict], sections: dict) -> str:
    """Version 1 hashed the `repr` of the boxes, the class and the settings. This spells it out."""
    box_fields = ("x0", "y0", "x1", "y1", "label", "difficult")
    images = []
    classes = Counter[str]()
    for file in files:
        marks = sections.get((file["id"], "Boxes"), {})
        boxes = marks.get("boxes", [])
        classes.update(label for *_, label, difficult in boxes if not difficult)
        if (boxes or marks.get("empty")) and not marks.get("test"):
            texts = [_as_repr("Box", dict(zip(box_fields, box, strict=True))) for box in boxes]
            lone_comma = "," if len(texts) == 1 else ""
            images.append(f"({file['id']}, ({', '.join(texts)}{lone_comma}))")
    values = sections.get((0, "Locate"), {})
    label = values.get("label") or next((name for name, _ in classes.most_common()), "object")
    settings = {name: values.get(name, default) for name, default in _V1_TRAINING_DEFAULTS.items()}
    for name in ("width", "noise", "tolerance"):
        if settings[name] is not None:
            settings[name] = float(settings[name])
    text = f"([{', '.join(images)}], {label!r}, {_as_repr('TrainSettings', settings)})"
    return hashlib.sha256(text.encode()).hexdigest()


def _as_repr(class_name: str, fields: dict[str, Any]) -> str:
    return f"{class_name}({', '.join(f'{name}={value!r}' for name, value in fields.items())})"


def _from_version_2(metadata: Metadata, blobs: Blobs) -> None:
    """Version 3 keeps an image's page and channels apart from Segment's settings."""
    _v2_detector_class(metadata["sections"], blobs)
    for entry in [each for each in metadata["sections"] if each["section"] == "Segment"]:
        values = entry["values"]
        if reading := {name: values.pop(name) for name in ("page", "channels") if name in values}:
            metadata["sections"].append(entry | {"section": "Reading", "values": reading})
            blobs.pop(f"Locate/{entry['item']}/finding", None)  # it was of the whole first page


def _v2_detector_class(sections: list[dict], blobs: Blobs) -> None:
    """To choose no class meant the most frequent one, and now means all."""
    classes = Counter(
        label
        for entry in sections
        if entry["section"] == "Boxes"
        for *_, label, difficult in entry["values"].get("boxes", [])
        if not difficult
    )
    if len(classes) < 2 or "Locate/0/detector" not in blobs:
        return
    locate = next((entry for entry in sections if entry["section"] == "Locate"), None)
    if locate is None:
        locate = {"item": 0, "section": "Locate", "values": {}}
        sections.append(locate)
    if not locate["values"].get("label"):
        locate["values"]["label"] = classes.most_common(1)[0][0]


_V3_MARKS = ("boxes", "complete", "empty", "rejected")  # any of these makes a page a marked one


def _from_version_3(metadata: Metadata, blobs: Blobs) -> None:
    """Version 4 has one page for all tabs, and keeps every mark with its own page."""
    sections = defaultdict[tuple[int, str], dict](dict)
    sections |= {(each["item"], each["section"]): each["values"] for each in metadata["sections"]}
    has_objects = any(name.startswith("Objects/") for name in blobs)
    for (item, section), values in list(sections.items()):
        if section == "Segment":
            if marks := {name: values.pop(name) for name in ("strokes", "joins") if name in values}:
                values["pages"] = [{"page": sections[item, "Reading"].get("page", 1), **marks}]
        elif section == "Boxes":
            marks = {name: values.pop(name) for name in list(values) if name != "test"}
            if any(marks.get(name) for name in _V3_MARKS):
                values["pages"] = [marks]
        elif section == "Corrections":
            has_objects |= bool(values.get("pages"))
    if has_objects:  # they were found and corrected plane by plane
        sections[0, "Objects"]["flat"] = True
    for item in metadata["items"]:
        if item["kind"] == "image":
            _v3_share_page(item["id"], metadata, sections, blobs)
    metadata["sections"] = [
        {"item": item, "section": section, "values": values}
        for (item, section), values in sections.items()
        if values
    ]


def _v3_share_page(image: int, metadata: Metadata, sections: dict, blobs: Blobs) -> None:
    """Objects had a page of its own. The one in front stays, and the other's results go."""
    page_in_objects = sections[image, "Corrections"].pop("page", 1)
    reading = sections[image, "Reading"]
    objects = sections[0, "Objects"]
    followed_locate = objects.get("boxes") and not objects.get("masks")
    if page_in_objects == reading.get("page", 1) or followed_locate:
        return
    tables_of_objects = [
        each["id"] for each in metadata["items"] if each["derivation"] == "objects"
    ]
    is_table_in_front = metadata["current"] in tables_of_objects
    if metadata["workspace"] == "Objects" or is_table_in_front:
        reading["page"] = page_in_objects
        gone = [f"Segment/{image}/", f"Locate/{image}/"]
        tables = [
            each["id"]
            for each in metadata["items"]
            if each["made_of"] == image or each["derivation"] == "boxes"
        ]
    else:
        gone = [f"Objects/{image}/"]
        tables = tables_of_objects
    gone += [f"Embed/{table}/" for table in tables]  # their rows are now of another page
    for name in list(blobs):
        if name.startswith(tuple(gone)):
            del blobs[name]
        elif name.startswith(tuple(f"Learn/{table}/" for table in tables)):
            metadata["stale"].append(name)


# The first takes version 1 to version 2, and so on. Each version has a file in tests/formats.
_MIGRATIONS: list[Callable[[Metadata, Blobs], None]] = [
    _from_version_1,
    _from_version_2,
    _from_version_3,
]
VERSION = 1 + len(_MIGRATIONS)


def migrate(metadata: Metadata, blobs: Blobs) -> None:
    for migration in _MIGRATIONS[metadata["version"] - 1 :]:
        migration(metadata, blobs)
