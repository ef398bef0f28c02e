"""A Dask cluster, and the ways in which it fails."""

from __future__ import annotations

import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.io.writing import replacing

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10
_CHECK_SECONDS = 1.0
_RESTART_SECONDS = 10.0  # Dask starts a dead worker again within this time, if it does so at all
# These print tracebacks of the failures that are named here. Each has a level of its own.
_LOGGERS = ("distributed", "distributed.client", "tornado.application")
_GO_ON = "Start it again, and add --skip-done to go on."


def _where_shared(marker: Path | None, work: Callable[[], Any]) -> Any:
    """On a worker, which would otherwise make a folder of its own, and write there unseen."""
    # Listing the folder makes a network file system look again.
    if marker and not (marker.parent.is_dir() and marker.name in os.listdir(marker.parent)):
        text = (
            f"The cluster's workers do not see the output folder {marker.parent}. Choose one "
            "that they share with this computer, under the same path."
        )
        raise InputError("folder-not-shared", text)
    return work()


class Cluster:
    def __init__(self, client: Client, address: str, marker: Path | None) -> None:
        self._client = client
        self._address = address
        self._marker = marker
        self._checked = time.monotonic()
        self.threads = self._count_threads()
        self._last_staffed = self._checked if self.threads else None

    def _scheduler_lost(self) -> InputError:
        text = f"The Dask scheduler at {self._address} no longer answers. {_GO_ON}"
        return InputError("scheduler-lost", text)

    def _count_threads(self) -> int:
        if self._client.status != "running":
            raise self._scheduler_lost()
        try:
            return sum(self._client.nthreads(callback_timeout=6 * _CONNECT_SECONDS).values())
        except (OSError, RuntimeError) as error:
            raise self._scheduler_lost() from error

    def submit(self, work: Callable[[], Any]) -> Any:
        if self._client.status != "running":
            raise self._scheduler_lost()
        return self._client.submit(_where_shared, self._marker, work, pure=False)

    def check(self) -> None:
        """To be called while waiting; also a checkpoint."""
        progress.checkpoint()
        now = time.monotonic()
        if now - self._checked < _CHECK_SECONDS:
            return
        self._checked = now
        if self._count_threads():
            self._last_staffed = now
        elif self._last_staffed and now - self._last_staffed > _RESTART_SECONDS:
            text = f"The last worker of the Dask cluster at {self._address} has ended. {_GO_ON}"
            raise InputError("workers-lost", text)

    def result(self, future: Any) -> Any:
        """Of a finished future, whose value is lost again if its worker ends first."""
        while True:
            try:
                return future.result(timeout=_CHECK_SECONDS)
            except InputError:
                raise
            except Exception:
                self._count_threads()  # a lost scheduler cancels every future
                if future.status in ("error", "cancelled"):
                    raise
                self.check()


@contextmanager
def _marked(folder: Path | None) -> Iterator[Path | None]:
    """A file that only those see who share the folder."""
    if folder is None:
        yield None
        return
    marker = folder.absolute() / f".{secrets.token_hex(6)}.shared"
    with replacing(marker):
        pass
    try:
        yield marker
    finally:
        with suppress(OSError):
            marker.unlink()


@contextmanager
def connected(address: str, folder: Path | None) -> Iterator[Cluster]:
    """`folder` is where the workers write, if they do."""
    try:
        from distributed import Client
    except ImportError as error:
        text = "A cluster needs Dask. In the project's folder, run: pip install '.[cluster]'"
        raise InputError("no-dask", text) from error
    for name in _LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        text = f"No Dask scheduler answers at {address}. Check the address and that it runs."
        raise InputError("no-scheduler", text) from error
    with client, _marked(folder) as marker:
        cluster = Cluster(client, address, marker)
        if not cluster.threads:
            progress.announce(Notice("info", "no-workers", "Waiting for the cluster's workers."))
        yield cluster
