"""The one HTML page that holds everything."""

import base64
import time
from collections.abc import Mapping
from importlib.resources import files

from spkv import __version__
from spkv.report.contents import Report
from spkv.report.papers import main_systems, paper_tables
from spkv.report.text import printable, show, show_costs, with_interval

MOST_SKIPPED_SHOWN = 1000


def render_page(report: Report) -> str:
    """With a gap for each plot."""
    import jinja2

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
        images=report.charts(),
        costs=show_costs(report.costs),
        made=f"{time.strftime('%Y-%m-%d %H:%M %Z')} by spkv {__version__}",
        most_skipped=MOST_SKIPPED_SHOWN,
        show=show,
        with_interval=with_interval,
    )


def with_plots(page: str, images: Mapping[str, bytes]) -> str:
    """Put SVG files into their gaps. Users' text is escaped, so it cannot look like one."""
    for name, image in images.items():
        page = page.replace(f"<plot {name}>", base64.b64encode(image).decode())
    return page


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
