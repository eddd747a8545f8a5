"""What a report holds, and which plots it has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from spkv.evaluation.curves import Curves
from spkv.evaluation.metrics import Costs
from spkv.io.answer_key import AnswerKey
from spkv.report.experiment import Archives
from spkv.report.papers import COMPARISONS, main_systems, paper_tables
from spkv.report.results import Result

PLOT_NAMES = ["det", *(f"det-{c.name}" for c in COMPARISONS), "scores", "tippett", "training"]

# A kind of plot, and what it shows of each system or model.
Chart = tuple[Literal["det", "scores", "tippett", "training"], Mapping[str, Any]]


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

    def charts(self) -> dict[str, Chart]:
        """Those of PLOT_NAMES that have something to show, the slowest to draw first."""

        def curves(names: list[str]) -> dict[str, Curves]:
            return {name: self.results[name].curves for name in names}

        charts: dict[str, Chart] = {}
        if self.archives.curves:
            charts["training"] = "training", dict(sorted(self.archives.curves.items()))
        if main := curves(main_systems(self.results)):
            charts |= {"tippett": ("tippett", main), "scores": ("scores", main)}
            charts["det"] = "det", main
        for table in paper_tables(self.results):
            if table.plot and set(table.systems) != main.keys():
                charts[table.plot] = "det", curves(list(table.systems))
        return charts
