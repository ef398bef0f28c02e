"""Ctrl+C, Stop, and surroundings that fail."""

import errno
import http.server
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from kernelscope.batch import cluster, workers
from kernelscope.core.native import compiled
from kernelscope.core.notices import InputError
from kernelscope.features import dinov2_weights
from kernelscope_app.cli.main import main

PRESSED_IN_AN_IMPORT = """
import runpy, signal, sys
sys.addaudithook(
    lambda event, about: event == "import" and about[0] == "numpy"
    and signal.raise_signal(signal.SIGINT)
)
runpy.run_module("kernelscope_app", run_name="__main__")
"""
STOPPED_DOWNLOAD = """
from kernelscope.core import progress
from kernelscope.features.dinov2_weights import download

class Impatient(progress.Watcher):
    def on_step(self):
        self.stop_requested = bool(self.stages[-1].done)

try:
    with Impatient():
        download()
except progress.Stopped:
    print("stopped")
"""


def python(*words, **options):
    call = [sys.executable, *words]
    return subprocess.run(call, capture_output=True, text=True, timeout=60, **options)


def test_ctrl_c_during_start_up():
    run = python("-c", PRESSED_IN_AN_IMPORT, "--version")
    assert (run.returncode, run.stderr) == (130, "Stopped.\n")


def press():
    signal.raise_signal(signal.SIGINT)


def pressed_twice(tidied):
    try:
        press()
    finally:
        press()
        tidied.append(True)


def turned_into_another_error(tidied):
    try:
        press()
    except KeyboardInterrupt:
        tidied.append(True)
        raise ImportError("initialization failed") from None


def swallowed_by_a_finaliser(tidied):
    type("Finalised", (), {"__del__": lambda _: press()})()
    tidied.append(True)
    for _ in range(300):
        time.sleep(0.01)


@pytest.mark.parametrize(
    "work", [pressed_twice, turned_into_another_error, swallowed_by_a_finaliser]
)
def test_ctrl_c_during_the_work(work, monkeypatch, capsys):
    tidied = []
    monkeypatch.setattr(dinov2_weights, "find_weights", lambda: work(tidied))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    assert main(["model"]) == 130
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert tidied and capsys.readouterr().err == "Stopped.\n"


def test_modules_in_the_working_folder_are_not_run(tmp_path):
    for name in ("random", "signal", "argparse"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('it was run')")
    assert python("-m", "kernelscope_app", "--version", cwd=tmp_path).returncode == 0


def test_workers_start_with_a_safe_path_and_are_at_most_61_on_windows(monkeypatch):
    started = []

    def pool(count, *_):
        started.append((count, os.environ.get("PYTHONSAFEPATH")))
        return SimpleNamespace(shutdown=lambda **_: None)

    monkeypatch.setattr(workers, "ProcessPoolExecutor", pool)
    monkeypatch.setattr(workers, "sys", SimpleNamespace(platform="win32"))
    with workers._processes(128):
        assert started == [(61, "1")]


def test_a_damaged_or_full_cache_of_compiled_loops_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "loops.py").write_text("def twice(x):\n    return 2 * x\n")
    twice = runpy.run_path(str(source), run_name=__name__)["twice"]
    assert compiled(twice)(1) == 2
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert compiled(twice)(2) == 4
    again = compiled(twice)
    assert again(3) == 6 and again.stats.cache_hits

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", full)
    assert compiled(twice)(0.25) == 0.5


class StallingHub(http.server.BaseHTTPRequestHandler):
    """Offers the weights by Xet too, sends their start, and then nothing."""

    def answer(self):
        self.server.asked.append(self.path)
        if "/resolve/" not in self.path:
            self.send_error(404)
            return False
        own = f"http://127.0.0.1:{self.server.server_port}"
        self.send_response(200)
        self.send_header("Content-Length", "88249960")
        self.send_header("ETag", f'"{dinov2_weights.SHA256}"')
        self.send_header("X-Repo-Commit", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
        self.send_header("X-Xet-Hash", "a" * 64)
        self.send_header("X-Xet-Refresh-Route", f"{own}/xet-read-token")
        self.end_headers()
        return True

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        if self.answer():
            self.wfile.write(bytes(500_000))
            self.rfile.read(1)  # until the client has gone

    def log_message(self, *_):
        pass


def test_stop_ends_a_download_that_has_stalled(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StallingHub) as hub:
        hub.asked = []
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        env |= {"KERNELSCOPE_MODEL": "", "no_proxy": "127.0.0.1"}
        run = python("-c", STOPPED_DOWNLOAD, env=env)
        hub.shutdown()
    assert (run.stdout, run.stderr) == ("stopped\n", "")
    assert {path.split("/")[4] for path in hub.asked if "/resolve/" in path} == {
        "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    }
    assert not any("xet" in path for path in hub.asked)


@pytest.mark.parametrize(
    ("change", "code"),
    [({"status": "closed"}, "scheduler-lost"), ({"nthreads": lambda **_: {}}, "workers-lost")],
)
def test_a_cluster_that_ends_is_named(monkeypatch, change, code):
    monkeypatch.setattr(cluster, "_CHECK_SECONDS", 0)
    monkeypatch.setattr(cluster, "_RESTART_SECONDS", -1)
    client = SimpleNamespace(status="running", nthreads=lambda **_: {"worker": 1})
    watched = cluster.Cluster(client, "the address", marker=None)
    watched.check()
    vars(client).update(change)
    with pytest.raises(InputError) as caught:
        watched.check()
    assert caught.value.notice.code == code


def test_a_worker_that_does_not_see_the_folder_does_no_work(tmp_path):
    with cluster._marked(tmp_path) as marker:
        assert cluster._where_shared(marker, lambda: "done") == "done"
    with pytest.raises(InputError, match="do not see the output folder"):
        cluster._where_shared(marker, pytest.fail)
