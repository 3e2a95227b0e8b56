"""The progress bar, on a pseudo-terminal."""

import logging
import os
import re
import select
import sys
import time

from tests.helpers.processes import needs_fork, started, succeeds
from visionfeed import progress

pytestmark = needs_fork


def shown_by(job, **variables):
    controller, terminal = os.openpty()

    def on_terminal():
        progress.DELAY = 0.05
        sys.stdout = sys.stderr = open(terminal, "w", buffering=1)  # noqa: SIM115
        job()

    assert succeeds(started(on_terminal, TERM="xterm", COLUMNS="80", **variables))
    output = b""
    while select.select([controller], [], [], 0)[0]:
        output += os.read(controller, 1 << 16)
    os.close(controller), os.close(terminal)
    return output.decode()


def slow_work():
    logging.getLogger().addHandler(logging.StreamHandler())
    with progress.bar("Outer"):
        for number in progress.tracked(range(3), "Inner [b]", 3):
            time.sleep(0.15)
            logging.warning("line %d", number)
        assert succeeds(started(lambda: print("of a fork")))
        time.sleep(0.2)
    assert sys.stderr.name == sys.stdout.name


def test_slow_work_gets_a_bar_that_makes_way_for_other_lines():
    output = shown_by(slow_work)
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", output)
    assert re.search(r"Inner \[b\] .* 2/3 .*Outer", plain, re.DOTALL)
    assert "\rline 2" in plain
    assert "of a fork" in plain
    assert output.rindex("\x1b[?25h") > output.rindex("\x1b[?25l")  # the cursor is back


def test_quick_work_and_other_ranks_show_nothing():
    def quick_work():
        progress.DELAY = 60
        assert list(progress.tracked(range(3), "Quick")) == [0, 1, 2]

    assert shown_by(quick_work) == ""
    assert "\x1b" not in shown_by(slow_work, LOCAL_RANK="1")


def test_a_log_gets_nothing(capfd, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    with progress.bar("Slow", 2) as update:
        update(advance=1)
        time.sleep(0.05)
    assert capfd.readouterr() == ("", "")
