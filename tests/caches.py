"""What the tests of the cache share."""

import multiprocessing
import warnings
from contextlib import contextmanager

import cv2
import torch

from tests.harness import epochs, make

fork = multiprocessing.get_context("fork")


def birds(root, **options):
    return make("classification", {"classification": root}, **options)


def epoch_of(root, **options):
    return epochs(birds(root, **options).train_dataloader(), 1)


def entries(folder):
    return sorted(folder.glob("visionfeed-v*/*/*.pixels"))


def size_of(folder):
    return sum(path.stat().st_size for path in entries(folder))


def started(job):
    def run():
        cv2.setNumThreads(0)
        torch.set_num_threads(1)
        job()

    process = fork.Process(target=run)
    process.start()
    return process


def succeeds(process):
    process.join()
    return process.exitcode == 0


@contextmanager
def cache_warnings():
    """Afterwards, the list has the text of every warning about the cache, repeats included."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    texts += [str(warning.message) for warning in caught if "the cache" in str(warning.message)]
