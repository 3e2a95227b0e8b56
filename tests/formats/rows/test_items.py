"""Items in all their forms: what is read, what is looked at, and what is refused."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, Subset, TensorDataset
from torchvision import tv_tensors
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import visionfeed as vf
from tests.helpers.files import ids
from tests.helpers.refusals import refused
from tests.helpers.rows import (
    CLASSES,
    HEIGHT,
    WIDTH,
    Lazy,
    as_folder,
    follow,
    items,
    labels_of,
    module,
    noise,
    pairs,
    xywh,
)


def trained(task, data, **options):
    return module(task, data, val_fraction=0, **options).train_set


def chw(image):
    return torch.from_numpy(image).permute(2, 0, 1).contiguous()


@pytest.mark.parametrize(
    "convert",
    [
        chw,
        lambda image: chw(image).numpy(),
        torch.from_numpy,
        lambda image: chw(image) / 255,
        lambda image: image / 255,
        lambda image: image.astype(np.float32),
        lambda image: image.astype(np.int64),
        lambda image: Image.fromarray(image).convert("RGBA"),
    ],
)
def test_an_8_bit_picture_in_any_form(convert):
    dataset = trained("classification", [(convert(image), label) for image, label in pairs(3)])
    assert torch.equal(dataset.read(1)["image"], chw(pairs(3)[1][0]))


def test_a_tensor_dataset_of_grey_images():
    images = torch.stack([chw(image)[:1] for image, _ in pairs(4)])
    dataset = trained("classification", TensorDataset(images, torch.tensor([3, 0, 0, 1])))
    assert torch.equal(dataset.read(2)["image"], images[2].expand(3, -1, -1))
    assert (dataset.classes, labels_of(dataset)) == (["0", "1", "2", "3"], [3, 0, 0, 1])


def test_an_array_of_many_bands_is_read_as_its_file_would_be():
    images = np.random.default_rng(0).integers(0, 4000, (4, 6, 30, 32), np.uint16)
    data = [(image, number % 2) for number, image in enumerate(images)]
    assert np.array_equal(trained("classification", data).read(3)["image"], images[3])


def test_a_resampled_float_tensor_is_a_photo():
    images = [v2.Resize(20, v2.InterpolationMode.BICUBIC)(chw(image // 2 + 99) / 240) for image, _ in pairs(2)]
    read = trained("classification", [(image, 0) for image in images]).read(1)["image"]
    assert read.dtype == torch.uint8
    assert (read - 255 * images[1].clamp(0, 1)).abs().max() <= 0.501


def test_a_normalised_tensor_is_refused():
    with refused("bad item", "train/0", "transforms"):
        trained("classification", [((chw(image) / 255 - 0.45) / 0.22, label) for image, label in pairs(3)])


def test_an_image_of_another_range_is_refused():
    data = [(image / 255, label) for image, label in pairs(40)]
    data[1] = noise(1) / 1, 0
    with refused("bad item", "train/1"):
        trained("classification", data)


def test_random_augmentation_is_refused():
    torch.manual_seed(0)
    flip = v2.RandomHorizontalFlip()
    with pytest.raises(vf.DatasetError, match="transform"):
        trained("classification", Lazy(pairs(1), lambda pair: (flip(chw(pair[0])), pair[1]), targets=[0]))


def test_an_item_that_changes_after_set_up_is_refused():
    data = Lazy(items("detection"))
    dataset = trained("detection", data)
    data.change = lambda row: row | {"image": row["image"][:, ::-1]}
    with refused("bad item", "train/4"):
        dataset.read(4)


@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_copies_in_a_lazy_dataset_stay_on_one_side(task):
    rows = [(image, label if task == "classification" else image[..., 0] % 3) for image, label in pairs(30)] * 2
    data = Lazy(rows, targets=[0, 1, 2] * 20, classes=CLASSES)
    held = [int(it) for it in ids(module(task, data, val_fraction=0.3).val_sets[0])]
    assert held
    assert {(position + 30) % 60 for position in held} == set(held)


def test_prediction_takes_few_items_at_set_up():
    data = Lazy(pairs(100))
    (dataset,) = module("classification", pairs(3), predict_dataset=data).predict_sets
    assert len(data.taken) < 50
    assert torch.equal(dataset.read(77)["image"], chw(data[77][0]))


def test_parts_of_an_image_folder_are_read_as_files(tmp_path):
    data = ImageFolder(as_folder("classification", items("classification", 6), tmp_path))
    dataset = trained("classification", ConcatDataset([Subset(data, [5, 0]), Subset(data, [2])]))
    assert [dataset.path(index).name for index in range(3)] == ["05.png", "00.png", "02.png"]
    assert (dataset.classes, labels_of(dataset)) == (CLASSES, [2, 0, 1])


@pytest.mark.parametrize("attributes", [{}, {"target_transform": abs}])
def test_targets_and_classes_that_items_contradict_are_not_used(attributes):
    data = Lazy(pairs(6), lambda pair: (pair[0], 2 - pair[1]), targets=[0, 1, 2] * 2, classes=CLASSES, **attributes)
    dataset = trained("classification", data)
    assert (dataset.classes, labels_of(dataset)) == (["0", "1", "2"], [2, 1, 0] * 2)


def test_targets_may_change_between_two_datamodules():
    images = np.stack([image for image, _ in pairs(3)])
    data = Lazy(range(3), lambda index: (images[index], data.targets[index]), data=images, targets=[0, 1, 2])
    earlier = trained("classification", data)
    data.targets = [2, 1, 0]
    later = trained("classification", data)
    assert labels_of(later) == [2, 1, 0]
    assert later.records.fingerprint != earlier.records.fingerprint


def test_an_image_folder_goes_by_its_samples(tmp_path):
    data = ImageFolder(as_folder("classification", items("classification", 60), tmp_path))
    data.samples[1] = data.samples[1][0], 2
    assert trained("classification", data).read(1)["label"] == 2


def test_joined_datasets_with_other_classes_are_refused():
    parts = [Lazy(pairs(3), classes=CLASSES), Lazy(pairs(3, first=5), classes=CLASSES[::-1])]
    with refused("unknown class", "train", "join_classes"):
        trained("classification", ConcatDataset(parts))
    assert labels_of(trained("classification", parts, join_classes=True)) == [0, 1, 2, 2, 1, 0]


def test_an_image_folder_is_read_and_divided_as_its_folder(tmp_path):
    root = as_folder("classification", items("classification", 12), tmp_path)
    ours, theirs = (module("classification", data, val_fraction=0.25).val_sets[0] for data in (root, ImageFolder(root)))
    assert list(ours.records) == list(theirs.records)
    resized = trained("classification", ImageFolder(root, v2.Resize((8, 9))))
    assert resized.read(0)["image"].shape == (3, 8, 9)


def test_longer_tuples_need_their_columns_named():
    data = [(image, label, "a remark") for image, label in pairs(3)]
    with refused("layout", "train") as caught:
        trained("classification", data)
    assert labels_of(trained("classification", follow(caught.value, data))) == [0, 1, 2]


def test_the_labels_of_boxes_are_not_the_images():
    with refused("layout", "train", "task"):
        trained("classification", items("detection", 3)[1:])


def test_a_label_that_is_no_class_is_refused():
    with refused("bad item", "train/0", 0.5):
        trained("classification", [(noise(0), 0.5)])


@pytest.mark.parametrize(
    "labels", [[[0, 2], [], [1]], [["cow", "ant"], [], ["bee"]], torch.tensor([[1.0, 0, 1], [0, 0, 0], [0, 1, 0]])]
)
def test_several_labels(labels):
    data = vf.Indexable([(noise(n), label) for n, label in enumerate(labels)], classes=CLASSES)
    dataset = trained("classification", data)
    assert [dataset.read(n)["target"].tolist() for n in range(3)] == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


def test_a_small_split_lists_its_classes_as_the_training_split_does():
    data = vf.Indexable([(noise(0), [0]), (noise(1), [1])], val=[(noise(2), [0, 1])], classes=CLASSES[:2])
    assert module("classification", data).val_sets[0].labels().tolist() == [[1, 1]]


def test_one_hot_labels():
    assert labels_of(trained("classification", [(image, np.eye(3)[label]) for image, label in pairs(4)])) == [
        0,
        1,
        2,
        0,
    ]


@pytest.mark.parametrize(
    ("trained_on", "scored", "target"),
    [([[0], [1], [0, 1]], [0, 1], [1, 1]), ([[1, 0], [0, 1], [1, 1]], [0, 1], [0, 1]), ([[0], [0, 1]], [1, 1], [1, 1])],
)
def test_a_validation_dataset_writes_its_labels_as_the_training_data_does(trained_on, scored, target):
    train = [(noise(number), labels) for number, labels in enumerate(trained_on)]
    val = [(noise(number), scored) for number in (8, 9)]
    dm = vf.ClassificationDataModule(train, val_dataset=val, num_workers=0)
    assert dm.val_sets[0][0]["target"].tolist() == target


# Detection.


def boxed(labels, key="boxes", convert=list, count=12):
    rows = items("detection", count)
    return [(row["image"], {key: [convert(box) for box in row["boxes"]], "labels": labels}) for row in rows]


def names_in(dataset):
    return [dataset.classes[label] for label in dataset.read(0)["labels"]]


@pytest.mark.parametrize(
    ("labels", "classes", "names"),
    [
        ([0, 1], CLASSES, ["ant", "bee"]),
        ([3, 1], CLASSES, ["cow", "ant"]),
        ([2, 1], ["__background__", *CLASSES], ["bee", "ant"]),
        ([2, 0], None, ["2", "0"]),
        (["cow", "ant"], None, ["cow", "ant"]),
    ],
)
def test_whether_0_is_the_background(labels, classes, names):
    assert names_in(trained("detection", vf.Indexable(boxed(labels), classes=classes))) == names


def test_labels_that_may_count_from_0_or_1_are_refused():
    data = boxed([1, 2])
    with refused("unknown class", "list", "class_map") as caught:
        trained("detection", vf.Indexable(data, classes=CLASSES))
    assert names_in(trained("detection", follow(caught.value, data))) == ["ant", "bee"]
    class_map = {"1": "bee", "2": "cow"}
    assert f"class_map={class_map}" in caught.value.remedy
    assert names_in(trained("detection", follow(caught.value, data, 1), class_map=class_map)) == ["bee", "cow"]


def cxcywh(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, *xywh(box)[2:]]


@pytest.mark.parametrize("key", ["bbox", "boxes"])
@pytest.mark.parametrize("form", [list, xywh, cxcywh])
@pytest.mark.parametrize("scale", [1, [WIDTH, HEIGHT] * 2])
def test_the_boxes_tell_their_form(key, form, scale):
    dataset = trained("detection", boxed([1, 2], key, lambda box: np.divide(form(box), scale)))
    assert np.allclose(dataset.read(2)["boxes"], items("detection")[2]["boxes"], atol=1e-4)


def test_boxes_that_fit_several_forms_are_refused():
    data = [(noise(n), {"bbox": [[10, 10, 15, 15]], "labels": [1]}) for n in range(6)]
    with refused("layout", "list", "target.bbox") as caught:
        trained("detection", data)
    found = [trained("detection", follow(caught.value, data, n)).read(0)["boxes"].tolist() for n in range(3)]
    assert found == [[[10, 10, 15, 15]], [[10, 10, 25, 25]], [[2.5, 2.5, 17.5, 17.5]]]


def test_torchvisions_target_with_masks_and_keypoints():
    masks = torch.zeros(1, HEIGHT, WIDTH, dtype=torch.bool)
    masks[0, 10:25, 10:20] = True
    target = {
        "boxes": tv_tensors.BoundingBoxes([[10, 10, 15, 15]], format="XYWH", canvas_size=(HEIGHT, WIDTH)),
        "labels": torch.tensor([1]),
        "masks": masks,
        "keypoints": torch.tensor([[[12.0, 13, 2], [14, 15, 1]]]),
    }
    empty = {
        "boxes": torch.zeros(0, 4),
        "labels": torch.zeros(0),
        "masks": masks[:0],
        "keypoints": torch.zeros(0, 2, 3),
    }
    data = [(noise(0), target), (noise(1), empty)]
    dataset = trained("detection", data, masks=True, keypoints=True, flip_pairs=[], keep_empty=True)
    assert len(dataset) == 2
    assert dataset.records[0].boxes == [(10, 10, 25, 25)]
    assert torch.equal(dataset.read(0)["keypoints"], target["keypoints"])
    assert np.array_equal(dataset.read(0)["masks"], masks)


@pytest.mark.parametrize(
    "convert", [list, lambda masks: masks[:, None], np.ndarray.tolist, lambda masks: list(map(Image.fromarray, masks))]
)
def test_objects_masks_in_any_form(convert):
    masks = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    masks[0, 4:20, 3:9] = masks[1, 22:31, 30:55] = 1
    data = [row | {"masks": convert(masks)} for row in items("detection", 1)]
    assert np.array_equal(trained("detection", data, masks=True).read(0)["masks"], masks)


TRIANGLE = np.array([[6, 4], [30, 4], [6, 20]])


@pytest.mark.parametrize(
    ("polygon", "scale"), [(TRIANGLE, 1), (TRIANGLE.ravel(), 1), (TRIANGLE / [WIDTH, HEIGHT], [WIDTH, HEIGHT] * 2)]
)
def test_polygons_in_any_form(polygon, scale):
    data = [(noise(0), {"boxes": [np.divide([6, 4, 30, 20], scale)], "labels": [1], "masks": [polygon]})]
    assert int(trained("detection", data, masks=True).read(0)["masks"].sum()) == pytest.approx(24 * 16 / 2, abs=8)


def test_points_in_pixels_beside_boxes_in_fractions_are_refused():
    data = [(noise(0), {"boxes": [[0.1, 0.1, 0.5, 0.5]], "labels": [1], "keypoints": [[[12, 8, 2]]]})]
    with refused("bad keypoints", "image/0"):
        trained("detection", data, keypoints=True)


def test_a_list_of_objects_in_few_of_the_images():
    data = [(noise(n), [{"boxes": [1, 2, 30, 20], "label": "bee"}] if n == 2 else []) for n in range(100)]
    dataset = trained("detection", data)
    assert (ids(dataset), names_in(dataset)) == (["2"], ["bee"])


# Segmentation and stereo.


def with_palette(mask):
    image = Image.fromarray(mask)
    image.putpalette([9, 9, 9, 200, 0, 0, 0, 200, 0])
    return image


@pytest.mark.parametrize("convert", [with_palette, lambda mask: torch.from_numpy(mask)[None].long(), np.float32])
def test_a_mask_in_any_form(convert):
    rows = items("segmentation", 2)
    data = vf.Indexable([(row["image"], convert(row["mask"])) for row in rows], classes=CLASSES)
    assert np.array_equal(trained("segmentation", data).read(1)["mask"], rows[1]["mask"])


def test_masks_without_classes_get_a_line_that_works():
    mask = np.uint8(noise(5)[..., 0] > 99)
    data = [(noise(0), mask * 255)]
    with refused("layout", "list", "classes") as caught:
        trained("segmentation", data)
    assert np.array_equal(trained("segmentation", follow(caught.value, data)).read(0)["mask"], mask)


def test_a_mask_that_was_divided_by_255_is_refused():
    with refused("bad item", "train/0", "ToTensor"):
        trained("segmentation", vf.Indexable([(noise(0), noise(1)[..., 0] % 3 / 255)], classes=CLASSES))


def test_a_stereo_pair_with_its_camera():
    camera = {"intrinsics": torch.tensor([[50.0, 0, 30], [0, 51, 20], [0, 0, 1]]), "baseline": 0.5}
    rows = [row | camera for row in items("stereo", 4)]
    sample = module("stereo", vf.Indexable(rows[:2], rows[2:])).val_sets[0].read(1)
    assert torch.equal(sample["intrinsics"], camera["intrinsics"])
    assert (sample["baseline"], sample["disparity"].unique().tolist()) == (0.5, [4.5])
