"""A report's plots as files."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.figure import Figure

from spkv.base.forked import forked_map
from spkv.report import plots
from spkv.report.contents import Chart

_PLOTS: dict[str, Callable[[Mapping[str, Any], str], Figure]] = {
    "det": plots.det_plot,
    "scores": plots.distribution_plot,
    "tippett": plots.tippett_plot,
    "training": plots.training_plot,
}


def draw_plots(charts: Mapping[str, Chart], notice: str) -> dict[str, dict[str, bytes]]:
    """Name -> format -> file."""

    def render(chart: Chart) -> dict[str, bytes]:
        figure = _PLOTS[chart[0]](chart[1], notice)
        return {file_format: plots.render(figure, file_format) for file_format in ("pdf", "svg")}

    with plots.plot_style(), forked_map(render, list(charts.values())) as drawn:
        return dict(zip(charts, drawn, strict=True))
