"""An fsspec file system that serves a local folder as `far://PATH`, and whose answers a test can hold up or spoil."""

import threading
import time

import fsspec
from fsspec.implementations.local import LocalFileSystem


class Far(fsspec.AbstractFileSystem):
    protocol = "far"
    root_marker = "/"

    delay = 0.0
    spoil = None  # from a path and its bytes or listing, to what is answered
    reads = []  # the path of each, and whether the main thread had to wait for it

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + path.removeprefix("far://").strip("/")

    def ls(self, path, detail=True, **options):
        return self._spoilt(path, LocalFileSystem().ls(path, detail))

    def info(self, path, **options):
        return LocalFileSystem().info(path)

    def cat_file(self, path, start=None, end=None, **options):
        if Far.reads is not None:
            Far.reads.append((path, threading.current_thread() is threading.main_thread()))
        time.sleep(Far.delay)
        return self._spoilt(path, LocalFileSystem().cat_file(path, start, end))

    def _spoilt(self, path, answer):
        return Far.spoil(path, answer) if Far.spoil else answer


fsspec.register_implementation("far", Far, clobber=True)


def far(path, monkeypatch, delay=0.0):
    """The URL of a path. `Far.reads` starts empty."""
    monkeypatch.setattr(Far, "delay", delay)
    monkeypatch.setattr(Far, "reads", [])
    return f"far://{path.as_posix().lstrip('/')}"


def reads_of(*suffixes):
    """The number of all reads of such files, and of those that the main thread made."""
    waits = [waited for path, waited in Far.reads if path.endswith(suffixes)]
    return len(waits), sum(waits)
