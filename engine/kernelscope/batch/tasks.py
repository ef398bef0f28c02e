"""What a batch does to each image. Tasks name files, so that they are small to send."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import kernelscope as ks
from kernelscope.batch.records import Record, recorded
from kernelscope.core.notices import Notice, counted
from kernelscope.core.progress import Watcher
from kernelscope.io.paths import output_stems
from kernelscope.segmentation.settings import DEFAULT_OPACITY
from kernelscope.workflows.segment import SegmentRequest, page_stem

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Finding

Watch = Callable[[str], Watcher]  # from an input's name


class Item(NamedTuple):
    path: Path
    stem: str  # for its outputs


def items_of(paths: list[Path]) -> list[Item]:
    return list(map(Item, paths, output_stems(paths)))


class Task(Protocol):
    @property
    def files(self) -> Iterable[Path | None]:
        """Those that its results depend on, besides the image."""

    def __call__(self, item: Item, watch: Watch) -> list[Record]: ...


def stamp(path: Path | None) -> tuple:
    """Changes when the file does."""
    try:
        return (os.path.abspath(path), path.stat().st_size, path.stat().st_mtime_ns) if path else ()
    except OSError:
        return (str(path),)


@functools.lru_cache(maxsize=1)
def _loaded(load: Callable[[Path], Any], path: Path, _stamp: tuple) -> Any:
    return load(path)


def forget_models() -> None:
    _loaded.cache_clear()


@dataclass(frozen=True)
class SegmentTask:
    request: SegmentRequest
    folder: Path
    kinds: tuple[str, ...]
    opacity: float = DEFAULT_OPACITY
    all_pages: bool = False
    strokes: Path | None = None
    classes: Path | None = None
    tabulate: bool = False
    protected: frozenset[Path] = field(default=frozenset(), repr=False)  # inputs among the outputs

    @property
    def files(self) -> Iterable[Path | None]:
        return self.strokes, self.classes

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        records, page, last = [], self.request.page, self.request.page
        while page <= last:
            with recorded("image", item.path, watch(item.path.name)) as record:
                if item.stem != item.path.stem:
                    text = (
                        f"Another input has the same name, so this one is written as {item.stem}."
                    )
                    record.notices.append(Notice("info", "renamed", text))
                saved = self.classes
                classes = _loaded(ks.load_classes, saved, stamp(saved)) if saved else None
                image = replace(self.request, page=page).read(item.path, classes)
                last = image.pages if self.all_pages else last
                stem = page_stem(item.stem, page) if self.all_pages and last > 1 else item.stem
                self._segment(image, classes, stem, record)
            records.append(record)
            page += 1
        return records

    def _segment(self, image: "ks.Image", classes: Any, stem: str, record: Record) -> None:
        from kernelscope.io.exports.segmentation import export_segmentation
        from kernelscope.io.images.reading import read_strokes

        strokes = None
        if self.strokes:
            from kernelscope.segmentation.classes.labelling import checked_strokes

            strokes = checked_strokes(read_strokes(self.strokes), image, self.strokes.name)
        what = self.request.finish(image, self.request.segment(image), strokes, classes)
        result, inputs = what.result, filter(None, [*self.protected, *self.files])
        written = export_segmentation(what, self.folder, stem, self.kinds, inputs, self.opacity)
        record.notices += result.notices
        record.fields |= {
            name: getattr(image, name) for name in ("page", "pages", "width", "height")
        }
        regions = result.regions if result.painted else int(result.lookup(result.regions).max())
        record.fields |= {
            "regions": regions,
            "features": self.request.settings.features,
            "method": result.method,
            "eigenvalues": result.eigenvalues.tolist(),
            "outputs": {kind: str(output) for kind, output in written.items()},
        }
        found = counted(regions, "class" if result.classes else "region")
        if result.classes:
            record.fields["classes"] = {str(i): name for i, name in result.classes.names.items()}
        if what.objects is not None:
            record.fields["objects"] = int(what.objects.max())
            found = counted(record.fields["objects"], "object")
        record.text = f"{image.path}: {found} -> {next(iter(written.values()), self.folder)}"
        if self.tabulate:
            table = what.regions_table if what.objects is None else what.objects_table
            rows = len(table["area_px"])
            record.table = {"image": [str(image.path)] * rows, "page": [image.page] * rows, **table}


@dataclass(frozen=True)
class LocateTask:
    detector: Path
    threshold: float

    @property
    def files(self) -> Iterable[Path | None]:
        return (self.detector,)

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        with recorded("image", item.path, watch(item.path.name)) as record:
            detector = _loaded(ks.load_detector, self.detector, stamp(self.detector))
            finding = detector.locate(ks.read_image(item.path))
            objects, (width, height) = finding.objects(self.threshold), finding.size
            record.notices += finding.notices
            record.fields |= {"width": width, "height": height, "centroid": finding.centroid}
            record.fields["objects"] = objects
            self._keep(item.path, finding)
            lines = (f"  {o['score']:.2f} at {[round(v) for v in o['box']]}" for o in objects)
            record.text = "\n".join([f"{item.path}: {counted(len(objects), 'object')}", *lines])
        return [record]

    def _keep(self, path: Path, finding: "Finding") -> None:
        pass


@dataclass(frozen=True)
class KeepingLocateTask(LocateTask):
    """For an evaluation, which needs every point's score, and so runs in this process."""

    findings: dict[Path, "Finding"] = field(default_factory=dict, repr=False)

    def _keep(self, path: Path, finding: "Finding") -> None:
        self.findings[path] = finding


def combined_name(request: SegmentRequest) -> str:
    return "all-regions.csv" if request.objects is None else "all-objects.csv"


def lying_in(folder: Path, inputs: Iterable[Path]) -> frozenset[Path]:
    """The inputs that an export into `folder` could overwrite."""
    place = folder.resolve()
    return frozenset(
        path
        for path in inputs
        if (path.name.count(".") > 1 or path.parent.suffix) and place in path.resolve().parents[:2]
    )
