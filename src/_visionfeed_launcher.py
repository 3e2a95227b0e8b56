"""The script's entry point.

It lies outside the package, whose import takes seconds because of torch, so that `visionfeed --help` answers at once.
The package cannot import its classes lazily: LightningCLI finds short names only among imported classes.
"""

import multiprocessing
import os
import sys

from _visionfeed_help import short_help


def launch() -> None:
    if text := short_help(sys.argv[1:]):
        print(text)
        return

    is_watched = sys.stderr.isatty() and os.environ.get("LOCAL_RANK", "0") == "0"
    print("Starting ...\r" * is_watched, end="", file=sys.stderr, flush=True)
    from visionfeed.cli import main

    print("            \r" * is_watched, end="", file=sys.stderr, flush=True)

    # Python 3.14 starts workers from a fork server. Without this, each of them would import torch again.
    multiprocessing.set_forkserver_preload(["visionfeed.tasks"])
    main()
