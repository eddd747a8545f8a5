import logging
from pathlib import Path

import click

from spkv.cli.options import INPUT, OUTPUT, InputPath, Number
from spkv.cli.stage import stage
from spkv.corpora.ldc.submission import TASKS, submission_rows
from spkv.evaluation.metrics import PRESETS
from spkv.io.header import refuse_other_content
from spkv.io.lists import write_rows
from spkv.io.scores import read_scores

log = logging.getLogger(__name__)


@stage(example="spkv write-submission --task sre08 exp/scores/jfa.txt data/enroll jfa.submission")
@click.option(
    "--task",
    type=click.Choice(list(TASKS), case_sensitive=False),
    required=True,
    help="The evaluation whose core task was scored.",
)
@click.option(
    "--threshold",
    type=Number(),
    help="Decide 't' above this score. Default: ln 9.9, which suits log-likelihood ratios.",
)
@click.argument("scores", type=INPUT)
@click.argument("enroll_dir", type=InputPath(folder=True))
@click.argument("out", type=OUTPUT)
def command(task: str, threshold: float | None, scores: Path, enroll_dir: Path, out: Path) -> None:
    """Write SCORES in NIST's submission format. ENROLL_DIR, as an importer's --task wrote it,
    gives the models' genders."""
    refuse_other_content(out, "a submission", r"(\S+ ){6,7}[tf] \S+")
    scored = read_scores(scores)
    boundary = PRESETS["nist2008"].threshold if threshold is None else threshold
    write_rows(out, submission_rows(task, scored, scores, enroll_dir, boundary))
    if threshold is None and not scored.notes.get("calibrated"):
        log.warning(
            "%s is not known to be calibrated, so the t/f decisions may mean little; "
            "see train-fusion, or give --threshold",
            scores,
        )
