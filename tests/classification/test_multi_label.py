"""Images with any number of classes: their tables, splits, batches and scores."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score
from torch import distributed

from tests.helpers import cases, runs
from tests.helpers.files import photo, write
from tests.helpers.processes import needs_fork, run_on_ranks
from visionfeed import ClassificationDataModule, DatasetError
from visionfeed.classification import DeiT, FineGrained, ImageList
from visionfeed.models import ClassificationModel
from visionfeed.statistics import class_weights
from visionfeed.tools import check, stats

CLASSES = ["a", "b", "c", "d"]
TAGS = {"columns": {"labels": "tags"}}
PETS = {"a": ["cat", "dog"], "b": ["dog"], "c": []}
LINES = [{"file_name": f"{stem}.jpg", "labels": names} for stem, names in PETS.items()]
PHOTOS = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], ...)


def data(dataset, **options):
    usual = {"val_fraction": 0, "num_workers": 0, "batch_size": 4, "recipe": FineGrained(crop=32)}
    return ClassificationDataModule(dataset, **usual | options)


def names_in(dataset):
    targets = {dataset.path(index).stem: dataset.read(index)["target"] for index in range(len(dataset))}
    return {stem: [dataset.classes[label] for label in target.nonzero()] for stem, target in targets.items()}


def many_hot(root, truth, classes=CLASSES):
    """Each image has the shade of its row's number."""
    rows = [f"{number}.png,{','.join(map(str, row))}" for number, row in enumerate(np.asarray(truth, int))]
    pictures = {f"{number}.png": photo(number % 256, (8, 8)) for number in range(len(truth))}
    return write(root, pictures | {"train.csv": "\n".join([f"image,{','.join(classes)}", *rows])})


def truth_of(dataset, truth):
    return truth[[int(dataset.path(index).stem) for index in range(len(dataset))]]


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    truth = np.random.default_rng(0).random((200, 4)) < [0.6, 0.3, 0.1, 0.04]
    return many_hot(tmp_path_factory.mktemp("tagged"), truth), truth


def choices(image, names):
    result = [{"from_name": "pets", "type": "choices", "value": {"choices": names}}] if names else []
    return {"data": {"image": image}, "annotations": [{"result": result}]}


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("train.csv", "filename, cat, dog\na.jpg, 1, 1\nb.jpg, 0, 1\nc.jpg, 0, 0\n", None),
        ("train.csv", "image,cat,dog\na.jpg,1,1\nb.jpg,,1\nc.jpg,,\n", None),
        ("train.csv", "image,labels\na.jpg,\"['cat', 'dog']\"\nb.jpg,['dog']\nc.jpg,[]\n", None),
        ("train.csv", "image,labels\na.jpg,['cat' 'dog']\nb.jpg,['dog']\nc.jpg,[]\n", None),
        ("train.csv", 'image,choice\na.jpg,"{""choices"":[""cat"",""dog""]}"\nb.jpg,dog\nc.jpg,\n', None),
        (
            "metadata.jsonl",
            "\n".join(map(json.dumps, LINES)),
            None,
        ),
        ("export.json", json.dumps([choices(f"{stem}.jpg", names) for stem, names in PETS.items()]), None),
        ("train.csv", "image,tags\na.jpg,cat dog\nb.jpg,dog\nc.jpg,\n", TAGS),
        ("train.csv", "image,tags\na.jpg,dog | cat|dog\nb.jpg,dog|\nc.jpg,\n", TAGS),
        ("train.csv", 'image,tags\na.jpg,"cat, dog"\nb.jpg,dog\nc.jpg,\n', TAGS),
        ("train.csv", "image,tags\na.jpg,cat\nb.jpg,dog\na.jpg,dog\nc.jpg,\n", TAGS),
        ("train.csv", "image,tags\na.jpg,0 1\nb.jpg,1\nc.jpg,\n", TAGS | {"classes": ["cat", "dog"]}),
        ("train.csv", "image,x,y\na.jpg,cat,dog\nb.jpg,dog,\nc.jpg,,\n", {"columns": {"labels": ["x", "y"]}}),
    ],
)
def test_several_labels_are_read(tmp_path, name, text, options):
    write(tmp_path, PHOTOS | {name: text})
    dm = data(tmp_path if options is None else ImageList(tmp_path, **options))
    assert dm.multi_label
    assert len(dm.train_set) == 3
    assert names_in(dm.train_set) == PETS
    assert "label" not in dm.train_set[0]


@pytest.mark.parametrize("labels", [[[0, 1], [1], []], [[0], [1], []]])
def test_hugging_faces_lists_of_labels(monkeypatch, labels):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    def split(shade, lists):
        images = [Image.fromarray(photo(shade + number)) for number in range(len(lists))]
        features = {"image": datasets.Image(), "labels": datasets.Sequence(datasets.ClassLabel(names=["cat", "dog"]))}
        return datasets.Dataset.from_dict({"image": images, "labels": lists}, datasets.Features(features))

    dm = data(datasets.DatasetDict(train=split(0, labels), test=split(9, [[], []])))
    assert (dm.multi_label, dm.classes, dm.test_sets) == (True, ["cat", "dog"], [])
    assert [dm.train_set[index]["target"].nonzero().flatten().tolist() for index in range(3)] == labels


def test_a_separator_leaves_spaces_in_names(tmp_path):
    write(tmp_path, PHOTOS | {"train.csv": "image,tags\na.jpg,red|wine\nb.jpg,red wine\nc.jpg,red\n"})
    assert data(ImageList(tmp_path, **TAGS)).classes == ["red", "red wine", "wine"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("image,tags\na.jpg,cat dog\nb.jpg,dog\nc.jpg,\n", "tags"),
        ("image,label\na.jpg,cat\na.jpg,dog\nb.jpg,dog\nc.jpg,\n", "label"),
    ],
)
def test_what_may_be_several_labels_is_refused_with_a_remedy(tmp_path, text, labels):
    write(tmp_path, PHOTOS | {"train.csv": text})
    with pytest.raises(DatasetError, match="'labels'"):
        data(tmp_path).setup("fit")
    assert names_in(data(ImageList(tmp_path, columns={"labels": labels})).train_set) == PETS


@pytest.mark.parametrize("row", ["c.jpg,-1,0", "c.jpg,,", "c.jpg,NaN,0", "a.jpg,0,1"])
def test_an_unclear_row_is_no_negative(tmp_path, row):
    write(tmp_path, PHOTOS | {"train.csv": f"image,cat,dog\na.jpg,1,1\nb.jpg,0,1\n{row}\n"})
    with pytest.raises(DatasetError):
        data(tmp_path).setup("fit")


@pytest.mark.parametrize("cells", [["", "", ""], ["cat dog", "dog cat", "cat;dog cat", "cat", "dog"]])
def test_tags_that_are_absent_or_divided_in_two_ways_are_refused(tmp_path, cells):
    rows = [f"{name},{cell}" for name, cell in zip(3 * list(PHOTOS), cells, strict=False)]
    write(tmp_path, PHOTOS | {"train.csv": "\n".join(["image,tags", *rows])})
    with pytest.raises(DatasetError):
        data(ImageList(tmp_path, **TAGS)).setup("fit")


def test_a_test_table_of_zeros_is_only_predicted(tmp_path):
    tables = {"train.csv": "image,cat,dog\na.jpg,1,1\nb.jpg,0,1\n", "test.csv": "image,cat,dog\nc.jpg,0,0\n"}
    dm = data(write(tmp_path, PHOTOS | tables))
    assert dm.test_sets == []
    assert "target" not in dm.predict_sets[0][0]


def test_an_image_of_a_dropped_class_stays_as_a_negative(tmp_path):
    write(tmp_path, PHOTOS | {"train.csv": "image,cat,dog\na.jpg,1,1\nb.jpg,0,1\nc.jpg,0,0\n"})
    assert names_in(data(tmp_path, class_map={"dog": None}).train_set) == {"a": ["cat"], "b": [], "c": []}


def test_folds_share_out_each_class_and_the_negatives(tagged):
    root, truth = tagged
    counts = []
    for fold in range(4):
        held = truth_of(data(root, folds=4, fold=fold).val_sets[0], truth)
        counts.append([*held.sum(axis=0), (~held.any(axis=1)).sum()])
    totals = np.array([*truth.sum(axis=0), (~truth.any(axis=1)).sum()])
    assert np.sum(counts, axis=0).tolist() == totals.tolist()
    assert (np.abs(counts - totals / 4) <= [4, 3, 2, 1, 1]).all()


def test_subsets_and_balancing_count_each_class(tagged):
    root, truth = tagged
    few = truth_of(data(root, shots=3).train_set, truth)
    assert few.sum(axis=0).min() >= 3
    assert (~few.any(axis=1)).sum() == 3
    half = truth_of(data(root, train_fraction=0.5).train_set, truth)
    assert half.sum(axis=0) == pytest.approx(truth.sum(axis=0) / 2, abs=4)
    drawn = torch.cat([batch["target"] for batch in data(root, balanced=True, batch_size=16).train_dataloader()])
    assert drawn[:, 3].sum() > 2 * truth[:, 3].sum()


def test_tools_count_images(tagged):
    root, truth = tagged
    dm = data(root)
    weights = (~truth).sum(axis=0) / truth.sum(axis=0)
    assert class_weights(dm).tolist() == pytest.approx(weights)
    assert class_weights(dm.train_dataloader()).tolist() == pytest.approx(weights)
    assert stats(dm).class_counts == truth.sum(axis=0).tolist()
    assert not check(dm).errors


@pytest.mark.parametrize("kind", [{"cutmix_alpha": 0}, {"mixup_alpha": 0}])
def test_a_mixed_target_has_the_shares_of_the_pixels(tmp_path, kind):
    """White images have both classes and the number 10, and black ones have neither."""
    pictures = {f"{number}.png": photo(255 * (number % 2)) for number in range(8)}
    rows = [f"{number}.png,1,1,10,white" if number % 2 else f"{number}.png,0,0,0,black" for number in range(8)]
    write(tmp_path, pictures | {"train.csv": "\n".join(["image,a,b,ten,shade", *rows])})
    recipe = DeiT(size=32, randaugment=0, erasing=0, smoothing=0.2, **kind)
    dm = data(ImageList(tmp_path, extra=["ten", "shade"]), recipe=recipe, batch_size=8, steps_per_epoch=6, seed=0)
    batches = list(dm.train_dataloader())
    white = torch.cat([dm.unnormalize(batch["image"]).mean(dim=(1, 2, 3)) for batch in batches])
    joined = {key: torch.cat([batch[key] for batch in batches]) for key in ("target", "ten", "shade")}
    assert ((white > 0.1) & (white < 0.9)).any()
    torch.testing.assert_close(joined["target"], (0.8 * white + 0.1)[:, None].expand(-1, 2), atol=0.005, rtol=0)
    torch.testing.assert_close(joined["ten"], 10 * white, atol=0.05, rtol=0)
    assert joined["shade"].tolist() == (white > 0.5).tolist()
    assert dm.draw(batches[0]).axes


def tied_scores(truth):
    return (np.random.default_rng(1).random(truth.shape) * 0.7 + 0.3 * truth).round(1)


def scikit_learns(truth, scores):
    by_class = zip(CLASSES, average_precision_score(truth, scores, average=None), strict=True)
    means = {"map": average_precision_score(truth, scores), "f1": f1_score(truth, scores > 0.5, average="macro")}
    return means | {f"ap/{name}": value for name, value in by_class}


def test_scores_equal_scikit_learns(tagged):
    root, truth = tagged
    dm = data(ImageList(root, test="train"), eval_batch_size=64)
    scores = tied_scores(truth)
    predictions = [{"probabilities": row} for row in truth_of(dm.test_sets[0], scores)]
    assert cases.scored(dm, predictions) == pytest.approx(scikit_learns(truth, scores))


def score_on_rank(root, truth):
    """The third rank has nothing, and the second repeats a batch of the first."""
    rank = int(os.environ["LOCAL_RANK"])
    dm = data(ImageList(root, test="train"), eval_batch_size=64)
    batches, scores = list(dm.test_dataloader()), truth_of(dm.test_sets[0], tied_scores(truth))
    distributed.init_process_group("gloo", rank=rank, world_size=3)
    metric = dm.metric(dm.test_sets[0])
    for batch in [batches[:2], batches[1:], []][rank]:
        metric.update([{"probabilities": scores[index]} for index in batch["index"]], batch)
    assert metric.compute() == pytest.approx(scikit_learns(truth, tied_scores(truth)))


@needs_fork
@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_each_sample_counts_once_on_ranks(tagged):
    assert run_on_ranks(3, score_on_rank, *tagged)


def test_the_model_learns_of_it_from_bare_loaders(tagged):
    dm = data(tagged[0])
    model = ClassificationModel(4, "test_resnet")
    cases.trainer(max_steps=1).fit(model, dm.train_dataloader())
    assert model.hparams["multi_label"]


def test_the_commands_need_no_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = np.random.default_rng(0).random((24, 4)) < 0.5
    runs.fit("classification", many_hot(tmp_path / "data", truth))
    assert runs.saved_config()["best"]["metric"] == "map"
    other = many_hot(tmp_path / "other", [[1, 0, 0, 0], [0, 0, 0, 0]])  # which alone would not be multi-label
    runs.run("test", runs.BEST, other, *runs.QUIET)
    runs.run("predict", runs.BEST, other, *runs.QUIET)
    with next(Path("predictions").glob("*.csv")).open() as file:
        rows = list(csv.DictReader(file))
    probabilities = [[float(row[f"probability/{name}"]) for name in CLASSES] for row in rows]
    assert len(rows) == 2
    assert sum(probabilities[0]) > 1.2
    assert rows[0]["classes"] == "|".join(np.array(CLASSES)[np.array(probabilities[0]) > 0.5])


def test_roboflows_export(samples):
    dm = data(samples / "exports/roboflow_multilabel")
    assert (dm.multi_label, dm.num_classes) == (True, 15)
    assert [int(it.labels().sum()) for it in (dm.train_set, *dm.val_sets)] == [8, 5]
