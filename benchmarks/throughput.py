"""Training samples per second for every recipe, against its peers, in interleaved rounds of one run."""

import argparse
import json
import logging
import statistics
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
from rich.console import Console
from rich.table import Table
from torch.utils.data import DataLoader, RandomSampler

from benchmarks.chart import draw_chart
from benchmarks.peers import classification, detection, segmentation, stereo
from benchmarks.peers.common import Peer, decoding_alone, start_worker
from visionfeed.formats.folders import walk

RECIPES = segmentation.BENCHES | detection.BENCHES | stereo.BENCHES | classification.BENCHES
ENDLESS = 400_000


class Contender:
    """A loader that is started once, and runs only during its turns."""

    def __init__(self, loader, batch_size):
        others = set(psutil.Process().children())
        self.batches, self.batch_size = iter(loader), batch_size
        next(self.batches)
        self.workers = list(set(psutil.Process().children()) - others)
        self.rates, self.cpu_ms, self.memory_mb = [], [], 0
        self.rest()

    def cpu_seconds(self):
        return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in self.workers)

    def turn(self, seconds):
        for _ in range(3 * len(self.workers)):  # the batches that were made while waiting, and one more each
            next(self.batches)
        start, cpu, samples = time.perf_counter(), self.cpu_seconds(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            for _ in self.workers:
                next(self.batches)
                samples += self.batch_size
        self.rates.append(samples / elapsed)
        self.cpu_ms.append((self.cpu_seconds() - cpu) / samples * 1000)
        self.memory_mb = max(self.memory_mb, sum(worker.memory_full_info().pss for worker in self.workers) / 1e6)
        self.rest()

    def rest(self):
        """Wait until the workers have filled their queues, so that they take nothing from the next contender."""
        before = -1
        while (now := self.cpu_seconds()) - before > 0.01:
            before = now
            time.sleep(0.1)

    def result(self):
        rate, cpu_ms = statistics.median(self.rates), statistics.median(self.cpu_ms)
        return {"rate": rate, "cpu_ms": cpu_ms, "memory_mb": self.memory_mb}


def loaders(name, root, workers, cache):
    bench = RECIPES[name]
    size = bench.batch_size

    def ours(**options):
        options |= {"batch_size": size, "steps_per_epoch": ENDLESS // size, "num_workers": workers, "val_fraction": 0}
        return bench.datamodule(root, recipe=bench.recipe, **options | (bench.options or {}))

    loads = {"plain": bench.plain, **bench.peers, "decoding alone": decoding_alone}
    for label, load in loads.items():
        if load:
            dataset = Peer(ours(), load)
            sampler = RandomSampler(dataset, replacement=True, num_samples=ENDLESS)
            yield label, DataLoader(dataset, size, sampler=sampler, num_workers=workers, worker_init_fn=start_worker)
    for origin, folder in (("files", None), ("cache", cache)):
        for form in ("compact", "finished"):
            yield f"{origin}, {form}", ours(cache=folder, compact=form == "compact").train_dataloader()


def photo_like(name, folder):
    """Generated scenes with a sensor's grain, so that the files are as large and slow to decode as photographs."""
    root, rng = RECIPES[name].generate(folder), np.random.default_rng(0)
    for path in walk(root):
        if (image := cv2.imread(path, cv2.IMREAD_UNCHANGED)).ndim == 3:
            grain = rng.normal(0, 1.5 if path.endswith("png") else 6, (*image.shape[:2], 1))
            cv2.imwrite(
                path,
                (image + grain).clip(0, 255).astype(np.uint8),
                [cv2.IMWRITE_PNG_COMPRESSION, 4] * path.endswith("png"),
            )
    return root


def measure(name, root, args):
    with tempfile.TemporaryDirectory() as scratch:
        root = root or photo_like(name, Path(scratch, "data"))
        started = loaders(name, root, args.workers, Path(scratch, "cache"))
        contenders = {label: Contender(loader, RECIPES[name].batch_size) for label, loader in started}
        for _ in range(args.rounds):
            for contender in contenders.values():
                contender.turn(args.seconds)
        return {label: contender.result() for label, contender in contenders.items()}


def table(name, results):
    peer = max(results[library]["rate"] for library in RECIPES[name].peers)
    table = Table(name, "samples/s", "x faster peer", "CPU ms/sample", "workers' peak MB")
    for label, (rate, cpu_ms, memory) in ((label, result.values()) for label, result in results.items()):
        table.add_row(label, f"{rate:,.1f}", f"{rate / peer:.2f}", f"{cpu_ms:.2f}", f"{memory:.0f}")
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in RECIPES:
        parser.add_argument(f"--{name.lower()}", metavar="ROOT", help=f"a dataset for {name}; default: generated")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="the least length of a turn")
    parser.add_argument("--json", type=Path, help="where to save the figures")
    parser.add_argument("--chart", type=Path, help="where to save a chart")
    args = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    results = {}
    for name in args.only:
        results[name] = measure(name, getattr(args, name.lower()), args)
        Console().print(table(name, results[name]))
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    if args.chart:
        draw_chart(results, args.chart)


if __name__ == "__main__":
    main()
