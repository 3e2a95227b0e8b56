"""Scores and written results of masks, keypoints and oriented boxes, against pycocotools and shapely."""

import contextlib
import io
import json
import os

import cv2
import numpy as np
import pytest
import torch
from lightning.pytorch import LightningModule, Trainer
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from shapely import Polygon

from tests.helpers.files import HEIGHT, WIDTH, coco, write
from tests.helpers.processes import run_on_ranks
from visionfeed import DetectionDataModule
from visionfeed.detection import SSD, COCODetection, DOTADetection
from visionfeed.detection.oriented import oriented_iou
from visionfeed.models import PredictionWriter

pytestmark = pytest.mark.filterwarnings("ignore::visionfeed.DatasetWarning", "ignore:__array__ implementation")

SIZES = "small", "medium", "large"
MASK_NAMES = ["map", "map50", "map75", *(f"map_{it}" for it in SIZES), "mar1", "mar10", "mar100"]
MASK_NAMES += [f"mar_{it}" for it in SIZES]
KEYPOINT_NAMES = [f"{kind}{end}" for kind in ("map", "mar") for end in ("", "50", "75", "_medium", "_large")]


def _module(dataset, **options):
    return DetectionDataModule(dataset, recipe=SSD(size=640, matching=False), num_workers=0, **options)


def _batch(index, size):
    return {"index": torch.tensor([index]), "original_size": torch.tensor([size])}


def _quietly(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        return function(*arguments)


def _by_pycocotools(truth, rows, kind, prefix, names):
    evaluation = COCOeval(truth, _quietly(truth.loadRes, rows), kind)
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        _quietly(step)
    return {prefix + name: value for name, value in zip(names, evaluation.stats, strict=True) if value >= 0}


def _scores_of_noisy_coco(samples, key, file, noisy):
    """Ours, and the rows for pycocotools. `noisy` gives an annotation's prediction in both forms."""
    truth = _quietly(COCO, samples / f"coco/annotations/{file}_val2017.json")
    dm = _module(COCODetection(samples / "coco"), **{key: True})
    (dataset,) = dm.val_sets
    label_of = {own: label for label, own in dataset.category_ids.items()}
    metric, rows, rng = dm.metric(dataset), [], np.random.default_rng(0)
    for index in range(len(dataset)):
        image = truth.imgs[dataset.id(index)]
        found = [(it, *noisy(truth, it, rng)) for it in truth.imgToAnns[image["id"]] * 2 if rng.random() < 0.8]
        scores = torch.from_numpy(rng.random(len(found))).float()
        prediction = {
            "boxes": torch.zeros(len(found), 4),
            "labels": torch.tensor([label_of[it["category_id"]] for it, _, _ in found]),
            "scores": scores,
            key: np.array([ours for _, ours, _ in found]),
        }
        metric.update([prediction], _batch(index, (image["height"], image["width"])))
        for (it, _, theirs), score in zip(found, scores.tolist(), strict=True):
            rows.append({"image_id": image["id"], "category_id": it["category_id"], "score": score} | theirs)
    return metric, truth, rows


def test_mask_scores_equal_pycocotools(samples):
    def noisy(truth, annotation, rng):
        mask = np.roll(truth.annToMask(annotation), rng.integers(-3, 4, 2), axis=(0, 1))
        return mask > 0, {"segmentation": rle.encode(np.asfortranarray(mask))}

    metric, truth, rows = _scores_of_noisy_coco(samples, "masks", "instances", noisy)
    expected = _by_pycocotools(truth, rows, "segm", "coco_mask_", MASK_NAMES)
    assert {name: value for name, value in metric.compute().items() if "mask" in name} == pytest.approx(expected)
    assert 0.2 < expected["coco_mask_map"] < 0.8
    assert sum(part.nbytes for part in metric.masks) < 1000 * len(rows)


def test_keypoint_scores_equal_pycocotools(samples):
    def noisy(truth, annotation, rng):
        points = np.reshape(annotation["keypoints"], (17, 3)).astype(np.float32)
        points[points[:, 2] == 0, :2] = annotation["bbox"][:2]
        points[:, :2] += rng.normal(0, 0.06 * annotation["area"] ** 0.5, (17, 2))
        return points, {"keypoints": points.ravel().tolist()}

    metric, truth, rows = _scores_of_noisy_coco(samples, "keypoints", "person_keypoints", noisy)
    expected = _by_pycocotools(truth, rows, "keypoints", "coco_keypoint_", KEYPOINT_NAMES)
    assert {name: value for name, value in metric.compute().items() if "keypoint" in name} == pytest.approx(expected)
    assert 0.2 < expected["coco_keypoint_map"] < 0.8


def _shapely_iou(one, other):
    one, other = Polygon(one), Polygon(other)
    return one.intersection(other).area / one.union(other).area


def test_oriented_iou_equals_shapelys():
    """Whole numbers make edges touch, overlap and stand upright. Some are concave, and they go either way round."""
    rng = np.random.default_rng(0)
    quads = np.concatenate([rng.integers(0, 5, (70, 4, 2)), rng.random((40, 4, 2)) * 5]) + 3000
    quads = np.array([quad for quad in quads if Polygon(quad).is_valid and Polygon(quad).area])
    expected = [[_shapely_iou(one, other) for other in quads] for one in quads]
    np.testing.assert_allclose(oriented_iou(quads, quads), expected, atol=1e-9)
    assert oriented_iou(quads[:0], quads).shape == (0, len(quads))


def _dota_precision(found, true):
    """Of one class. Rows are (image, corners, score) and (image, corners, difficult)."""
    taken, hits = set(), []
    for image, corners, _ in sorted(found, key=lambda row: -row[2]):
        near = [n for n, row in enumerate(true) if row[0] == image and np.abs(row[1] - corners).min() < 20]
        iou, best = max(((_shapely_iou(corners, true[n][1]), n) for n in near), default=(0, None))
        if iou <= 0.5 or not true[best][2]:
            hits.append(iou > 0.5 and best not in taken)
            taken.add(best if iou > 0.5 else None)
    recall = np.cumsum(hits) / sum(not row[2] for row in true)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return np.mean([precision[recall >= tenth / 10].max(initial=0) for tenth in range(11)])


def test_oriented_scores_follow_dotas_protocol(samples):
    dm = _module(DOTADetection(samples / "dota", train=[], test="all"), oriented=True)
    (dataset,) = dm.test_sets
    metric, rng, found, true = dm.metric(dataset), np.random.default_rng(0), {}, {}
    for index in range(len(dataset)):
        lines = (samples / f"dota/labelTxt/{dataset.path(index).stem}.txt").read_text().splitlines()[2:]
        rows = [(np.float32(words[:8]).reshape(4, 2), words[8], words[9] == "1") for words in map(str.split, lines)]
        assert len(dataset.records[index].boxes) == len(rows) == {"P0706": 536, "P1888": 64}[dataset.path(index).stem]
        rows = [row for row in rows if row[1] != "ship"] + [row for row in rows if row[1] == "ship"]
        guesses = [(quad + np.float32(rng.normal(0, 2.5, 2)), name, rng.random()) for quad, name, _ in rows[:100] * 2]
        for by_class, listed in ((true, rows), (found, guesses)):
            for quad, name, last in listed:
                by_class.setdefault(name, []).append((index, quad, last))
        quads, names, scores = zip(*guesses, strict=True)
        labels = torch.tensor(list(map(dm.classes.index, names)))
        prediction = {"oriented_boxes": np.array(quads), "labels": labels, "scores": torch.tensor(scores)}
        metric.update([prediction], _batch(index, cv2.imread(str(dataset.path(index))).shape[:2]))
    expected = {f"oriented_ap/{name}": _dota_precision(found[name], true[name]) for name in true}
    scores = metric.compute()
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert 0.2 < scores["oriented_map"] == pytest.approx(np.mean(list(expected.values())))
    assert scores["oriented_map"] < 0.8


TRIANGLE = [10, 5, 40, 5, 10, 35]
POINTS = [12, 8, 2, 30, 8, 2]


def _small(root, bare_object=None):
    cat = "cat", {"bbox": [10, 5, 30, 30], "segmentation": [TRIANGLE], "keypoints": POINTS, "area": 450}
    objects = [cat] if bare_object is None else [cat, ("cat", {"bbox": [45, 5, 10, 30]} | bare_object)]
    labels = coco({f"{name}.jpg": objects for name in "abc"}, ["cat", "sea/lion cub"])
    labels["categories"][0]["keypoints"] = ["left eye", "right eye"]
    return write(root, {"test.json": labels} | {f"{name}.jpg": ... for name in "abc"})


def _all_shapes(root):
    return _module(COCODetection(root), masks=True, keypoints=True, oriented=True)


def _perfect(shift=0):
    mask = rle.decode(rle.frPyObjects([TRIANGLE], HEIGHT, WIDTH))[..., 0]
    corners = cv2.boxPoints(cv2.minAreaRect(np.float32(TRIANGLE).reshape(3, 2)))
    return {
        "labels": torch.tensor([1]),
        "scores": torch.tensor([0.5]),
        "masks": torch.from_numpy(np.roll(mask, shift, axis=1)[None] > 0),
        "keypoints": torch.tensor(POINTS).reshape(1, 2, 3) + shift,
        "oriented_boxes": torch.from_numpy(corners[None]) + shift,
    }


MAIN = "coco_mask_map", "coco_keypoint_map", "oriented_map"
NOTHING = {"boxes": torch.empty(0), "labels": torch.empty(0), "scores": torch.empty(0)}


def _main_scores(dm, predictions, **options):
    metric = dm.metric(dm.test_sets[0], **options)
    for index, prediction in predictions:
        metric.update([prediction], _batch(index, (HEIGHT, WIDTH)))
    scores = metric.compute()
    return [scores.get(name) for name in MAIN]


@pytest.mark.parametrize("bare_object", [{}, {"segmentation": [[45, 5, 55, 35]]}])
def test_an_object_without_a_mask_or_points_counts_neither_way(tmp_path, bare_object):
    dm = _all_shapes(_small(tmp_path, bare_object))
    assert _main_scores(dm, [(0, _perfect())])[:2] == pytest.approx([1, 1])


def test_only_boxes_get_only_their_scores_and_no_detections_get_zero(tmp_path):
    dm = _all_shapes(_small(tmp_path))
    boxes = {"boxes": torch.tensor([[10, 5, 40, 35]]), "labels": torch.tensor([1]), "scores": torch.tensor([1])}
    assert _main_scores(dm, [(0, boxes), (1, NOTHING)]) == [None] * 3
    assert _main_scores(dm, [(0, NOTHING)]) == [0] * 3


def test_sigmas_say_how_far_off_a_point_may_be(tmp_path):
    dm = _all_shapes(_small(tmp_path))
    assert _main_scores(dm, [(0, _perfect(shift=5))])[1] == 0
    assert _main_scores(dm, [(0, _perfect(shift=5))], sigmas=[1, 1])[1] == pytest.approx(1)
    with pytest.raises(ValueError, match="sigmas"):
        dm.metric(dm.test_sets[0], sigmas=[1])


def _score_on_ranks(root):
    """The second rank repeats an image of the first; in the second round it gets nothing."""
    dm = _all_shapes(root)
    dealt = [[(0, _perfect()), (2, NOTHING)], [(1, _perfect(shift=20)), (0, _perfect())]]
    rank = int(os.environ["LOCAL_RANK"])
    torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
    for own in (dealt[rank], [] if rank else dealt[0] + dealt[1]):
        assert _main_scores(dm, own) == pytest.approx([34 / 101, 34 / 101, 4 / 11])


def test_each_image_counts_once_on_two_ranks(tmp_path):
    assert run_on_ranks(2, _score_on_ranks, _small(tmp_path))


def test_written_results_are_cocos_and_dotas(tmp_path):
    class Model(LightningModule):
        def predict_step(self, batch):
            return [_perfect() for _ in batch["index"]]

    root = _small(tmp_path / "data")
    writer = PredictionWriter(tmp_path / "out", draw=True)
    Trainer(callbacks=[writer], logger=False, enable_progress_bar=False).predict(Model(), _all_shapes(root))
    rows = json.loads((tmp_path / "out/test.json").read_text())
    truth = _quietly(COCO, root / "test.json")
    for annotation in truth.dataset["annotations"]:
        annotation |= {"iscrowd": 0, "id": annotation["id"] + 1}
    _quietly(truth.createIndex)
    assert _by_pycocotools(truth, rows, "segm", "", MASK_NAMES)["map"] == pytest.approx(1)
    assert rows[0]["keypoints"] == POINTS
    files = {path.name: path.read_text().splitlines() for path in (tmp_path / "out/test").iterdir()}
    assert files["Task1_sea%2Flion%20cub.txt"] == []
    name, score, *corners = files["Task1_cat.txt"][1].split()
    assert (name, score) == ("b", "0.5")
    assert list(map(float, corners)) == pytest.approx(_perfect()["oriented_boxes"].ravel().tolist(), abs=0.01)
    assert len(list((tmp_path / "out/test.drawn").iterdir())) == 3
