"""Masks, keypoints and oriented boxes stay on their objects' pixels, from the file to the finished batch."""

import json
from dataclasses import dataclass, replace

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pycocotools import mask as rle
from pycocotools.coco import COCO
from scipy.ndimage import binary_dilation, binary_erosion
from torchvision import tv_tensors
from torchvision.transforms import v2

from tests.helpers.harness import assert_resumes_from_every_batch, epochs, on_ranks
from visionfeed import DetectionDataModule
from visionfeed.core.loading.mask_runs import with_drawn_masks
from visionfeed.core.loading.unbatch import unbatch
from visionfeed.detection import DETR, SSD, YOLO, COCODetection, DetectionRecipe
from visionfeed.errors import BadArgument
from visionfeed.imaging import Window, flip_boxes

NAMES = ["nose", "left_ear", "right_ear"]
PLAIN = {"mean": (0, 0, 0), "std": (1, 1, 1)}
ALL = {"masks": True, "keypoints": True, "oriented": True}


def write_coco(root, names=NAMES, count=8):
    """Three turned rectangles on each black image. The blue level of each is 50 times its label.

    The points are the centre and two on a diagonal, and make a clockwise triangle. The second object is an RLE.
    """
    rng = np.random.default_rng(0)
    (root / "images").mkdir()
    images, annotations = [], []
    for number in range(count):
        height, width = rng.integers(60, 80), rng.integers(130, 150)
        image = np.zeros((height, width, 3), np.uint8)
        for label in (1, 2, 3):
            centre = np.array([label * 42 - 20, rng.uniform(22, height - 22)])
            corners = cv2.boxPoints((centre, rng.uniform((26, 16), (32, 22)), rng.uniform(0, 180))).astype(float)
            polygons = [corners.ravel().tolist()]
            (runs,) = rle.frPyObjects(polygons, height, width)
            image[rle.decode(runs) > 0] = 255, 0, 50 * label
            points = [[*centre, 2], [*(centre + corners[0]) / 2, 2], [*(centre + corners[1]) / 2, 1]]
            annotation = {"id": len(annotations), "image_id": number, "category_id": label, "iscrowd": 0}
            annotation["bbox"] = [*corners.min(axis=0), *np.ptp(corners, axis=0)]
            annotation["segmentation"] = runs | {"counts": runs["counts"].decode()} if label == 2 else polygons
            annotations.append(annotation | {"keypoints": np.ravel(points).tolist()})
        cv2.imwrite(str(root / f"images/{number}.png"), image[..., ::-1])
        images.append({"id": number, "file_name": f"{number}.png", "height": int(height), "width": int(width)})
    categories = [{"id": label, "name": f"kind{label}", "keypoints": names} for label in (1, 2, 3)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations.json").write_text(json.dumps(document))
    return root


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("shapes"))


def module(root, recipe, **options):
    defaults = {"global_batch_size": 4, "eval_batch_size": 4, "num_workers": 0, "val_fraction": 0.25}
    return DetectionDataModule(root, recipe=recipe, **defaults | options)


def samples_of(dm, count=5, evaluation=False):
    loader = dm.val_dataloader() if evaluation else dm.train_dataloader()
    for _ in range(count):
        for batch in loader:
            for sample in unbatch(batch, dm.recipe):
                is_real = sample["labels"] > 0
                keys = "labels", "boxes", "masks", "keypoints", "oriented_boxes"
                assert not any(sample[key][~is_real].any() for key in keys if key in sample)
                yield sample | {key: sample[key][is_real] for key in keys if key in sample}


def painted(sample, label):
    return (abs(sample["image"].astype(int) - (255, 0, 50 * label)) < 20).all(axis=2)


def is_clockwise(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0])


@dataclass(frozen=True)
class Own(DetectionRecipe):
    """Beside a flipped crop of another sample."""

    def training_step(self, sample, context):
        window = Window(*context.rng.integers(-10, 40, 2).tolist(), 50, 70)
        other = self.resized(self.flipped(self.cropped(context.other_sample(), window)), (80, 100))
        parts = [self.cropped(self.resized(sample, (80, 100)), Window(0, 0, 80, 200))]
        parts.append(self.cropped(other, Window(0, -100, 80, 200)))
        joined = {key: np.concatenate([part[key] for part in parts]) for key in OBJECT_KEYS if key in sample}
        return joined | {"image": np.maximum(parts[0]["image"], parts[1]["image"])}


OBJECT_KEYS = "boxes", "labels", "difficult", "masks", "keypoints", "oriented_boxes"
STILL = DETR(size=64, crop=0, mirror=0, **PLAIN)
CROPPING = {"crop_scale": (0.6, 1), "crop_ious": (0, 0, 0.1)}  # small objects seldom reach a higher overlap
TURNED = {"rotation": 180, "shear": 5, "flip_vertical": 0.5}
TORCHVISION = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.RandomRotation(40), v2.RandomIoUCrop(0.6)]
ALBUMENTATIONS = [A.HorizontalFlip(), A.Rotate(40), A.RandomCropFromBorders(0.2, 0.2, 0.2, 0.2), A.SquareSymmetry()]
EXACT_RESIZE = A.Resize(90, 120, mask_interpolation=cv2.INTER_NEAREST_EXACT)
CASES = {
    "SSD": (SSD(size=128, matching=False, color=0, max_zoom=1.5, **CROPPING, **PLAIN), None),
    "mosaic": (YOLO(size=128, color=0, scale_range=(0.4, 1.5)), None),
    "turned": (YOLO(size=128, color=0, scale_range=(0.4, 1.5), **TURNED), None),
    "DETR": (DETR(size=80, crop_from=(60,), crop_sides=(40, 60), **PLAIN), None),
    "own": (Own(), None),
    "torchvision": (STILL, v2.Compose([*TORCHVISION, v2.SanitizeBoundingBoxes(), v2.Pad(9), v2.Resize((90, 120))])),
    "albumentations": (STILL, A.Compose([*ALBUMENTATIONS, A.Pad(9), EXACT_RESIZE, A.ToTensorV2()])),
}
CASES |= {f"{name} on tiles": (replace(CASES[name][0], size=72), None) for name in ("SSD", "turned", "DETR")}


def with_points(cases):
    """torchvision moves points only from 0.23."""
    return [case for case in cases if case != "torchvision" or hasattr(tv_tensors, "KeyPoints")]


def of_case(root, case, **options):
    """Some images are lower than a tile."""
    recipe, transform = CASES[case]
    return module(root, recipe, transform=transform, tile=72 if "tiles" in case else None, **options)


@pytest.mark.parametrize("case", CASES)
def test_masks_lie_on_their_pixels_and_boxes_around_what_is_left(root, case):
    seen = 0
    for sample in samples_of(of_case(root, case, masks=True)):
        for mask, box, label in zip(sample["masks"], sample["boxes"], sample["labels"], strict=True):
            colour = painted(sample, label)
            assert (~colour[binary_erosion(mask, iterations=3)]).sum() <= 2
            assert not (colour & binary_dilation(mask, iterations=4) & ~binary_dilation(mask, iterations=3)).sum() > 30
            left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
            assert_allclose(box, (left, top, left + width, top + height), atol=3.5 if label == 2 else 1.6)
            seen += 1
    assert seen > 30


@pytest.mark.parametrize("case", with_points(CASES))
def test_keypoints_stay_on_their_objects_and_on_their_sides(root, case):
    whole = lost = 0
    for sample in samples_of(of_case(root, case, keypoints=True), count=16):
        for points, label in zip(sample["keypoints"], sample["labels"], strict=True):
            is_seen = points[:, 2] > 0
            columns, rows = (points[is_seen, :2] - 0.01).astype(int).T
            assert binary_dilation(painted(sample, label), iterations=3)[rows, columns].all()
            assert not points[~is_seen].any()
            assert not is_seen.all() or is_clockwise(*points)
            whole += is_seen.all()
            lost += not is_seen.all()
    assert whole > 30
    assert lost > 0


@pytest.mark.parametrize("case", with_points(CASES))
def test_oriented_boxes_fit_what_is_left_of_their_masks(root, case):
    for sample in samples_of(of_case(root, case, **ALL)):
        for mask, corners, box in zip(sample["masks"], sample["oriented_boxes"], sample["boxes"], strict=True):
            pixels = np.argwhere(mask)[:, ::-1] + 0.5
            assert is_clockwise(*corners[:3])
            for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
                inwards = (end - start)[::-1] * (-1, 1) / np.linalg.norm(end - start)
                assert len(pixels) < 60 or -2.5 < ((pixels - start) @ inwards).min() < 4
            around = np.ravel([corners.min(axis=0), corners.max(axis=0)])
            assert_allclose(box, around.clip(0, np.tile(mask.shape[::-1], 2)), atol=0.01)


def test_a_pipeline_that_cuts_and_turns_nothing_keeps_boxes_exact(root):
    pipeline = A.Compose([A.HorizontalFlip(p=1), A.Resize(20, 30), A.Pad(2)])
    dataset = module(root, "Plain", transform=pipeline, masks=True).train_set
    given = dataset.read(0)
    height, width = given["image"].shape[1:]
    expected = flip_boxes(given["boxes"].numpy(), width) * np.tile([30 / width, 20 / height], 2) + 2
    assert_allclose(dataset[0]["boxes"], expected, atol=1e-3)


def test_mixup_keeps_the_masks_of_both_images_where_they_overlap(root):
    overlaps = 0
    for sample in samples_of(module(root, YOLO(size=128, color=0, mixup=1, rotation=30), **ALL)):
        counts = sample["masks"].sum(axis=0)
        assert (sample["image"][binary_erosion(counts == 2, iterations=2), 0] > 240).all()
        assert (sample["image"][binary_erosion(counts == 1, iterations=2), 0] > 70).all()
        overlaps += (counts == 2).sum()
    assert overlaps > 1000


@pytest.mark.parametrize("case", ["SSD", "mosaic", "DETR", "SSD on tiles", "turned on tiles", "DETR on tiles"])
def test_evaluation_keeps_every_object_with_its_shapes(root, case):
    for sample in samples_of(of_case(root, case, **ALL), count=1, evaluation=True):
        assert sample["labels"].tolist() == [1, 2, 3]
        for label, mask, points, corners in zip(*(sample[key] for key in ("labels", *OBJECT_KEYS[3:])), strict=True):
            colour = binary_dilation(painted(sample, label))
            assert (mask & colour).sum() > 0.8 * (mask | colour).sum()
            assert_allclose(np.argwhere(mask).mean(axis=0)[::-1] + 0.5, points[0, :2], atol=0.7)
            assert_allclose(corners.mean(axis=0), points[0, :2], atol=1.5)


@pytest.mark.parametrize("recipe", [DetectionRecipe(), YOLO(size=640)], ids=["as it is", "letterbox"])
def test_masks_that_are_not_resized_equal_those_of_pycocotools(samples, recipe):
    coco = COCO(samples / "coco/annotations/instances_val2017.json")
    dm = DetectionDataModule(COCODetection(samples / "coco"), recipe=recipe, masks=True, num_workers=0)
    dataset, compared = dm.val_sets[0], 0
    for batch in dm.val_dataloader():
        for sample in unbatch(batch, dm.recipe):
            expected = np.array([coco.annToMask(each) for each in coco.imgToAnns[dataset.id(sample["index"])]])
            height, width = sample["original_size"]
            if len(expected) and recipe.eval_size((height, width)) == (height, width):
                top, left = (sample["size"] - (height, width)) // 2
                assert_array_equal(sample["masks"][: len(expected), top : top + height, left : left + width], expected)
                assert_array_equal(dataset.read(sample["index"])["masks"], expected)
                compared += len(expected)
    assert compared > 50


@pytest.mark.parametrize("stride", [1, 3])
def test_a_compact_batch_is_small_and_finishes_alike_in_torch(root, stride):
    options = {"masks": True, "mask_stride": stride}
    dm = module(root, CASES["DETR"][0], compact=True, **options)
    compact = next(iter(dm.train_dataloader()))
    finished = next(iter(module(root, dm.recipe, **options).train_dataloader()))
    full = next(iter(module(root, dm.recipe, masks=True).train_dataloader()))
    assert dm.finish(compact).keys() == finished.keys()
    assert torch.equal(dm.finish(compact)["masks"], finished["masks"])
    assert compact["masks"].nbytes + compact["masks_runs"].nbytes < full["masks"].nbytes / 4
    assert finished["masks"].shape[2:] == tuple(-(-side // stride) for side in full["image"].shape[2:])
    centres = full["masks"][..., stride // 2 :: stride, stride // 2 :: stride]
    same = finished["masks"][..., : centres.shape[2], : centres.shape[3]] == centres
    assert centres.any()
    assert same.float().mean() > 0.999


def test_an_object_without_a_mask_gets_none(tmp_path):
    file = write_coco(tmp_path) / "annotations.json"
    document = json.loads(file.read_text())
    for annotation in document["annotations"][::3]:
        annotation["segmentation"] = []
    file.write_text(json.dumps(document))
    for recipe, transform in (CASES["turned"], CASES["torchvision"], CASES["albumentations"]):
        made = list(samples_of(module(tmp_path, recipe, transform=transform, masks=True), count=2))
        assert any(1 in sample["labels"] for sample in made)
        for sample in made:
            assert_array_equal(sample["masks"].any(axis=(1, 2)), sample["labels"] != 1)


@pytest.mark.parametrize("case", ["SSD", "turned", "DETR", "own"])
def test_nothing_is_flipped_if_the_pairs_are_unknown(tmp_path, case):
    dm = module(write_coco(tmp_path, names=["p", "q", "r"]), CASES[case][0], keypoints=True)
    whole = [points for sample in samples_of(dm) for points in sample["keypoints"] if points[:, 2].all()]
    assert len(whole) > 20
    assert all(is_clockwise(*points) and points[:, 2].tolist() == [2, 2, 1] for points in whole)


@pytest.mark.parametrize("flip", [v2.RandomHorizontalFlip(1), A.HorizontalFlip(p=1)])
def test_a_transform_flips_keypoints_only_by_known_pairs(tmp_path, flip):
    options = {"keypoints": True, "transform": flip}
    write_coco(tmp_path, names=["p", "q", "r"])
    with pytest.raises(BadArgument, match="flip_pairs"):
        module(tmp_path, Still(), **options).train_set[0]
    dataset = module(tmp_path, Still(), flip_pairs=[("q", "r")], **options).train_set
    given = dataset.read(0)
    expected = given["keypoints"][:, [0, 2, 1]]
    expected[..., 0] = given["image"].shape[2] - expected[..., 0]
    assert_allclose(dataset[0]["keypoints"], expected, atol=1e-4)


class Still(DetectionRecipe):
    def augment(self, image, boxes, rng):
        return image // 2, boxes, np.arange(len(boxes))


def test_code_that_moves_only_the_boxes_is_refused(root):
    class Simple(DetectionRecipe):
        def augment(self, image, boxes, rng):
            return image[:, ::-1], flip_boxes(boxes, image.shape[1]), np.arange(len(boxes))

    class Step(DetectionRecipe):
        def training_step(self, sample, context):
            image, boxes, _ = Simple().augment(sample["image"], sample["boxes"], context.rng)
            return sample | {"image": image, "boxes": boxes}

    def transform(sample):
        return sample | v2.RandomHorizontalFlip(1)({key: sample[key] for key in ("image", "boxes")})

    for recipe, own in [(Simple(), None), (Step(), None), (Still(), transform)]:
        assert len(module(root, recipe, transform=own).train_set[0]["boxes"]) == 3
        with pytest.raises(BadArgument, match="masks"):
            module(root, recipe, transform=own, masks=True).train_set[0]


def test_one_stream_on_any_workers_and_ranks_from_the_cache_and_after_a_resume(root, tmp_path):
    def new(**options):
        return module(root, YOLO(size=64, mixup=0.5, rotation=20), mask_stride=2, val_fraction=0, **ALL | options)

    expected = epochs(new().train_dataloader())
    assert epochs(new(num_workers=2, cache=tmp_path).train_dataloader()) == expected
    assert on_ranks(new, ranks=2) == expected
    assert_resumes_from_every_batch(new)


@pytest.mark.parametrize("case", with_points(["turned", "torchvision", "albumentations"]))
def test_a_batch_without_objects(tmp_path, case):
    file = write_coco(tmp_path) / "annotations.json"
    document = json.loads(file.read_text())
    file.write_text(json.dumps(document | {"annotations": document["annotations"][:3]}))
    recipe, transform = CASES[case]
    dm = module(tmp_path, recipe, transform=transform, keep_empty=True, global_batch_size=1, val_fraction=0, **ALL)
    empty = [batch for batch in dm.train_dataloader() if not batch["labels"].numel()]
    assert empty
    for batch in empty:
        shapes = [batch[key].shape[1:] for key in OBJECT_KEYS[3:]]
        assert shapes == [(0, *batch["image"].shape[2:]), (0, 3, 3), (0, 4, 2)]


@pytest.mark.parametrize("count", [0, 2])
def test_masks_are_drawn_without_reading_from_the_device(count):
    compact = {"masks": torch.empty(3, count, 5, 7, 0).bool(), "masks_runs": torch.zeros(3, 4 * count, 4).int()}
    for device in ("cpu", "meta"):
        drawn = with_drawn_masks({key: tensor.to(device) for key, tensor in compact.items()})
        assert list(drawn) == ["masks"]
        assert (drawn["masks"].shape, drawn["masks"].dtype) == ((3, count, 5, 7), torch.bool)
