"""The weights behind deep features: finding, fetching and checking them."""

import functools
import hashlib
import io
import os
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kernelscope.core import progress
from kernelscope.core.folders import data_folder
from kernelscope.core.notices import InputError
from kernelscope.core.partial_files import partial_in

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
MEGABYTES = 88
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
DIMENSIONS = 384  # of a patch's features
# Raise this when the code makes other features of the same weights and pixels. Cached features
# are then computed again.
FEATURES_VERSION = 1

_BYTES = 88_249_960
_TIMEOUT_SECONDS = 15
_CHUNK_BYTES = 100_000  # a stopped download ends after at most one more
_POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 0.5  # in which it may remove its partial file
_FALLBACK = "Everything else works without it."


def _own_copy() -> Path:
    return data_folder() / "dinov2-small.safetensors"


def find_weights() -> Path | None:
    """The file of weights on this computer, if there is one. It is not checked."""
    if named := os.environ.get("KERNELSCOPE_MODEL"):
        path = _file_in(Path(named))
        return path if path.is_file() else None
    if _own_copy().is_file():
        return _own_copy()
    from huggingface_hub import try_to_load_from_cache

    default_cache = None
    for revision in (REVISION, "main"):  # the latter is what other programs fetch
        cached = try_to_load_from_cache(REPOSITORY, FILE, default_cache, revision)
        if isinstance(cached, str):
            return Path(cached)
    return None


def _file_in(place: Path) -> Path:
    return place / FILE if place.is_dir() else place


def checked(path: Path | None) -> Path:
    """The path, if it holds exactly the expected weights; otherwise raises `InputError`.

    Saved detectors and classes depend on these very weights, so no others will do.
    """
    advice = "Get it with 'kernelscope model --download', or choose deep features in the window."
    if path is None:
        text = f"Deep features need the model {REPOSITORY} ({MEGABYTES} MB), which is not here."
        raise InputError("no-model", f"{text} {advice} {_FALLBACK}")
    with suppress(OSError):
        status = path.stat()
        stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        if status.st_size == _BYTES and _digest(path, stamp) == SHA256:
            return path
    text = f"{path} is damaged, unreadable or not the model {REPOSITORY}."
    raise InputError("damaged-model", f"{text} {advice} {_FALLBACK}")


@functools.lru_cache(maxsize=4)
def _digest(path: Path, _stamp: tuple[int, ...]) -> str:
    """The stamp is part of the cache's key, so a file is read again only once it has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download() -> Path:
    """Fetch the weights from huggingface.co, unless a sound copy is here. Can be stopped."""
    with suppress(InputError):
        return checked(find_weights())
    if find_weights() == _own_copy():  # it is damaged, and would hide the download
        with suppress(OSError):
            _own_copy().unlink()
    with progress.stage("Download", f"{REPOSITORY}, {MEGABYTES} MB") as fetching:
        transfer = _Transfer()
        transfer.start()
        try:
            while not wait([transfer.path], _POLL_SECONDS).done:
                fetching.done = min(1.0, transfer.received / _BYTES)
                fetching.detail = f"{REPOSITORY}, {transfer.received / 1e6:.0f} of {MEGABYTES} MB"
                progress.checkpoint()
        finally:
            transfer.is_abandoned = True
            transfer.join(_SECONDS_TO_STOP)
        try:
            path = transfer.path.result()
        except Exception as error:  # the client's own, its transport's, or the disk's
            raise _download_failure(error) from error
        return checked(path)


@contextmanager
def _over_plain_http() -> Iterator[None]:
    """A transfer by Xet cannot be stopped from its reports of progress."""
    from huggingface_hub import constants

    before = constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE
    constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = True, _CHUNK_BYTES
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = before


class _Transfer(threading.Thread):
    """On a thread of its own, so that a stalled connection cannot hold up Stop."""

    _one_at_a_time = threading.Lock()  # an abandoned one may still have the client's settings

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.path: Future[Path] = Future()
        self.received = 0.0
        self.is_abandoned = False

    def run(self) -> None:
        try:
            with self._one_at_a_time, _over_plain_http():
                self.path.set_result(self._fetch())
        except Exception as error:
            self.path.set_exception(error)

    def _count(self, received: float) -> None:
        self.received = received
        if self.is_abandoned:
            raise progress.Stopped

    def _fetch(self) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from tqdm import tqdm

        count = self._count

        class Reporting(tqdm):
            def __init__(self, *_: Any, **options: Any) -> None:
                initial = options.get("initial", 0)
                super().__init__(initial=initial, file=io.StringIO(), disable=False)

            def update(self, n: float | None = 1) -> None:
                super().update(n or 0)
                count(self.n)

        # Offline, this fails at once, where the download would retry for half a minute.
        url = hf_hub_url(REPOSITORY, FILE, revision=REVISION)
        get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
        count(0)
        path = hf_hub_download(
            REPOSITORY,
            FILE,
            revision=REVISION,
            force_download=find_weights() is not None,  # a copy that is here is damaged
            tqdm_class=Reporting,
        )
        return Path(path)


def _download_failure(error: Exception) -> InputError:
    cause = error.strerror if isinstance(error, OSError) and error.strerror else "no answer"
    return InputError(
        "download-failed",
        f"The model could not be fetched from huggingface.co ({cause}). Check the "
        f"connection, or name a folder that holds its {FILE}. {_FALLBACK}",
    )


def install(place: Path) -> Path:
    """Copy the weights from a folder, so that they outlive it."""
    source = _file_in(place)
    if not source.is_file():
        text = f"{place} holds no {FILE}. Choose a folder with the files of {REPOSITORY}."
        raise InputError("no-model", text)
    target = _own_copy()
    partial = partial_in(target.parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(checked(source), partial)
        return partial.replace(target)
    except OSError as error:
        text = f"{target} could not be written ({error.strerror}). Set KERNELSCOPE_MODEL={place}."
        raise InputError("unwritable", text) from error
    finally:
        with suppress(OSError):
            partial.unlink()
