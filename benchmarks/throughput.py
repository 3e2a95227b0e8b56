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
from benchmarks.peers import bands, classification, detection, pillow, segmentation, stereo, tiles
from benchmarks.peers.common import Peer, decoding_alone, start_worker
from benchmarks.targets import CACHE, DALI, DECODING, FILES, TARGETS, figure, summary
from visionfeed.formats.files import Files
from visionfeed.tools.caching import fill

RECIPES = pillow.among_peers(segmentation.BENCHES | detection.BENCHES | stereo.BENCHES | classification.BENCHES)
RECIPES |= bands.BENCHES | tiles.BENCHES
ENDLESS = 400_000
OURS = "files, compact", FILES, "cache, compact", CACHE
CONTENDERS = "plain", "peers", DALI, DECODING, *OURS
USUAL = "peers", DALI, DECODING, FILES, CACHE


class Contender:
    """A loader that is started once, and runs only during its turns."""

    def __init__(self, loader, batch_size):
        others = set(psutil.Process().children())
        self.batches, self.batch_size = iter(loader), batch_size
        next(self.batches)
        self.workers = list(set(psutil.Process().children()) - others)
        self.lanes = len(self.workers) or 2  # threads make their batches two ahead
        self.rates, self.cpu_ms, self.memory_mb = [], [], 0
        self.rest()

    def cpu_seconds(self):
        return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in self.workers)

    def turn(self, seconds):
        for _ in range(3 * self.lanes):  # the batches that were made while waiting, and one more each
            next(self.batches)
        start, cpu, samples = time.perf_counter(), self.cpu_seconds(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            for _ in range(self.lanes):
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
        return {"rate": rate, "rates": self.rates, "cpu_ms": cpu_ms, "memory_mb": self.memory_mb}


def loaders(name, root, cache, args):
    bench = RECIPES[name]
    size = bench.batch_size

    def ours(**options):
        options |= {"batch_size": size, "steps_per_epoch": ENDLESS // size, "val_fraction": 0}
        return bench.datamodule(root, recipe=bench.recipe, num_workers=args.workers, **options | (bench.options or {}))

    def stock_loader(load, collate):
        dataset = Peer(ours(), load)
        sampler = RandomSampler(dataset, replacement=True, num_samples=ENDLESS)
        options = {"num_workers": args.workers, "worker_init_fn": start_worker, "collate_fn": collate}
        return DataLoader(dataset, size, sampler=sampler, **options)

    if "plain" in args.contenders and bench.plain:
        yield "plain", stock_loader(bench.plain, bench.collate)
    for label, load in chosen_peers(bench, args.contenders).items():
        try:
            yield label, stock_loader(load, bench.collate)
        except ModuleNotFoundError as error:
            print(f"{name}: the peer {label!r} is skipped, since {error.name} is not installed")
    if DECODING in args.contenders and bench.peers:
        yield DECODING, stock_loader(decoding_alone, None)
    for label in OURS:
        if label in args.contenders and peers_of(bench, label):
            dm = ours(cache=cache if is_cached(label) else None, compact=label.endswith("compact"))
            if dm.cache:
                fill(dm.train_set)
            yield label, dm.train_dataloader()
    if DALI in args.contenders:  # last, so that no worker is forked beside its threads
        try:
            from benchmarks.peers import dali
        except ModuleNotFoundError as error:
            print(f"{name}: the peer {DALI!r} is skipped, since {error.name} is not installed")
        else:
            if name in dali.GRAPHS:
                yield DALI, dali.batches(name, ours(), size, args.workers)


def chosen_peers(bench, contenders):
    """A peer's own cache runs only if ours does."""
    if "peers" not in contenders:
        return {}
    with_cache = any(map(is_cached, contenders)) and bench.cached_peers
    return bench.peers | bench.cached_peers if with_cache else bench.peers


def is_cached(label):
    return label.startswith("cache")


def photo_like(name, folder):
    """Generated scenes with a sensor's grain, so that the files are as large and slow to decode as photographs."""
    root, rng = RECIPES[name].generate(folder), np.random.default_rng(0)
    for path in Files(root).walk(root):
        if not path.endswith(".tif") and (image := cv2.imread(path, cv2.IMREAD_UNCHANGED)).ndim == 3:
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
        started = loaders(name, root, Path(scratch, "cache"), args)
        contenders = {label: Contender(loader, RECIPES[name].batch_size) for label, loader in started}
        for _ in range(args.rounds):
            for contender in contenders.values():
                contender.turn(args.seconds)
        results = {label: contender.result() for label, contender in contenders.items()}
    for label, result in results.items():
        peers = {peer: results[peer] for peer in peers_of(RECIPES[name], label) if peer in results}
        result["peer"] = max(peers, key=lambda peer: peers[peer]["rate"], default=None)
        result["ratio"] = ratio(result, results.get(result["peer"]))
        result["dali_ratio"] = ratio(result, results.get(DALI))
    return results


def peers_of(bench, label):
    """Only the cache meets a peer's own cache. DALI is compared apart."""
    return bench.peers | (bench.cached_peers or {}) if is_cached(label) else bench.peers


def ratio(result, peer):
    """The median over the rounds."""
    return statistics.median(np.divide(result["rates"], peer["rates"]).tolist()) if peer else None


def table(name, results):
    table = Table(name, "samples/s", "x fastest peer", "x DALI", "CPU ms/sample", "workers' peak MB")
    for label, result in results.items():
        ratios = figure(result["ratio"]), figure(result["dali_ratio"])
        table.add_row(label, f"{result['rate']:,.1f}", *ratios, f"{result['cpu_ms']:.2f}", f"{result['memory_mb']:.0f}")
    return table


def root_of(name, args):
    folder = TARGETS[name].folder
    return getattr(args, name.lower()) or (args.samples / folder if args.samples and folder else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in RECIPES:
        parser.add_argument(f"--{name.lower()}", metavar="ROOT", help=f"a dataset for {name}; default: generated")
    parser.add_argument("--samples", type=Path, help="a folder with the datasets, under the names in targets.py")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=USUAL, help=f"default: {USUAL}")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="the least length of a turn")
    parser.add_argument("--json", type=Path, help="where to save the figures")
    parser.add_argument("--chart", type=Path, help="where to save a chart")
    args = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    results = {}
    for name in args.only:
        results[name] = measure(name, root_of(name, args), args)
        Console(width=120).print(table(name, results[name]))
    Console(width=120).print(summary(results))
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    if args.chart:
        draw_chart(results, args.chart)


if __name__ == "__main__":
    main()
