"""The report's plots, and the one HTML page that holds everything."""

import base64
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
from matplotlib.figure import Figure

from spkv import __version__
from spkv.base.forked import forked_map
from spkv.evaluation.curves import Curves
from spkv.evaluation.metrics import Costs
from spkv.io.answer_key import AnswerKey
from spkv.report import plots
from spkv.report.experiment import Archives
from spkv.report.papers import COMPARISONS, main_systems, paper_tables
from spkv.report.results import Result
from spkv.report.text import printable, show, show_costs, with_interval

PLOT_NAMES = ["det", *(f"det-{c.name}" for c in COMPARISONS), "scores", "tippett", "training"]
MOST_SKIPPED_SHOWN = 1000


@dataclass(frozen=True)
class Report:
    title: str
    notice: str
    costs: Costs
    key: AnswerKey | None  # None where the trials have no labels
    archives: Archives
    steps: list[dict[str, Any]]  # each with its name, command, seconds and cpu_seconds
    results: dict[str, Result] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)  # what is left out, and why


def draw_plots(report: Report) -> dict[str, dict[str, bytes]]:
    """Name -> format -> file, for those of PLOT_NAMES that have something to show."""

    def render(draw: Callable[[], Figure]) -> dict[str, bytes]:
        figure = draw()
        return {file_format: plots.render(figure, file_format) for file_format in ("pdf", "svg")}

    figures = dict(_figures(report))
    with plots.plot_style():
        return dict(zip(figures, forked_map(render, list(figures.values())), strict=True))


def render_page(report: Report, drawn: dict[str, dict[str, bytes]]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"printable": printable, "duration": _duration}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    results = list(report.results.values())
    main = [report.results[name] for name in main_systems(report.results)]
    return template.render(
        report=report,
        results=results,
        main=main,
        variants=[result for result in results if result.name not in main_systems(report.results)],
        best=min(main, key=lambda result: result.overall.metrics.eer, default=None),
        tables=paper_tables(report.results),
        sources=list(dict.fromkeys(filter(None, (result.reference.source for result in results)))),
        images={name: base64.b64encode(both["svg"]).decode() for name, both in drawn.items()},
        costs=show_costs(report.costs),
        made=f"{time.strftime('%Y-%m-%d %H:%M %Z')} by spkv {__version__}",
        most_skipped=MOST_SKIPPED_SHOWN,
        show=show,
        with_interval=with_interval,
    )


def _figures(report: Report) -> Iterator[tuple[str, Callable[[], Figure]]]:
    def curves(names: list[str]) -> dict[str, Curves]:
        return {name: report.results[name].curves for name in names}

    if main := curves(main_systems(report.results)):
        yield "det", partial(plots.det_plot, main, report.notice)
        yield "scores", partial(plots.distribution_plot, main, report.notice)
        yield "tippett", partial(plots.tippett_plot, main, report.notice)
    for table in paper_tables(report.results):
        if table.plot and set(table.systems) != main.keys():
            yield table.plot, partial(plots.det_plot, curves(list(table.systems)), report.notice)
    if report.archives.curves:
        by_name = dict(sorted(report.archives.curves.items()))
        yield "training", partial(plots.training_plot, by_name, report.notice)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
