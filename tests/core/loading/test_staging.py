"""Batches are made ready ahead of the caller, who must notice nothing of it but the speed."""

import subprocess
import sys
import threading

import pytest
import torch

from tests.helpers.harness import epochs, fingerprints, make
from visionfeed.core.loading import pool
from visionfeed.core.loading.staging import Stager

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def new(generated):
    return lambda **options: make("detection", generated, steps_per_epoch=6, **options).train_dataloader()


@pytest.fixture
def deliveries(monkeypatch):
    """The thread of each delivery, and a semaphore that counts them."""
    threads, done, deliver = [], threading.Semaphore(0), pool.deliver

    def recorded(*arguments):
        threads.append(threading.current_thread())
        done.release()
        return deliver(*arguments)

    monkeypatch.setattr(pool, "deliver", recorded)
    return threads, done


def test_one_batch_is_finished_ahead_and_the_state_does_not_count_it(new, deliveries):
    threads, done = deliveries
    batches = iter(loader := new(num_workers=2))
    next(batches)
    assert done.acquire(timeout=60)
    assert done.acquire(timeout=60)
    assert not done.acquire(timeout=0.2)
    assert threading.main_thread() not in threads
    assert loader.state_dict()["batches"] == 1


def test_without_workers_all_runs_on_the_callers_thread(new, deliveries):
    threads, _ = deliveries
    epochs(new(), 1)
    assert set(threads) == {threading.main_thread()}


def test_kept_batches_and_passes_that_are_left_early_change_nothing(new):
    def run(loader):
        kept = [batch for count in (1, 6, 3, 2) for _, batch in zip(range(count), loader, strict=False)]
        return [fingerprints(batch) for batch in kept]

    assert run(new(num_workers=2)) == run(new())


def test_an_error_comes_in_its_turn_and_ends_the_thread():
    def failing():
        yield from "ab"
        raise KeyError("third")

    stager = Stager()
    items = stager.ahead(failing())
    assert [next(items), next(items)] == ["a", "b"]
    with pytest.raises(KeyError, match="third"):
        next(items)
    stager.wait()


def test_leaving_does_not_wait_for_an_item_that_is_stuck():
    released = threading.Event()
    stager = Stager()
    items = stager.ahead(number == 0 or released.wait(60) for number in range(3))
    next(items)
    items.close()
    assert stager._thread.is_alive()
    released.set()
    stager.wait()


LEFT_AT_WORK = """
import atexit, threading, time
atexit.register(lambda: print(threading.active_count()))  # the first one registered runs last
from visionfeed.core.loading.staging import Stager
items = Stager().ahead(time.sleep(seconds) for seconds in (0, 0.3))
next(items)
"""


def test_the_thread_has_ended_before_python_does():
    """If it were inside torch then, the process would abort."""
    done = subprocess.run([sys.executable, "-c", LEFT_AT_WORK], capture_output=True, text=True, timeout=200)
    assert done.stdout.split() == ["1"]


@needs_gpu
@pytest.mark.parametrize("compact", [False, True])
def test_a_busy_gpu_reads_each_batch_after_it_is_filled_and_before_it_is_reused(new, compact):
    sums = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in new(device="cuda", num_workers=2, compact=compact):
            torch.cuda._sleep(200_000_000)  # the host runs ahead, and lets go of the batch before it is read
            sums.append(batch["image"].double().sum())
    torch.cuda.synchronize()
    expected = [batch["image"].double().sum().item() for batch in new(compact=compact)]
    assert [each.item() for each in sums] == pytest.approx(expected, rel=1e-5)
