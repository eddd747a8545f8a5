"""The arguments that the NIST and Switchboard importers share, and what they write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from spkv.base.errors import UserError
from spkv.cli.options import INPUT, InputPath, OutputPath
from spkv.corpora.ldc.release import LEAVE_OUT, Release, release_digest
from spkv.corpora.ldc.sides import MISSING_SHARE, with_audio, write_sides
from spkv.corpora.ldc.task import Corpus, task_digest, write_task

Command = Callable[..., None]

OPTIONAL_KEY = InputPath(words=(LEAVE_OUT,))


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


release_arguments = _together(
    click.option(
        "--allow-missing",
        is_flag=True,
        help=f"Go on even if more than {MISSING_SHARE:.0%} of OUT's sides have no audio.",
    ),
    click.argument(
        "roots", type=InputPath(folder=True, digest=release_digest), nargs=-1, required=True
    ),
    click.argument("out", type=OutputPath(folder=True)),
)
task_options = _together(
    click.option(
        "--task",
        type=OutputPath(folder=True, digest=task_digest),
        help="Also write the core task into this folder: enroll/, test/, trials and conditions.",
    ),
    click.option(
        "--gender",
        type=click.Choice(["m", "f", "both"], case_sensitive=False),
        default="both",
        help="Whose trials go into --task.",
    ),
)
error_options = _together(
    click.option(
        "--model-errors",
        type=INPUT,
        multiple=True,
        help="Models to drop, besides those in any model-error*.txt under the ROOTS.",
    ),
    click.option(
        "--test-errors",
        type=INPUT,
        multiple=True,
        help="Trials to drop, besides those in any testseg-error*.txt under the ROOTS.",
    ),
)


def open_release(roots: tuple[Path, ...], out: Path) -> Release:
    last = Release([out])
    if (last.audio or last.lists) and not (out / "wav.scp").exists():
        raise UserError(f"{out} holds a release's audio or lists; name the output folder last")
    return Release(roots)


def save_corpus(
    corpus: Corpus,
    release: Release,
    out: Path,
    allow_missing: bool,
    task: Path | None = None,
    gender: str = "both",
) -> None:
    sides = with_audio(corpus.sides, release, allow_missing)
    if task:
        write_task(task, corpus, release, gender)
    write_sides(out, sides, release, core=corpus.core)
