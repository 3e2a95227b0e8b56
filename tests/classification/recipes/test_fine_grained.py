"""FineGrained against its step-by-step twin and torchvision."""

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from PIL import Image
from torchvision.transforms import v2

from benchmarks import plain
from tests.helpers.pictures import difference, picture
from visionfeed import ClassificationDataModule
from visionfeed.classification import ClassFolders, FineGrained


def test_fine_grained_equals_its_plain_twin():
    recipe, corners = FineGrained(), set()
    for seed in range(100):
        rng = default_rng(seed)
        image, plan = (
            picture(rng, tuple(rng.integers(100, 500, 2).tolist())),
            recipe._plan((240, 240), default_rng(seed)),
        )
        fast = recipe.augment(recipe.prepare(image, training=True), default_rng(seed))
        assert difference(fast, plain.fine_grained(image, plan)).max() <= 2
        corners |= {plan.window.top, plan.window.left}
    assert corners == set(range(17))


@pytest.mark.parametrize(
    ("recipe", "steps"),
    [
        (FineGrained(), [v2.Resize((224, 224))]),
        (FineGrained(random_resized_crop=True), [v2.Resize(256), v2.CenterCrop(224)]),
        (FineGrained(crop=448, resize=600, center_crop=True), [v2.Resize((600, 600)), v2.CenterCrop(448)]),
    ],
)
def test_evaluation_equals_torchvision(generated, recipe, steps):
    dm = ClassificationDataModule(generated["classification"], recipe=recipe, num_workers=0)
    (batch,) = dm.test_dataloader()
    reference = v2.Compose([*steps, v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [0.5])])
    expected = torch.stack([reference(Image.open(dm.test_sets[0].path(index))) for index in batch["index"]])
    torch.testing.assert_close(batch["image"], expected, atol=4.1 / 255, rtol=0)
    assert batch["label"].tolist() == [number % 3 for number in range(14, 19)]


def test_the_centre_crop_changes_evaluation_alone_and_has_a_cache_of_its_own(generated, tmp_path):
    def images(**options):
        recipe = FineGrained(crop=24, resize=32, **options)
        dm = ClassificationDataModule(
            generated["classification"], recipe=recipe, num_workers=0, seed=0, batch_size=4, cache=tmp_path
        )
        return next(iter(dm.train_dataloader()))["image"], next(iter(dm.test_dataloader()))["image"]

    training, whole = images()
    same_training, centers = images(center_crop=True)
    assert torch.equal(training, same_training)
    assert not torch.equal(whole, centers)


def test_random_resized_crops_are_distributed_as_torchvisions():
    recipe, rng = FineGrained(random_resized_crop=True), default_rng(0)
    torch.manual_seed(0)
    ours = [recipe._plan((300, 500), rng).window for _ in range(1500)]
    theirs = [
        v2.RandomResizedCrop.get_params(torch.empty(1, 300, 500), recipe.crop_area, recipe.crop_aspect)
        for _ in range(1500)
    ]
    assert np.mean(ours, axis=0) == pytest.approx(np.mean(theirs, axis=0), rel=0.08)


def test_a_large_photo_is_decoded_at_a_quarter_and_looks_the_same(tmp_path):
    (tmp_path / "bird").mkdir()
    Image.fromarray(picture(default_rng(0), (3000, 4000))).save(tmp_path / "bird/a.jpg", quality=90)
    sizes = []

    class Watched(FineGrained):
        def prepare(self, image, training):
            sizes.append(image.shape[:2])
            return super().prepare(image, training)

    pixels = ClassificationDataModule(ClassFolders(tmp_path), recipe=Watched()).train_set._load(0, rng=None)
    assert (sizes, pixels["original_size"]) == ([(750, 1000)], (3000, 4000))
    assert (
        difference(
            pixels["image"], plain.pillow_resize(np.array(Image.open(tmp_path / "bird/a.jpg")), (240, 240))
        ).mean()
        < 0.6
    )
