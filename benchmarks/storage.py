"""Training from the places where data may lie, against its folder: python -m benchmarks.storage

With --members, it measures set-up on archives of so many members, and on as many keys, instead.
"""

import argparse
import io
import logging
import os
import statistics
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from benchmarks import far, setup_time
from benchmarks.throughput import ENDLESS, Contender
from visionfeed import ClassificationDataModule

BATCH_SIZE = 32
CLASSES = 40
SHARD_SIZE = 1000
PLACES = ["zip", "tar", "keys"]

Members = Iterable[tuple[str, bytes]]


def make_photos(folder: Path, count: int) -> Path:
    """Distinct JPEG files of 500 x 375 pixels and about 65 kB, in class folders."""
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 24, (800, 1000, 1), np.uint8).repeat(3, axis=2)
    for number in range(count):
        top, left = rng.integers(400, size=2)
        shapes = cv2.resize(rng.integers(0, 230, (15, 20, 3), np.uint8), (500, 375), interpolation=cv2.INTER_CUBIC)
        path = folder / f"class {number % CLASSES}/{rng.bytes(6).hex()}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(path, cv2.add(shapes, grain[top : top + 375, left : left + 500]), [cv2.IMWRITE_JPEG_QUALITY, 88])
    return folder


def copy_photos(photos: Path, folder: Path, count: int) -> Path:
    """Real JPEG files as they were encoded, which decides how a zip packs them. A few bytes at the end differ."""
    rng = np.random.default_rng(0)
    for number, photo in zip(range(count), cycle(sorted(photos.rglob("*.jpg")))):
        path = folder / f"class {number % CLASSES}/{rng.bytes(6).hex()}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(photo.read_bytes() + rng.bytes(8))
    return folder


def files_of(folder: Path) -> Iterator[tuple[str, bytes]]:
    return ((path.relative_to(folder).as_posix(), path.read_bytes()) for path in sorted(folder.glob("*/*")))


def pack(members: Members, archive: Path, method: int = zipfile.ZIP_DEFLATED) -> Path:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", method) as zipped:
            for name, data in members:
                zipped.writestr(name, data)
        return archive
    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
        for name, data in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return archive


def make_shards(folder: Path, shards: Path) -> Path:
    shards.mkdir()
    paths = sorted(folder.glob("*/*"), key=lambda path: path.name)
    for start in range(0, len(paths), SHARD_SIZE):
        members = []
        for path in paths[start : start + SHARD_SIZE]:
            members += [(path.name, path.read_bytes()), (f"{path.stem}.cls", path.parent.name.split()[1].encode())]
        pack(members, shards / f"{start // SHARD_SIZE:04}.tar")
    return shards


def ours(root, workers: int, **options):
    options |= {"batch_size": BATCH_SIZE, "steps_per_epoch": ENDLESS // BATCH_SIZE, "val_fraction": 0, "compact": True}
    return ClassificationDataModule(root, num_workers=workers, **options).train_dataloader()


# Each makes a loader from the folder, an empty folder for its own use, and the number of workers.
ROWS = {
    "folder": lambda folder, own, workers: ours(folder, workers),
    "zip, stored": lambda folder, own, workers: ours(pack(files_of(folder), own / "x.zip", 0), workers),
    "zip, deflated": lambda folder, own, workers: ours(pack(files_of(folder), own / "x.zip"), workers),
    "tar": lambda folder, own, workers: ours(pack(files_of(folder), own / "x.tar"), workers),
    "shards": lambda folder, own, workers: ours(make_shards(folder, own / "shards"), workers),
    "fsspec, 30 ms": lambda folder, own, workers: ours(far.delayed(folder), workers),
    "S3, 30 ms": lambda folder, own, workers: ours(far.in_s3(folder), workers, storage_options=far.s3()[1]),
    "S3, stock DataLoader": lambda folder, own, workers: far.stock_loader(folder, BATCH_SIZE, workers),
    "S3, webdataset": lambda folder, own, workers: far.webdataset_loader(folder, own, BATCH_SIZE, workers),
    "S3, litdata": lambda folder, own, workers: far.litdata_loader(folder, own, BATCH_SIZE, workers),
}


def compare_rates(scratch: Path, options: argparse.Namespace) -> None:
    make = partial(copy_photos, options.photos) if options.photos else make_photos
    folder = make(scratch / "photos", options.files)
    contenders = {}
    for row in dict.fromkeys(["folder", *options.rows]):
        try:
            loader = ROWS[row](folder, Path(tempfile.mkdtemp(dir=scratch)), options.workers)
        except ModuleNotFoundError as error:
            print(f"{row!r} is skipped, since {error.name} is not installed")
            continue
        contenders[row] = Contender(loader, BATCH_SIZE)
    for _ in range(options.rounds):
        for contender in contenders.values():
            contender.turn(options.seconds)
    print("| Place | Samples/s | Of the folder's rate | CPU ms a sample | Of the folder's CPU |\n|---|--:|--:|--:|--:|")
    for row, contender in contenders.items():
        rate, cpu_ms = statistics.median(contender.rates), statistics.median(contender.cpu_ms)
        rate_ratio = np.median(np.divide(contender.rates, contenders["folder"].rates))
        cpu_ratio = np.median(np.divide(contender.cpu_ms, contenders["folder"].cpu_ms))
        print(f"| {row} | {rate:,.0f} | {rate_ratio:.2f} | {cpu_ms:.2f} | {cpu_ratio:.2f} |")


def pack_many(count: int, archive: Path) -> None:
    """Of no pixels, but all of one size, so that the search for identical files reads each."""
    rng = np.random.default_rng(0)
    pack(((f"class {n % 1000}/{rng.bytes(8).hex()}.jpg", rng.bytes(32)) for n in range(count)), archive, 0)


def compare_set_up(scratch: Path, counts: list[int], kinds: list[str]) -> None:
    print("| Place | Run | Samples | Wall (s) | CPU (s) | Peak memory (MB) |\n|---|---|--:|--:|--:|--:|")
    for kind in kinds:
        for count in counts:
            if kind == "keys":
                url = f"keys://{count}"
                figures = setup_time.alone(setup_time.measure, setup_time.set_up, ClassificationDataModule, url)
                print(f"| generated keys | any | {figures} |", flush=True)
                continue
            archive = scratch / f"{count}.{kind}"
            setup_time.alone(pack_many, count, archive)
            for run in ("first", "later"):
                figures = setup_time.alone(setup_time.measure, setup_time.set_up, ClassificationDataModule, archive)
                print(f"| {kind} | {run} | {figures} |", flush=True)
            archive.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--photos", type=Path, help="a folder of .jpg files to make the set of; default: generated")
    parser.add_argument("--files", type=int, default=4000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=1, help="of each turn")
    parser.add_argument("--members", type=int, nargs="+", metavar="COUNT", help="such as 100000 1000000")
    parser.add_argument("--places", nargs="+", choices=PLACES, default=PLACES, help="for --members")
    options = parser.parse_args()
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        if options.members:
            compare_set_up(Path(scratch), options.members, options.places)
        else:
            compare_rates(Path(scratch), options)


if __name__ == "__main__":
    main()
