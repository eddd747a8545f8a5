import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.cli.evaluation_options import (
    allow_fitted_option,
    cost_options,
    speaker_options,
    with_speakers,
)
from spkv.cli.options import INPUT, InputPath, Number, seed_option
from spkv.cli.stage import stage
from spkv.evaluation.assessment import REPLICATES, Assessment, Difference, Judge, compare
from spkv.evaluation.metrics import Costs
from spkv.evaluation.speakers import FEWEST_SPEAKERS
from spkv.io.answer_key import AnswerKey, read_answer_key
from spkv.io.scores import Scores, read_scores
from spkv.report.text import aligned, printable, show, show_costs, show_interval, with_interval

LABELS = {
    "eer": "EER %, convex hull",
    "eer_closest": "EER %, closest threshold",
    "min_dcf": "min DCF, normalised",
    "min_dcf_raw": "min DCF, raw",
    "act_dcf": "actual DCF, normalised",
    "act_dcf_raw": "actual DCF, raw",
    "cllr": "Cllr, bits",
    "min_cllr": "min Cllr, bits",
}


@stage(example="spkv eval-eer scores.txt data/trials")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with rates as fractions.")
@cost_options
@click.option(
    "--threshold",
    type=Number(),
    help="For the actual DCF, accept scores from this one up.  [default: a NIST submission's own "
    "decisions, else Bayes's threshold for natural-log likelihood ratios]",
)
@speaker_options
@click.option(
    "--data",
    type=InputPath(folder=True),
    help="A recipe's DATA folder, for its speakers, genders, channels, conditions and notice.",
)
@click.option("--conditions", type=INPUT, help="Break down by lines of 'model test condition'.")
@click.option(
    "--bootstrap",
    type=click.IntRange(0, 1_000_000),
    help=f"Replicates for 95% intervals.  [default: {REPLICATES} where speakers are given]",
)
@click.option("--compare", "rival", type=INPUT, help="Other scores, for a paired test.")
@seed_option
@allow_fitted_option
@click.argument("scores", type=INPUT)
@click.argument("trials", type=INPUT)
def command(
    scores: Path,
    trials: Path,
    as_json: bool,
    costs: Costs,
    threshold: float | None,
    model2spk: Path | None,
    test2spk: Path | None,
    data: Path | None,
    conditions: Path | None,
    bootstrap: int | None,
    rival: Path | None,
    seed: int,
    allow_fitted: bool,
) -> None:
    """Measure SCORES against labelled TRIALS, joined by id: EER, DCF and Cllr.

    SCORES holds 'model test score' lines or a NIST submission, and may cover further trials.
    Intervals and --compare resample speakers on both sides, so they need --model2spk and
    --test2spk, or --data.
    """
    if bootstrap is not None and bootstrap < 100 and (bootstrap or rival):
        raise UserError(f"--bootstrap {bootstrap} is too few for a 95% interval; use 100 or more")
    key = read_answer_key(trials)
    if model2spk or test2spk or (not data and (bootstrap or rival)):
        key = with_speakers(key, model2spk, test2spk, "a confidence interval or a paired test")
    elif data and bootstrap != 0:
        key = key.with_speakers_of(data)
    key = key.with_groups_of(data) if data else key
    key = key.with_conditions(conditions) if conditions else key
    judge = Judge(
        key.is_target, costs, key.speakers, REPLICATES if bootstrap is None else bootstrap, seed
    )

    def assess(given: Scores, chosen: Array | slice = slice(None)) -> Assessment | None:
        accepted = given.accepted if threshold is None else given.values >= threshold
        return judge.assess(given.values, accepted, chosen)

    ours = key.align(read_scores(scores), scores, allow_fitted)
    overall = assess(ours)
    assert overall is not None
    if key.speakers and bootstrap != 0 and not overall.intervals:
        raise UserError(
            f"the target trials in {trials} come from fewer than {FEWEST_SPEAKERS} speakers, "
            "too few for an interval; give --bootstrap 0"
        )
    theirs = assess(key.align(read_scores(rival), rival, allow_fitted)) if rival else None
    differences = compare(overall, theirs) if theirs else {}
    pairs = {f"{first} / {second}": at for (first, second), at in key.channel_pairs.items()}
    groups = {name: assess(ours, chosen) for name, chosen in (key.groups | pairs).items()}
    if threshold is None and ours.accepted is None:
        threshold = costs.threshold
    facts = {
        "trials": len(key.trials),
        "fallback_trials": int(ours.is_fallback.sum()),
        "fitted_trials": int(ours.is_fitted.sum()),
        "speakers": key.speakers and key.speakers.count,
        "costs": asdict(costs),
        "threshold": threshold,
        "notice": key.notice,
    }
    if as_json:
        facts["conditions"] = {name: group and _figures(group) for name, group in groups.items()}
        if theirs:
            paired = {name: asdict(difference) for name, difference in differences.items()}
            facts["comparison"] = {"other": _figures(theirs), "difference": paired}
        print(json.dumps(_figures(overall) | facts, indent=1))
        return
    sections = [_summary(overall, facts, costs), _breakdown(key, groups)]
    sections += [_comparison(scores, rival, differences)] if rival else []
    print("\n\n".join(filter(None, [*sections, printable(key.notice)])))


def _figures(assessment: Assessment) -> dict[str, Any]:
    intervals = assessment.intervals
    return asdict(assessment.metrics) | ({"intervals": intervals} if intervals else {})


def _summary(overall: Assessment, facts: dict[str, Any], costs: Costs) -> str:
    metrics, threshold = overall.metrics, facts["threshold"]
    rows = [[label, *with_interval(overall, name)] for name, label in LABELS.items()]
    decider = "the file's decisions" if threshold is None else f"the threshold {threshold:.4g}"
    lines = [
        aligned([["", "value", "95% interval"], *rows]),
        "",
        f"{facts['trials']} trials: {metrics.targets} target, {metrics.nontargets} non-target, "
        f"{facts['fallback_trials']} with a fallback score"
        + (f"; {facts['speakers']} speakers" if facts["speakers"] else ""),
        f"{show_costs(costs)}; the actual DCF uses {decider}",
        "Cllr reads the scores as natural-log likelihood ratios",
    ]
    if facts["fitted_trials"]:
        lines.append(f"Optimistic: the fusion was fitted on {facts['fitted_trials']} of the trials")
    return "\n".join(lines)


def _breakdown(key: AnswerKey, groups: dict[str, Assessment | None]) -> str:
    interval = "95% interval"
    rows = [["condition", "targets", "non-targets", "EER %", interval, "min DCF", interval]]
    for name, group in groups.items():
        if group:
            counts = str(group.metrics.targets), str(group.metrics.nontargets)
            figures = (*with_interval(group, "eer"), *with_interval(group, "min_dcf"))
            rows.append([name, *counts, *figures])
    lopsided = len(groups) + 1 - len(rows)
    note = f"{lopsided} conditions of {key.path} have only one kind of trial" if lopsided else ""
    return "\n".join(filter(None, [aligned(rows), note]))


def _comparison(first: Path, second: Path, differences: dict[str, Difference]) -> str:
    rows = [
        [
            LABELS[name],
            show(name, difference.value, "+"),
            show_interval(name, difference.interval, "+"),
            f"{difference.p_value:.2g}",
        ]
        for name, difference in differences.items()
    ]
    title = printable(f"{first} minus {second}, paired; below 0, the first is better")
    return f"{title}\n{aligned([['', 'difference', '95% interval', 'p'], *rows])}"
