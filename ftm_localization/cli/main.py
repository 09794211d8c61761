"""The `ftm` command: one module for each verb, and one way to end on an error."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
import textwrap
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ftm_localization.cli.text import printable
from ftm_localization.errors import BAD_INPUT, NO_RESULT, FtmError, NoResultError

VERBS = (
    "plan",
    "learn",
    "locate",
    "replay",
    "report",
    "convert",
    "simulate",
    "evaluate",
    "record",
    "pair",
    "send",
    "demo",
)
_SIGNALLED = 128  # shells add the signal's number to this


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, printable(f"{self.prog}: {message} (see {self.prog} --help)") + "\n")


class _Version(argparse.Action):
    """Looks the version up only when asked, which takes longer than all the rest of --help."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"ftm {version('ftm_localization')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ftm",
        description="Learn where Wi-Fi access points are from FTM ranges, and track devices.",
        epilog="example:\n  ftm simulate -o site\n"
        "  ftm learn site/ranges.csv --anchors site/anchors.csv -o site/map.yaml",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)
    for verb in VERBS:
        module = import_module(f"ftm_localization.cli.{verb}")
        verb_parser = verbs.add_parser(
            verb,
            help=module.HELP,
            description=module.HELP,
            epilog="example:\n" + textwrap.indent(module.EXAMPLE, "  "),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(verb_parser)
        verb_parser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII locale has no ± and no names in Greek
        sys.stdout.reconfigure(errors="replace")
    args = build_parser().parse_args(argv)
    try:
        args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except BrokenPipeError:
        # The reader has had enough. Python's own last flush must not complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNALLED + signal.SIGPIPE
    except (FtmError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(printable(f"ftm {args.verb}: {cause}"), file=sys.stderr)
        return NO_RESULT if isinstance(error, NoResultError) else BAD_INPUT
    return 0


if __name__ == "__main__":
    sys.exit(main())
