"""DET curves, score distributions, Tippett plots and training curves."""

import io
import logging
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from statistics import NormalDist

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spkv.base.arrays import Array
from spkv.evaluation.curves import Curves
from spkv.report.font import font_families
from spkv.report.text import printable

TrainingCurve = Sequence[tuple[str, float]]  # each pass's objective, with its name

# Okabe and Ito's colours, which colour-blind readers can tell apart, less the yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("solid", "dashed", "dotted", "dashdot")
CLASSES = (("non-target", COLOURS[1]), ("target", COLOURS[0]))
DET_TICKS = (0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95, 99)  # percent
PANEL_WIDTH, PANEL_HEIGHT, MOST_COLUMNS = 2.6, 2.0, 4  # inches

logging.getLogger("matplotlib").setLevel(logging.ERROR)
_STYLE = {
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # fixed places spare a costly search at each drawing
    "grid.color": "#dddddd",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "spkv",
    "savefig.dpi": 200,
}
_probit = np.vectorize(NormalDist().inv_cdf, otypes=[float])


@contextmanager
def plot_style() -> Iterator[None]:
    """Figures are made and rendered within this."""
    fonts = {"font.family": font_families()}
    with mpl.rc_context(_STYLE | fonts), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def render(figure: Figure, file_format: str) -> bytes:
    """The same figure always gives the same bytes."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(file_format)
    figure.savefig(buffer := io.BytesIO(), format=file_format, metadata=undated)
    return buffer.getvalue()


def det_plot(systems: Mapping[str, Curves], notice: str) -> Figure:
    """The legend goes from the best system to the worst; colours follow the order given."""
    labels = {name: f"{_short(name, 44)} ({100 * c.eer:.2f})" for name, c in systems.items()}
    legend_width = 0.9 + 0.075 * max(16, *map(len, labels.values()))
    side = max(4.2, 0.2 * len(systems) + 0.8)
    figure, box = _figure(side + 0.8 + legend_width, side + 0.7, notice)
    axes = _add_axes(figure, 0.7, box + 0.55, side, side)
    eers = [curves.eer for curves in systems.values()]
    lowest = 0.01 if min(eers) < 0.02 else 0.1
    highest = 99 if max(eers) > 0.4 else 90 if max(eers) > 0.12 else 60
    cheapest = np.array([curves.cheapest for curves in systems.values()]) * 100
    lowest = min(lowest, max(0.001, cheapest[cheapest > 0].min(initial=lowest) / 1.5))
    highest = max(highest, min(99, cheapest[cheapest < 100].max(initial=0) + 2))
    limits = _deviates(np.array([lowest, highest]) / 100)
    lines = {}
    for index, (name, curves) in enumerate(systems.items()):
        style, colour = divmod(index, len(COLOURS))
        (lines[name],) = axes.plot(
            _deviates(curves.p_fa),
            _deviates(curves.p_miss),
            color=COLOURS[colour],
            linestyle=DASHES[style % len(DASHES)],
            linewidth=1.3,
        )
        point = np.clip(_deviates(np.array(curves.cheapest)), *limits)
        axes.plot(*point, "o", color=COLOURS[colour], mfc="w", zorder=3, clip_on=False)
    axes.plot(limits, limits, color="#999999", linewidth=0.6)
    ticks = [tick for tick in DET_TICKS if lowest <= tick <= highest and tick != 0.5]
    for set_ticks in axes.set_xticks, axes.set_yticks:
        set_ticks(_deviates(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="False alarms (%)", ylabel="Misses (%)")
    axes.xaxis.set_label_coords(0.5, -0.28 / side)
    axes.yaxis.set_label_coords(-0.51 / side, 0.5)
    axes.grid()
    ranked = sorted(systems, key=lambda name: systems[name].eer)
    (marker,) = axes.plot([], [], "o", color="#555555", mfc="w")
    axes.legend(
        [*(lines[name] for name in ranked), marker],
        [*(labels[name] for name in ranked), "minimum DCF"],
        title="System (EER %)",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        labelspacing=0.4,
    )
    return figure


def distribution_plot(systems: Mapping[str, Curves], notice: str) -> Figure:
    figure, panels = _panels(list(systems), "Score", "Density", notice)
    for axes, curves in zip(panels, systems.values(), strict=True):
        for density, (label, colour) in zip(curves.densities, CLASSES, strict=True):
            axes.stairs(density, curves.edges, fill=True, color=colour, alpha=0.55, label=label)
        axes.set_yticks([])
    _class_legend(figure, panels[0])
    return figure


def tippett_plot(systems: Mapping[str, Curves], notice: str) -> Figure:
    x_label = "Score, read as a natural-log likelihood ratio"
    figure, panels = _panels(list(systems), x_label, "Trials at or above (%)", notice)
    for axes, curves in zip(panels, systems.values(), strict=True):
        for shares, (label, colour) in zip(curves.shares_above, CLASSES, strict=True):
            axes.plot(curves.thresholds, 100 * shares, color=colour, label=label)
        axes.axvline(0, color="#999999", linewidth=0.6)
        axes.set_yticks([0, 50, 100])
    _class_legend(figure, panels[0])
    return figure


def training_plot(models: Mapping[str, TrainingCurve], notice: str) -> Figure:
    names = list(dict.fromkeys(name for curve in models.values() for name, _ in curve))
    columns = min(len(models), 2)
    legend_rows = math.ceil(len(names) / columns)
    figure, panels = _panels(list(models), "Pass", "Objective", notice, legend_rows)
    lines = {}
    for axes, curve in zip(panels, models.values(), strict=True):
        for name, run in groupby(enumerate(curve, 1), key=lambda step: step[1][0]):
            passes, values = zip(*((number, value) for number, (_, value) in run), strict=True)
            shape, colour = divmod(names.index(name), len(COLOURS))
            style = "osD^"[shape % 4] + "-"
            (lines[name],) = axes.plot(passes, values, style, color=COLOURS[colour], ms=3, lw=1)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 4))
        axes.tick_params(labelsize=8, pad=1)
    labels = [_short(name, 60) for name in lines]
    figure.legend(lines.values(), labels, loc="upper center", ncols=columns, fontsize=8)
    return figure


def _deviates(probabilities: Array) -> Array:
    return _probit(np.clip(probabilities, 1e-9, 1 - 1e-9))


def _short(name: str, most: int) -> str:
    """The end of a path says more than its start."""
    name = printable(name)
    return name if len(name) <= most else "…" + name[1 - most :]


def _figure(width: float, height: float, notice: str) -> tuple[Figure, float]:
    """A figure with the notice below `height` inches of room, and the notice's own height."""
    lines = textwrap.wrap(printable(notice), int(width * 15), max_lines=8)
    box = 0.16 * len(lines) + 0.05
    figure = Figure(figsize=(width, height + box))
    corner = 0.1 / width, 0.07 / (height + box)
    figure.text(*corner, "\n".join(lines), va="bottom", fontsize=8, color="#555555")
    return figure, box


def _add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Placed in inches, because automatic layout would double the time of every plot."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _panels(
    titles: list[str], x_label: str, y_label: str, notice: str, legend_rows: int = 1
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(len(titles) / MOST_COLUMNS)
    columns = math.ceil(len(titles) / rows)
    width, height = (
        max(columns * PANEL_WIDTH + 0.3, 3.6),
        rows * PANEL_HEIGHT + 0.37 + 0.18 * legend_rows,
    )
    figure, box = _figure(width, height, notice)
    panels = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        corner = 0.85 + column * PANEL_WIDTH, box + 0.55 + (rows - 1 - row) * PANEL_HEIGHT
        axes = _add_axes(figure, *corner, PANEL_WIDTH - 0.7, PANEL_HEIGHT - 0.6)
        axes.set_title(_short(title, 32))
        axes.locator_params(nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_label_coords(0, 0)  # spares a search for the empty labels' places
        axes.yaxis.set_label_coords(0, 0)
        panels.append(axes)
    figure.supxlabel(x_label, y=(box + 0.08) / (height + box), fontsize=9)
    figure.supylabel(y_label, x=0.08 / width, fontsize=9)
    return figure, panels


def _class_legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=2, borderaxespad=0)
