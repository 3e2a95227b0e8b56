"""The `visionfeed` command."""

import sys
from collections.abc import Sequence

from _visionfeed_launcher import command_parsers
from visionfeed.cli.running import run_command


def main(argv: Sequence[str] | None = None) -> None:
    args = sys.argv[1:] if argv is None else argv
    if not args or args[0] in ("-h", "--help"):
        parser, _ = command_parsers()
        parser.print_help()
        parser.exit()
    run_command(args)
