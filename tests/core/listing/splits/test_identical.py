import pytest

from visionfeed.core.listing.splits import identical
from visionfeed.storage import threads
from visionfeed.storage.disk import DISK


@pytest.mark.parametrize(
    ("slow", "is_thread_safe", "on_threads"),
    [
        ([], True, []),
        ([0], True, []),
        ([0, 1, 2, 400, 401, 402], True, [*range(3, 200), *range(403, 500)]),
        (range(0, 200, 5), True, range(21, 200)),
        (range(500), False, []),
    ],
    ids=["never", "once", "in two stretches", "now and then", "in a user's code"],
)
def test_threads_are_used_only_in_a_stretch_of_slow_reads(monkeypatch, slow, is_thread_safe, on_threads):
    waits = []
    monkeypatch.setattr(identical, "_STRETCH", 200)
    monkeypatch.setattr(threads, "perf_counter", lambda: sum(waits))
    monkeypatch.setattr(threads, "thread_time", lambda: 0)
    monkeypatch.setattr(type(DISK), "is_thread_safe", is_thread_safe)

    def read(path):
        waits.append(int(path) in slow)
        return int(path), threads.is_one_of_many()

    found = identical._for_each(read, list(map(str, range(500))))
    assert found == [(file, file in on_threads) for file in range(500)]
