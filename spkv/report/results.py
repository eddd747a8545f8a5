"""Every system's figures, and the tables made of them."""

from collections.abc import Iterable
from dataclasses import dataclass

from spkv.base.arrays import Array
from spkv.evaluation.assessment import Assessment, Judge
from spkv.evaluation.curves import Curves, trace_curves
from spkv.evaluation.roc import trace_roc
from spkv.io.answer_key import AnswerKey
from spkv.io.scores import Scores
from spkv.report.experiment import Reference
from spkv.report.text import Row, show, with_interval

MOST_CHANNEL_PAIRS = 1024  # a larger table cannot be read


@dataclass(frozen=True)
class Result:
    name: str
    overall: Assessment
    curves: Curves
    group_eers: dict[str, float | None]  # None where a group lacks a class
    channel_eers: dict[tuple[str, str], float | None]
    fallback_trials: int
    is_calibrated: bool
    reference: Reference

    @property
    def min_dcf_x100(self) -> str:
        return f"{100 * self.overall.metrics.min_dcf_raw:.2f}"


def assess_system(
    name: str, scores: Scores, key: AnswerKey, judge: Judge, reference: Reference
) -> Result:
    """`scores` are aligned with `key`."""

    def eer(trials: Array) -> float | None:
        values, is_target = scores.values[trials], key.is_target[trials]
        classes = values[is_target], values[~is_target]
        return trace_roc(*classes).eer if all(map(len, classes)) else None

    overall = judge.assess(scores.values, scores.accepted)
    assert overall is not None
    pairs = key.channel_pairs if len(key.channel_pairs) <= MOST_CHANNEL_PAIRS else {}
    return Result(
        name,
        overall,
        trace_curves(scores.values, key.is_target, judge.costs),
        {group: eer(trials) for group, trials in key.groups.items()},
        {pair: eer(trials) for pair, trials in pairs.items()},
        int(scores.is_fallback.sum()),
        bool(scores.notes.get("calibrated")),
        reference,
    )


def terminal_rows(results: Iterable[Result]) -> list[list[str]]:
    header = ["system", "EER %", "95% interval", "minDCF", "95% interval", "raw x100", "fallback"]
    return [[*header, "paper's EER %", "paper's x100"]] + [
        [
            result.name,
            *with_interval(result.overall, "eer"),
            *with_interval(result.overall, "min_dcf"),
            result.min_dcf_x100,
            str(result.fallback_trials or ""),
            result.reference.eer,
            result.reference.min_dcf_x100,
        ]
        for result in results
    ]


def tsv_rows(results: Iterable[Result], notice: str) -> list[Row]:
    cells = [_tsv_cells(result) | {"notice": notice} for result in results]
    return [list(cells[0]), *(list(row.values()) for row in cells)]


def _tsv_cells(result: Result) -> dict[str, str]:
    metrics, intervals = result.overall.metrics, result.overall.intervals
    cells = {"system": result.name}
    for metric, column in ("eer", "eer_percent"), ("min_dcf", "min_dcf"):
        ends = [show(metric, end) for end in intervals.get(metric, ())] or ["", ""]
        cells[column] = show(metric, getattr(metrics, metric))
        cells[f"{metric}_low"], cells[f"{metric}_high"] = ends
    return cells | {
        "min_dcf_x100": result.min_dcf_x100,
        **{name: show(name, getattr(metrics, name)) for name in ("act_dcf", "cllr", "min_cllr")},
        "targets": str(metrics.targets),
        "nontargets": str(metrics.nontargets),
        "fallback_trials": str(result.fallback_trials),
        "paper_eer_percent": result.reference.eer,
        "paper_min_dcf_x100": result.reference.min_dcf_x100,
        "paper_source": result.reference.source,
    }
