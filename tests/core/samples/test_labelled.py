"""Joined datasets that label different classes."""

import numpy as np
import pytest
import torch

from tests.helpers import cases, harness
from tests.helpers.files import halves, photo, write
from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule
from visionfeed.classification import DeiT, ImageList
from visionfeed.core.lightning.description import arguments_from
from visionfeed.detection import YOLO, BoxList
from visionfeed.models.losses import multi_label_losses, with_open_background
from visionfeed.segmentation import DFN, MaskList

OPTIONS = {"join_classes": True, "val_fraction": 0, "num_workers": 0, "batch_size": 4, "seed": 0}


def table(root, header, cells, shade=128):
    pictures = {f"{number}.png": photo(shade) for number in range(4)}
    return write(root, pictures | {"train.csv": "\n".join([header, *(f"{name},{cells}" for name in pictures)])})


def boxes(root, names=("cat", "dog"), **options):
    header = "image,xmin,ymin,xmax,ymax,label"
    folders = [table(root / str(place), header, f"5,5,55,35,{name}") for place, name in enumerate(names)]
    sources = [BoxList(folder, test="train") for folder in folders]
    return DetectionDataModule(sources, recipe=YOLO(size=64, matching=True, mixup=0.5), **OPTIONS | options)


def masks(root):
    sources = []
    for name in ("cat", "dog"):
        folder = write(table(root / name, "image,mask", "mask.png"), {"mask.png": halves(0, 1)})
        sources.append(MaskList(folder, classes=["soil", name], test="train"))
    return SegmentationDataModule(sources, recipe=DFN(crop=32, scales=(1,)), **OPTIONS)


def test_a_mosaic_has_only_images_that_label_its_classes(tmp_path):
    dm = boxes(tmp_path, steps_per_epoch=6)
    for batch in dm.train_dataloader():
        for index, labels, labelled in zip(batch["index"], batch["labels"], batch["labelled"], strict=True):
            assert labelled.tolist() == [True, index < 4, index >= 4]
            assert labelled[labels].all()
    harness.assert_resumes_from_every_batch(lambda: boxes(tmp_path), count=1)


def test_it_is_absent_where_all_label_the_same(tmp_path):
    assert "labelled" not in boxes(tmp_path / "same", ("cat", "cat")).train_set[0]
    assert "labelled" not in boxes(tmp_path / "merged", class_map={"dog": "cat"}).train_set[0]
    assert "labelled" not in boxes(tmp_path / "bare").predict_sets[0][0]


def test_a_mix_labels_what_both_images_label(tmp_path):
    black = table(tmp_path / "black", "image,cat,pet", "1,1", shade=0)
    white = table(tmp_path / "white", "image,pet,dog", "1,1", shade=255)
    recipe = DeiT(size=32, randaugment=0, erasing=0, smoothing=0, cutmix_alpha=0)
    dm = ClassificationDataModule([black, white], recipe=recipe, steps_per_epoch=6, **OPTIONS)
    seen = set()
    for batch in dm.train_dataloader():
        for (cat, _, dog), labelled in zip(batch["target"].tolist(), batch["labelled"].tolist(), strict=True):
            assert labelled == [dog == 0, True, cat == 0]
            seen.add(tuple(labelled))
    assert len(seen) == 3


def test_one_class_rules_out_all_others(tmp_path):
    sources = [ImageList(table(tmp_path / name, "image,label", name)) for name in ("cat", "dog")]
    assert "labelled" not in ClassificationDataModule(sources, **OPTIONS).train_set[0]


def test_the_background_takes_the_probability_of_unlabelled_classes():
    probabilities = torch.tensor([0.1, 0.2, 0.3, 0.4])[None, :, None].expand(1, 4, 2)
    labelled, is_background = torch.tensor([[True, True, False, False]]), torch.tensor([[True, False]])
    opened = with_open_background(probabilities.log(), labelled, is_background, background=1).softmax(dim=1)
    torch.testing.assert_close(opened[0].T, torch.tensor([[0.1, 0.9, 0, 0], [0.1, 0.2, 0.3, 0.4]]))
    losses = multi_label_losses(torch.tensor([[0.0, 0, 9, 9]]), torch.zeros(1, 4), labelled)
    assert losses.item() == pytest.approx(2 * np.log(2))


@pytest.mark.parametrize(("task", "make"), [("detection", boxes), ("segmentation", masks)])
def test_the_models_use_it(tmp_path, task, make):
    dm = make(tmp_path)
    model, batch = cases.model(task, dm), next(iter(dm.train_dataloader()))
    without = {key: value for key, value in batch.items() if key != "labelled"}
    loss, plain_loss = (sum(model._losses(it).values()) for it in (batch, without))
    loss.backward()
    assert loss < plain_loss
    assert all(it.grad is None or it.grad.isfinite().all() for it in model.parameters())


def test_a_checkpoint_alone_knows_of_it_and_of_the_categories(tmp_path):
    sources = [
        ImageList(
            table(tmp_path / name, f"image,{name},site", f"1,{name}s"), columns={"labels": [name]}, extra=["site"]
        )
        for name in ("cat", "dog")
    ]
    state = ClassificationDataModule(sources, **OPTIONS).state_dict()
    stored = arguments_from(state["description"], ClassificationDataModule.task_description, tmp_path)
    dm = ClassificationDataModule(**stored, test_dataset=sources[1])
    sample = dm.test_sets[0][0]
    assert dm.categories == {"site": ["cats", "dogs"]}
    assert [sample[key].tolist() for key in ("target", "labelled", "site")] == [[0, 1], [False, True], 1]


def first_test_metric(dm, prediction):
    metric = dm.metric(dm.test_sets[0])
    for batch in dm.test_dataloader()[0]:
        metric.update([prediction] * len(batch["index"]), batch)
    return metric


def first_test_scores(dm, prediction):
    return first_test_metric(dm, prediction).compute()


def test_an_unlabelled_class_is_no_false_positive(tmp_path):
    dm = masks(tmp_path / "masks")
    on_the_background = first_test_scores(dm, {"mask": halves(2, 1)})
    assert on_the_background == {"miou": 1, "pixel_accuracy": 1, "iou/soil": 1, "iou/cat": 1}
    on_the_cat = first_test_scores(dm, {"mask": halves(0, 2)})
    assert on_the_cat == {"miou": 0.5, "pixel_accuracy": 0.5, "iou/soil": 1, "iou/cat": 0}

    found = {"boxes": torch.tensor([[5.0, 5, 55, 35]] * 2), "labels": torch.tensor([2, 1]), "scores": torch.ones(2)}
    metric = first_test_metric(boxes(tmp_path / "boxes"), found)
    scores = metric.compute()
    assert torch.cat(metric.detections)[:, 4].tolist() == [1] * 4  # which the report is made of
    assert (scores["voc_map"], scores["coco_map"]) == pytest.approx((1, 1))

    folders = {name: table(tmp_path / name, f"image,{name}", "1") for name in ("cat", "dog")}
    sources = [ImageList(folder, columns={"labels": [name]}, test="train") for name, folder in folders.items()]
    scores = first_test_scores(ClassificationDataModule(sources, **OPTIONS), {"probabilities": torch.ones(2)})
    assert scores == {"map": 1, "f1": 1, "ap/cat": 1}
