"""Opening a file for one process at a time. The lock ends with its holder, however that ends."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_POLL_SECONDS = 0.0002

if sys.platform == "win32":
    from filelock import FileLock

    @contextmanager
    def locked(path: str, patience: float) -> Iterator[int]:
        with FileLock(f"{path}.lock", patience).acquire(poll_interval=_POLL_SECONDS):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_BINARY)
            try:
                yield descriptor
            finally:
                os.close(descriptor)

else:
    import fcntl

    @contextmanager
    def locked(path: str, patience: float) -> Iterator[int]:
        """Raises TimeoutError after `patience` seconds. FileLock would slow a first epoch by a quarter."""
        deadline = time.monotonic() + patience
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            while not _try_to_lock(descriptor):
                if time.monotonic() > deadline:
                    raise TimeoutError(path)
                time.sleep(_POLL_SECONDS)
            yield descriptor
        finally:
            os.close(descriptor)

    def _try_to_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
