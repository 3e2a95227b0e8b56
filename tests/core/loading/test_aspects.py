"""`group_by_aspect`."""

import numpy as np
import pytest

from tests.core.loading import stream_data
from tests.helpers.harness import assert_resumes_from_every_batch, epochs, make, on_ranks
from visionfeed.core.loading.aspects import grouped
from visionfeed.detection import DETR


def test_batches_have_one_orientation_and_each_sample_is_seen_once_on_average():
    rng = np.random.default_rng(0)
    is_tall = np.arange(40) < 11
    seen = np.zeros(40)
    for _ in range(2000):
        batches = grouped(rng.permutation(40).reshape(5, 8), is_tall, rng)
        assert set(is_tall[batches].sum(axis=1)) == {0, 8}
        assert len(np.unique(batches)) > 40 - 8
        seen += np.bincount(batches.ravel(), minlength=40)
    assert seen / 2000 == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("tall", [0, 3, 37, 40])
def test_a_rare_orientation_loses_no_sample(tall):
    rng = np.random.default_rng(0)
    assert sorted(grouped(rng.permutation(40).reshape(5, 8), np.arange(40) < tall, rng).ravel()) == list(range(40))


@pytest.mark.parametrize("task", ["segmentation", "detection", "stereo", "classification"])
def test_sizes_come_from_labels_or_files(task, tmp_path):
    roots = {task: getattr(stream_data, task)(tmp_path)}
    dm = make(task, roots, group_by_aspect=True, global_batch_size=2, val_fraction=0, steps_per_epoch=10)
    key = "left" if task == "stereo" else "image"
    shapes = [[dm.train_set.read(index)[key].shape for index in batch["index"]] for batch in dm.train_dataloader()]
    assert sorted(sum(height > width for _, height, width in batch) for batch in shapes) == [0] * 8 + [2] * 2


def test_the_stream_is_one_and_resumes(tmp_path):
    roots = {"detection": stream_data.detection(tmp_path)}

    def new(**options):
        recipe = DETR(size=48, max_size=80)
        return make("detection", roots, recipe=recipe, group_by_aspect=True, global_batch_size=2, **options)

    assert on_ranks(new, 2) == epochs(new(num_workers=2).train_dataloader())
    assert_resumes_from_every_batch(new)
