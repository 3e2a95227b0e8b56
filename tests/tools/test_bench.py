from types import SimpleNamespace

import pytest
from rich.console import Console

from tests.helpers.files import photo, write
from tests.helpers.harness import make
from visionfeed.core.loading.delivery import deliver
from visionfeed.tools.bench import bench


def test_rates_and_steps_follow_the_clock(task, generated, monkeypatch):
    """On a clock that only decoding moves, by 4 ms a sample."""
    dm, now = make(task, generated), [0]
    decode = dm.train_set._decode

    def slow(record):
        now[0] += 4_000_000
        return decode(record)

    dm.train_set._decode = slow
    clock = SimpleNamespace(perf_counter=lambda: now[0] / 1e9, perf_counter_ns=lambda: now[0])
    monkeypatch.setitem(bench.__globals__, "time", clock)
    speeds = bench(dm, workers=[0], seconds=0.1)
    assert speeds.rates == {0: pytest.approx(250)}
    assert speeds.milliseconds == {"read and decode": 4, "recipe": 0, "collate": 0, "deliver (main process)": 0}
    assert dm.steps_per_epoch is dm.hparams["steps_per_epoch"] is None
    with (console := Console()).capture() as printed:
        console.print(speeds)
    assert "100%" in printed.get()


@pytest.mark.filterwarnings("ignore::visionfeed.DatasetWarning")
def test_samples_are_skipped_and_padded_as_in_training(tmp_path, monkeypatch):
    root = write(tmp_path, {"a/1.png": photo(1), "a/2.png": b"spoilt", "b/3.png": photo(3)})
    dm = make("classification", {"classification": root}, global_batch_size=3, on_error="skip", pad_to_multiple=32)
    shapes = []

    def noting(arrays, *rest):
        shapes.append(arrays["image"].shape)
        return deliver(arrays, *rest)

    monkeypatch.setitem(bench.__globals__, "deliver", noting)
    bench(dm, workers=[], seconds=0)
    assert shapes == [(3, 3, 32, 32)]
