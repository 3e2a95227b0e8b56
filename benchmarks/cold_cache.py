"""What a cache costs while it fills, what it saves over ten epochs, and whether memory and open files stay flat."""

import argparse
import logging
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import psutil
from rich.console import Console
from rich.table import Table
from torch.utils.data import DataLoader, Subset

from benchmarks.peers.common import Peer, start_worker
from benchmarks.throughput import RECIPES, photo_like
from visionfeed.core.samples.cache import Cache, Pixels
from visionfeed.core.samples.cache.store import Store

EPOCHS = 10
PEER_TRIAL_SAMPLES = 500
SOAK_FRACTION = 0.08  # of the files, so that 200 epochs are quick


def write_files(photos, folder, count):
    """Distinct JPEG files in ten classes: each photo, rolled sideways by another number of pixels each time."""
    images = [cv2.imread(str(path)) for path in sorted(photos.rglob("*.jpg"))[:100]]
    for number in range(count):
        shift, choice = divmod(number, len(images))
        path = folder / f"class{number % 10}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), np.roll(images[choice], shift, axis=1), [cv2.IMWRITE_JPEG_QUALITY, 90])


def datamodule(root, args, **options):
    bench = RECIPES[args.recipe]
    return bench.datamodule(
        root, recipe=bench.recipe, batch_size=bench.batch_size, num_workers=args.workers, val_fraction=0, **options
    )


def timed(new_loader, epochs):
    """The seconds until the first batch, and those of each epoch. The first epoch includes making the loader."""
    start = time.perf_counter()
    loader = new_loader()
    first_batch = None
    lengths = []
    for _ in range(epochs):
        for _ in loader:
            first_batch = first_batch or time.perf_counter() - start
        lengths.append(time.perf_counter() - start)
        start = time.perf_counter()
    return first_batch, lengths


def peer_epoch(dataset, args):
    options = {"shuffle": True, "num_workers": args.workers, "worker_init_fn": start_worker}
    _, (seconds,) = timed(lambda: DataLoader(dataset, RECIPES[args.recipe].batch_size, **options), 1)
    return seconds


def fastest_peer(root, args):
    peers = {name: Peer(datamodule(root, args), load) for name, load in RECIPES[args.recipe].peers.items()}
    trial = range(min(PEER_TRIAL_SAMPLES, *map(len, peers.values())))
    name = min(peers, key=lambda name: peer_epoch(Subset(peers[name], trial), args))
    return name, peers[name]


def filling(root, cache, args):
    """Each round times a pair, one right after the other, since a machine's speed drifts."""
    peer_name, peer = fastest_peer(root, args)
    rounds = defaultdict(list)

    def run(epochs, **options):
        times = timed(datamodule(root, args, **options).train_dataloader, epochs)
        shutil.rmtree(cache, ignore_errors=True)
        return times

    for _ in range(args.first_epochs):
        first_batch, (epoch,) = run(1)
        cold_first_batch, (cold_epoch,) = run(1, cache=cache)
        # A virtual machine may have to ask its host for the page cache's memory, unless that was in use just now.
        _, (repeated_epoch,) = run(1, cache=cache)
        rounds["first batch"].append((cold_first_batch, first_batch))
        rounds["first epoch"].append((cold_epoch, epoch))
        rounds["first epoch, in the memory of a cache just deleted"].append((repeated_epoch, epoch))
    for _ in range(args.rounds):
        _, epochs = run(EPOCHS, cache=cache)
        rounds["second epoch"].append((epochs[1], statistics.median(epochs[2:])))
        rounds["ten epochs from a cold cache, fill included"].append((sum(epochs), EPOCHS * peer_epoch(peer, args)))
    others = *["no cache"] * 3, "later epochs", f"{peer_name}, which has no cache: ten times one epoch"
    table = Table(f"{args.recipe}, {args.files:,} files", "seconds", "compared with", "its seconds", "median ratio")
    for (label, pairs), other in zip(rounds.items(), others, strict=True):
        ours, theirs = np.transpose(pairs)
        table.add_row(
            label, f"{np.median(ours):.2f}", other, f"{np.median(theirs):.2f}", f"{np.median(ours / theirs):.3f}"
        )
    return table


def resources(processes):
    megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    return f"{megabytes:.1f}", str(sum(process.num_fds() for process in processes))


def over_epochs(root, cache, args):
    loader = datamodule(root, args, cache=cache, train_fraction=SOAK_FRACTION).train_dataloader()
    others = set(psutil.Process().children())
    for epoch in range(1, 201):
        for _ in loader:
            pass
        if epoch in (10, 100, 200):
            yield f"the workers after {epoch} epochs", *resources(set(psutil.Process().children()) - others)


def over_entries(folder, count):
    """Tiny entries of one file, each written and then read, as a worker would."""
    cache = Cache(Store(folder, None), "benchmark")
    pixels = Pixels({"image": np.zeros((8, 8, 3), np.uint8)}, (8, 8))
    for number in range(1, count + 1):
        cache.load(number, [__file__], number, lambda: pixels)
        cache.load(number, [__file__], number, decode=None)
        if number in (count // 100, count // 10, count):
            yield f"one process after {number:,} entries", *resources([psutil.Process()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", choices=["FineGrained", "DeiT"], default="FineGrained")
    parser.add_argument("--photos", type=Path, help="a folder of .jpg files to derive the set from; default: generated")
    parser.add_argument("--files", type=int, default=4000)
    parser.add_argument("--entries", type=int, default=200_000, help="for the test of memory; each takes 4 kB of disk")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of ten epochs")
    parser.add_argument("--first-epochs", type=int, default=21, help="rounds of one epoch, with and without a cache")
    parser.add_argument("--only", choices=["filling", "memory"])
    args = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        root, cache = Path(scratch, "data"), Path(scratch, "cache")
        write_files(args.photos or photo_like(args.recipe, Path(scratch, "photos")), root, args.files)
        if args.only != "memory":
            Console().print(filling(root, cache, args))
        if args.only != "filling":
            table = Table("", "resident MB", "open files")
            for row in [*over_epochs(root, cache, args), *over_entries(cache, args.entries)]:
                table.add_row(*row)
            Console().print(table)


if __name__ == "__main__":
    main()
