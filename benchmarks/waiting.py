"""How long `next(loader)` takes between steps that leave the CPU free, against a stock DataLoader.

The stock loader's samples are ready-made tensors of the same shapes and types as ours, so its workers are never behind.
"""

import argparse
import logging
import statistics
import tempfile
import time
from pathlib import Path

import torch
from rich.console import Console
from rich.table import Table
from torch.utils.data import DataLoader

from benchmarks.throughput import RECIPES


def milliseconds_of_next(loader, args):
    times, batches = [], iter(loader)
    for _ in range(args.warm_up + args.steps):
        time.sleep(args.step_seconds)
        asked = time.perf_counter()
        batch = next(batches)  # noqa: F841 - as in a training loop, this also lets go of the batch before
        times.append(time.perf_counter() - asked)
    return 1000 * statistics.median(times[args.warm_up :])


def measure(name, args):
    bench, steps = RECIPES[name], args.warm_up + args.steps
    with tempfile.TemporaryDirectory() as scratch:
        root = bench.generate(Path(scratch, "data"))
        sizes = {"batch_size": bench.batch_size, "steps_per_epoch": steps, "num_workers": args.workers}
        dm = bench.datamodule(root, recipe=bench.recipe, val_fraction=0, **sizes | (bench.options or {}))
        sample = {key: torch.clone(values[0]) for key, values in next(iter(dm.train_dataloader())).items()}
        stock = DataLoader([sample] * (steps * bench.batch_size), bench.batch_size, num_workers=args.workers)
        return milliseconds_of_next(dm.train_dataloader(), args), milliseconds_of_next(stock, args)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=["DeepLab", "YOLO", "Monodepth", "FineGrained"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--warm-up", type=int, default=5)
    parser.add_argument("--step-seconds", type=float, default=0.2, help="long enough for the workers to keep up")
    args = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    table = Table("recipe", "ours ms", "stock ms", "ratio")
    for name in args.only:
        ours, stock = measure(name, args)
        table.add_row(name, f"{ours:.2f}", f"{stock:.2f}", f"{ours / stock:.2f}")
    Console().print(table)


if __name__ == "__main__":
    main()
