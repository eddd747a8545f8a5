"""The two papers' tables and figures, in terms of the recipes' score names."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from spkv.evaluation.assessment import compare
from spkv.report.results import Result
from spkv.report.text import Row, show

SUPERVECTORS = ("standard", "weighted", "kernel")
NORMALISATIONS = {"raw": "no norm", "t": "T-norm", "zt": "Z-then-T"}
TABLE_I = [f"fishervoice-{kind}-{norm}" for kind in SUPERVECTORS for norm in NORMALISATIONS]
TABLE_I_TITLE = "Fishervoice paper's Table I: supervectors and normalisations"
FUSIONS = ["jfa+svm", "jfa+fishervoice", "fishervoice+svm", "jfa+fishervoice+svm"]


@dataclass(frozen=True)
class Comparison:
    name: str  # of its plot
    title: str
    baseline: str
    others: list[str]


COMPARISONS = [
    Comparison(
        "gft",
        "GFT paper's Table 1: channel compensation",
        "gmm-ubm",
        ["feature-map", "gft-32", "gft-512"],
    ),
    Comparison(
        "fishervoice",
        "Fishervoice paper's Figure 2: four systems",
        "jfa",
        ["jfa-svm-linear", "jfa-svm-cosine", "fishervoice"],
    ),
    Comparison("fusion", "Fishervoice paper's Figure 3: fusions", "jfa", FUSIONS),
]
_ORDER = [
    *(name for table in COMPARISONS[:2] for name in (table.baseline, *table.others)),
    *("ivector-plda", "gft-tuned", "fishervoice-tuned", "best"),
]


@dataclass(frozen=True)
class PaperTable:
    title: str
    rows: list[Row]  # the header first
    plot: str = ""
    systems: tuple[str, ...] = ()


def in_order(names: Iterable[str]) -> list[str]:
    """The recipes' main systems, the user's own, and then the papers' variants."""
    rank = {name: index for index, name in enumerate([*_ORDER, "", *FUSIONS, *TABLE_I])}
    return sorted(names, key=lambda name: (rank.get(name, rank[""]), name))


def main_systems(names: Collection[str]) -> list[str]:
    """Without the variants, which the papers' own tables show."""
    return [name for name in names if name not in (*TABLE_I, *FUSIONS)] or list(names)


def paper_tables(results: Mapping[str, Result]) -> list[PaperTable]:
    """Those that the scores at hand fill, in whole or in part."""
    tables = [
        _against_baseline(comparison, results)
        for comparison in COMPARISONS
        if comparison.baseline in results and results.keys() & comparison.others
    ]
    if results.keys() & TABLE_I:
        position = sum(table.plot == "det-gft" for table in tables)
        tables.insert(position, _table_i(results))
    return tables


def _against_baseline(comparison: Comparison, results: Mapping[str, Result]) -> PaperTable:
    names = tuple(name for name in (comparison.baseline, *comparison.others) if name in results)
    base = results[comparison.baseline]
    header = ["system", "EER %", "minDCF x100", "EER gain %", "p"]
    rows: list[Row] = [[*header, "paper's EER %", "paper's x100", "paper's gain %"]]
    for result in (results[name] for name in names):
        eer, paper = result.overall.metrics.eer, result.reference
        gain = paper_gain = p_value = ""
        if result is not base:
            gain = _gain(eer, base.overall.metrics.eer)
            if paper.eer and base.reference.eer:
                paper_gain = _gain(float(paper.eer), float(base.reference.eer))
            if differences := compare(result.overall, base.overall):
                p_value = f"{differences['eer'].p_value:.3f}"
        ours = [result.name, show("eer", eer), result.min_dcf_x100, gain, p_value]
        rows.append([*ours, paper.eer, paper.min_dcf_x100, paper_gain])
    return PaperTable(comparison.title, rows, f"det-{comparison.name}", names)


def _table_i(results: Mapping[str, Result]) -> PaperTable:
    rows: list[Row] = [["EER % / minDCF x100", *NORMALISATIONS.values()]]
    for kind in SUPERVECTORS:
        cells = [results.get(f"fishervoice-{kind}-{norm}") for norm in NORMALISATIONS]
        ours = [
            f"{show('eer', cell.overall.metrics.eer)} / {cell.min_dcf_x100}" if cell else ""
            for cell in cells
        ]
        papers = [
            " / ".join(filter(None, (cell.reference.eer, cell.reference.min_dcf_x100)))
            if cell
            else ""
            for cell in cells
        ]
        labelled = [kind, *ours], [f"{kind}, the paper's", *papers]
        rows += [row for row in labelled if any(row[1:])]
    return PaperTable(TABLE_I_TITLE, rows)


def _gain(value: float, baseline: float) -> str:
    return f"{100 * (1 - value / baseline):+.1f}" if baseline else ""
