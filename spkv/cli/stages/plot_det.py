import os
from pathlib import Path

import click

from spkv.base.errors import UserError
from spkv.cli.evaluation_options import allow_fitted_option, cost_options
from spkv.cli.options import INPUT, OUTPUT
from spkv.cli.stage import stage
from spkv.evaluation.curves import trace_curves
from spkv.evaluation.metrics import Costs
from spkv.io.answer_key import read_answer_key, read_notice
from spkv.io.atomic import atomic_path
from spkv.io.scores import read_scores
from spkv.report.plots import det_plot, plot_style, render

FORMATS = ("pdf", "png", "svg")


@stage(example="spkv plot-det jfa.txt fishervoice.txt data/trials det.pdf")
@cost_options
@click.option(
    "--label",
    "labels",
    multiple=True,
    help="A curve's name; give one for each of SCORES.  [default: the files' names]",
)
@click.option("--notice", help="A line under the plot.  [default: the file 'notice' beside TRIALS]")
@allow_fitted_option
@click.argument("scores", type=INPUT, nargs=-1, required=True)
@click.argument("trials", type=INPUT)
@click.argument("out", type=OUTPUT)
def command(
    scores: tuple[Path, ...],
    trials: Path,
    out: Path,
    costs: Costs,
    labels: tuple[str, ...],
    notice: str | None,
    allow_fitted: bool,
) -> None:
    """Draw a DET curve for each of SCORES on labelled TRIALS, with its point of minimum DCF.

    OUT ends in .pdf, .png or .svg.
    """
    if (file_format := out.suffix.lower()[1:]) not in FORMATS:
        raise UserError(f"{out} does not end in .pdf, .png or .svg; name the plot last")
    names = labels or _names(scores)
    if not len(names) == len(set(names)) == len(scores):
        raise UserError(
            f"{len(scores)} score files have {len(set(names))} different names; "
            "give each its own --label"
        )
    key, curves = read_answer_key(trials), {}
    for name, path in zip(names, scores, strict=True):
        values = key.align(read_scores(path), path, allow_fitted).values
        curves[name] = trace_curves(values, key.is_target, costs)
    with plot_style(), atomic_path(out) as temporary:
        figure = det_plot(curves, read_notice(trials.parent) if notice is None else notice)
        temporary.write_bytes(render(figure, file_format))


def _names(paths: tuple[Path, ...]) -> tuple[str, ...]:
    """Without folders and suffixes, unless those tell the files apart."""
    if len({path.stem for path in paths}) == len(paths):
        return tuple(path.stem for path in paths)
    shared = os.path.commonpath([path.absolute().parent for path in paths])
    return tuple(str(path.absolute().relative_to(shared)) for path in paths)
