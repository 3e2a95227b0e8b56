"""What the comparisons of the detection recipes share."""

import argparse
import random
import sys
from collections import defaultdict

import numpy as np
import torch
from scipy.stats import ks_2samp

from visionfeed import DetectionDataModule
from visionfeed.detection import to_targets

RISK = 1e-4  # of calling two equal distributions different, for each quantity


def seeded_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("root", help="any detection dataset")
    parser.add_argument("--count", type=int, default=2000, help="the samples from each pipeline")
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    return parser.parse_args()


def datamodule(recipe, args):
    options = {"batch_size": 1, "steps_per_epoch": args.count, "val_fraction": 0, "num_workers": 0, "seed": 0}
    return DetectionDataModule(args.root, recipe=recipe, **options)


def our_samples(dm):
    for batch in dm.train_dataloader():
        yield batch["image"][0], to_targets(batch)[0]["boxes"]


def measured(samples):
    """Of images [3, H, W] and their boxes in pixels. One box stands for each image, so that draws are independent."""
    values = defaultdict(list)
    for image, boxes in samples:
        height, width = image.shape[1:]
        values["height"].append(height)
        values["width"].append(width)
        pixels = image[:, ::8, ::8].numpy()
        for name, channel in zip(("red", "green", "blue"), pixels, strict=True):
            values[f"mean {name}"].append(channel.mean())
        values["deviation"].append(pixels.std())
        values["colourfulness"].append(np.ptp(pixels, axis=0).mean())
        values["boxes"].append(len(boxes))
        if len(boxes):
            left, top, right, bottom = random.choice(boxes.tolist())
            values["box side"].append(np.sqrt((right - left) * (bottom - top)))
            values["box log aspect"].append(np.log((right - left) / (bottom - top)))
            values["box centre x"].append((left + right) / 2 / width)
            values["box centre y"].append((top + bottom) / 2 / height)
    return values


def agree(title, our_values, their_values):
    """Print both sides' means and deviations, with the p-value of a Kolmogorov-Smirnov test."""
    print(f"{title:24}{'visionfeed':>18}{'original':>18}{'KS p':>8}")
    p_values = []
    for name, values in our_values.items():
        both = np.round(values, 3), np.round(their_values[name], 3)  # or rounding errors would split common values
        p_values.append(ks_2samp(*both, method="asymp").pvalue)
        summaries = "".join(f"{np.mean(side):9.3f} ±{np.std(side):7.3f}" for side in both)
        print(f"  {name:22}{summaries}{p_values[-1]:8.3f}")
    return min(p_values) >= RISK


def exit_unless(agreed):
    if not agreed:
        sys.exit("The distributions differ.")
