"""Whether DETR's samples are distributed as those of its published steps in torchvision, on the same files."""

from itertools import cycle, islice

from benchmarks.distributions.detection import agree, datamodule, exit_unless, measured, our_samples, seeded_arguments
from benchmarks.peers.detection import torchvision_detr
from visionfeed.detection import DETR


def their_samples(dm, count):
    load = torchvision_detr(dm)
    for record in islice(cycle(dm.train_set.records), count):
        image, boxes, _ = load(record)
        yield image, boxes


def main():
    args = seeded_arguments(__doc__)
    dm = datamodule(DETR(), args)
    exit_unless(agree("default", measured(our_samples(dm)), measured(their_samples(dm, args.count))))


if __name__ == "__main__":
    main()
