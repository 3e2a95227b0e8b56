"""Run the tests that need a GPU, then measure how long a real training step waits for its batch.

A ResNet-18 segmentation model trains on generated photographs with the DeepLab recipe, fed by each loader in turn.
The tests include two ranks under NCCL if there are two GPUs. The wait runs from the end of one step until the
next batch is on the device, normalised.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from rich.console import Console
from rich.table import Table
from torch.utils.data import DataLoader, RandomSampler

from benchmarks.peers import pillow
from benchmarks.peers.common import Peer, start_worker
from benchmarks.peers.segmentation import albumentations_segmentation
from benchmarks.throughput import photo_like
from visionfeed import SegmentationDataModule
from visionfeed.models import SegmentationModel
from visionfeed.segmentation import DeepLab
from visionfeed.tools.caching import fill

PEERS = {"albumentations": albumentations_segmentation, "Pillow": pillow.deeplab}
TESTS = Path(__file__).parents[1] / "tests"


class Timing(NamedTuple):
    """The seconds of a mean step."""

    waiting: float
    training: float


def datamodule(root, args, **options):
    steps = args.warm_up + args.steps
    sizes = {"batch_size": args.batch_size, "steps_per_epoch": steps, "num_workers": args.workers}
    return SegmentationDataModule(root, recipe=DeepLab(crop=args.crop), val_fraction=0, **sizes, **options)


def peer_batches(dm, load, args):
    dataset = Peer(dm, load)
    sampler = RandomSampler(dataset, replacement=True, num_samples=(args.warm_up + args.steps) * args.batch_size)
    options = {"num_workers": args.workers, "worker_init_fn": start_worker, "pin_memory": args.device.type == "cuda"}
    for image, mask in DataLoader(dataset, args.batch_size, sampler=sampler, **options):
        yield {"image": image.to(args.device, non_blocking=True), "mask": mask.to(args.device, non_blocking=True)}


def loaders(root, cache, args):
    for name, load in PEERS.items():
        yield name, peer_batches(datamodule(root, args), load, args)
    yield "visionfeed, files", datamodule(root, args, device=args.device).train_dataloader()
    cached = datamodule(root, args, device=args.device, cache=cache)
    fill(cached.train_set)
    yield "visionfeed, cache", cached.train_dataloader()


def clock(device):
    """The time once the training stream has done all that it was given. The next batch is staged on another."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
    return time.perf_counter()


def train(model, batches, args):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    timings = []
    asked = clock(args.device)
    for batch in batches:
        received = clock(args.device)
        with torch.autocast(args.device.type, torch.bfloat16, enabled=args.device.type == "cuda"):
            loss = sum(model._losses(batch).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        done = clock(args.device)
        timings.append(Timing(waiting=received - asked, training=done - received))
        asked = done
    return Timing(*torch.tensor(timings[args.warm_up :]).mean(dim=0).tolist())


def measure(args):
    with tempfile.TemporaryDirectory() as scratch:
        root = args.data or photo_like("DeepLab", Path(scratch, "data"))
        model = SegmentationModel(datamodule(root, args).num_classes).to(args.device)
        return {name: train(model, batches, args) for name, batches in loaders(root, Path(scratch, "cache"), args)}


def table(timings, args):
    device = torch.cuda.get_device_name(args.device) if args.device.type == "cuda" else "the CPU, not a GPU"
    title = f"On {device}, with {args.workers} workers"
    table = Table("loader", "waiting ms", "training ms", "time waiting", "samples/s", title=title)
    for name, (waiting, training) in timings.items():
        step = waiting + training
        figures = f"{waiting * 1000:.1f}", f"{training * 1000:.1f}", f"{waiting / step:.0%}"
        table.add_row(name, *figures, f"{args.batch_size / step:,.0f}")
    return table


def parse(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda", help="cpu only tries out this script")
    parser.add_argument("--data", type=Path, metavar="ROOT", help="a VOC dataset; default: generated")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--crop", type=int, default=481)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--warm-up", type=int, default=20, help="steps that are not counted; they fill the cache")
    return parser.parse_args(argv)


def main(argv=None):
    """The exit status, which is that of the tests."""
    args = parse(argv)
    if args.device.type == "cuda" and not torch.cuda.is_available():
        print("This machine has no GPU that torch can use, so nothing was tested or measured.")
        return 0
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "gpu or cuda", TESTS])
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    Console().print(table(measure(args), args))
    return tests.returncode


if __name__ == "__main__":
    sys.exit(main())
