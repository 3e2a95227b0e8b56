"""Whether YOLO's samples are distributed as those of Ultralytics' own pipeline, on the same files."""

import tempfile

from torchvision.ops import box_convert

from benchmarks.distributions.detection import agree, datamodule, exit_unless, measured, our_samples, seeded_arguments
from benchmarks.peers.ultralytics_set import ultralytics_set
from visionfeed.detection import YOLO

RECIPES = {
    "default": YOLO(),
    "mosaic closed": YOLO(mosaic=0),
    "mixup, turned": YOLO(size=320, mixup=0.5, rotation=20, shear=5),
}


def their_samples(dm, count):
    with tempfile.TemporaryDirectory() as folder:
        dataset = ultralytics_set(dm, folder, cache="ram")  # only then does it draw from the whole dataset
        for number in range(count):
            sample = dataset[number % len(dataset)]
            yield sample["img"] / 255, box_convert(sample["bboxes"], "cxcywh", "xyxy") * dm.recipe.size


def main():
    args = seeded_arguments(__doc__)
    agreed = []
    for title, recipe in RECIPES.items():
        dm = datamodule(recipe, args)
        agreed.append(agree(title, measured(our_samples(dm)), measured(their_samples(dm, args.count))))
    exit_unless(all(agreed))


if __name__ == "__main__":
    main()
