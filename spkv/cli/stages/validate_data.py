from pathlib import Path

import click

from spkv.cli.options import InputPath, Number
from spkv.cli.stage import stage
from spkv.corpora.validation import check_audio, check_lists


@stage(example="spkv validate-data data/train")
@click.option(
    "--audio",
    type=click.Choice(["none", "headers", "all"]),
    default="headers",
    help="How much of each recording to read. Only 'all' finds damage inside compressed files.",
)
@click.option(
    "--max-bad", type=Number(0, 1), default=0.0, help="Share of recordings that may be unreadable."
)
@click.option("--allow-commands", is_flag=True, help="Run wav.scp's entries that end in |.")
@click.argument("data", type=InputPath(folder=True))
def command(audio: str, max_bad: float, allow_commands: bool, data: Path) -> None:
    """Check that a data directory's lists agree and that its audio can be read.

    DATA may also be a recipe's folder, with train/, enroll/, test/ and trials. Then each trial
    must have its model and its test, and train/ may share no speaker or audio with the others.
    """
    for folder in check_lists(data):
        if audio != "none":
            check_audio(folder, audio == "all", max_bad, allow_commands)
