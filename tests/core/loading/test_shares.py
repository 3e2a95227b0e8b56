"""`dataset_weights`."""

from collections import Counter

import numpy as np
import pytest

from tests.helpers.harness import assert_resumes_from_every_batch, epochs, make, on_ranks
from tests.helpers.refusals import bad_argument
from visionfeed import DatasetError
from visionfeed.core.loading.balance import ClassTurns, SampleTurns
from visionfeed.core.loading.shares import Shares
from visionfeed.tools import synthetic


@pytest.mark.parametrize("seed", range(20))
def test_any_stretch_has_the_shares_and_each_datasets_images_take_turns(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 200, rng.integers(1, 6))
    weights = rng.uniform(0.05, 5, len(counts))
    positions = rng.integers(2**40) + np.arange(rng.integers(50, 3000))
    samples = Shares(SampleTurns(counts.sum()), counts.tolist(), weights.tolist()).samples_at(positions, seed)
    seen = np.split(np.bincount(samples, minlength=counts.sum()), counts.cumsum()[:-1])
    assert [times.sum() for times in seen] == pytest.approx(len(positions) * weights / weights.sum(), abs=len(counts))
    assert max(np.ptp(times) for times in seen) <= 1


def test_classes_are_balanced_within_each_dataset():
    labels = np.array([0] * 9 + [1] + [1] * 4 + [2])
    samples = Shares(ClassTurns(labels), [10, 5], [3, 1]).samples_at(np.arange(80), seed=0)
    assert np.bincount(labels[samples]).tolist() == [30, 30 + 10, 10]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return synthetic.voc(tmp_path_factory.mktemp("small"), train=3, test=1, size=(40, 56))


@pytest.fixture
def new(generated, small):
    roots = {"detection": [generated["detection"], small]}
    return lambda **options: make("detection", roots, **{"dataset_weights": (1, 2)} | options)


@pytest.mark.parametrize("options", [{}, {"train_fraction": 0.7}, {"balanced": True}], ids=str)
def test_each_epoch_has_the_shares(new, small, options):
    dm = new(steps_per_epoch=2, **options)
    loader = dm.train_dataloader()
    for _ in range(3):
        paths = [dm.train_set.path(index) for batch in loader for index in batch["index"]]
        assert Counter(path.is_relative_to(small) for path in paths) == {False: 4, True: 8}


def test_the_stream_is_one_and_resumes(new):
    assert on_ranks(new, 3) == epochs(new(num_workers=2).train_dataloader())
    assert_resumes_from_every_batch(new)


def test_other_weights_cannot_resume_inside_an_epoch(new):
    next(iter(loader := new().train_dataloader()))
    other = new(dataset_weights=None).train_dataloader()
    other.load_state_dict(loader.state_dict())
    with pytest.raises(DatasetError, match="dataset_weights"):
        next(iter(other))


@pytest.mark.parametrize("weights", [(1,), (1, 2, 3), (1, 0), (1, -1), (1, float("nan")), "12", 3], ids=str)
def test_bad_weights_are_refused(new, weights):
    with bad_argument("dataset_weights"):
        new(dataset_weights=weights)
