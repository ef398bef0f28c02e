"""The result store, on toy steps and without a window."""

import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelscope.core import progress
from kernelscope.core.notices import InputError
from kernelscope.workflows.steps import Codec, Source, step
from kernelscope_app.state import store as store_module
from kernelscope_app.state.jobs import JobRunner
from kernelscope_app.state.results import Request
from kernelscope_app.state.store import ResultStore, Status

calls = []


@step("read", lays_out=True, summarise=len)
def read(source):
    calls.append("read")
    return np.frombuffer(source.path.read_bytes(), np.uint8).copy()


@step("scaled")
def scaled(values, factor):
    calls.append("scaled")
    if factor < 0:
        raise InputError("negative", "The factor is negative.")
    return values * factor


@step("total", asked=True, codec=Codec(lambda total: b"%d" % total, int))
def total(values):
    calls.append("total")
    return int(values.sum())


class Bench:
    def __init__(self, folder):
        self.jobs = JobRunner()
        self.store = ResultStore(self.jobs)
        self.folder = folder
        calls.clear()

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content)
        return read.node(source=Source(path))

    def settle(self, *requests):
        deadline = time.monotonic() + 30
        self.store.sync(requests)
        while self.jobs.busy:
            assert time.monotonic() < deadline
            time.sleep(0.001)
            self.jobs.deliver()
            self.store.sync(requests)

    def show(self, *nodes):
        self.settle(Request(key="shown", title="", nodes=nodes, shown=True))

    def ask(self, node):
        self.store.start(Request(key="asked", title="", nodes=(node,)))
        self.settle()


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.jobs.close()


def test_only_the_steps_after_a_change_run_again(bench):
    values = bench.file("a", b"\1\2")
    bench.show(scaled.node(values=values, factor=2))
    tripled = scaled.node(values=values, factor=3)
    assert bench.store.status(tripled) is Status.STALE
    assert bench.store.latest(tripled).tolist() == [2, 4] and bench.store.current(tripled) is None
    bench.show(tripled)
    assert bench.store.status(tripled) is Status.FRESH
    assert calls == ["read", "scaled", "scaled"]


def test_a_step_that_waits_for_the_user_is_never_started_unasked(bench):
    node = total.node(values=bench.file("a", b"\1\2"))
    bench.show(node)
    assert bench.store.status(node) is Status.ABSENT and bench.store.revision == 0
    bench.ask(node)
    assert bench.store.latest(node) == 3 and bench.store.revision == 1


def test_a_failure_is_kept_and_not_tried_again(bench):
    node = scaled.node(values=bench.file("a", b"\1"), factor=-1)
    bench.show(node)
    bench.show(node)
    assert bench.store.failure(node).code == "negative" and calls.count("scaled") == 1


def test_a_result_is_never_shown_over_a_files_new_content(bench):
    values = bench.file("a", b"\1\2")
    node = total.node(values=values)
    bench.ask(node)
    bench.file("a", b"\2\1")
    bench.store.outdate(bench.folder / "a")
    bench.show(values)
    assert bench.store.status(node) is Status.STALE
    assert bench.store.latest(node) is None and bench.store.snapshot(node) is None
    assert bench.store.take_changed_files() == [bench.folder / "a"]


def test_the_budget_evicts_the_oldest_but_loses_no_work(bench, monkeypatch):
    monkeypatch.setattr(store_module, "MEMORY_BUDGET", 2500)
    first, second, third = (bench.file(name, bytes(1000)) for name in "abc")
    asked = total.node(values=first)
    bench.ask(asked)
    for node in (first, second, third):
        bench.show(node)
    in_memory = [bench.store.latest(node) is not None for node in (first, second, third)]
    assert in_memory == [False, True, True]
    assert bench.store.summary(first) == 1000 and bench.store.status(first) is Status.FRESH
    assert bench.store.latest(asked) == 0


def test_what_was_stopped_stays_stopped_until_a_retry(bench):
    began = threading.Event()

    @step("slow")
    def slow(values):
        while not began.is_set() or len(calls) < 2:
            began.set()
            progress.checkpoint()
        return values

    node = slow.node(values=bench.file("a", b"\1"))
    request = Request(key="slow", title="", nodes=(node,))
    bench.store.sync([request])
    assert began.wait(30)
    bench.jobs.stop_all()
    bench.settle(request)
    assert bench.store.status(node) is Status.STOPPED
    calls.append("let it end")
    bench.store.retry("slow")
    bench.settle(request)
    assert bench.store.status(node) is Status.FRESH


ACTIONS = st.tuples(
    st.sampled_from(["write", "reread", "scale"]), st.integers(0, 1), st.integers(1, 4)
)


@given(actions=st.lists(ACTIONS, max_size=12), budget=st.sampled_from([0, 10**9]))
def test_what_is_shown_always_follows_from_what_is_shown_above_it(
    actions, budget, tmp_path_factory
):
    bench = Bench(tmp_path_factory.mktemp("store"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store_module, "MEMORY_BUDGET", budget)
        files = [bench.file(str(index), b"\1") for index in range(2)]
        factors = [1, 1]
        for action, index, number in actions:
            if action == "write":
                bench.file(str(index), bytes([number]))
            elif action == "reread":
                bench.store.outdate(bench.folder / str(index))
            else:
                factors[index] = number
            node = scaled.node(values=files[index], factor=factors[index])
            bench.show(node, files[index])
            assert bench.store.current(node) == bench.store.current(files[index]) * factors[index]
    bench.jobs.close()
