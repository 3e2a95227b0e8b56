"""A pretrained DETR on our batches against its own processor: python -m benchmarks.verify_detr [SAMPLES]

SAMPLES holds coco/ in its official layout. The model is downloaded, and needs the `examples` extra.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from visionfeed import DetectionDataModule
from visionfeed.detection import DETR, COCODetection, pixel_mask

if TYPE_CHECKING:
    from benchmarks.verify import Result

NAME = "facebook/detr-resnet-50"
FIGURES = [
    *("coco_map", "coco_map50", "coco_map75", "coco_map_small", "coco_map_medium", "coco_map_large"),
    *("coco_mar1", "coco_mar10", "coco_mar100", "coco_mar_small", "coco_mar_medium", "coco_mar_large"),
]
Rows = list[dict[str, Any]]  # of a COCO results file


def pretrained_detr(samples: Path) -> Iterator["Result"]:
    """Our recipe and metric against the model's own processor and pycocotools, on the validation images."""
    from transformers import AutoImageProcessor, DetrForObjectDetection

    from benchmarks.verify import Result  # which imports this file

    model = DetrForObjectDetection.from_pretrained(NAME).eval()
    processor = AutoImageProcessor.from_pretrained(NAME)
    with redirect_stdout(io.StringIO()):
        truth = COCO(samples / "coco/annotations/instances_val2017.json")
    with torch.no_grad():
        ours, our_rows = _by_visionfeed(model, processor, samples / "coco")
        theirs = _figures(truth, _by_its_own_processor(model, processor, truth, samples / "coco/val2017"))

    name = f"AP {ours[0]:.4f} against {theirs[0]:.4f} by its own processor and pycocotools, difference"
    yield Result(name, abs(ours[0] - theirs[0]), 0.01, False)
    differences = [abs(one - other) for one, other in zip(ours, _figures(truth, our_rows), strict=True)]
    yield Result("largest difference from pycocotools' 12 figures on our predictions", max(differences), 1e-4, False)


def _by_visionfeed(model: Any, processor: Any, root: Path) -> tuple[list[float], Rows]:
    dm = DetectionDataModule(COCODetection(root), recipe=DETR(), eval_batch_size=1, num_workers=0)
    (dataset,) = dm.val_sets
    label_of = torch.zeros(model.config.num_labels, dtype=torch.int64)  # the model's classes are COCO's ids
    label_of[list(dataset.category_ids.values())] = torch.tensor(list(dataset.category_ids))
    metric = dm.metric(dataset)
    rows = []
    for batch in dm.val_dataloader():
        output = model(batch["image"], pixel_mask(batch))
        (found,) = processor.post_process_object_detection(output, threshold=0, target_sizes=batch["size"])
        known = label_of[found["labels"]] > 0
        found = {key: values[known] for key, values in found.items()}
        (prediction,) = dm.to_original([found | {"labels": label_of[found["labels"]]}], batch)
        metric.update([prediction], batch)
        rows += _rows(dataset.id(int(batch["index"])), prediction | {"labels": found["labels"]})
    figures = metric.compute()
    return [figures.get(name, -1) for name in FIGURES], rows


def _by_its_own_processor(model: Any, processor: Any, truth: COCO, folder: Path) -> Rows:
    rows = []
    for entry in truth.dataset["images"]:
        image = Image.open(folder / entry["file_name"]).convert("RGB")
        output = model(**processor(images=image, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(output, threshold=0, target_sizes=[image.size[::-1]])
        rows += _rows(entry["id"], found)
    return rows


def _rows(image_id: int | str, found: dict[str, torch.Tensor]) -> Rows:
    rows = []
    boxes, labels, scores = (found[key].tolist() for key in ("boxes", "labels", "scores"))
    for (x1, y1, x2, y2), label, score in zip(boxes, labels, scores, strict=True):
        rows.append({"image_id": image_id, "category_id": label, "score": score, "bbox": [x1, y1, x2 - x1, y2 - y1]})
    return rows


def _figures(truth: COCO, rows: Rows) -> list[float]:
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(rows), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return list(evaluation.stats)


if __name__ == "__main__":
    from benchmarks.verify import SAMPLES

    results = list(pretrained_detr(Path(sys.argv[1]) if sys.argv[1:] else SAMPLES))
    for result in results:
        print(f"{'ok' if result.holds else 'FAILED':6} {result.name}: {result.value:.4f}")
    sys.exit(not all(result.holds for result in results))
