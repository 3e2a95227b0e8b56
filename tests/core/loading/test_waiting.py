"""The advice for a run that waits for its batches, on a clock that only decoding and the training step move."""

from types import SimpleNamespace

import pytest

from tests.helpers.caches import birds
from visionfeed.core.loading import waiting


@pytest.fixture
def advice(generated, monkeypatch, recwarn):
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.setattr(waiting, "worker_count", lambda asked: 8)

    def train(wait, step, between_epochs=0, epochs=6, **options):
        dm = birds(generated["classification"], batch_size=1, global_batch_size=None, steps_per_epoch=8, **options)
        load = dm.train_set._load

        def slow(index, rng):
            clock.now += wait
            return load(index, rng)

        dm.train_set._load = slow
        loader = dm.train_dataloader()
        for _ in range(epochs):
            for _ in loader:
                clock.now += step
            clock.now += between_epochs
        return [str(warning.message) for warning in recwarn if "waiting" in str(warning.message)]

    return train


def test_it_is_said_once_with_what_would_help(advice):
    (text,) = advice(wait=3, step=1, between_epochs=500)
    assert "75% of its time" in text
    assert "cache=True" in text
    assert "num_workers is 0" in text


@pytest.mark.parametrize(
    "run",
    [
        {"wait": 1, "step": 4, "between_epochs": 500},
        {"wait": 1, "step": 0.1},
        {"wait": 100, "step": 1, "epochs": 2},
    ],
    ids=["little waiting", "under a minute", "few batches"],
)
def test_other_runs_are_quiet(advice, run):
    assert advice(**run) == []


def test_a_run_with_a_cache_is_quiet(advice, tmp_path):
    assert advice(wait=3, step=1, cache=tmp_path) == []
