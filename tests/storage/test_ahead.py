"""Files are read ahead where reading has to wait, and nowhere else."""

import threading
import time

import pytest

from tests.helpers.harness import RECIPES, epochs, make
from tests.helpers.slow import far, reads_of
from visionfeed import mean_and_std, storage, tools
from visionfeed.core.loading.coming import SAMPLES_AHEAD, with_coming
from visionfeed.core.samples.step import BatchIndices, Step
from visionfeed.storage import ahead, threads
from visionfeed.storage.ahead import Coming, ReadAhead
from visionfeed.storage.disk import Disk
from visionfeed.storage.threads import THREADS
from visionfeed.tools import synthetic
from visionfeed.tools.caching import fill

IMAGES = ".jpg", ".png"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return synthetic.voc(tmp_path_factory.mktemp("voc"), train=150, test=2, size=(32, 40))


@pytest.fixture
def disk_reads(monkeypatch):
    """Whether each read of the disk was on the main thread."""
    on_main, read = [], Disk.read

    def noted(self, path):
        on_main.append(threading.current_thread() is threading.main_thread())
        return read(self, path)

    monkeypatch.setattr(Disk, "read", noted)
    return on_main


def reads_take(seconds, monkeypatch):
    """By a clock of our own, so that a busy machine changes nothing."""
    moments = iter(range(10**9))
    monkeypatch.setattr(threads, "perf_counter", lambda: next(moments) * seconds)
    monkeypatch.setattr(threads, "thread_time", lambda: 0)


@pytest.mark.parametrize("is_work", [False, True])
def test_a_reads_own_work_does_not_make_it_slow(monkeypatch, is_work):
    reads = []
    monkeypatch.setattr(threads, "perf_counter", lambda: len(reads))
    monkeypatch.setattr(threads, "thread_time", lambda: len(reads) * is_work)
    pace = threads.Pace(harmless_wait=1e-4)
    for _ in range(50):
        pace.timed(reads.append, "a path")
    assert pace.is_slow != is_work


@pytest.mark.parametrize("workers", [0, 1, 3])
@pytest.mark.parametrize("size", [1, 7, 200])
def test_a_batch_names_what_its_worker_makes_next(workers, size):
    indices = [list(range(start, start + size)) for start in range(0, 1400, size)]
    batches = list(with_coming((BatchIndices(Step(batch, batch)) for batch in indices), workers))
    assert batches == indices
    turn = max(workers, 1)
    for number, batch in enumerate(batches):
        later = [index for other in indices[number + turn :: turn] for index in other]
        assert [index for index, _, _ in batch.coming] == later[:SAMPLES_AHEAD]


def test_a_slow_disk_is_read_ahead_and_a_fast_one_is_not(photos, disk_reads, monkeypatch):
    loaders = [make("detection", {"detection": photos}).train_dataloader() for _ in range(2)]
    reads_take(1e-5, monkeypatch)
    disk_reads.clear()
    expected = epochs(loaders[0], 1)
    assert disk_reads == [True] * 150

    reads_take(5e-3, monkeypatch)
    disk_reads.clear()
    assert epochs(loaders[1], 1) == expected
    assert (len(disk_reads), sum(disk_reads)) == (150, 3)


def test_the_other_samples_of_mosaics_are_read_ahead(photos, monkeypatch):
    options = {"recipe": RECIPES["YOLO"][1], "steps_per_epoch": 10}
    loader = make("detection", {"detection": far(photos, monkeypatch)}, **options).train_dataloader()
    far(photos, monkeypatch, delay=0.002)
    assert epochs(loader, 1) == epochs(make("detection", {"detection": photos}, **options).train_dataloader(), 1)
    total, waited_for = reads_of(*IMAGES)
    assert total > 150
    assert waited_for <= 3 + 7  # to notice the delay, and to learn that a sample takes up to 7 others


def test_what_the_cache_holds_is_not_read_ahead(photos, monkeypatch, tmp_path):
    dm = make("detection", {"detection": far(photos, monkeypatch)}, cache=tmp_path)
    loader = dm.train_dataloader()
    for index in range(100):
        dm.train_set[index]
    far(photos, monkeypatch, delay=0.002)
    epochs(loader, 1)
    assert reads_of(*IMAGES) == (50, 3)


@pytest.mark.parametrize("tool", [tools.check, mean_and_std, lambda dm: fill(dm.train_set, workers=0)])
def test_tools_read_ahead(photos, monkeypatch, tmp_path, tool):
    dm = make("detection", {"detection": far(photos, monkeypatch)}, cache=tmp_path)
    dm.setup()
    far(photos, monkeypatch, delay=0.002)
    tool(dm)
    total, waited_for = reads_of(*IMAGES)
    assert total >= 150
    assert waited_for < 10


@pytest.mark.parametrize("first_size", [1, 1000], ids=["larger than the first", "all alike"])
def test_memory_is_bounded(tmp_path, disk_reads, monkeypatch, first_size):
    monkeypatch.setattr(ahead, "MOST_BYTES", 10_000)
    reads_take(1, monkeypatch)
    contents = {
        str(tmp_path / f"{number}"): bytes([number]) * (1000 if number > 2 else first_size) for number in range(200)
    }
    for path, data in contents.items():
        with open(path, "wb") as file:
            file.write(data)
    reader = ReadAhead()
    reader.expect(lambda: [Coming(path, lambda: True) for path in contents])
    with reader.serving():
        for taken, (path, data) in enumerate(contents.items(), 1):
            assert storage.read(path) == data
            time.sleep(0.1 if taken == 3 else 0)
            assert len(disk_reads) - taken <= 10 + THREADS * (first_size == 1)
    assert len(disk_reads) == 200
