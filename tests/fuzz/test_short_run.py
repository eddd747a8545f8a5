import sys

from tests.exchange.manual import run_in
from tests.fuzz.targets import TARGETS
from tests.support import ROOT


def test_no_parser_gives_a_traceback():
    report = run_in(ROOT, sys.executable, "-m", "tests.fuzz", "--cases=8")
    rows = [line.split() for line in report.splitlines()]
    assert [row[0] for row in rows] == list(TARGETS)
    assert sum(int(row[3]) for row in rows) > len(TARGETS)  # the changes reach the parsers
