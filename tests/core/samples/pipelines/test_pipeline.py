"""albumentations pipelines run as they are, and labels stay on their pixels. See also test_shapes_follow.py."""

import json
import multiprocessing
import pickle
import random

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import visionfeed as vf
from tests.helpers.harness import assert_resumes_from_every_batch, epochs, make, on_ranks
from tests.helpers.refusals import misuse
from visionfeed import Kind
from visionfeed.core.loading.unbatch import unbatch
from visionfeed.segmentation.metric import as_own_original
from visionfeed.stereo import Monodepth2

SIZE = 60, 90
COLORS = np.array([(0, 0, 200), (250, 0, 0), (0, 250, 0)], np.uint8)  # by label
BOXES = [(10, 8, 34, 30), (50, 26, 82, 52)]
NAMES = ["nose", "left_eye", "right_eye"]


def points_of(box):
    left, top, right, bottom = box
    return [[(left + right) / 2, bottom - 4, 2], [left + 4, top + 4, 2], [right - 4, top + 4, 1]]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Pictures of two rectangles in their classes' colours, in three tasks' layouts."""
    root = tmp_path_factory.mktemp("rectangles")
    mask = np.zeros(SIZE, np.uint8)
    for label, (left, top, right, bottom) in enumerate(BOXES, 1):
        mask[top:bottom, left:right] = label
    images, annotations = [], []
    for number in range(8):
        image = COLORS[mask, ::-1].copy()
        image[0, 0] += number  # or they would be copies
        folders = "segmentation/images", "detection/images", f"classification/kind{number % 2}"
        for folder, pixels in (dict.fromkeys(folders, image) | {"segmentation/masks": mask}).items():
            (root / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(root / folder / f"{'abcdefgh'[number]}.png"), pixels)
        images.append({"id": number, "file_name": f"{'abcdefgh'[number]}.png", "height": SIZE[0], "width": SIZE[1]})
        for label, box in enumerate(BOXES, 1):
            annotation = {"id": len(annotations), "image_id": number, "category_id": label}
            annotation["bbox"] = [*box[:2], box[2] - box[0], box[3] - box[1]]
            annotations.append(annotation | {"keypoints": np.ravel(points_of(box)).tolist()})
    categories = [{"id": label, "name": f"kind{label}", "keypoints": NAMES} for label in (1, 2)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "detection/annotations.json").write_text(json.dumps(document))
    (root / "segmentation/classes.txt").write_text("rest\nkind1\nkind2\n")
    return {task: root / task for task in ("segmentation", "detection", "classification")}


def module(task, root, transform=None, **options):
    defaults = {"recipe": "Plain", "global_batch_size": 2, "val_fraction": 0.25}
    return make(task, root, transform=transform, **defaults | options)


def samples_of(dm, count=4):
    """With their images as the model gets them, turned back into pixels."""
    loader = dm.train_dataloader()
    return [sample for _ in range(count) for batch in loader for sample in unbatch(batch, dm.train_set.recipe)]


def painted(sample, label):
    return (abs(sample["image"].astype(int) - COLORS[label]) < 90).all(axis=2)


def guide(name, **options):
    """In the style of the library's guide to each task."""
    ending = [A.RandomBrightnessContrast(0.05, 0.05), A.Normalize(mean=(0.2, 0.4, 0.6), std=0.3), A.ToTensorV2()]
    steps = {
        "classification": [A.RandomResizedCrop((32, 32)), A.HorizontalFlip(), A.CoarseDropout(), A.GaussNoise(p=0.3)],
        "segmentation": [
            A.SmallestMaxSize(80),
            A.RandomCrop(64, 64),
            A.SquareSymmetry(),
            A.OneOf([A.Affine(scale=0.7, rotate=(-30, 30)), A.ElasticTransform(alpha=20, sigma=5), A.GridDistortion()]),
        ],
        "detection": [A.RandomCrop(50, 60), A.HorizontalFlip(), A.LongestMaxSize(90), A.PadIfNeeded(96, 96)],
        "keypoints": [A.RandomCrop(50, 70), A.HorizontalFlip(), A.Affine(rotate=(-30, 30)), A.Resize(100, 140)],
    }
    params = {
        "detection": {"bbox_params": A.BboxParams("coco", label_fields=["class_labels"], min_visibility=0.1)},
        "keypoints": {"keypoint_params": A.KeypointParams("xy", label_fields=["names"], remove_invisible=True)},
    }
    return A.Compose(steps[name] + ending, **{"seed": 137, "strict": True} | params.get(name, {}) | options)


def guided(name, root, **options):
    task, own = ("detection", {"keypoints": True}) if name == "keypoints" else (name, {})
    return module(task, root, guide(name), **own | options)


@pytest.mark.parametrize("name", ["classification", "segmentation", "detection", "keypoints"])
def test_one_stream_on_any_workers_and_ranks_and_after_a_resume(root, name):
    expected = epochs(guided(name, root).train_dataloader())
    samples = [sample for batch in expected for sample in batch]
    assert len(set(samples)) == len(samples)  # in spite of the pipeline's own seed
    assert epochs(guided(name, root, num_workers=2).train_dataloader()) == expected
    assert on_ranks(lambda: guided(name, root), 2) == expected
    assert_resumes_from_every_batch(lambda: guided(name, root))


def test_a_set_that_was_used_can_be_sent_to_a_spawned_worker(root):
    dm = guided("keypoints", root)
    expected = epochs(dm.train_dataloader())
    dm.train_set = pickle.loads(multiprocessing.reduction.ForkingPickler.dumps(dm.train_set))
    assert epochs(dm.train_dataloader()) == expected


def test_masks_lie_on_their_pixels_and_padding_is_ignored(root):
    samples = samples_of(guided("segmentation", root))
    for sample in samples:
        for label in range(3):
            assert (painted(sample, label) != (sample["mask"] == label)).mean() < 0.06
        assert sample["image"][cv2.erode(np.uint8(sample["mask"] == 255), None) > 0].max(initial=0) < 40
    assert max((sample["mask"] == 255).mean() for sample in samples) > 0.3


@pytest.mark.parametrize(
    ("step", "value"),
    [
        (A.Pad(4), 255),
        (A.Pad(4, fill_mask=2), 2),
        (A.Pad(4, border_mode=cv2.BORDER_REFLECT), 0),
        (A.CoarseDropout((1, 1), (1.0, 1.0), (1.0, 1.0), fill_mask=0, p=1), 0),
        (A.Compose([A.Pad(20), A.Crop(0, 0, 9, 9)]), 255),
    ],
)
def test_what_a_mask_is_filled_with(root, step, value):
    assert (module("segmentation", root, step).train_set[0]["mask"][:4] == value).all()


@pytest.mark.parametrize("class_map", [{"rest": "background"}, {"kind2": "kind1"}], ids=["named", "binary"])
def test_padding_stays_background_and_is_not_scored(root, class_map):
    pad = A.Pad((1, 2, 30, 4))
    dm = module("segmentation", root, pad, eval_transform=A.Compose([pad, A.HorizontalFlip(p=1)]), class_map=class_map)
    batch = next(iter(dm.val_dataloader()))
    assert (dm.train_set[0]["mask"][:2] == 0).all()
    assert (batch["mask"][:, :2] == 0).all()
    is_scored = as_own_original(batch)["mask"][0] != 255
    assert is_scored.sum() == is_scored[2:-4, 30:-1].sum() == SIZE[0] * SIZE[1]


@pytest.mark.parametrize(
    "params",
    [
        None,
        A.BboxParams("coco", label_fields=["class_labels"]),
        A.BboxParams("yolo", label_fields=["a", "b"], clip=True),
        A.BboxParams("albumentations", check_each_transform=True),
        {"format": "pascal_voc", "label_fields": ["labels"], "min_area": 4},
    ],
)
def test_boxes_lie_around_their_pixels(root, params):
    seen = 0
    for sample in samples_of(module("detection", root, guide("detection", bbox_params=params)), count=2):
        for label in (1, 2):
            left, top, width, height = cv2.boundingRect(painted(sample, label).view(np.uint8))
            if min(width, height) > 2:
                assert_allclose(
                    sample["boxes"][sample["labels"] == label], [[left, top, left + width, top + height]], atol=1.1
                )
                seen += 1
    assert seen > 15


@pytest.mark.parametrize(("least", "labels"), [(0.3, [1, 2]), (0.6, [2])])
def test_min_visibility_drops_an_object_whole(root, least, labels):
    pipeline = A.Compose([A.Crop(22, 0, 90, 60)], bbox_params=A.BboxParams("yolo", min_visibility=least))
    sample = module("detection", root, pipeline, keypoints=True).train_set[0]
    assert sample["labels"].tolist() == labels
    assert_allclose(sample["boxes"][-1], (28, 26, 60, 52), atol=1e-3)
    assert_allclose(sample["keypoints"][-1], np.subtract(points_of(BOXES[1]), (22, 0, 0)))


def test_steps_that_look_at_boxes_and_their_classes_get_them(root):
    steps = [A.ConstrainedCoarseDropout((3, 3), bbox_labels=[2], p=1), A.RandomSizedBBoxSafeCrop(60, 90)]
    for sample in samples_of(module("detection", root, A.Compose(steps, bbox_params={"format": "coco"})), count=1):
        for box, label in zip(sample["boxes"].astype(int), (1, 2), strict=True):
            inside = sample["image"][box[1] + 2 : box[3] - 1, box[0] + 2 : box[2] - 1]
            assert (inside.max(axis=2) < 100).any() == (label == 2)


def test_keypoints_stay_on_their_objects_and_on_their_sides(root):
    whole = 0
    for sample in samples_of(guided("keypoints", root)):
        for points, label in zip(sample["keypoints"], sample["labels"], strict=True):
            columns, rows = (points[points[:, 2] > 0, :2] - 0.01).astype(int).T
            assert cv2.dilate(painted(sample, label).view(np.uint8), None, iterations=2)[rows, columns].all()
            if points[:, 2].all():
                assert points[1, 0] < points[2, 0]
                whole += 1
    assert whole > 10


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([A.Resize(240, 180)], [[44, 104, 2], [28, 48, 2], [60, 48, 1]]),
        ([A.HorizontalFlip(p=1), A.Resize(240, 180)], [[136, 104, 2], [120, 48, 1], [152, 48, 2]]),
        ([A.HorizontalFlip(p=1), A.VerticalFlip(p=1)], [[68, 34, 2], [76, 48, 2], [60, 48, 1]]),
        ([A.Transpose(p=1)], [[26, 22, 2], [12, 30, 1], [12, 14, 2]]),
        ([A.Rotate((180, 180), p=1)], [[68, 34, 2], [76, 48, 2], [60, 48, 1]]),
        ([A.Crop(20, 0, 90, 60), A.Pad(10)], [[12, 36, 2], [0, 0, 0], [20, 22, 1]]),
    ],
)
def test_the_exact_places_of_keypoints(root, steps, expected):
    sample = module("detection", root, A.Compose(steps), keypoints=True).train_set[0]
    assert_allclose(sample["keypoints"][0], expected, atol=1e-3)


@pytest.mark.parametrize("removes", [True, False])
def test_remove_invisible_says_whether_holes_hide_keypoints(root, removes):
    holes = A.CoarseDropout((1, 1), (0.5, 0.5), (0.5, 0.5), p=1)
    pipeline = A.Compose([holes], keypoint_params=A.KeypointParams("yx", remove_invisible=removes))
    hidden = 0
    for sample in samples_of(module("detection", root, pipeline, keypoints=True), count=1):
        for points, label in zip(sample["keypoints"], sample["labels"], strict=True):
            columns, rows, _ = np.array(points_of(BOXES[label - 1]), int).T
            is_erased = [
                not sample["image"][y - 1 : y + 1, x - 1 : x + 1].any() for y, x in zip(rows, columns, strict=True)
            ]
            assert not label or ((points[is_erased, 2] == 0) == removes).all()
            hidden += sum(is_erased)
    assert hidden


def test_reflection_repeats_boxes_and_is_refused_with_shapes(root):
    pad = A.Pad((40, 0, 0, 0), border_mode=cv2.BORDER_REFLECT)
    sample = module("detection", root, pad).train_set[0]
    assert sorted(sample["boxes"][sample["labels"] == 1, 0].round().tolist()) == [6, 50]
    with misuse("border_mode"):
        module("detection", root, pad, keypoints=True).train_set[0]


def test_a_users_own_fields_move_too(root):
    class Own(vf.segmentation.Plain):
        field_kinds = {"weight": Kind.DENSE_MAP, "coarse": Kind.LABEL_MAP, "second": Kind.IMAGE}

        def fixed_step(self, sample, path, training):
            mask = sample["mask"]
            own = {"weight": mask.astype(np.int64) + 1000, "coarse": mask // 2, "depth": mask / np.float32(4)}
            return sample | own | {"second": sample["image"], "number": 7}

    steps = [A.SquareSymmetry(), A.Pad(3, fill_mask=255), A.HueSaturationValue(p=1), A.Normalize(), A.ToTensorV2()]
    pipeline = A.Compose(steps, additional_targets={"depth": "mask", "second": "image", "absent": "image"}, strict=True)
    dataset = module("segmentation", root, pipeline, recipe=Own()).train_set
    for index in range(4):
        sample = dataset[index]
        mask, is_padding = sample["mask"].long(), sample["mask"] == 255
        assert torch.equal(sample["weight"], torch.where(is_padding, 0, mask + 1000))
        assert torch.equal(sample["coarse"].long(), torch.where(is_padding, 255, mask // 2))
        assert torch.equal(sample["depth"][~is_padding], mask[~is_padding] / 4)
        assert torch.equal(sample["second"], sample["image"])
        assert sample["number"] == 7


def test_a_users_own_fields_of_objects_move_and_go_with_their_boxes(root):
    class Own(vf.detection.Plain):
        field_kinds = {"inner": Kind.BOXES, "age": Kind.PER_OBJECT, "heat": Kind.PER_OBJECT}

        def training_step(self, sample, context):
            heat = np.float32([sample["image"][..., 0], sample["image"][..., 1]]) + 1
            return sample | {"inner": sample["boxes"] + (2, 2, -2, -2), "age": np.array([30.5, 40.5]), "heat": heat}

    steps = [A.Crop(40, 0, 90, 60), A.HorizontalFlip(p=1), A.Pad(5, fill_mask=255)]
    sample = module("detection", root, A.Compose(steps), recipe=Own()).train_set[0]
    assert_allclose(sample["boxes"], [[13, 31, 45, 57]], atol=1e-3)
    assert_allclose(sample["inner"], [[15, 33, 43, 55]], atol=1e-3)
    assert sample["age"].tolist() == [40.5]
    assert_array_equal(sample["heat"], np.pad(sample["image"][1:2, 5:-5, 5:-5] + 1.0, [(0, 0), (5, 5), (5, 5)]))


def test_steps_choose_independently(root):
    dataset = module("detection", root, A.Compose([A.HorizontalFlip(), A.VerticalFlip()], seed=1)).train_set
    torch.manual_seed(0)
    assert len({tuple(dataset[0]["boxes"][0].round().tolist()) for _ in range(30)}) == 4


def test_the_users_object_is_left_as_it_was(root):
    pipeline, twin = guide("detection"), guide("detection")
    samples_of(module("detection", root, pipeline, eval_transform=pipeline), count=1)
    arguments = {"image": COLORS[np.eye(*SIZE, dtype=int)], "bboxes": [[5, 6, 40, 40]], "class_labels": ["cat"]}
    np.testing.assert_equal(
        *({**each(**arguments), "image": each(**arguments)["image"].numpy()} for each in (pipeline, twin))
    )
    assert A.to_dict(pipeline) == A.to_dict(twin)


class Shifted(A.DualTransform):
    """It knows only pixels, and draws from a global generator."""

    def get_params(self):
        return {"left": random.randrange(3, 9)}

    def apply(self, image, left, **params):
        return image[:, left:]


def test_a_step_of_the_users_own_repeats_and_is_followed(root):
    def new():
        return module("segmentation", root, Shifted(p=1), eval_transform=A.Compose([Shifted(p=1), A.Normalize()]))

    assert epochs(new().train_dataloader()) == epochs(new().train_dataloader())
    batch = next(iter(new().val_dataloader()))
    assert_allclose(batch["original_box"][:, 0] * batch["size"][:, 1], batch["size"][:, 1] - SIZE[1], atol=0.2)


def test_a_step_gets_the_plain_fields_that_it_asks_for(root):
    class Relabelled(A.ImageOnlyTransform):
        @property
        def targets(self):
            return {"label": lambda label, **params: 1 - label}

    dataset = module("classification", root, Relabelled(p=1)).train_set
    assert dataset[0]["label"] == 1 - dataset.read(0)["label"]


@pytest.mark.parametrize("border", [cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT])
def test_predictions_find_their_way_back_exactly(root, border):
    steps = [A.CLAHE(p=1), A.LongestMaxSize(45), A.PadIfNeeded(48, 48, border_mode=border), A.HorizontalFlip(p=1)]
    pipeline = A.Compose([*steps, A.Normalize(), A.ToTensorV2()], bbox_params=A.BboxParams("coco", ["names"]))
    dm = module("detection", root, eval_transform=pipeline, predict_dataset=root["detection"] / "images")
    found = {"boxes": torch.tensor([[30.0, 13, 42, 24]]), "labels": torch.ones(1), "scores": torch.ones(1)}
    for loader in (dm.val_dataloader(), dm.predict_dataloader()):
        batch = next(iter(loader))
        assert_allclose(dm.to_original([found] * 2, batch)[0]["boxes"], BOXES[:1], atol=1e-3)


@pytest.mark.parametrize(
    "step",
    [
        A.LongestMaxSize(50),
        A.SmallestMaxSize(77),
        A.RandomScale((0.33, 0.33), p=1),
        A.CenterCrop(57, 101, pad_if_needed=True),
        A.CropAndPad(px=(3, -5, 7, 2), keep_size=True),
        A.RandomSizedBBoxSafeCrop(33, 47),
        A.VerticalFlip(p=1),
    ],
    ids=lambda step: type(step).__name__,
)
def test_the_boxes_of_a_batch_go_back_to_the_files(root, step):
    dm = module("detection", root, eval_transform=A.Compose([step, A.Pad((1, 2, 3, 4))]))
    batch = next(iter(dm.val_dataloader()))
    found = {"boxes": batch["boxes"][0], "labels": batch["labels"][0], "scores": torch.ones(2)}
    assert_allclose(dm.to_original([found] * 2, batch)[0]["boxes"], BOXES, atol=0.01)


@pytest.mark.parametrize("step", [A.Rotate((5, 5), p=1), A.Transpose(p=1), A.ElasticTransform(p=1), A.Perspective(p=1)])
def test_what_cannot_be_mapped_back_is_an_error(root, step):
    dm = module("segmentation", root, eval_transform=A.Compose([step]))
    batch = next(iter(dm.val_dataloader()))
    with misuse("eval_transform"):
        dm.to_original([{"mask": mask} for mask in batch["mask"]], batch)


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_tiles_are_resized_by_the_recipe_and_not_by_an_eval_transform(root, task):
    options = {"recipe": getattr(vf, task).Plain(60), "tile": 30}
    dm = module(task, root, A.HorizontalFlip(), eval_transform=A.Pad(2), **options)
    assert dm.train_set[0]["image"].shape == (3, 60, 60)
    assert dm.val_sets[0][0]["image"].shape == (3, 124, 184)
    with misuse("tile", "eval_transform"):
        module(task, root, eval_transform=A.Resize(60, 60), **options).val_sets[0][0]


@pytest.mark.filterwarnings("ignore:.*lacks a neighbour")
def test_all_frames_of_a_stereo_sample_are_recoloured_alike(generated):
    recipe = Monodepth2(size=(32, 64), color=0)
    pipeline = A.Compose([A.InvertImg(), A.Resize(32, 64), A.ToTensorV2()], additional_targets={"right": "image"})
    dataset = make("stereo", generated, recipe=recipe, transform=pipeline).train_set
    torch.manual_seed(0)
    outcomes = set()
    for _ in range(8):
        sample = dataset[0]
        is_inverted = not torch.equal(sample["left"], sample["left_augmented"])
        outcomes.add(is_inverted)
        for key in ("left", "right", "neighbors"):
            assert_array_equal(sample[f"{key}_augmented"], 255 - sample[key] if is_inverted else sample[key])
    assert outcomes == {True, False}


@pytest.mark.parametrize("step", [A.HorizontalFlip(p=0.01), A.Resize(16, 32), A.Affine(translate_px=1, p=1), Shifted()])
def test_a_stereo_pipeline_may_not_move_the_views_even_once(generated, step):
    dataset = make("stereo", generated, recipe=vf.stereo.Plain((20, 40)), transform=A.Compose([step])).train_set
    torch.manual_seed(0)
    with misuse("transform", "mirror"):
        for _ in range(1000):
            dataset[0]
