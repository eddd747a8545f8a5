from dataclasses import asdict, replace
from pathlib import Path

import click

from spkv.base.errors import UserError, examples
from spkv.base.forked import forked_call
from spkv.cli.evaluation_options import cost_options
from spkv.cli.freshness import Freshness
from spkv.cli.options import InputPath, seed_option
from spkv.cli.stage import progress, stage
from spkv.evaluation.assessment import Judge
from spkv.evaluation.metrics import Costs
from spkv.evaluation.speakers import FEWEST_SPEAKERS
from spkv.io.answer_key import AnswerKey, answer_key_of, read_notice
from spkv.io.atomic import atomic_path, atomic_text
from spkv.io.scores import read_scores
from spkv.io.trials import read_trials
from spkv.report.contents import PLOT_NAMES, Report
from spkv.report.experiment import Reference, find_scores, read_references, survey_archives
from spkv.report.page import render_page, with_plots
from spkv.report.papers import TABLE_I, in_order, main_systems, paper_tables
from spkv.report.results import Result, assess_system, terminal_rows, tsv_rows
from spkv.report.text import aligned, printable, show_costs, write_tsv


@stage(example="spkv report data exp")
@cost_options
@seed_option
@click.argument("data", type=InputPath(folder=True))
@click.argument("exp", type=InputPath(folder=True))
def command(data: Path, exp: Path, costs: Costs, seed: int) -> None:
    """Evaluate every file in EXP/scores on DATA/trials. Print the table, and write
    EXP/results.tsv, EXP/report.html and EXP/plots/*.pdf.

    DATA's lists give intervals and breakdowns where they name speakers, genders, channels and
    conditions. Scores that a rerun of their recipe would make anew are left out. Trials without
    labels are not evaluated.
    """
    if not (data / "trials").is_file():
        raise UserError(f"{data} has no file 'trials'; expected DATA and then EXP")
    if not (files := find_scores(exp)):
        raise UserError(f"{exp / 'scores'} has no .txt or .h5 score files; run a recipe first")
    # Loading matplotlib takes longer than to judge a small experiment, so they run side by side.
    with forked_call(lambda: _judge(data, exp, files, costs, seed)) as judged:
        from spkv.report.drawing import draw_plots

        report, page, failure = judged()
    _write(report, page, draw_plots(report.charts(), report.notice), exp)
    print(_terminal_text(report, exp))
    if failure:
        raise UserError(failure)


def _judge(
    data: Path, exp: Path, files: dict[str, Path], costs: Costs, seed: int
) -> tuple[Report, str, str]:
    """The report without its key, which may be large; its page; and why the stage fails, if so."""
    remarks: list[str] = []
    key, references = _read_key(data, remarks), read_references(data / "reference.tsv")
    freshness = Freshness(data, exp)
    results: dict[str, Result] = {}
    failures: dict[str, UserError] = {}
    outdated: dict[str, list[str]] = {}
    for name in progress(in_order(files), len(files), "systems"):
        try:
            if step := freshness.changed_step(files[name]):
                outdated.setdefault(step, []).append(name)
            elif key:
                scores = key.align(read_scores(files[name]), files[name])
                judge = Judge(key.is_target, costs, key.speakers, seed=seed)
                paper = references.get(name, Reference())
                detail = key if name in main_systems(files) else replace(key, channel_pairs={})
                results[name] = assess_system(name, scores, detail, judge, paper)
        except UserError as error:
            failures[name] = error
    remarks += [f"Left out: {name}, because {error}" for name, error in failures.items()]
    remarks += [
        f"Left out as outdated: {', '.join(names)}. The inputs or options of the step {step} "
        "have changed; run the recipe again."
        for step, names in outdated.items()
    ]
    archives = survey_archives(exp, freshness.outdated_files())
    steps = [asdict(record) for record in freshness.records if record.name != "report"]
    title = exp.resolve().name
    report = Report(title, read_notice(data), costs, key, archives, steps, results, remarks)
    failure = ""
    if failures:
        first = next(iter(failures.values()))
        failure = f"{len(failures)} systems could not be judged ({examples(failures)}): {first}"
    elif key and not results:
        failure = f"all the scores in {exp / 'scores'} are outdated; run the recipe again"
    return replace(report, key=None), render_page(report), failure


def _read_key(data: Path, remarks: list[str]) -> AnswerKey | None:
    trials = read_trials(data / "trials")
    if trials.is_target is None:
        remarks.append(f"The {len(trials)} trials have no labels, so the scores are not evaluated.")
        return None
    key = answer_key_of(trials, data / "trials").with_groups_of(data)
    try:
        key = key.with_speakers_of(data)
    except UserError as error:
        remarks.append(f"No intervals, because the speakers are not known: {error}")
    if key.speakers and key.speakers.count_in_targets(key.is_target) < FEWEST_SPEAKERS:
        remarks.append(f"No intervals: fewer than {FEWEST_SPEAKERS} speakers have target trials.")
    return key


def _write(report: Report, page: str, drawn: dict[str, dict[str, bytes]], exp: Path) -> None:
    """Also delete what an earlier report wrote and this one does not."""
    with atomic_text(exp / "report.html") as stream:
        stream.write(with_plots(page, {name: both["svg"] for name, both in drawn.items()}))
    if report.results:
        with atomic_text(exp / "results.tsv") as stream:
            write_tsv(stream, tsv_rows(report.results.values(), report.notice))
    else:
        (exp / "results.tsv").unlink(missing_ok=True)
    for name in PLOT_NAMES:
        path = exp / "plots" / f"{name}.pdf"
        if name in drawn:
            with atomic_path(path) as temporary:
                temporary.write_bytes(drawn[name]["pdf"])
        else:
            path.unlink(missing_ok=True)


def _terminal_text(report: Report, exp: Path) -> str:
    sections = [f"{table.title}\n{aligned(table.rows)}" for table in paper_tables(report.results)]
    if listed := [result for name, result in report.results.items() if name not in TABLE_I]:
        footnote = f"minDCF is normalised; {show_costs(report.costs)}"
        sections.append(f"{aligned(terminal_rows(listed))}\n{footnote}")
    lines = [report.notice, *report.remarks, f"Report: {exp / 'report.html'}"]
    return "\n\n".join([*sections, "\n".join(map(printable, filter(None, lines)))])
