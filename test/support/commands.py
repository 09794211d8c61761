"""Running `ftm` inside the test's process."""

import shlex

from ftm_localization.cli.main import main


def ftm(line):
    """Run a command line, and give its exit status."""
    try:
        return main(shlex.split(line))
    except SystemExit as stop:
        return stop.code
