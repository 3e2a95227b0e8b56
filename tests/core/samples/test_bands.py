"""Images of any bands, from files to batches, in every recipe."""

import numpy as np
import pytest
import tifffile
import torch
from torchvision.transforms import v2

import visionfeed as vf
from tests.helpers.bands import SIZE, dataset, save, scene, stack
from tests.helpers.files import write
from tests.helpers.refusals import refused
from visionfeed.classification import DeiT, FineGrained
from visionfeed.detection import DETR, SSD, YOLO
from visionfeed.errors import BadArgument
from visionfeed.segmentation import DFN, DeepLab, MMSeg
from visionfeed.statistics import mean_and_std
from visionfeed.tools import check, stats

MODULES = {
    "classification": vf.ClassificationDataModule,
    "detection": vf.DetectionDataModule,
    "segmentation": vf.SegmentationDataModule,
}
RECIPES = {  # with every step that moves pixels
    "DFN": ("segmentation", DFN(crop=56)),
    "DeepLab": ("segmentation", DeepLab(crop=56, base_size=40, rotation=20, jitter=True, noise=9, randaugment=2)),
    "MMSeg": ("segmentation", MMSeg(crop=56, short_side=40)),
    "SSD": ("detection", SSD(size=56, matching=False)),
    "YOLO": ("detection", YOLO(size=56, rotation=20, mixup=0.5, flip_vertical=0.5)),
    "upright YOLO": ("detection", YOLO(size=96)),
    "DETR": ("detection", DETR(size=56, crop_from=(40,), crop_sides=(20, 40))),
    "FineGrained": ("classification", FineGrained(crop=56)),
    "DeiT": ("classification", DeiT(size=56, erasing=0, operation_chance=1)),
}


def module(root, task="classification", **options):
    return MODULES[task](root, **{"batch_size": 4, "num_workers": 0, "steps_per_epoch": 3} | options)


def batches(dm):
    return [*dm.train_dataloader(), *dm.val_dataloader()]


@pytest.mark.parametrize(("bands", "dtype"), [(1, "uint16"), (3, "uint8"), (5, "int16"), (2, "float32")])
@pytest.mark.parametrize("name", RECIPES)
def test_each_band_is_moved_as_a_grey_photo_is(tmp_path, name, bands, dtype):
    task, recipe = RECIPES[name]
    dm = module(
        dataset(tmp_path / "bands", task, lambda number: stack(number, bands, dtype)), task, recipe=recipe, bands="all"
    )
    grey = np.stack([scene(number) for number in range(4)])
    photos = dataset(tmp_path / "photos", task, lambda number: stack(number, 1, "uint8"))
    reference = module(photos, task, recipe=recipe)
    for images in (reference.train_set, *reference.val_sets):
        settings = {"mean": (grey.mean() / 255,) * 3, "std": (grey.std() / 255,) * 3, "fill": (round(grey.mean()),) * 3}
        images.recipe = object.__new__(type(recipe))
        vars(images.recipe).update(vars(recipe) | recipe.without_rgb | settings)

    assert dm.num_channels == bands
    for ours, theirs in zip(batches(dm), batches(reference), strict=True):
        assert ours.keys() == theirs.keys()
        image, expected = ours.pop("image"), theirs.pop("image")[:, :1]
        assert image.shape[1] == bands
        torch.testing.assert_close(image, expected.expand_as(image), atol=0.15, rtol=0)
        assert (image - expected).abs().mean() < 0.02
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("name", RECIPES)
def test_no_step_changes_the_values_of_a_band(tmp_path, name):
    task, recipe = RECIPES[name]
    levels = np.uint8([200, 90, 30])
    root = dataset(tmp_path, task, lambda _: np.broadcast_to(levels, (*SIZE, 3)))
    dm = module(root, task, recipe=recipe, group_by="(.*)", val_dataset=None)
    assert (dm.mean, dm.std) == ((200, 90, 30), (1, 1, 1))
    assert not any(batch["image"].any() for batch in dm.train_dataloader())


@pytest.mark.parametrize("name", ["DeepLab", "YOLO", "DeiT"])
def test_more_bands_than_opencv_takes(tmp_path, name):
    test_each_band_is_moved_as_a_grey_photo_is(tmp_path, name, 130, "uint16")


def test_erasing_is_standard_normal(tmp_path):
    recipe = DeiT(size=56, erasing=1, randaugment=0, mix_chance=0, mean=(9000,) * 5, std=(300,) * 5)
    images = next(iter(module(dataset(tmp_path), recipe=recipe).train_dataloader()))["image"]
    noise = images[:, 0][images[:, 0] > -10]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.1)


@pytest.mark.parametrize("suffix", ["tif", "npy"])
@pytest.mark.parametrize("task", MODULES)
def test_values_and_statistics_are_in_the_files_units(tmp_path, task, suffix):
    dm = module(dataset(tmp_path, task, suffix=suffix), task, bands=(3, 0))
    pixels = np.stack([stack(number)[..., [3, 0]] for number in range(4)]).reshape(-1, 2)
    expected = pixels.mean(axis=0), pixels.std(axis=0, ddof=1)
    found = stats(dm)
    for statistics in ((dm.mean, dm.std), mean_and_std(dm), (found.mean, found.std)):
        np.testing.assert_allclose(statistics, expected, rtol=1e-6)
    read = dm.val_sets[0].read(0)["image"].numpy()
    np.testing.assert_array_equal(read, stack(4).transpose(2, 0, 1)[[3, 0]], strict=True)
    assert not check(dm).errors
    assert module(tmp_path, task).num_channels == 5


def test_neighbouring_values_stay_apart(tmp_path):
    image = np.zeros((*SIZE, 1), np.uint16)
    image[0, :4, 0] = 65534, 65535, 1, 2
    dm = module(
        dataset(tmp_path, "segmentation", lambda number: image + stack(number, 1) * (number < 4)),
        "segmentation",
        bands="all",
    )
    finished = next(iter(dm.val_dataloader()))["image"]
    assert finished[0, 0, 0, :5].unique().numel() == 5
    np.testing.assert_allclose(dm.unnormalize(finished)[0, 0], image[..., 0], atol=0.02)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_compact_and_cached_batches_and_workers_give_the_same(tmp_path, dtype):
    root = dataset(tmp_path / "data", "segmentation", lambda number: stack(number, 5, dtype))
    options = {"recipe": DFN(crop=56), "pad_to_multiple": 32}
    expected = batches(module(root, "segmentation", **options))
    for other in ({"cache": tmp_path / "cache"}, {"cache": tmp_path / "cache", "num_workers": 1}):
        torch.testing.assert_close(batches(module(root, "segmentation", **options | other)), expected, rtol=0, atol=0)
    dm = module(root, "segmentation", compact=True, **options)
    compact = batches(dm)
    assert compact[0]["image"].dtype == getattr(torch, dtype)
    torch.testing.assert_close([dm.finish(dm.finish(batch)) for batch in compact], expected, atol=1e-4, rtol=0)
    assert dm.draw(compact[0])
    other_bands = module(root, "segmentation", bands=(4, 3, 2, 1, 0), cache=tmp_path / "cache", compact=True)
    np.testing.assert_array_equal(other_bands.val_sets[0][0]["image"][0], stack(4, 5, dtype)[..., 4])


@pytest.mark.parametrize(
    ("dtype", "gap", "no_data"), [("int16", -32768, -32768), ("float32", np.nan, None), ("float32", np.inf, None)]
)
def test_gaps_are_left_out_of_the_statistics_and_become_the_mean(tmp_path, dtype, gap, no_data):
    def image(number):
        pixels = stack(number, 3, dtype)
        pixels[..., 1] = 7
        pixels[..., 2] = gap
        pixels[: 10 if number else None] = gap
        return pixels

    dm = module(dataset(tmp_path, "segmentation", image, no_data=no_data), "segmentation", recipe=DFN(crop=56))
    values = np.stack([image(number)[10:, :, 0] for number in (1, 2, 3)]).astype(float)
    np.testing.assert_allclose((dm.mean, dm.std), [(values.mean(), 7, 0), (values.std(ddof=1), 1, 1)], rtol=1e-6)
    np.testing.assert_allclose(stats(dm).std, (values.std(ddof=1), 0, 0), rtol=1e-6)
    *training, scored = batches(dm)
    assert all(batch["image"].isfinite().all() for batch in training)
    assert scored["image"][:, :, :10].abs().max() < 0.02
    assert [warning.path for warning in check(dm).warnings if warning.kind == "no data"] == [str(dm.train_set.path(0))]


@pytest.mark.parametrize("odd", [stack(0, 4), stack(0, 5, "float32")])
@pytest.mark.parametrize("name", ["train/a/0.tif", "val/a/4.tif"])
def test_an_image_with_other_bands_is_named(tmp_path, name, odd):
    save(dataset(tmp_path) / name, odd)
    with refused("other bands", name.rpartition("/")[2], "5 bands of uint16"):
        batches(module(tmp_path))
    assert [error.path for error in check(module(tmp_path)).errors] == [str(tmp_path / name)]


def test_photos_to_validate_on_are_named_whichever_set_is_listed_first(tmp_path):
    photos = write(tmp_path / "photos", {"a/1.jpg": ..., "b/2.jpg": ...})
    dm = module(dataset(tmp_path / "data"), val_dataset=photos)
    (scored,) = dm.val_sets
    assert dm.num_channels == 5
    with refused("other bands", "1.jpg", "3 bands of uint8"):
        scored[0]


def test_arrays_in_memory():
    dm = module(vf.Indexable(train=[(stack(number), number % 2) for number in range(4)]), val_fraction=0)
    np.testing.assert_array_equal(dm.train_set.read(1)["image"], stack(1).transpose(2, 0, 1), strict=True)


def test_bands_that_cannot_be_had(tmp_path):
    dm = module(dataset(tmp_path), bands=(1, 5))
    with refused("other bands", dm._catalog.train().records[3].image, "5 bands"):
        dm.setup()
    assert {error.kind for error in check(dm).errors} == {"other bands"}
    for options in ({"bands": ()}, {"bands": (-1,)}, {"bands": "rgb"}, {"bands": "all", "pixel_range": (0, 9)}):
        with pytest.raises(BadArgument, match="bands"):
            module(tmp_path, **options)


def test_a_recipe_may_give_the_statistics(tmp_path):
    dataset(tmp_path)
    given = {"mean": (1, 2, 3), "std": (10, 20, 30)}
    dm = module(tmp_path, bands=(0, 1, 2), recipe=FineGrained(**given))
    assert {"mean": dm.mean, "std": dm.std} == given
    for_photos = FineGrained(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    assert module(tmp_path, bands=(0, 1, 2), recipe=for_photos).mean == module(tmp_path).mean[:3]
    with pytest.raises(BadArgument, match="5 numbers"):
        module(tmp_path, recipe=FineGrained(**given)).setup()
    with pytest.raises(BadArgument, match=r"0\.\.1"):
        module(write(tmp_path / "photos", {"a/1.jpg": ..., "b/2.jpg": ...}), recipe=FineGrained(**given)).setup()


@pytest.mark.parametrize("bands", [1, 5])
def test_a_transform_moves_bands_and_predictions_find_their_way_back(tmp_path, bands):
    root = dataset(tmp_path, "segmentation", lambda number: stack(number, bands))
    moves = v2.Compose([v2.RandomHorizontalFlip(1), v2.Pad((8, 4, 0, 0))])
    dm = module(root, "segmentation", bands="all", recipe=DFN(crop=56), transform=moves, eval_transform=moves)
    assert next(iter(dm.train_dataloader()))["image"].shape == (4, bands, 60, 64)
    batch = next(iter(dm.val_dataloader()))
    np.testing.assert_allclose(
        dm.unnormalize(batch["image"])[0, :, 4:, 8:], stack(4, bands)[:, ::-1].transpose(2, 0, 1), atol=0.01
    )
    original = dm.to_original([{"mask": mask} for mask in batch["mask"]], batch)[0]["mask"]
    np.testing.assert_array_equal(original, scene(4) > 120)


def test_a_checkpoint_keeps_the_bands_and_their_statistics(tmp_path):
    trained = module(dataset(tmp_path / "first"), bands=(4, 1))
    torch.save(trained.state_dict(), tmp_path / "state.pt")
    state = torch.load(tmp_path / "state.pt", weights_only=True)
    resumed = module(dataset(tmp_path / "brighter", image=lambda number: stack(number) * 2))
    scored = resumed.val_sets[0]
    resumed.load_state_dict(state)
    assert (resumed.mean, resumed.std, scored.recipe.mean) == (trained.mean, trained.std, trained.mean)
    assert len(scored[0]["image"]) == 2
    with refused("checkpoint", "checkpoint", "(4, 1)"):
        module(tmp_path / "first", bands="all").load_state_dict(state)


def test_an_earlier_checkpoint_goes_on_with_the_colours_of_such_files(tmp_path):
    for path in dataset(tmp_path).rglob("*.tif"):
        tifffile.imwrite(path, stack(int(path.stem)), photometric="rgb", planarconfig="contig")
    dm = module(tmp_path)
    state = dm.state_dict()
    assert dm.num_channels == 5
    del state["bands"]
    dm.load_state_dict(state)
    assert (dm.num_channels, dm.train_set[0]["image"].dtype) == (3, torch.uint8)


def test_arrays_beside_photos_are_no_images(tmp_path):
    write(tmp_path, {"a/1.jpg": ..., "b/2.jpg": ...})
    for name in ("a/1.npy", "b/2.npy", "features/1.npy"):
        save(tmp_path / name, stack(0))
    dm = module(tmp_path, val_fraction=0)
    assert (dm.classes, len(dm.train_set), dm.num_channels) == (["a", "b"], 2, 3)


def test_a_table_lists_arrays(tmp_path):
    dataset(tmp_path / "x", suffix="npy")
    rows = [f"{path.relative_to(tmp_path)},{path.parent.name}" for path in tmp_path.rglob("*.npy")]
    dm = module(write(tmp_path, {"labels.csv": "\n".join(["image,label", *rows])}))
    assert (dm.classes, dm.num_channels) == (["a", "b"], 5)
