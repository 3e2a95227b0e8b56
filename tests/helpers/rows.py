"""The same small dataset for each task: as a folder, as items, and as Hugging Face's."""

import io
import json

import numpy as np
from PIL import Image

from tests.helpers.harness import TASKS

CLASSES = ["ant", "bee", "cow"]
HEIGHT, WIDTH = 40, 60


def noise(seed, size=(HEIGHT, WIDTH)):
    return np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def module(task, dataset, **options):
    datamodule, recipe = TASKS[task]
    return datamodule(dataset, **{"recipe": recipe, "global_batch_size": 4, "num_workers": 0} | options)


def items(task, count=9, first=0):
    """As dicts with the batch's keys. In classification they are sorted by class, as a folder lists them."""
    return [_item(task, first + number, 3 * number // count) for number in range(count)]


def _item(task, seed, label):
    if task == "stereo":
        disparity = np.full((HEIGHT, WIDTH), 1.5 + seed, np.float32)
        return {"left": noise(seed), "right": noise(seed + 1000), "disparity": disparity}
    if task == "detection":
        boxes = [[3 + seed % 9, 4, 35, 20], [30, 22, 55, 31 + seed % 7]]
        return {"image": noise(seed), "boxes": boxes, "labels": [1 + label, 1]}
    if task == "segmentation":
        return {"image": noise(seed), "mask": noise(seed + 1000)[..., 0] % 3}
    return {"image": noise(seed), "label": label}


def as_folder(task, rows, root):
    files = {}
    for number, row in enumerate(rows):
        name = f"{number:02}"
        if task == "stereo":
            files |= {f"left/{name}.png": png(row["left"]), f"right/{name}.png": png(row["right"])}
            files[f"disparity/{name}.png"] = png((row["disparity"] * 256).astype(np.uint16))
        elif task == "classification":
            files[f"{CLASSES[row['label']]}/{name}.png"] = png(row["image"])
        else:
            files[f"images/{name}.png"] = png(row["image"])
        if task == "segmentation":
            files |= {f"masks/{name}.png": png(row["mask"]), "classes.txt": "\n".join(CLASSES).encode()}
    if task == "detection":
        files["annotations.json"] = json.dumps(_coco(rows)).encode()
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def _coco(rows):
    objects = [(n, *pair) for n, row in enumerate(rows) for pair in zip(row["boxes"], row["labels"], strict=True)]
    return {
        "images": [{"id": n, "file_name": f"{n:02}.png", "height": HEIGHT, "width": WIDTH} for n in range(len(rows))],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)],
        "annotations": [
            {"id": number, "image_id": image, "category_id": label, "bbox": xywh(box)}
            for number, (image, box, label) in enumerate(objects)
        ],
    }


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def as_hugging_face(task, rows):
    """With the columns that the Hub's datasets have."""
    import datasets

    def encoded(key, convert=lambda pixels: pixels):
        return [{"bytes": png(convert(row[key])), "path": None} for row in rows]

    image, label = datasets.Image(), datasets.ClassLabel(names=CLASSES)
    if task == "stereo":
        truth = encoded("disparity", lambda values: (values * 256).astype(np.uint16))
        columns = {"left": (image, encoded("left")), "right": (image, encoded("right")), "disparity": (image, truth)}
    elif task == "detection":
        boxes = datasets.Sequence(datasets.Sequence(datasets.Value("float32")))
        objects = [{"bbox": list(map(xywh, it["boxes"])), "category": [n - 1 for n in it["labels"]]} for it in rows]
        feature = {"bbox": boxes, "category": datasets.Sequence(label)}
        columns = {"image": (image, encoded("image")), "objects": (feature, objects)}
    elif task == "segmentation":
        columns = {"image": (image, encoded("image")), "annotation": (image, encoded("mask"))}
    else:
        columns = {"img": (image, encoded("image")), "label": (label, [row["label"] for row in rows])}
    features = datasets.Features({name: feature for name, (feature, _) in columns.items()})
    return datasets.Dataset.from_dict({name: cells for name, (_, cells) in columns.items()}, features)


class Lazy:
    """As torchvision's: each item is made when it is asked for."""

    def __init__(self, rows, change=None, **attributes):
        self.rows, self.change, self.taken = rows, change, set()
        vars(self).update(attributes)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        self.taken.add(index)
        return self.change(self.rows[index]) if self.change else self.rows[index]


def pairs(count, first=0, classes=3):
    return [(noise(first + number, (12, 16)), number % classes) for number in range(count)]


def labels_of(dataset):
    return [int(dataset.read(index)["label"]) for index in range(len(dataset))]


def follow(error, data, position=0):
    """The `Indexable` that a remedy gives."""
    import re

    from visionfeed import Indexable

    line = re.findall(r"Indexable\(.*?[\]}]\)", error.remedy)[position]
    return eval(line.replace("train=...", "train=data"), {"Indexable": Indexable, "data": data})
