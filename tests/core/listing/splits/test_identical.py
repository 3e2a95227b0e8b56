import pytest

from visionfeed.core.listing.splits import identical
from visionfeed.storage.threads import is_one_of_many


@pytest.mark.parametrize(
    ("slow", "on_threads"),
    [([], []), ([0], range(1, 200)), ([0, 400], [*range(1, 200), *range(401, 500)])],
    ids=["never", "once", "again"],
)
def test_threads_are_used_only_in_the_stretch_of_a_slow_read(monkeypatch, slow, on_threads):
    waits = []
    monkeypatch.setattr(identical, "_STRETCH", 200)
    monkeypatch.setattr(identical, "_seconds_waited", lambda: sum(waits))

    def read(file):
        waits.append(file in slow)
        return file, is_one_of_many()

    assert identical._for_each(read, range(500)) == [(file, file in on_threads) for file in range(500)]
