import threading
import time

import pytest

from kernelscope.core import progress
from kernelscope_app.state.jobs import Job, JobRunner, State


@pytest.fixture
def runner():
    yield (runner := JobRunner())
    runner.close()


def drain(runner):
    deadline = time.monotonic() + 30
    while runner.busy:
        assert time.monotonic() < deadline
        runner.deliver()
        time.sleep(0.001)


def start_endless(runner, key, until=lambda: False, **options):
    began = threading.Event()

    def work(job):
        began.set()
        while not until():
            progress.checkpoint()
            time.sleep(0.001)

    job = runner.submit(Job(key, "endless", work, **options))
    assert began.wait(30)
    return job


def test_a_run_replaces_only_the_older_run_of_its_key(runner):
    ended = []

    def note(job, value):
        ended.append(value)

    old = start_endless(runner, "a", on_end=note)
    runner.submit(Job("b", "", lambda job: "other", on_end=note))
    runner.submit(Job("a", "", lambda job: "new", on_end=note))
    drain(runner)
    assert (old.state, ended) == (State.STOPPED, ["other", "new"])


def test_an_interactive_run_goes_between_the_steps_of_a_long_one(runner):
    order = []
    long = start_endless(runner, "long", until=lambda: order)
    runner.submit(Job("later", "", lambda job: order.append("later")))
    runner.submit(Job("now", "", lambda job: order.append(long.state), interactive=True))
    drain(runner)
    assert (order, long.state) == ([State.RUNNING, "later"], State.DONE)


def test_an_interactive_run_leaves_the_long_ones_progress_alone(runner):
    def long(_job):
        with progress.stage("Searching"):
            quick = Job("now", "", lambda job: progress.advance(0.0, "Images"), interactive=True)
            runner.submit(quick)
            progress.advance(0.5, "Planes")

    job = runner.submit(Job("long", "", long))
    drain(runner)
    assert (job.stages[0].done, job.stages[0].steps) == (0.5, "Planes")


def test_stop_ends_running_and_queued_jobs(runner):
    jobs = [start_endless(runner, "a"), runner.submit(Job("b", "", lambda job: None))]
    runner.stop_all()
    drain(runner)
    assert [job.state for job in jobs] == [State.STOPPED] * 2


def test_a_failure_becomes_a_notice_and_the_queue_goes_on(runner):
    bad, good = (runner.submit(Job(n, "x", lambda job, n=n: 1 / n)) for n in (0, 1))
    drain(runner)
    assert "ZeroDivisionError" in bad.error.text and good.state is State.DONE


def test_closing_waits_for_an_export(runner):
    start_endless(runner, "a")
    export = runner.submit(Job("b", "", lambda job: progress.checkpoint(), saves=True))
    runner.close()
    assert export.state is State.DONE
