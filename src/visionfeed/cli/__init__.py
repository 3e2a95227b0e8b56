"""The `visionfeed` command."""

import sys
from collections.abc import Sequence

from visionfeed.cli.overview import command_parsers


def main(argv: Sequence[str] | None = None) -> None:
    args = sys.argv[1:] if argv is None else argv
    if not args or args[0] in ("-h", "--help"):
        parser, _ = command_parsers()
        parser.print_help()
        parser.exit()

    from visionfeed.cli.running import run_command  # imports torch, and every task, which takes seconds

    run_command(args)
