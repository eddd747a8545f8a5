"""NIST's format for results: one line a trial, with a decision and a score."""

import re
from collections.abc import Iterator
from pathlib import Path

from spkv.base.errors import UserError, quoted
from spkv.io.datadir import read_datadir, require_among
from spkv.io.scores import Scores

# The core training and test conditions.
TASKS = {
    "sre04": ("1side", "1side"),
    "sre05": ("1conv4w", "1conv4w"),
    "sre06": ("1conv4w", "1conv4w"),
    "sre08": ("short2", "short3"),
}
_NO_ADAPTATION = "n"


def submission_rows(
    task: str, scores: Scores, scores_path: Path, enroll_dir: Path, threshold: float
) -> Iterator[tuple[str, ...]]:
    enroll, trials = read_datadir(enroll_dir), scores.trials
    if not (of_recording := enroll.genders()):
        raise UserError(f"{enroll_dir} has no spk2gender, and NIST's format needs the genders")
    genders = {model: of_recording[names[0]] for model, names in enroll.models().items()}
    require_among(trials.model_ids, scores_path, genders, enroll_dir)
    training, test = TASKS[task]
    models = [(training, _NO_ADAPTATION, test, genders[m], m) for m in trials.model_ids]
    segments = [_segment_fields(task, name, scores_path) for name in trials.test_ids]
    columns = trials.models.tolist(), trials.tests.tolist(), scores.values.tolist()
    return (
        (*models[model], *segments[segment], "t" if score > threshold else "f", f"{score:.8g}")
        for model, segment, score in zip(*columns, strict=True)
    )


def _segment_fields(task: str, name: str, path: Path) -> tuple[str, ...]:
    """SRE04 has no column for the side."""
    pattern, sample = (r"(\w+)", "xaab") if task == "sre04" else (r"(\w+)-([ab])", "nfhs-b")
    if not (match := re.fullmatch(pattern, name)):
        raise UserError(
            f"{path}: expected test ids such as {sample}, as import-{task} writes them, "
            f"found {quoted(name)}"
        )
    return match.groups()
