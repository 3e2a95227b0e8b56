"""Places whose every read waits 30 ms, and the peers that read from them, for benchmarks/storage.py."""

import atexit
import io
import multiprocessing
import os
import tempfile
import time
from functools import cache
from pathlib import Path

import albumentations as A
import cv2
import fsspec
import numpy as np
from torch.utils.data import DataLoader, Dataset, RandomSampler

from benchmarks.peers.common import start_worker
from benchmarks.throughput import ENDLESS
from tests.helpers.s3 import KEY, NO_SERVER, SECRET, WEED, Proxy, Server
from tests.helpers.slow import Far

DELAY = 0.03
CLASSES = 1000

# The default recipe's steps. The images stay uint8, as in our compact batches.
_STEPS = A.Compose([A.Resize(240, 240, area_for_downscale="image"), A.RandomCrop(224, 224), A.HorizontalFlip()])


def augmented(data: bytes) -> np.ndarray:
    return _STEPS(image=cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB))["image"]


def delayed(folder: Path) -> str:
    Far.delay, Far.reads = DELAY, None
    return f"far:/{folder}"


@cache
def s3() -> tuple[Server, dict]:
    """SeaweedFS, and the options for a proxy that delays it. Neither's CPU time is counted."""
    if not WEED:
        raise ModuleNotFoundError(NO_SERVER, name="SeaweedFS")
    folder = tempfile.TemporaryDirectory()
    server = Server.started_in(Path(folder.name))
    atexit.register(lambda: (server.stop(), folder.cleanup()))
    proxy = Proxy(server.ports["s3.port"], DELAY)
    multiprocessing.get_context("fork").Process(target=proxy.serve_forever, daemon=True).start()
    return server, proxy.options


@cache
def in_s3(path: Path) -> str:
    return s3()[0].upload(path)


class _Objects(Dataset):
    def __init__(self, url: str) -> None:
        self.lister = fsspec.filesystem("s3", **s3()[1])  # which a fork must not free
        self.keys = self.lister.find(url)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int):
        """fsspec keeps one client for each process. With a concurrency of 1, s3fs does not ask for the size first."""
        return augmented(fsspec.filesystem("s3", **s3()[1], max_concurrency=1).cat_file(self.keys[index])), 0


def stock_loader(folder: Path, batch_size: int, workers: int) -> DataLoader:
    dataset = _Objects(in_s3(folder))
    sampler = RandomSampler(dataset, replacement=True, num_samples=ENDLESS)
    return DataLoader(dataset, batch_size, sampler=sampler, num_workers=workers, worker_init_fn=start_worker)


def _samples(folder: Path) -> list[tuple[str, int]]:
    paths = sorted(folder.glob("*/*"), key=lambda path: path.name)
    return [(str(path), int(path.parent.name.split()[1])) for path in paths]


def _converted(name: str, convert, output: Path) -> str:
    s3()
    start = time.perf_counter()
    convert()
    print(f"Converting for {name} took {time.perf_counter() - start:.1f} s, without the upload")
    return in_s3(output)


def webdataset_loader(folder: Path, own: Path, batch_size: int, workers: int) -> DataLoader:
    import webdataset

    def convert():
        with webdataset.ShardWriter(str(own / "%04d.tar"), maxcount=500, verbose=0) as shards:
            for number, (path, label) in enumerate(_samples(folder)):
                shards.write({"__key__": str(number), "jpg": Path(path).read_bytes(), "cls": label})

    def fetched(url, *_, **__):
        return io.BytesIO(fsspec.filesystem("s3", **s3()[1]).cat_file(url))

    url = _converted("webdataset", convert, own)
    webdataset.gopen_schemes["s3"] = fetched
    shards = [f"{url}/{path.name}" for path in sorted(own.iterdir())]
    dataset = webdataset.WebDataset(shards, resampled=True, shardshuffle=False).shuffle(1000)
    dataset = dataset.map(lambda sample: (augmented(sample["jpg"]), int(sample["cls"])))
    return DataLoader(dataset, batch_size, num_workers=workers, worker_init_fn=start_worker)


def _litdata_item(sample: tuple[str, int]) -> dict:
    return {"jpg": Path(sample[0]).read_bytes(), "cls": sample[1]}


def litdata_loader(folder: Path, own: Path, batch_size: int, workers: int) -> DataLoader:
    """It keeps the chunks on the local disk, so only its first pass reads from S3."""
    keys = {"endpoint_url": s3()[1]["endpoint_url"], "aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    os.environ.update(AWS_ENDPOINT_URL=keys["endpoint_url"], AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET)
    os.environ.update(AWS_REGION="us-east-1", LITDATA_DISABLE_VERSION_CHECK="1")
    os.environ.update(DATA_OPTIMIZER_CACHE_FOLDER=str(own / "work"), DATA_OPTIMIZER_DATA_CACHE_FOLDER=str(own / "data"))
    import litdata

    litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True  # our server has no TLS

    def convert():
        options = {"chunk_bytes": "32MB", "num_workers": workers, "start_method": "fork", "verbose": False}
        litdata.optimize(_litdata_item, _samples(folder), str(own / "chunks"), input_dir=None, **options)

    class Chunks(litdata.StreamingDataset):
        def __getitem__(self, index):
            sample = super().__getitem__(index)
            return augmented(sample["jpg"]), sample["cls"]

    url = _converted("litdata", convert, own / "chunks")
    dataset = Chunks(url, cache_dir=str(own / "cache"), shuffle=True, storage_options=keys)
    endless = litdata.ParallelStreamingDataset([dataset], length=ENDLESS, transform=lambda samples: samples[0])
    return DataLoader(endless, batch_size, num_workers=workers, worker_init_fn=start_worker)


class Generated(fsspec.AbstractFileSystem):
    """`keys://COUNT` has so many made-up keys in class folders. It stands in for a bucket, which is slow to fill."""

    protocol = "keys"

    def info(self, path, **_):
        return {"name": path, "type": "directory", "size": 0}

    def ls(self, path, detail=True, **_):
        count, _, folder = path.partition("/")
        if not folder:
            return [self.info(f"{count}/class {number}") for number in range(CLASSES)]
        rng = np.random.default_rng(int(folder.split()[1]))
        names = [rng.bytes(8).hex() for _ in range(int(count) // CLASSES)]
        return [{"name": f"{path}/{name}.jpg", "type": "file", "size": 32, "ETag": name} for name in names]

    def cat_file(self, path, start=None, end=None, **_):
        """Of no pixels, but all of one size, so that the search for identical files reads each."""
        return path[-32:].rjust(32).encode()[start:end]


fsspec.register_implementation("keys", Generated)
