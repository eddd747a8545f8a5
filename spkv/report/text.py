"""Tables for terminals and spreadsheets."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

from spkv.evaluation.assessment import Assessment, Interval
from spkv.evaluation.metrics import Costs

Row = Sequence[str]


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def aligned(rows: Iterable[Row]) -> str:
    """The first column to the left and the others to the right. Empty columns are dropped."""
    columns = [list(map(printable, column)) for column in zip(*rows, strict=True)]
    padded = [
        [(cell.rjust if index else cell.ljust)(max(map(len, column))) for cell in column]
        for index, column in enumerate(columns)
        if any(column[1:])
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def write_tsv(stream: TextIO, rows: Iterable[Row]) -> None:
    """A leading quote keeps a spreadsheet from running a cell as a formula."""
    inert = (["'" * cell.startswith(tuple("=+-@")) + printable(cell) for cell in r] for r in rows)
    csv.writer(stream, "excel-tab", lineterminator="\n").writerows(inert)


def show(metric: str, value: float, sign: str = "") -> str:
    """Error rates are shown in percent."""
    if metric.startswith("eer"):
        return f"{100 * value:{sign}.2f}"
    return f"{value:{sign}.{5 if metric.endswith('raw') else 3}f}"


def show_interval(metric: str, interval: Interval | None, sign: str = "") -> str:
    return "[{}, {}]".format(*(show(metric, end, sign) for end in interval)) if interval else ""


def with_interval(assessment: Assessment, metric: str) -> list[str]:
    value = getattr(assessment.metrics, metric)
    return [show(metric, value), show_interval(metric, assessment.intervals.get(metric))]


def show_costs(costs: Costs) -> str:
    return f"Cmiss {costs.c_miss:g}, Cfa {costs.c_fa:g}, Ptarget {costs.p_target:g}"
