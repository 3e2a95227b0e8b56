"""Whether DeiT's samples are distributed as those of timm's own pipeline, on the same files."""

import argparse
import random
import sys
from collections import defaultdict

import numpy as np
import torch
from PIL import Image
from scipy.stats import ks_2samp
from timm.data import RandomResizedCropAndInterpolation
from timm.data.random_erasing import RandomErasing

from benchmarks.peers.classification import timm_mixup, timm_transform
from visionfeed import ClassificationDataModule
from visionfeed.classification import DeiT

RISK = 1e-4  # of calling two equal distributions different, for each quantity


def note_crop(values, height, width, image):
    values["crop area"].append(height * width / (image.height * image.width))
    values["crop aspect"].append(width / height)


def note_pixels(values, image):
    """Of a normalised image [3, H, W]."""
    for name, channel in zip(("red", "green", "blue"), image, strict=True):
        values[f"mean {name}"].append(channel.mean().item())
    values["deviation"].append(image.std().item())


def ours(dm, photos, count):
    recipe, values, rng = dm.recipe, defaultdict(list), np.random.default_rng(0)
    for number in range(count):
        photo = photos[number % len(photos)]
        plan = recipe._plan((photo.height, photo.width), rng)
        note_crop(values, *plan.window.size, photo)
        values["erased share"].append(np.prod(plan.erased.size) / recipe.size**2 if plan.erased else 0)
        values["partner's weight"].append(recipe._plan_mix((recipe.size, recipe.size), rng).partner_weight)
    for batch in dm.train_dataloader():
        note_pixels(values, batch["image"][0])  # the second has the same mixing, so it is no independent draw
    return values


def timms(recipe, photos, count):
    values = defaultdict(list)
    transform, mixup, erase = timm_transform(recipe), timm_mixup(recipe, 2), RandomErasing(0.25, device="cpu")
    for number in range(count):
        photo = photos[number % len(photos)]
        *_, height, width = RandomResizedCropAndInterpolation.get_params(photo, recipe.crop_area, recipe.crop_aspect)
        note_crop(values, height, width, photo)
        values["erased share"].append((erase(torch.ones(1, recipe.size, recipe.size)) == 0).float().mean().item())
        pair = torch.stack([transform(photo), transform(random.choice(photos))])
        images, targets = mixup(pair, torch.tensor([0, 1]))
        values["partner's weight"].append(unsmoothed(targets[0, 1].item(), mixup))
        note_pixels(values, images[0])
    return values


def unsmoothed(share, mixup):
    return (share - mixup.label_smoothing / mixup.num_classes) / (1 - mixup.label_smoothing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="any classification dataset")
    parser.add_argument("--count", type=int, default=3000)
    args = parser.parse_args()
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    options = {"batch_size": 2, "steps_per_epoch": args.count, "val_fraction": 0, "num_workers": 0, "seed": 0}
    dm = ClassificationDataModule(args.root, recipe=DeiT(), **options)
    drawn = random.sample(range(len(dm.train_set)), min(len(dm.train_set), args.count))
    photos = [Image.open(dm.train_set.path(index)).convert("RGB") for index in drawn]
    our_values, their_values = ours(dm, photos, args.count), timms(dm.recipe, photos, args.count)

    print(f"{'':18}{'visionfeed':>16}{'timm':>16}{'KS p':>8}")
    p_values = []
    for name, values in our_values.items():
        both = values, their_values[name]
        p_values.append(ks_2samp(*both).pvalue)
        summaries = "".join(f"{np.mean(side):8.3f} ±{np.std(side):6.3f}" for side in both)
        print(f"{name:18}{summaries}{p_values[-1]:8.3f}")
    if min(p_values) < RISK:
        sys.exit("The distributions differ.")


if __name__ == "__main__":
    main()
