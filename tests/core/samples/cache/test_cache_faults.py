"""Whatever happens to the cache, the batches are those of a run without one."""

import multiprocessing
import os
import resource
import shutil
import signal
import time
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from tests.helpers.caches import birds, cache_warnings, entries, epoch_of, size_of
from tests.helpers.harness import epochs, fingerprints, on_ranks
from tests.helpers.processes import started, succeeds
from visionfeed.core.samples.cache import Cache, Pixels, lookup, store
from visionfeed.core.samples.cache.layout import Layout
from visionfeed.core.samples.cache.ledger import Ledger
from visionfeed.core.samples.cache.locking import locked
from visionfeed.tools import caching, synthetic


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return synthetic.cub(tmp_path_factory.mktemp("birds"), 12, 1, (40, 48))


@pytest.fixture(scope="module")
def expected(root):
    """Three epochs of two batches."""
    return epochs(birds(root).train_dataloader(), 3)


@pytest.fixture(params=["read", "mapped"])
def _either_way(request, monkeypatch):
    if request.param == "mapped":
        monkeypatch.setattr(store, "_LARGEST_READ", 0)


def flipped(data, position):
    changed = bytearray(data)
    changed[position] ^= 0x11
    return bytes(changed)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("workers", [0, 2])
def test_entries_damaged_in_a_run_are_reported_once_and_made_again(root, folder, expected, workers):
    epoch_of(root, cache=folder)
    loader = birds(root, cache=folder, num_workers=workers).train_dataloader()
    batches = epochs(loader, 1)
    good = [path.read_bytes() for path in entries(folder)]
    damaged = [flipped(data, position) for data, position in zip(good, (0, 9, 17, 30, 500, -1), strict=False)]
    damaged += [good[6][:5], good[7][:-1], b"", bytes(len(good[9])), good[10] + b"more", good[0]]
    for path, data in zip(entries(folder), damaged, strict=True):
        path.write_bytes(data)
    with cache_warnings() as said:
        assert batches + epochs(loader, 2) == expected
    assert ["damaged" in text for text in said] == [True]
    assert [path.read_bytes() for path in entries(folder)] == good


def test_jobs_with_several_ranks_fill_it_at_once_within_the_limit(root, folder, expected):
    together = multiprocessing.Barrier(3)

    def job():
        together.wait()
        with cache_warnings():
            assert on_ranks(lambda **options: birds(root, cache=folder, cache_limit=2e-5, **options), 2) == expected[:4]

    assert all([succeeds(process) for process in [started(job) for _ in range(3)]])  # noqa: C419 - all must end
    assert 17_000 < size_of(folder) == Ledger(Layout(folder)).total() <= 20_000
    assert list(Layout(folder).partials()) == []


def pixels_of(number):
    return Pixels({"image": np.full((100, 100, 3), number % 251, np.uint8)}, (number, 1))


def test_100_kills_leave_only_whole_entries(folder):
    cache = Cache(store.Store(folder, None), "")
    cache.load(0, [__file__], 0, lambda: pixels_of(0))
    working = multiprocessing.Semaphore(0)

    def write_and_discard():
        working.release()
        while True:
            number = int.from_bytes(os.urandom(1)) % 40
            cache.store.discard(cache.name_of([__file__], number))
            cache.load(number, [__file__], number, lambda number=number: pixels_of(number))

    for delay in np.random.default_rng(0).uniform(0.002, 0.012, 100):
        process = started(write_and_discard)
        working.acquire()
        time.sleep(delay)
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert 0 < size_of(folder) <= Ledger(Layout(folder)).total()
    for number in range(40):
        arrays, size = cache.load(number, [__file__], number, lambda number=number: pixels_of(number))
        assert (np.unique(arrays["image"]).tolist(), size) == ([number], (number, 1))
    assert cache.take_troubles() == []
    assert len(entries(folder)) == 40


def test_a_killed_writers_file_is_removed_by_a_later_run(root, folder):
    def die_before_renaming():
        os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        epoch_of(root, cache=folder)

    assert not succeeds(started(die_before_renaming))
    old, *recent = Layout(folder).partials()  # a recent one may be another job's
    os.utime(old.path, (0, time.time() - 2 * store.HOUR))
    epoch_of(root, cache=folder)
    assert sorted(Layout(folder).partials()) == sorted(recent)
    assert len(entries(folder)) == 12


def test_a_tenth_of_a_small_disk_stays_free(root, folder, expected, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=100_000, free=20_000 - size_of(folder)))
    with cache_warnings() as said:
        assert epochs(birds(root, cache=folder).train_dataloader(), 3) == expected
    assert 7_000 < size_of(folder) <= 10_000
    assert ["full" in text for text in said] == [True]


def test_a_disk_that_fills_up_during_a_write_keeps_no_part_of_it(root, folder, expected):
    def job():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with cache_warnings() as said:
            assert epochs(birds(root, cache=folder).train_dataloader(), 3) == expected
        assert ["File too large" in text for text in said] == [True]
        os._exit(0)  # the limit would also stop the test runner's own files from being flushed

    assert succeeds(started(job))
    assert caching.usage(folder).total.files == 0


def test_a_folder_that_cannot_be_made_warns_once(root, folder, expected):
    folder.write_text("a file")
    with cache_warnings() as said:
        assert epochs(birds(root, cache=folder, num_workers=2).train_dataloader(), 3) == expected
    assert ["cannot be used" in text for text in said] == [True]


def test_a_job_that_keeps_the_lock_stops_no_other(root, folder, expected, monkeypatch):
    monkeypatch.setattr(Ledger.__init__, "__defaults__", (0.01,))
    os.makedirs(Layout(folder).root)

    def job():
        with cache_warnings() as said:
            assert epoch_of(root, cache=folder) == expected[:2]
        assert ["locked" in text for text in said] == [True]

    with locked(Layout(folder).ledger, 1):
        assert succeeds(started(job))


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("clear", [caching.clear, shutil.rmtree])
def test_a_cache_that_is_cleared_in_a_run_fills_again(root, folder, expected, clear):
    loader = birds(root, cache=folder, cache_limit=3e-5).train_dataloader()
    batches = []
    with cache_warnings() as said:
        for _ in range(2):
            for batch in loader:
                batches.append(fingerprints(batch))
                clear(folder)
        batches += epochs(loader, 1)
    assert (batches, said) == (expected, [])
    assert len(entries(folder)) == 12


def test_clearing_between_writing_and_renaming_is_no_trouble(folder, monkeypatch):
    cache = Cache(store.Store(folder, None), "")
    cache.put("ab" * 16, 0, pixels_of(0))
    add = Ledger.add

    def cleared_first(ledger, partials, limit):
        os.unlink(partials[0].path)
        return add(ledger, partials, limit)

    monkeypatch.setattr(Ledger, "add", cleared_first)
    cache.put("ab" + "cd" * 15, 0, pixels_of(1))
    assert (len(entries(folder)), cache.take_troubles()) == (1, [])


def test_workers_go_on_while_it_is_cleared_again_and_again(root, folder, expected):
    def clear_forever():
        while True:
            shutil.rmtree(folder, ignore_errors=True)
            time.sleep(0.001)

    cleaner = started(clear_forever)
    try:
        with cache_warnings():
            assert epochs(birds(root, cache=folder, num_workers=2).train_dataloader(), 3) == expected
    finally:
        cleaner.kill()
        cleaner.join()


@pytest.mark.parametrize("fault", ["ledger zeroed", "entries deleted"])
def test_a_wrong_count_of_bytes_is_corrected(root, folder, fault):
    with cache_warnings():
        epoch_of(root, cache=folder, cache_limit=12e-6)
        size = size_of(folder)
        if fault == "ledger zeroed":
            (folder / "visionfeed-v2/sizes").write_bytes(bytes(5000))
        else:
            for path in entries(folder):
                path.unlink()
        epoch_of(root, cache=folder, cache_limit=12e-6)
    assert size_of(folder) == size


def test_a_workers_memory_and_open_files_are_flat_over_200_epochs(root, folder, monkeypatch):
    monkeypatch.setattr(store, "_LARGEST_READ", 0)
    loader = birds(root, cache=folder, num_workers=1, global_batch_size=12).train_dataloader()

    def after(count):
        for _ in range(count):
            list(loader)
        worker = psutil.Process(loader._iterator.workers.processes[0].pid)
        return worker.num_fds(), worker.memory_info().rss

    files_before, memory_before = after(10)
    files, memory = after(200)
    assert files == files_before
    assert memory - memory_before < 2e6  # a page kept for each read would be 10 MB


def test_nothing_is_kept_for_each_entry(folder):
    cache = Cache(store.Store(folder, None), "")
    pixels = Pixels({"image": np.zeros(4, np.uint8)}, (1, 1))

    def visit(numbers):
        for number in [*numbers, *numbers]:
            cache.load(number * 1000, [__file__], number, lambda: pixels)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = visit(range(100))
        assert visit(range(100, 600)) - before < 500 * 100
    finally:
        tracemalloc.stop()
    assert len(cache._checked_stamps) == lookup._STAMP_SLOTS


def test_a_large_batch_of_mapped_entries_holds_few_files_open(folder, monkeypatch):
    monkeypatch.setattr(store, "_LARGEST_READ", 0)
    cache = Cache(store.Store(folder, None), "")
    cache.load(0, [__file__], None, lambda: pixels_of(5))
    before = psutil.Process().num_fds()
    batch = [cache.load(0, [__file__], None, decode=None) for _ in range(200)]
    assert psutil.Process().num_fds() - before <= 32
    assert all(pixels.arrays["image"].max() == 5 for pixels in batch)
