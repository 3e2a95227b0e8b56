"""`tile`: random windows at the files' resolution in training, and whole images at their scale in evaluation."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import visionfeed as vf
from tests.helpers.caches import cache_warnings, entries
from tests.helpers.files import photo, write
from tests.helpers.harness import PRIORS, Recorder, assert_resumes_from_every_batch, epochs, fit, on_ranks, trainer
from tests.helpers.own_recipes import CopyPaste, WeightedDFN, weights_of
from tests.helpers.refusals import bad_argument, misuse, refused
from visionfeed.core.loading.delivery import Recycler
from visionfeed.core.loading.unbatch import unbatch
from visionfeed.core.samples.cache import scenes
from visionfeed.core.samples.cache.store import Store
from visionfeed.core.samples.fields import Kind
from visionfeed.detection import DETR, SSD, YOLO, DetectionRecipe
from visionfeed.segmentation import DFN, DeepLab, MMSeg, SegmentationRecipe
from visionfeed.tools.caching import fill

TILE, SIDE = 40, 8
SIZES = [(200, 240), (80, 120), (20, 120), (24, 30)]  # 30, 6, 3 and 1 tiles


class Untouched:
    def training_step(self, sample, context):
        return sample


class StillBoxes(Untouched, DetectionRecipe):
    pass


class StillMasks(Untouched, SegmentationRecipe):
    pass


def corners_of(size):
    """The top and left of each object."""
    return [(size[0] // 2, size[1] // 2), (2, size[1] - SIDE - 2)]


def scene(size):
    """Red and green are a pixel's row and column. Blue is 255 on the objects."""
    image = np.zeros((*size, 3), np.uint8)
    image[..., 0], image[..., 1] = np.indices(size)
    for top, left in corners_of(size):
        image[top : top + SIDE, left : left + SIDE, 2] = 255
    return image


def write_scenes(root, task, sizes=SIZES, labels=(0, 0, 0, 0)):
    files = {"classes.txt": "common\nrare\n" if task == "detection" else "water\nship\n"}
    for number, ((height, width), label) in enumerate(zip(sizes, labels, strict=False)):
        image = files[f"images/{'abcd'[number]}.png"] = scene((height, width))
        if task == "detection":
            centres = np.add(corners_of((height, width)), SIDE / 2) / (height, width)
            rows = [f"{label} {x} {y} {SIDE / width} {SIDE / height}\n" for y, x in centres]
            files[f"labels/{'abcd'[number]}.txt"] = "".join(rows)
        else:
            files[f"masks/{'abcd'[number]}.png"] = image[..., 2] // 255
    write(root, files)
    return root


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    return {task: write_scenes(tmp_path_factory.mktemp(task), task) for task in ("detection", "segmentation")}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(scenes, "_BLOCK", 48)


def module(roots, recipe, **options):
    is_detection = isinstance(recipe, DetectionRecipe)
    datamodule = vf.DetectionDataModule if is_detection else vf.SegmentationDataModule
    root = roots["detection" if is_detection else "segmentation"]
    defaults = {"tile": TILE, "global_batch_size": 4, "num_workers": 0, "val_fraction": 0}
    return datamodule(root, recipe=recipe, **defaults | options)


def samples_of(dm, count=1):
    loader = dm.train_dataloader()
    return [sample for _ in range(count) for batch in loader for sample in unbatch(batch, dm.recipe)]


def evaluated(roots, recipe, **options):
    dm = module(roots, recipe, **options)
    dataset = dm._new_set(dm._catalog.train(), training=False)
    dataset.cache = dm._open_cache(dataset)
    return dm, list(dm._eval_loaders([dataset], "test"))


@pytest.mark.parametrize("recipe", [StillBoxes(), StillMasks()], ids=["detection", "segmentation"])
@pytest.mark.parametrize("is_cached", [False, True])
def test_tiles_are_windows_of_the_file_and_most_show_an_object(roots, recipe, is_cached, tmp_path):
    shows_object, seen = [], np.zeros(SIZES[0], bool)
    for sample in samples_of(module(roots, recipe, cache=is_cached and tmp_path), count=6):
        size, image = SIZES[sample["index"]], sample["image"]
        assert image.shape == (TILE, TILE, 3)
        top, left = image[TILE // 2, TILE // 2, :2].astype(int) - TILE // 2
        window = np.s_[TILE + top : 2 * TILE + top, TILE + left : 2 * TILE + left]
        is_inside = np.pad(np.ones(size, bool), TILE)[window]
        assert is_inside.sum() == np.minimum(size, TILE).prod()
        assert_array_equal(image[is_inside], np.pad(scene(size), [(TILE,), (TILE,), (0,)])[window][is_inside])
        assert (image[~is_inside] == recipe.fill).all()
        if "mask" in sample:
            assert_array_equal(sample["mask"], np.where(is_inside, image[..., 2] // 255, 255))
        else:
            starts = np.subtract(corners_of(size), (top, left))[:, ::-1]
            boxes = np.hstack([starts, starts + SIDE]).clip(0, TILE)
            is_no_sliver = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 1
            assert_allclose(sample["boxes"][sample["labels"] > 0], boxes[is_no_sliver], atol=1e-3)
        if size == SIZES[0]:
            shows_object.append(image[..., 2].any())
            seen[top : top + TILE, left : left + TILE] = True
    assert 0.7 < np.mean(shows_object) < 0.95  # of windows that are placed blindly, one in ten would
    assert seen.mean() > 0.5


def test_an_epoch_has_each_image_by_its_area(roots):
    for recipe in (StillBoxes(), StillMasks()):
        indices = Counter(sample["index"] for sample in samples_of(module(roots, recipe, group_by_aspect=True)))
        assert indices == {0: 30, 1: 6, 2: 3, 3: 1}


def test_balance_and_weights_multiply_the_areas(tmp_path):
    sizes = [(80, 80)] * 3 + [(120, 120)]
    first = write_scenes(tmp_path / "first", "detection", sizes, labels=(0, 0, 0, 1))
    second = write_scenes(tmp_path / "second", "detection", [(40, 40), (40, 120)])

    def counts(dataset, **options):
        dm = module({"detection": dataset}, StillBoxes(), global_batch_size=1, **options)
        steps = dm._new_run().stream(ranks=1).steps
        found = np.bincount(dm._training_data.sampling.draws.samples_at(np.arange(200 * steps), 0))
        return found / 200

    assert_allclose(counts(first, balanced=True), [4, 4, 4, 9 * 2**0.5], rtol=0.03)
    shares = counts([first, second], dataset_weights=(1, 1)) / 25
    assert_allclose(shares, [*np.divide([4, 4, 4, 9], 42), 1 / 8, 3 / 8], rtol=0.03)


@dataclass(frozen=True)
class Mixing(DetectionRecipe):
    def training_step(self, sample, context):
        own, partner = context.with_partner(self.unchanged)
        assert_array_equal(own["image"], sample["image"])
        return own | {"image": own["image"] // 2 + partner["image"] // 2}

    def unchanged(self, sample, context):
        return sample


RECIPES = {
    "SSD": SSD(priors=PRIORS),
    "YOLO": YOLO(size=32, mixup=0.5, matching=True),
    "DETR": DETR(size=48),
    "partners": Mixing(),
    "resizing fixed step": CopyPaste(size=80, paste_epochs=0),
    "DFN": WeightedDFN(crop=32),
    "DeepLab": DeepLab(crop=24, base_size=20),
    "MMSeg": MMSeg(crop=32, short_side=60),
}


@pytest.mark.parametrize("name", RECIPES)
def test_one_stream_on_any_ranks_with_and_without_the_cache(roots, name, tmp_path):
    def new(**options):
        return module(roots, RECIPES[name], steps_per_epoch=2, **options)

    stream = epochs(new().train_dataloader())
    assert on_ranks(new, 4) == stream
    assert epochs(new(cache=tmp_path).train_dataloader()) == stream
    assert epochs(new(cache=tmp_path, num_workers=2 * (name == "YOLO")).train_dataloader()) == stream
    assert_resumes_from_every_batch(lambda: new(cache=tmp_path))


def test_an_epoch_cannot_go_on_with_another_tile(roots):
    loader = module(roots, StillBoxes(), steps_per_epoch=2).train_dataloader()
    next(iter(loader))
    other = module(roots, StillBoxes(), steps_per_epoch=2, tile=32).train_dataloader()
    with refused("checkpoint", roots["detection"], "tile"):
        other.load_state_dict(loader.state_dict())
        next(iter(other))


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "partners"])
def test_evaluation_has_the_whole_image_at_the_scale_of_a_tile(roots, name):
    dm, batches = evaluated(roots, RECIPES[name])
    side = {"SSD": 32, "YOLO": 32, "DETR": 48, "resizing fixed step": 80, "DFN": 40, "DeepLab": 20, "MMSeg": 60}[name]
    for batch, size in zip(batches, SIZES, strict=True):
        assert batch["tile_size"].tolist() == [[side, side]]
        scaled = np.rint(np.multiply(size, side / TILE))
        (sample,) = unbatch(batch, dm.recipe)
        served = dm.preprocess([scene(size)])
        assert all(served[key].equal(batch[key]) for key in ("image", "tile_size"))
        if "mask" in batch:
            assert_array_equal(sample["size"], scaled)
            continue
        assert_array_equal(sample["size"], scaled.clip(min=side))
        assert "prior_labels" not in batch
        for left, top, right, bottom in sample["boxes"].round().astype(int):
            assert (sample["image"][top + 1 : bottom - 1, left + 1 : right - 1, 2] > 240).all()
        truth = {"boxes": batch["boxes"][0], "labels": batch["labels"][0], "scores": batch["labels"][0]}
        starts = np.array(corners_of(size))[:, ::-1]
        assert_allclose(dm.to_original([truth], batch)[0]["boxes"], np.hstack([starts, starts + SIDE]), atol=0.01)


def test_every_part_of_a_mosaic_has_the_resolution_of_its_file(tmp_path):
    """Neither YOLO's fixed step nor the decoder may shrink a JPEG first."""
    stripes = np.tile(np.uint8([0, 0, 255, 255])[:, None], (400, 100, 3))
    write(tmp_path, {"classes.txt": "a\n", "images/a.jpg": stripes, "labels/a.txt": "0 0.5 0.5 0.02 0.02\n"})
    recipe = YOLO(size=TILE, color=0, scale_range=(1, 1), translate=0)
    for sample in samples_of(module({"detection": tmp_path}, recipe, steps_per_epoch=2)):
        changes = abs(np.diff(sample["image"][..., 0].astype(int), axis=1)) > 200
        assert (changes.sum(axis=1) >= TILE // 2 - 3).all()


def test_plain_shrinks_a_whole_image_as_smoothly_as_its_tiles():
    stripes = np.tile(np.uint8([255, 0, 0, 0])[:, None], (80, 20, 3))
    dm = vf.DetectionDataModule("nowhere", recipe=vf.detection.Plain(10), tile=TILE, compact=True)
    assert_allclose(dm.preprocess([stripes])["image"][..., 1:-1], 255 / 4, atol=1)


def test_a_fixed_step_that_resizes_gets_each_tile(roots):
    for sample in samples_of(module(roots, RECIPES["resizing fixed step"], steps_per_epoch=3)):
        assert sample["image"].shape == (80, 80, 3)
        assert abs(int(sample["image"][40, 60, 1]) - sample["image"][40, 20, 1] - 20) <= 1
        for left, top, right, bottom in sample["boxes"][sample["labels"] > 0].round().astype(int):
            assert (sample["image"][top + 1 : bottom - 1, left + 1 : right - 1, 2] == 255).all()


def test_the_cache_tells_tiles_apart_where_a_fixed_step_gets_each(roots, tmp_path):
    for tile in (None, TILE, 2 * TILE):
        options = {"recipe": RECIPES["resizing fixed step"], "tile": tile, "eval_batch_size": 1}
        (_, decoded), (_, cached) = evaluated(roots, **options), evaluated(roots, cache=tmp_path, **options)
        assert cached[0]["image"].equal(decoded[0]["image"])


def test_a_map_from_a_fixed_step_is_cut_too_unless_that_step_resizes(roots):
    for sample in samples_of(module(roots, RECIPES["DFN"], steps_per_epoch=3)):
        assert_array_equal(sample["weight"], weights_of(sample["mask"]))

    class Both(StillMasks):
        field_kinds = {"depth": Kind.DENSE_MAP}

        def fixed_step(self, sample, path, training):
            return self.resized(sample | {"depth": sample["mask"]}, (16, 16))

    with misuse("fixed_step", "depth"):
        samples_of(module(roots, Both()))


def test_the_padding_of_a_small_image_makes_no_edge(tmp_path):
    mask = np.ones((24, 30), np.uint8)
    write(tmp_path, {"classes.txt": "water\nship\n", "images/a.png": photo(size=(24, 30)), "masks/a.png": mask})
    (sample,) = samples_of(module({"segmentation": tmp_path}, DFN(crop=48, scales=(1,)), global_batch_size=1))
    assert Counter(sample["edge"].ravel().tolist()) == {0: 24 * 30, 255: 48 * 48 - 24 * 30}


def test_bands_keep_their_values(tmp_path):
    root = write_scenes(tmp_path / "data", "segmentation", SIZES[:1])
    bands = scene(SIZES[0])[..., [0, 1, 2, 0, 1]].astype(np.uint16) * 200
    (root / "images/a.png").unlink()
    tifffile.imwrite(root / "images/a.tif", bands, planarconfig="contig")
    for _ in range(2):
        dm = module({"segmentation": root}, StillMasks(), compact=True, cache=tmp_path / "cache")
        for image in next(iter(dm.train_dataloader()))["image"].numpy():
            top, left = image[:2, 0, 0] // 200
            assert_array_equal(image.transpose(1, 2, 0), bands[top : top + TILE, left : left + TILE])


def test_a_mosaic_of_bands_keeps_its_objects(tmp_path):
    root = write_scenes(tmp_path / "data", "detection", SIZES[:3])
    for name, size in zip("abc", SIZES, strict=False):
        (root / f"images/{name}.png").unlink()
        tifffile.imwrite(
            root / f"images/{name}.tif", scene(size)[..., [0, 2]].astype(np.float32), planarconfig="contig"
        )
    recipe = YOLO(size=TILE, scale_range=(1, 1))
    dm = module({"detection": root}, recipe, compact=True, cache=tmp_path / "cache", global_batch_size=32)
    batch = next(iter(dm.train_dataloader()))
    assert batch["labels"].sum() > 10
    for image, boxes in zip(batch["image"], batch["boxes"].round().long(), strict=True):
        for left, top, right, bottom in boxes[boxes.any(dim=1)]:
            assert (image[1, top + 1 : bottom - 1, left + 1 : right - 1] > 254).all()


def test_from_the_cache_a_tile_reads_only_its_own_blocks_and_lost_ones_are_made_again(tmp_path, monkeypatch):
    roots = {"segmentation": write_scenes(tmp_path / "data", "segmentation", SIZES[:1])}
    dm = module(roots, StillMasks(), cache=tmp_path / "cache")
    stream = epochs(module(roots, StillMasks()).train_dataloader(), 1)
    fill(dm.train_set, workers=0)
    read, sizes = Store.read, []

    def counting(store, name):
        found = read(store, name)
        sizes.append(len(found[0]))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(Store, "read", counting)
        patch.setattr(dm.train_set, "_read_files", None)
        dm.train_set[0]
    assert TILE * TILE * 4 < sum(sizes) < 4.2 * 48 * 48 * 4

    blocks = sorted(entries(tmp_path / "cache"), key=lambda path: path.stat().st_size)[1:]
    for block in blocks[::2]:
        block.unlink()
    assert epochs(dm.train_dataloader(), 1) == stream
    assert len(entries(tmp_path / "cache")) == 1 + 5 * 5
    with cache_warnings():
        full = module(roots, StillMasks(), cache=tmp_path / "small", cache_limit=5e-5)
        assert epochs(full.train_dataloader(), 1) == stream


def test_a_changed_file_is_cut_anew_and_a_bad_one_is_skipped(tmp_path):
    root = write_scenes(tmp_path / "data", "detection", [(80, 80), (80, 120)])
    dm = module({"detection": root}, StillBoxes(), cache=tmp_path / "cache", on_error="skip")
    samples_of(dm)
    write(root, {"images/a.png": photo(77, (80, 80))})
    (root / "images/b.png").write_bytes(b"no image")
    with pytest.warns(vf.DatasetWarning, match="b.png"):
        assert all((sample["image"] == 77).all() for sample in samples_of(dm))


@pytest.mark.parametrize("tile", [0, True, 1.5, (32, 32)])
def test_a_tile_is_one_side(roots, tile):
    with bad_argument("tile"):
        module(roots, StillMasks(), tile=tile)


def test_a_trainer_resumes_with_the_tile_of_its_checkpoint(roots, tmp_path):
    whole = fit(module(roots, RECIPES["YOLO"]), max_steps=5)
    stopped = trainer(max_steps=2)
    stopped.fit(Recorder(), module(roots, RECIPES["YOLO"]))
    stopped.save_checkpoint(tmp_path / "last.ckpt")
    assert fit(module(roots, RECIPES["YOLO"], tile=None), tmp_path / "last.ckpt", max_steps=5).steps == whole.steps[2:]


def test_the_masks_of_a_scene_are_drawn_on_fresh_zeros_and_not_copied_on_their_way_back(tmp_path, monkeypatch):
    """Such pages take no memory until they are written."""
    triangle = "0 0.5 0.5 0.51 0.5 0.5 0.51\n"
    write(tmp_path, {"classes.txt": "a\n", "images/a.png": photo(size=(2048, 2048)), "labels/a.txt": triangle})
    empty, shapes = Recycler.empty, []
    monkeypatch.setattr(Recycler, "empty", lambda self, shape, dtype: shapes.append(shape) or empty(self, shape, dtype))
    dm, (batch,) = evaluated({"detection": tmp_path}, StillBoxes(), masks=True)
    assert (1, 1, 2048, 2048) not in shapes
    assert batch["masks"].count_nonzero() == batch["masks"][0, 0, 1024:1045, 1024:1045].sum() > 180
    truth = {key: batch[key][0] for key in ("boxes", "labels", "masks")} | {"scores": batch["labels"][0]}
    assert dm.to_original([truth], batch)[0]["masks"].data_ptr() == batch["masks"].data_ptr()
