"""What the recipes that mix samples or join frames promise, like all others: one stream, and exact resume."""

import multiprocessing
import sys

import pytest
from lightning.pytorch.callbacks import ModelCheckpoint

from tests.helpers.harness import RECIPES, assert_resumes_from_every_batch, epochs, fit, on_ranks, with_recipe

pytestmark = pytest.mark.filterwarnings("ignore:.*lacks a neighbour")


@pytest.fixture(params=RECIPES)
def new(request, generated):
    return lambda **options: with_recipe(request.param, generated, **options)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_stream_is_the_same_with_workers(new, workers):
    assert epochs(new(num_workers=workers).train_dataloader()) == epochs(new().train_dataloader())


@pytest.mark.skipif(sys.platform == "win32", reason="has no fork server, and spawns the workers of every other test")
def test_the_stream_is_the_same_with_spawned_workers(generated, tmp_path, monkeypatch):
    """A fork server imports torch once for all of them, and hands each worker its dataset by pickle, as spawn does."""
    server = multiprocessing.get_context("forkserver")
    for name in RECIPES:
        loader = with_recipe(name, generated, num_workers=2, cache=tmp_path).train_dataloader()
        loader.multiprocessing_context = server
        assert epochs(loader) == epochs(with_recipe(name, generated).train_dataloader()), name


@pytest.mark.parametrize("ranks", [2, 3])  # with 3 samples on each, and with 2
def test_the_stream_is_the_same_on_any_ranks(new, ranks):
    assert on_ranks(new, ranks) == epochs(new().train_dataloader())


@pytest.mark.parametrize("loader", ["train_dataloader", "test_dataloader"])
def test_the_cache_changes_no_bit(new, loader, tmp_path):
    expected = epochs(getattr(new(), loader)())
    for workers in (0, 1):
        assert epochs(getattr(new(cache=tmp_path, num_workers=workers), loader)()) == expected


def test_epochs_and_seeds_differ(new):
    samples = [sample for seed in (0, 1) for batch in epochs(new(seed=seed).train_dataloader()) for sample in batch]
    is_plain = type(new().recipe).__name__ == "Plain"
    assert len(set(samples)) == len(new().train_set) if is_plain else len(set(samples)) > 0.6 * len(samples)


def test_a_plain_loop_resumes_from_every_batch(new):
    assert_resumes_from_every_batch(new)


def test_a_trainer_resumes_from_every_step(new, tmp_path):
    """YOLO's mosaic closes after step 2."""
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    whole = fit(new(), max_epochs=2, callbacks=[saver], enable_checkpointing=True).steps
    assert whole == epochs(new().train_dataloader())
    for done in (1, 2, 3):
        assert fit(new(), tmp_path / f"step={done}.ckpt", max_epochs=2).steps == whole[done:]
