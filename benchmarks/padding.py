"""The part of DETR's training batches that is padding, with and without `group_by_aspect`."""

import argparse

from visionfeed import DetectionDataModule


def padding(args, group_by_aspect):
    sizes = {"batch_size": args.batch_size, "steps_per_epoch": args.steps}
    dm = DetectionDataModule(args.root, recipe="DETR", group_by_aspect=group_by_aspect, compact=True, **sizes)
    shown = padded = 0
    for batch in dm.train_dataloader():
        shown += batch["size"].prod(dim=1).sum().item()
        padded += batch["image"][:, 0].numel()
    return 1 - shown / padded


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="a detection dataset")
    parser.add_argument("--batch-size", type=int, default=4, help="on each device")
    parser.add_argument("--steps", type=int, default=400)
    args = parser.parse_args()
    print(f"{padding(args, False):.0%} of the pixels are padding, and {padding(args, True):.0%} with group_by_aspect")


if __name__ == "__main__":
    main()
